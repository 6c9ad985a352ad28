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
    dma = shipped("dma")
    for_dma = {
        "include/dma.hpp": dma["dma/dma.hpp"],
        "sim/ap_axi_sdata.h": dma["dma/ap_axi_sdata.h"],
    }
    sources = {
        **sources_of(design.plumbing),
        **shipped("sim"),
        **(for_dma if design.interface.dma_ports else {}),
        "leeboard_top.hpp": _header(design),
        "leeboard_top.cpp": _top(design),
        "testbench.cpp": _testbench(design),
        "run_hls.tcl": render("run_hls.tcl.in", **script_fields(clock_ns, part)),
    }
    return design.interface.cpp_files(sources)


def input_ports(design: Design) -> dict[str, Link]:
    return {f"in{n}": link for n, link in enumerate(design.inputs)}


def output_ports(design: Design) -> dict[str, Link]:
    return {f"out{n}": link for n, link in enumerate(design.outputs)}


def all_ports(design: Design) -> dict[str, Link]:
    return input_ports(design) | output_ports(design)


def _port_type(design: Design, link: Link) -> str:
    bits = design.port_bits(link)
    return (
        f"hls::stream<ap_axiu<{bits}, 0, 0, 0>>"
        if design.interface.dma_ports
        else stream_type(bits)
    )


def _signature(design: Design) -> str:
    streams = {port: _port_type(design, link) for port, link in all_ports(design).items()}
    return signature(design.interface.top, streams)


def _header(design: Design) -> str:
    is_for_dma = design.interface.dma_ports
    widths = (8 * link.stream.beat_bytes for link in design.links)
    return render(
        "leeboard_top.hpp.in",
        packets="#include <ap_axi_sdata.h>\n" if is_for_dma else "",
        padded="a power of two of bytes" if is_for_dma else "whole bytes",
        widest=str(max([_DEFAULT_AP_INT_MAX_W, *widths])),
        ports=(f"//   {port}: {link.stream}" for port, link in all_ports(design).items()),
        signature=_signature(design),
    )


def _top(design: Design) -> str:
    headers = ["dma.hpp"] if design.interface.dma_ports else []
    headers += [f"layers/{layer.name}.hpp" for layer in design.layers]
    return render(
        "leeboard_top.cpp.in",
        includes=(f'#include "{header}"' for header in headers),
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
    receive, send = ("from_packet", "to_packet") if design.interface.dma_ports else ("forward",) * 2
    for port, link in input_ports(design).items():
        yield f"leeboard::{receive}<{link.stream.beats}>({port}, {design.name_of(link)})"
    for layer in design.layers:
        links = design.links_into(layer) + design.links_from(layer)
        arguments = ", ".join(design.name_of(link) for link in links)
        yield f"leeboard::{function_name(layer)}({arguments})"
    for port, link in output_ports(design).items():
        yield f"leeboard::{send}<{link.stream.beats}>({design.name_of(link)}, {port})"


def _testbench(design: Design) -> str:
    inputs, outputs, ports = input_ports(design), output_ports(design), all_ports(design)
    frame = [f"{port}_file.feed({port}, {link.stream.beats})" for port, link in inputs.items()]
    streams = {port: stream_type(design.port_bits(link)) for port, link in ports.items()}
    if design.interface.dma_ports:
        streams |= {f"{port}_axi": _port_type(design, link) for port, link in ports.items()}
        frame += [f"leeboard::to_packet<{x.stream.beats}>({p}, {p}_axi)" for p, x in inputs.items()]
        frame.append(f"leeboard_top({', '.join(f'{port}_axi' for port in ports)})")
        frame += [
            f"leeboard::from_packet<{x.stream.beats}>({p}_axi, {p})" for p, x in outputs.items()
        ]
    else:
        frame.append(f"leeboard_top({', '.join(ports)})")
    frame += [f"{port}_file.drain({port})" for port in outputs]
    return render(
        "testbench.cpp.in",
        packets='#include "dma.hpp"\n' if design.interface.dma_ports else "",
        files=(
            f'{INDENT}leeboard::BeatFile {port}_file("{port}.bin", "{mode}");'
            for group, mode in ((inputs, "rb"), (outputs, "wb"))
            for port in group
        ),
        streams=(f'{INDENT}{spelt} {name}("{name}");' for name, spelt in streams.items()),
        frame=(f"{2 * INDENT}{statement};" for statement in frame),
    )
