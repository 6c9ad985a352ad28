"""Placing an accelerator without a shell, to measure its clock and its size."""

from pathlib import Path

from leeboard.hardware.design import Design
from leeboard.hardware.place_route.flow import Placement, place_and_route
from leeboard.hardware.rtl.modules import bus, instance, module
from leeboard.hardware.rtl.stitch import axi_ports, read_sources

_WRAPPER = "registered_top"


def place_bare_design(
    design: Design, rtl_folder: Path, part: str, clock_mhz: float, seed: int = 1
) -> Placement:
    """Out of context, with a register on every port, so that the paths through ports count."""
    sources = {**read_sources(rtl_folder), f"{_WRAPPER}.v": _registered(design).encode()}
    return place_and_route(sources, _WRAPPER, part, clock_mhz, seed=seed, design=design)


def _registered(design: Design) -> str:
    inputs, outputs = {"ap_rst_n": 1}, dict[str, int]()
    for name, link in axi_ports(design).items():
        forward, back = (outputs, inputs) if link.source else (inputs, outputs)
        forward |= {f"{name}_tdata": design.port_bits(link), f"{name}_tvalid": 1}
        forward |= {f"{name}_tlast": 1} if link.source else {}
        back[f"{name}_tready"] = 1
    ports, body = ["input  wire ap_clk"], []
    for name, width in inputs.items():
        ports.append(f"input  wire {bus(width)}{name}_pin")
        body.append(f"reg {bus(width)}{name};\nalways @(posedge ap_clk) {name} <= {name}_pin;")
    for name, width in outputs.items():
        ports.append(f"output reg  {bus(width)}{name}_pin")
        body.append(f"wire {bus(width)}{name};\nalways @(posedge ap_clk) {name}_pin <= {name};")
    body.append(
        instance(
            design.interface.top, "top", {name: name for name in ("ap_clk", *inputs, *outputs)}
        )
    )
    return module(_WRAPPER, ["For timing only: the registers break the handshakes."], ports, body)
