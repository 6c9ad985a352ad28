"""Each layer as a module of its own name, which sets the parameters of its kind's module."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from leeboard.hardware import layers as layer_package
from leeboard.hardware.design import Design, Layer, Sources
from leeboard.hardware.layers import spec_of, unchecked_spec
from leeboard.hardware.layers.spec import LayerSpec
from leeboard.hardware.layers.unrolled import UnrolledSpec
from leeboard.hardware.parts.parameters import literal

SIGNALS = ("data", "valid", "ready")

_INSTANTIATION = re.compile(r"^\s+(leeboard_\w+) ", re.MULTILINE)


def layer_sources(design: Design) -> Sources:
    """Every layer's module, the modules that those use, and their memory files, by path."""
    return design.interface.verilog_files(sources_of(design.layers))


def sources_of(layers: Sequence[Layer]) -> Sources:
    sources = library_sources(layers)
    for layer in layers:
        spec = spec_of(layer)
        sources[f"{layer.name}.v"] = _layer_module(spec)
        sources.update(spec.memory_files())
    return sources


def library_sources(layers: Iterable[Layer]) -> Sources:
    return {f"{name}.v": library_source(name) for name in library_modules(layers)}


def library_modules(layers: Iterable[Layer]) -> list[str]:
    """The shipped modules that these layers need, directly or not."""
    names = list(
        dict.fromkeys(name for layer in layers for name in unchecked_spec(layer).modules())
    )
    for name in names:
        names.extend(set(instantiated_modules(library_source(name))).difference(names))
    return sorted(names)


def instantiated_modules(verilog: str) -> list[str]:
    """The shipped modules that this text uses itself."""
    return _INSTANTIATION.findall(verilog)


def library_source(name: str) -> str:
    return _library()[name]


def bus(width: int) -> str:
    return f"[{width - 1}:0] "


def stream_ports(name: str, width: int, incoming: bool) -> list[str]:
    """Declarations of `<name>data`, `<name>valid` and `<name>ready`."""
    forward, back = ("input ", "output") if incoming else ("output", "input ")
    return [
        f"{forward} wire {bus(width)}{name}data",
        f"{forward} wire {name}valid",
        f"{back} wire {name}ready",
    ]


def module(name: str, comments: Iterable[str], ports: Iterable[str], body: Iterable[str]) -> str:
    """`body` is in paragraphs, which are indented here."""
    header = "".join(f"// {line}\n" for line in comments)
    text = "\n\n".join(re.sub(r"(?m)^", "  ", paragraph) for paragraph in body if paragraph)
    return f"{header}module {name} (\n{_listed(ports)}\n);\n{text}\nendmodule\n"


def instance(kind: str, name: str, ports: Mapping[str, str], **parameters: str) -> str:
    def bound(values: Mapping[str, str]) -> str:
        return _listed(f".{key}({value})" for key, value in values.items())

    settings = f" #(\n{bound(parameters)}\n)" if parameters else ""
    return f"{kind}{settings} {name} (\n{bound(ports)}\n);"


def _listed(items: Iterable[str]) -> str:
    return ",\n".join(f"    {item}" for item in items)


def _layer_module(spec: LayerSpec[Any]) -> str:
    """Its ports are in0, in1, out0 and so on; the kind's module has each side as one vector."""
    op = spec.op
    comments, ports = [], ["input  wire clk", "input  wire rst"]
    connections = {"clk": "clk", "rst": "rst"}
    for side, streams in (("in", op.in_streams), ("out", op.out_streams)):
        for index, stream in enumerate(streams):
            comments.append(f"{side}{index}: {stream}")
            ports += stream_ports(f"{side}{index}_", stream.width, side == "in")
        for signal in SIGNALS:
            parts = ", ".join(f"{side}{index}_{signal}" for index in reversed(range(len(streams))))
            connections[f"{side}_{signal}"] = f"{{{parts}}}" if len(streams) > 1 else parts
    parameters = {name: literal(value) for name, value in spec.parameters().items()}
    logic = []
    if isinstance(spec, UnrolledSpec):
        del connections["in_data"]
        connections |= {"enable": "enable", "result": "result"}
        logic = spec.logic.verilog()
    core = instance(spec.modules()[0], "core", {**connections, "busy": "busy"}, **parameters)
    return module(spec.layer.name, comments, [*ports, "output wire busy"], [*logic, core])


@cache
def _library() -> dict[str, str]:
    shared = Path(__file__).with_name("verilog").glob("*.v")
    own = Path(layer_package.__file__).parent.glob("*/*.v")
    return {path.stem: path.read_text(encoding="utf-8") for path in (*shared, *own)}
