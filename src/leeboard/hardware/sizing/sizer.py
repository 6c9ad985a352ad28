"""The search for FIFO depths that keep a period, and from which no FIFO can lose a slot.

It starts from FIFOs that never fill, and shrinks one at a time as far as it will go. A deeper
FIFO is never slower, so a depth that is refused stays refused, and one round is enough. A depth is
tried first on the few stages around its FIFO, where most depths fail and fail quickly; only the
depth that passes there is tried on more stages, and at last on all that could be affected.
"""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

from leeboard.hardware.sizing.cycles import Cycle
from leeboard.hardware.sizing.marked_graph import MarkedGraph, Tables
from leeboard.hardware.sizing.network import Depths

_RADII = (2, 6)


@dataclass(frozen=True)
class Minimal:
    """Depths that keep `limit` cycles a frame; for each FIFO, what forbids one slot less."""

    limit: Fraction
    depths: tuple[int, ...]
    binding: dict[int, Cycle]


def minimise(tables: Tables, limit: Fraction, start: Depths | None = None) -> Minimal:
    """No FIFO ends up deeper than in `start`, which must keep the limit itself."""
    network = tables.network
    # The source and the sink are always ready, so a FIFO at the boundary would gain nothing.
    unbounded = tuple(None if n in network.joints else 0 for n in range(len(network.channels)))
    search = _Search(tables, limit, start or unbounded)
    # To absorb a stall, a FIFO holds what its link carries meanwhile: the busiest costs most.
    traffic = [(channel.width * channel.beats, channel.width) for channel in network.channels]
    for channel in sorted(network.joints, key=traffic.__getitem__, reverse=True):
        search.shrink(channel)
    depths = tuple(depth or 0 for depth in search.depths)
    binding = {n: search.binding_cycle(n, depth) for n, depth in enumerate(depths) if depth}
    return Minimal(limit, depths, binding)


def with_depth(depths: Depths, channel: int, depth: int | None) -> Depths:
    return (*depths[:channel], depth, *depths[channel + 1 :])


def least_passing(passes: Callable[[int], bool], depth: int, enough: int | None) -> int:
    """Gallops up from `depth`, then bisects. `enough` is known to pass.

    The last depth to be refused, if any is, is one less than the result.
    """
    refused, stride = depth - 1, 1
    while (enough is None or depth < enough) and not passes(depth):
        refused, depth, stride = depth, depth + stride, stride * 2
    depth = depth if enough is None else min(depth, enough)
    while depth - refused > 1:
        middle = (refused + depth) // 2
        if passes(middle):
            depth = middle
        else:
            refused = middle
    return depth


class _Search:
    """`depths` keep the limit at all times."""

    def __init__(self, tables: Tables, limit: Fraction, depths: Depths) -> None:
        self.tables, self.network = tables, tables.network
        self.limit, self.depths = limit, depths
        # For each channel, the cycle that refused it last, and the depths that it was found with.
        self.refusals: dict[int, tuple[Cycle, Depths]] = {}

    def shrink(self, channel: int, at_least: int = 0) -> None:
        wired = with_depth(self.depths, channel, 0)
        radii = (*_RADII, len(self.network.stages))
        depth = at_least
        for stages in dict.fromkeys(self.network.neighbourhood(channel, wired, r) for r in radii):
            keeps = partial(self._keeps, channel, stages)
            depth = least_passing(keeps, depth, self.depths[channel])
        self.depths = with_depth(self.depths, channel, depth)

    def binding_cycle(self, channel: int, depth: int) -> Cycle:
        """A refusal stays true as other FIFOs shrink, but its cycle must name their last state."""
        cycle, then = self.refusals[channel]
        passed = {n for n, other in enumerate(self.network.channels) if other.name in cycle.layers}
        if any(then[n] != self.depths[n] for n in passed - {channel}):
            self.shrink(channel, at_least=depth - 1)
        return self.refusals[channel][0]

    def _keeps(self, channel: int, stages: frozenset[int], depth: int) -> bool:
        depths = with_depth(self.depths, channel, depth)
        if cycle := MarkedGraph(self.tables, depths, stages).evaluate(self.limit):
            self.refusals[channel] = cycle, depths
        return cycle is None
