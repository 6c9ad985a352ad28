"""Joining the layers into `leeboard_top`, with its file list and its Vivado script."""

from collections.abc import Iterator
from pathlib import Path
from string import Template

from leeboard.hardware import host
from leeboard.hardware.design import Design, Layer, Link, Sources
from leeboard.hardware.rtl.modules import (
    SIGNALS,
    bus,
    instance,
    library_modules,
    library_source,
    module,
    sources_of,
    stream_ports,
)
from leeboard.hardware.toolchain import reading_sources, script_fields

TOP = "leeboard_top"
FILE_LIST = "files.f"
_COUNTER = "leeboard_counter"


def top_sources(design: Design, clock_ns: float = 10.0, part: str | None = None) -> Sources:
    """What a wired design needs beyond its `layer_sources`, by relative path."""
    design.require_wired()
    shipped = sorted({_COUNTER, *library_modules(design.layers)})
    modules = [*shipped, *(layer.name for layer in design.layers), TOP]
    script = Template(Path(__file__).with_name("vivado.tcl.in").read_text(encoding="utf-8"))
    named = design.interface
    sources = {
        **sources_of(design.plumbing),
        f"{_COUNTER}.v": library_source(_COUNTER),
        f"{TOP}.v": _top(design),
        "vivado.tcl": script.safe_substitute(script_fields(clock_ns, part)),
    }
    return {
        **named.verilog_files(sources),
        FILE_LIST: "".join(f"{named.module(name)}.v\n" for name in modules),
        "host.py": Path(host.__file__).read_text(encoding="utf-8"),
    }


def read_sources(folder: Path) -> dict[str, bytes]:
    """The listed Verilog and the memory files as they are on disk, by relative path."""
    with reading_sources("build through step_create_stitched_ip, which writes the Verilog"):
        listed = (folder / FILE_LIST).read_text(encoding="utf-8", errors="replace").split()
        memories = sorted(f"memories/{path.name}" for path in folder.glob("memories/*.mem"))
        return {name: (folder / name).read_bytes() for name in (*listed, *memories)}


def axi_ports(design: Design) -> dict[str, Link]:
    inputs = {f"s_axis_{n}": link for n, link in enumerate(design.inputs)}
    return inputs | {f"m_axis_{n}": link for n, link in enumerate(design.outputs)}


def _top(design: Design) -> str:
    is_for_dma = design.interface.dma_ports
    padded = "a power of two of bytes" if is_for_dma else "whole bytes"
    comments = [f"The accelerator. Each tdata is padded to {padded}; tlast ends a frame."]
    ports = ["input  wire ap_clk", "input  wire ap_rst_n"]
    for name, link in axi_ports(design).items():
        comments.append(f"{name}: {design.carried(link)}")
        ports += stream_ports(f"{name}_t", design.port_bits(link), link.source is None)
        if link.source and is_for_dma:
            ports.append(f"output wire {bus(design.port_bits(link) // 8)}{name}_tkeep")
        ports += [f"output wire {name}_tlast"] if link.source else []
    body = [
        "wire rst = !ap_rst_n;\n"
        "// Layers that are at work between handshakes. Only simulators look at this.\n"
        f"wire {bus(len(design.layers))}busy;\nwire unused_busy = &busy;",
        "\n".join(_wires(design, link) for link in design.links),
        *("\n".join(_port(design, *entry)) for entry in axi_ports(design).items()),
        *(_layer(design, *entry) for entry in enumerate(design.layers)),
    ]
    return module(TOP, comments, ports, body)


def _wires(design: Design, link: Link) -> str:
    name = design.name_of(link)
    return f"wire {bus(link.stream.width)}{name}_data;\nwire {name}_valid, {name}_ready;"


def _port(design: Design, port: str, link: Link) -> Iterator[str]:
    name, width = design.name_of(link), link.stream.width
    padding = design.port_bits(link) - width
    if link.source is None:
        yield f"assign {name}_data = {port}_tdata[{width - 1}:0];"
        yield f"assign {name}_valid = {port}_tvalid;"
        yield f"assign {port}_tready = {name}_ready;"
        if padding:
            yield f"wire unused_{port} = &{port}_tdata[{width + padding - 1}:{width}];"
        return
    data = f"{{{padding}'b0, {name}_data}}" if padding else f"{name}_data"
    yield f"assign {port}_tdata = {data};"
    if design.interface.dma_ports:
        yield f"assign {port}_tkeep = {{{design.port_bits(link) // 8}{{1'b1}}}};"
    yield f"assign {port}_tvalid = {name}_valid;"
    yield f"assign {name}_ready = {port}_tready;"
    step = f"{port}_tvalid && {port}_tready"
    ports = {"clk": "ap_clk", "rst": "rst", "step": step, "last": f"{port}_tlast"}
    yield instance(_COUNTER, f"{port}_beats", ports, COUNT=str(link.stream.beats))


def _layer(design: Design, number: int, layer: Layer) -> str:
    ports = {"clk": "ap_clk", "rst": "rst"}
    for side, links in (("in", design.links_into(layer)), ("out", design.links_from(layer))):
        for index, link in enumerate(links):
            name = design.name_of(link)
            ports |= {f"{side}{index}_{signal}": f"{name}_{signal}" for signal in SIGNALS}
    return instance(layer.name, layer.name, {**ports, "busy": f"busy[{number}]"})
