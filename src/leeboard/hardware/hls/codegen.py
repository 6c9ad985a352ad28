"""Each layer as a C++ function that calls its kernel, with its configuration and its ROMs."""

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from string import Template

from leeboard.hardware.design import Design, Layer, Sources
from leeboard.hardware.layers import spec_of
from leeboard.hardware.parts.kernel import Kernel
from leeboard.hardware.parts.rom import Rom, initialiser
from leeboard.ops.registry import base_op_type

_PACKAGE = Path(__file__).parent
INDENT = "    "


def layer_sources(design: Design) -> Sources:
    """The shared headers, and each layer's kernel, function and constants, by relative path."""
    return design.interface.cpp_files({**shipped("include"), **sources_of(design.layers)})


def sources_of(layers: Iterable[Layer]) -> Sources:
    sources: Sources = {}
    for layer in layers:
        spec = spec_of(layer)
        kind = spec.folder()
        sources[f"include/{kind}.hpp"] = _read(_PACKAGE.parent / "layers" / kind / f"{kind}.hpp")
        sources.update(_layer_files(layer, kind, spec.kernel()))
    return sources


def shipped(folder: str) -> Sources:
    """The headers in one of this package's folders."""
    return {
        f"{folder}/{path.name}": _read(path) for path in sorted(_PACKAGE.glob(f"{folder}/*.h*"))
    }


def render(template: str, **fields: str | Iterable[str]) -> str:
    """A field that is not a string is a run of lines."""
    texts = {
        key: text if isinstance(text, str) else "\n".join(text) for key, text in fields.items()
    }
    return Template(_read(_PACKAGE / "templates" / template)).substitute(texts)


def function_name(layer: Layer) -> str:
    """The prefix keeps a layer's name apart from the C library's macros, such as `M_PI_2`."""
    return f"run_{layer.name}"


def stream_type(width: int) -> str:
    return f"hls::stream<ap_uint<{width}>>"


def signature(function: str, streams: dict[str, str]) -> str:
    """A function of streams of these types, with one parameter a line."""
    opening = f"void {function}("
    parameters = (f"{spelt} &{name}" for name, spelt in streams.items())
    return opening + f",\n{' ' * len(opening)}".join(parameters) + ")"


@cache
def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def _layer_files(layer: Layer, kind: str, kernel: Kernel) -> Iterator[tuple[str, str | bytes]]:
    op = layer.op
    ports = {f"in{n}": stream for n, stream in enumerate(op.in_streams)}
    ports.update({f"out{n}": stream for n, stream in enumerate(op.out_streams)})
    body: list[str] = []
    for rom in kernel.roms:
        words, file = rom.pack(), f"{layer.name}_{rom.name}.inc"
        body += _rom_lines(rom, len(words), file)
        yield f"layers/{file}", initialiser(words)
    for buffer in kernel.buffers:
        body.append(f"{INDENT}ap_uint<{ports['in0'].width}> {buffer.name}[{buffer.depth}];")
        body += _placement(buffer.name, "ram_s2p", buffer.storage)
    config = f"config_{layer.name}"
    arguments = [*ports, *(rom.name for rom in kernel.roms), *(ram.name for ram in kernel.buffers)]
    body.append(f"{INDENT}{kind}<{config}>({', '.join(arguments)});")
    yield (
        f"layers/{layer.name}.hpp",
        render(
            "layer.hpp.in",
            title=f"{layer.name}: {base_op_type(op.node.op_type)}, {op.cycles} cycles a frame",
            ports=(f"//   {name}: {stream}" for name, stream in ports.items()),
            kind=kind,
            config=config,
            members=_members(kernel),
            signature=signature(
                function_name(layer), {n: stream_type(s.width) for n, s in ports.items()}
            ),
            body=body,
        ),
    )


def _members(kernel: Kernel) -> Iterator[str]:
    for name, spelling in kernel.types.items():
        yield f"{INDENT}using {name} = {spelling};"
    for name, value in kernel.constants.items():
        if isinstance(value, bool):
            yield f"{INDENT}static constexpr bool {name} = {str(value).lower()};"
        else:
            spelling = "unsigned" if 0 <= value < 2**31 else "long long"
            yield f"{INDENT}static constexpr {spelling} {name} = {value};"


def _rom_lines(rom: Rom, size: int, file: str) -> Iterator[str]:
    yield f"{INDENT}static const Word {rom.name}[{size}] = {{"
    yield f'#include "{file}"'
    yield f"{INDENT}}};"
    if rom.words_a_row > 1:
        yield f"#pragma HLS array_reshape variable={rom.name} type=cyclic factor={rom.words_a_row}"
    # Vitis has no ROM of UltraRAM, so there it is a RAM that nothing writes.
    one, many = ("ram_1p", "ram_1wnr") if rom.storage == "uram" else ("rom_1p", "rom_np")
    yield from _placement(rom.name, one if rom.ports == 1 else many, rom.storage)


def _placement(variable: str, memory: str, storage: str | None) -> Iterator[str]:
    chosen = f" impl={storage}" if storage else ""
    yield f"#pragma HLS bind_storage variable={variable} type={memory}{chosen}"
