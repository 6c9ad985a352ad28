"""Joining the layers into one dataflow function, with its testbench and its Vitis script."""

import math
import re
from collections.abc import Iterator

from leeboard.errors import LeeboardError
from leeboard.hardware.design import Design, Link
from leeboard.hardware.hls.codegen import (
    INDENT,
    Sources,
    describe,
    function_name,
    render,
    shipped,
    signature,
    sources_of,
    stream_type,
)
from leeboard.hardware.hls.depths import stream_depths
from leeboard.hardware.hls.kernel import storage
from leeboard.ops.finn.plumbing import Fifo, WidthConverter

_DEFAULT_AP_INT_MAX_W = 1024


def top_sources(design: Design, clock_ns: float, part: str | None) -> Sources:
    """What a wired design needs beyond its `layer_sources`, by relative path."""
    design.require_wired()
    inserted = (layer for layer in design.layers if isinstance(layer.op, Fifo | WidthConverter))
    return {
        **sources_of(inserted),
        **shipped("sim"),
        "leeboard_top.hpp": _header(design),
        "leeboard_top.cpp": _top(design),
        "testbench.cpp": _testbench(design),
        "run_hls.tcl": _script(clock_ns, part),
    }


def stream_name(design: Design, link: Link) -> str:
    """The C++ variable of a link. Tensor names are a model's own, and stay out of the code."""
    if link.source is None:
        return f"input{design.inputs.index(link)}"
    return f"{link.source.layer.name}_out{link.source.index}"


def input_ports(design: Design) -> dict[str, Link]:
    return {f"in{n}": link for n, link in enumerate(design.inputs)}


def output_ports(design: Design) -> dict[str, Link]:
    return {f"out{n}": link for n, link in enumerate(design.outputs)}


def _ports(design: Design) -> dict[str, Link]:
    return input_ports(design) | output_ports(design)


def _port_width(link: Link) -> int:
    return -(-link.stream.width // 8) * 8


def _signature(design: Design) -> str:
    widths = {port: _port_width(link) for port, link in _ports(design).items()}
    return signature("leeboard_top", widths)


def _header(design: Design) -> str:
    return render(
        "leeboard_top.hpp.in",
        widest=str(max([_DEFAULT_AP_INT_MAX_W, *map(_port_width, design.links)])),
        ports=(f"//   {port}: {describe(link.stream)}" for port, link in _ports(design).items()),
        signature=_signature(design),
    )


def _top(design: Design) -> str:
    return render(
        "leeboard_top.cpp.in",
        includes=(f'#include "layers/{layer.name}.hpp"' for layer in design.layers),
        signature=_signature(design),
        interfaces=(f"#pragma HLS interface mode=axis port={port}" for port in _ports(design)),
        streams=_streams(design),
        calls=(f"{INDENT}{call};" for call in _calls(design)),
    )


def _streams(design: Design) -> Iterator[str]:
    depths = stream_depths(design)
    for link in design.links:
        name = stream_name(design, link)
        yield f'{INDENT}{stream_type(link.stream.width)} {name}("{name}");'
        yield f"#pragma HLS stream variable={name} depth={depths[link.tensor]}"
        writer = link.source and link.source.layer.op
        if isinstance(writer, Fifo) and (chosen := storage(writer)):
            yield f"#pragma HLS bind_storage variable={name} type=fifo impl={chosen}"


def _calls(design: Design) -> Iterator[str]:
    for port, link in input_ports(design).items():
        yield f"leeboard::forward<{link.stream.beats}>({port}, {stream_name(design, link)})"
    for layer in design.layers:
        links = design.links_into(layer) + design.links_from(layer)
        arguments = ", ".join(stream_name(design, link) for link in links)
        yield f"leeboard::{function_name(layer)}({arguments})"
    for port, link in output_ports(design).items():
        yield f"leeboard::forward<{link.stream.beats}>({stream_name(design, link)}, {port})"


def _testbench(design: Design) -> str:
    inputs, outputs, ports = input_ports(design), output_ports(design), _ports(design)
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


def _script(clock_ns: float, part: str | None) -> str:
    if not 0 < clock_ns < math.inf:
        raise LeeboardError(f"the clock period cannot be {clock_ns} ns", "give a positive number")
    if part and not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", part):
        raise LeeboardError(
            f"{part!r} is not the name of an FPGA part", "give one such as xczu7ev-ffvc1156-2-e"
        )
    return render("run_hls.tcl.in", part=part or "", clock_ns=f"{clock_ns:g}")
