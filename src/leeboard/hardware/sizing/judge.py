"""Which of the depths that a user gives make the design slower than the sizer's, and by what."""

from dataclasses import dataclass
from fractions import Fraction
from functools import partial

from leeboard.hardware.sizing.cycles import Cycle, Pace
from leeboard.hardware.sizing.depth_search import least_depth
from leeboard.hardware.sizing.marked_graph import MarkedGraph
from leeboard.hardware.sizing.network import Depths, with_depth
from leeboard.hardware.sizing.simulator import find_pace
from leeboard.hardware.sizing.sizer import Minimal
from leeboard.hardware.sizing.tables import Tables


@dataclass(frozen=True)
class Shortfall:
    """With its given depth a channel slows the design to `pace`; with `needs` it would not."""

    channel: int
    needs: int
    pace: Pace


def find_shortfalls(
    tables: Tables, minimal: Minimal, depths: tuple[int, ...], best: Pace
) -> tuple[Shortfall, ...]:
    """Each shallower FIFO is tried on a design that keeps the limit, and stays if it still does.

    That design starts with all the deeper ones, which may make up for a shallower one.
    """
    sound: Depths = tuple(map(max, depths, minimal.depths))
    shortfalls = []
    for channel in [n for n, depth in enumerate(depths) if depth < minimal.depths[n]]:
        trial = with_depth(sound, channel, depths[channel])
        pace = find_pace(tables, trial, best)
        if pace.keeps(minimal.limit):
            sound = trial
            continue
        refuse = partial(_refuse, tables, minimal.limit, sound, channel)
        needs = least_depth(refuse, minimal.limit, depths[channel] + 1, minimal.depths[channel])
        shortfalls.append(Shortfall(channel, needs, pace))
    return tuple(shortfalls)


def _refuse(
    tables: Tables, limit: Fraction, depths: Depths, channel: int, depth: int
) -> Cycle | None:
    return MarkedGraph(tables, with_depth(depths, channel, depth)).refusal(limit)
