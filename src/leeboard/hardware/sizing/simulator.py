"""The built-in simulator: what our Verilog does, with a source and a sink that are always ready."""

from dataclasses import dataclass
from fractions import Fraction

from leeboard.hardware.design import Design
from leeboard.hardware.sizing.cycles import Pace
from leeboard.hardware.sizing.marked_graph import MarkedGraph
from leeboard.hardware.sizing.network import Depths, read_network
from leeboard.hardware.sizing.tables import Tables

# With frames this far apart, each finds the design empty.
_LONG_AGO = Fraction(2**35)


@dataclass(frozen=True)
class Timing:
    """Both are None for a design that deadlocks."""

    cycles_per_frame: Fraction | None
    latency_cycles: int | None


def simulate(design: Design) -> Timing:
    """The timing of a design with the FIFOs that it has."""
    tables = Tables(read_network(design))
    wires = (0,) * len(design.links)
    return Timing(find_pace(tables, wires, best_pace(tables)).period, latency(tables, wires))


def best_pace(tables: Tables) -> Pace:
    """The pace of the slowest stage, which is that of the design if no FIFO ever fills."""
    stages = tables.network.stages
    pace = Pace(Fraction(max(max(stage.schedule.lengths) for stage in stages)), None)
    unbounded = (None,) * len(tables.network.channels)
    for stage in range(len(stages)):
        pace = _slow_down(MarkedGraph(tables, unbounded, [stage]), pace)
    return pace


def find_pace(tables: Tables, depths: Depths, best: Pace) -> Pace:
    """The exact pace with these depths."""
    return _slow_down(MarkedGraph(tables, depths), best)


def _slow_down(graph: MarkedGraph, pace: Pace) -> Pace:
    """Each cycle that forbids a period names a longer one to try, up to the slowest cycle's."""
    while pace.period is not None and (cycle := graph.refusal(pace.period)):
        pace = Pace(cycle.period, cycle)
    return pace


def latency(tables: Tables, depths: Depths) -> int | None:
    """The cycles from the first input beat to the first frame's last output beat."""
    graph = MarkedGraph(tables, depths)
    if (times := graph.schedule(_LONG_AGO)) is None:
        return None
    channels = list(enumerate(tables.network.channels))
    start = min(times[graph.ends[n][0]][0] for n, channel in channels if channel.source is None)
    end = max(times[graph.ends[n][1]][-1] for n, channel in channels if channel.sink is None)
    return int(end - start)
