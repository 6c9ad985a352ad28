"""nextpnr's critical path, in the names of the Verilog and of the layers."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

# A net has a name in every module that it passes. This attribute marks the one at its driver.
DRIVEN = "driven_here"
MARK_DRIVERS = ("proc", "opt_clean", f"setattr -set {DRIVEN} 1 t:$* %co1 w:* %i")
OUTSIDE = "shell"


class PathStep(NamedTuple):
    """A delay on a path. `kind` is nextpnr's: clk-to-q, routing, logic or setup.

    `signal` is the Verilog's name for what is reached, or empty for logic that has lost its name.
    """

    kind: str
    delay_ns: float
    signal: str
    layer: str


def delay_by_layer(path: Sequence[PathStep]) -> dict[str, float]:
    """The nanoseconds that a path spends in each layer, in the order that it reaches them."""
    delays: dict[str, float] = {}
    for step in path:
        delays[step.layer] = round(delays.get(step.layer, 0) + step.delay_ns, 3)
    return {layer: delay for layer, delay in delays.items() if delay}


def read_path(
    steps: Sequence[Mapping[str, Any]], netlist: Mapping[str, Any], layers: Collection[str]
) -> tuple[PathStep, ...]:
    """`netlist` is Yosys's top module. Logic without a name counts to the next named signal."""
    nets = {name: net for name, net in netlist["netnames"].items() if not net["hide_name"]}
    # The last wins. Where synthesis has dropped the driver's name, the innermost is the nearest.
    ranked = sorted(nets, key=lambda name: (DRIVEN in nets[name]["attributes"], name.count(".")))
    names = {bit: name for name in ranked for bit in nets[name]["bits"]}
    path: list[PathStep] = []
    layer = OUTSIDE
    for step in reversed(steps):
        signal = _signal(step["to"]["cell"], netlist["cells"], names)
        if signal:
            layer = next((part for part in signal.split(".") if part in layers), OUTSIDE)
        path.append(PathStep(step["type"], round(step["delay"], 3), signal, layer))
    return tuple(reversed(path))


def _signal(cell: str, cells: Mapping[str, Any], names: Mapping[int, str]) -> str:
    # nextpnr splits carry cells and RAMs of LUTs, and names the parts after the whole.
    whole = cell if cell in cells else cell.rpartition("$")[0]
    if whole not in cells:
        return ""
    if not whole.startswith("$"):
        return whole
    ports, directions = cells[whole]["connections"], cells[whole]["port_directions"]
    driven = (bit for port in ports if directions[port] == "output" for bit in ports[port])
    scope = re.search(r"\$flatten((?:\\[^$]+)+)\.\$", whole)
    inside = scope[1].replace("\\", "") if scope else ""
    return next((names[bit] for bit in driven if bit in names), inside)
