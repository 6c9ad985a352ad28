"""Running Yosys, nextpnr and ecppack. Each result is kept in the cache, by what went into it."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from leeboard.hardware.design import Design
from leeboard.hardware.devices.device import Recipe, SynthesisHints
from leeboard.hardware.devices.ecp5 import ecp5_part
from leeboard.hardware.interface import Interface
from leeboard.hardware.place_route.paths import MARK_DRIVERS, PathStep, delay_by_layer, read_path
from leeboard.hardware.place_route.tools import TOOLS, tool_command
from leeboard.hardware.resources import Resources
from leeboard.hardware.synthesis import count_cells
from leeboard.hardware.toolchain import ToolFailedError, run_cached
from leeboard.support.errors import LeeboardError

_NETLIST, _PINS, _REPORT = "netlist.json", "pins.lpf", "report.json"
_ROUTED, _BITSTREAM, _LOG = "routed.config", "design.bit", "tool.log"


class DoesNotFitError(LeeboardError):
    """The netlist needs more of something than the part has."""

    def __init__(self, part: str, excess: Sequence[str]) -> None:
        super().__init__(
            f"the design does not fit the {part}: it needs {', '.join(excess)}",
            "lower the target frame rate, set a smaller resource budget, or take a larger part",
        )


@dataclass(frozen=True)
class Placement:
    """A routed design. `resources` are nextpnr's counts, `cells` Yosys's, and `logs` by tool."""

    clock_mhz: float
    fmax_mhz: float
    resources: Resources
    cells: Mapping[str, int]
    critical_path: tuple[PathStep, ...]
    logs: Mapping[str, bytes]
    bitstream: bytes | None

    @property
    def met(self) -> bool:
        return self.fmax_mhz >= self.clock_mhz

    @property
    def delay_by_layer(self) -> dict[str, float]:
        return delay_by_layer(self.critical_path)


def place_and_route(
    sources: Mapping[str, bytes],
    top: str,
    part: str,
    clock_mhz: float,
    *,
    seed: int = 1,
    pins: str | None = None,
    design: Design | None = None,
    progress: Callable[[str], None] = lambda tool: None,
) -> Placement:
    """`sources` are the Verilog and its memory files. Paths are told by the `design`'s layers.

    With `pins`, the text of an LPF file, there is a bitstream. Without, the design is placed out
    of context. A missed clock is no error here. `progress` is told of each tool as it starts.
    """
    device, options = ecp5_part(part)
    yosys, nextpnr, ecppack = map(tool_command, TOOLS)

    progress("yosys")
    script = _script(
        sources, top, device.recipe, design.interface if design else Interface()
    ).encode()
    command = [*yosys, "-q", "-l", _LOG, "script.ys"]
    mapped = _run("yosys", command, {**sources, "script.ys": script}, [_NETLIST, _LOG])
    netlist = json.loads(mapped[_NETLIST])["modules"][top]
    cells = Counter(cell["type"] for cell in netlist["cells"].values())
    _require_fit(count_cells(cells, device.recipe), part)

    progress("nextpnr-ecp5")
    command = [*nextpnr, *options, "-q", "-l", _LOG, "--json", _NETLIST, "--report", _REPORT]
    command += ["--freq", f"{clock_mhz:.6f}", "--seed", str(seed), "--timing-allow-fail"]
    command += ["--lpf", _PINS, "--textcfg", _ROUTED] if pins else ["--out-of-context"]
    inputs = {_NETLIST: mapped[_NETLIST], _PINS: (pins or "").encode()}
    outputs = [_REPORT, _LOG, *([_ROUTED] if pins else [])]
    try:
        routed = _run("nextpnr-ecp5", command, inputs, outputs)
    except ToolFailedError:
        # Packing adds LUTs at the ends of carry chains, so it may be what overflows the part.
        command = [*nextpnr, *options, "-q", "--json", _NETLIST, "--report", _REPORT]
        with suppress(ToolFailedError):
            packed = _run("nextpnr-ecp5", [*command, "--pack-only"], inputs, [_REPORT])
            _require_fit(_used(json.loads(packed[_REPORT])), part)
        raise
    report = json.loads(routed[_REPORT])
    fmax_mhz, steps = _slowest_clock(report)

    bitstream = None
    if pins:
        progress("ecppack")
        command = [*ecppack, "--compress", _ROUTED, _BITSTREAM]
        bitstream = _run("ecppack", command, {_ROUTED: routed[_ROUTED]}, [_BITSTREAM])[_BITSTREAM]
    path = read_path(steps, netlist, {layer.name for layer in design.layers} if design else ())
    logs = {"yosys": mapped[_LOG], "nextpnr": routed[_LOG]}
    return Placement(clock_mhz, fmax_mhz, _used(report), dict(cells), path, logs, bitstream)


def _require_fit(resources: Resources, part: str) -> None:
    if excess := resources.excess(ecp5_part(part).device.capacity):
        raise DoesNotFitError(part, excess)


def _used(report: Mapping[str, Any]) -> Resources:
    used = Counter({name: count["used"] for name, count in report["utilization"].items()})
    luts, flip_flops = used["TRELLIS_COMB"], used["TRELLIS_FF"]
    return Resources(luts, flip_flops, bram18=used["DP16KD"], dsps=used["MULT18X18D"])


def _script(sources: Collection[str], top: str, recipe: Recipe, named: Interface) -> str:
    commands = [
        *recipe.reading(name for name in sources if name.endswith(".v")),
        f"hierarchy -check -top {top}",
        *MARK_DRIVERS,
        *map(named.in_verilog, recipe.commands(SynthesisHints())),
        "blackbox =A:whitebox",
        f"write_json {_NETLIST}",
    ]
    return "".join(f"{command}\n" for command in commands)


def _slowest_clock(report: Mapping[str, Any]) -> tuple[float, Sequence[Mapping[str, Any]]]:
    """Its highest frequency, and its longest path from a register to a register."""
    if not report["fmax"]:
        raise LeeboardError("the design has no path between registers", "give it a clock")
    clock, timing = min(report["fmax"].items(), key=lambda entry: entry[1]["achieved"])
    paths = {(each["from"], each["to"]): each["path"] for each in report["critical_paths"]}
    return timing["achieved"], paths.get((f"posedge {clock}",) * 2, ())


def _run(
    tool: str, command: Sequence[str], inputs: Mapping[str, bytes], outputs: Sequence[str]
) -> dict[str, bytes]:
    remedy = "undo any edit to the Verilog; if the part is nearly full, lower the target frame rate"
    return run_cached(tool, command, inputs, outputs, remedy)
