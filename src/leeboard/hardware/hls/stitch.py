"""Joining the layers into one dataflow function, with its testbench and its Vitis script."""

from collections.abc import Iterator

from leeboard.hardware.design import Design, Link, Sources
from leeboard.hardware.hls.codegen import (
    INDENT,
    function_name,
    render,
    shipped,
    signature,
    sources_of,
    stream_type,
)
from leeboard.hardware.hls.depths import stream_depths
from leeboard.hardware.parts.kernel import STORAGE
from leeboard.hardware.toolchain import script_fields
from leeboard.ops.finn.plumbing import Fifo

_DEFAULT_AP_INT_MAX_W = 1024


def top_sources(design: Design, clock_ns: float, part: str | None) -> Sources:
    """What a wired design needs beyond its `layer_sources`, by relative path."""
    design.require_wired()
    return {
        **sources_of(design.plumbing),
        **shipped("sim"),
        "leeboard_top.hpp": _header(design),
        "leeboard_top.cpp": _top(design),
        "testbench.cpp": _testbench(design),
        "run_hls.tcl": render("run_hls.tcl.in", **script_fields(clock_ns, part)),
    }


def input_ports(design: Design) -> dict[str, Link]:
    return {f"in{n}": link for n, link in enumerate(design.inputs)}


def output_ports(design: Design) -> dict[str, Link]:
    return {f"out{n}": link for n, link in enumerate(design.outputs)}


def all_ports(design: Design) -> dict[str, Link]:
    return input_ports(design) | output_ports(design)


def _port_width(link: Link) -> int:
    return link.stream.beat_bytes * 8


def _signature(design: Design) -> str:
    widths = {port: _port_width(link) for port, link in all_ports(design).items()}
    return signature("leeboard_top", widths)


def _header(design: Design) -> str:
    return render(
        "leeboard_top.hpp.in",
        widest=str(max([_DEFAULT_AP_INT_MAX_W, *map(_port_width, design.links)])),
        ports=(f"//   {port}: {link.stream}" for port, link in all_ports(design).items()),
        signature=_signature(design),
    )


def _top(design: Design) -> str:
    return render(
        "leeboard_top.cpp.in",
        includes=(f'#include "layers/{layer.name}.hpp"' for layer in design.layers),
        signature=_signature(design),
        interfaces=(f"#pragma HLS interface mode=axis port={port}" for port in all_ports(design)),
        streams=_streams(design),
        calls=(f"{INDENT}{call};" for call in _calls(design)),
    )


def _streams(design: Design) -> Iterator[str]:
    depths = stream_depths(design)
    for link in design.links:
        name = design.name_of(link)
        yield f'{INDENT}{stream_type(link.stream.width)} {name}("{name}");'
        yield f"#pragma HLS stream variable={name} depth={depths[link.tensor]}"
        writer = link.source and link.source.layer.op
        if isinstance(writer, Fifo) and (chosen := STORAGE[writer.ram_style]):
            yield f"#pragma HLS bind_storage variable={name} type=fifo impl={chosen}"


def _calls(design: Design) -> Iterator[str]:
    for port, link in input_ports(design).items():
        yield f"leeboard::forward<{link.stream.beats}>({port}, {design.name_of(link)})"
    for layer in design.layers:
        links = design.links_into(layer) + design.links_from(layer)
        arguments = ", ".join(design.name_of(link) for link in links)
        yield f"leeboard::{function_name(layer)}({arguments})"
    for port, link in output_ports(design).items():
        yield f"leeboard::forward<{link.stream.beats}>({design.name_of(link)}, {port})"


def _testbench(design: Design) -> str:
    inputs, outputs, ports = input_ports(design), output_ports(design), all_ports(design)
    frame = [f"{port}_file.feed({port}, {link.stream.beats})" for port, link in inputs.items()]
    frame.append(f"leeboard_top({', '.join(ports)})")
    frame += [f"{port}_file.drain({port})" for port in outputs]
    return render(
        "testbench.cpp.in",
        files=(
            f'{INDENT}leeboard::BeatFile {port}_file("{port}.bin", "{mode}");'
            for group, mode in ((inputs, "rb"), (outputs, "wb"))
            for port in group
        ),
        streams=(
            f'{INDENT}{stream_type(_port_width(link))} {port}("{port}");'
            for port, link in ports.items()
        ),
        frame=(f"{2 * INDENT}{statement};" for statement in frame),
    )
