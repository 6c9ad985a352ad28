"""The search for FIFO depths that keep a period, and from which no FIFO can lose a slot.

It starts from FIFOs that never fill, and shrinks one at a time as far as it will go. A deeper FIFO
is never slower, so a depth that is refused stays refused.

A depth is tried only on the stages around its FIFO. That is enough to refuse it, but not to accept
it, so the whole design is tried at the end. If that finds a cycle, the cycle's stages join the
trials of every FIFO among them, and the search starts again; the trials that this leaves unchanged
are remembered. The result is the same as if each trial had been of the whole design.
"""

from dataclasses import dataclass
from fractions import Fraction
from functools import partial

from leeboard.hardware.sizing.cycles import Cycle
from leeboard.hardware.sizing.depth_search import least_depth
from leeboard.hardware.sizing.marked_graph import MarkedGraph
from leeboard.hardware.sizing.network import Depths, with_depth
from leeboard.hardware.sizing.tables import Tables

# In channels; about a convolution and its helpers on either side.
_RADIUS = 6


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
    search = _Search(tables, limit)
    while True:
        try:
            return search.shrink_all(start or unbounded)
        except _OverlookedError as overlooked:
            search.widen(overlooked.cycle)


class _OverlookedError(Exception):
    """A depth was accepted that a cycle beyond its trial's stages forbids."""

    def __init__(self, cycle: Cycle) -> None:
        self.cycle = cycle


class _Search:
    def __init__(self, tables: Tables, limit: Fraction) -> None:
        self.tables, self.network, self.limit = tables, tables.network, limit
        self.far_stages: dict[int, set[int]] = {channel: set() for channel in self.network.joints}
        # For each channel, the cycle that refused it last, and the depths that it was found with.
        self.refusals: dict[int, tuple[Cycle, Depths]] = {}

    def widen(self, cycle: Cycle) -> None:
        stages = self.network.stages_of(cycle.layers)
        for channel, ends in self.network.joints.items():
            if stages.issuperset(ends):
                self.far_stages[channel] |= stages

    def shrink_all(self, depths: Depths) -> Minimal:
        # To ride out a stall, a FIFO holds what its link carries meanwhile: the busiest costs most.
        traffic = [(each.width * each.beats, each.width) for each in self.network.channels]
        for channel in sorted(self.network.joints, key=traffic.__getitem__, reverse=True):
            depths = with_depth(depths, channel, self._least_depth(channel, depths))
        if cycle := MarkedGraph(self.tables, depths).refusal(self.limit):
            raise _OverlookedError(cycle)
        found = tuple(depth or 0 for depth in depths)
        binding = {n: self._binding(n, found) for n, depth in enumerate(found) if depth}
        return Minimal(self.limit, found, binding)

    def _least_depth(self, channel: int, depths: Depths) -> int:
        """Most trials are of yet fewer stages: those of the cycles that have refused a depth."""
        stages, enough = self._stages(channel, depths), depths[channel]
        depth, culprits = 0, frozenset(self.network.joints[channel])
        while depth != enough and (cycle := self._refuse(channel, depths, stages, depth)):
            culprits |= self.network.stages_of(cycle.layers)
            refuse = partial(self._refuse, channel, depths, culprits)
            depth = least_depth(refuse, self.limit, depth + 1, enough)
        return depth

    def _stages(self, channel: int, depths: Depths) -> frozenset[int]:
        near = self.network.around(channel, _RADIUS) | self.far_stages[channel]
        return self.network.coupled(channel, depths, near)

    def _refuse(
        self, channel: int, depths: Depths, stages: frozenset[int], depth: int
    ) -> Cycle | None:
        depths = with_depth(depths, channel, depth)
        cycle = MarkedGraph(self.tables, depths, stages).refusal(self.limit)
        if cycle is None:
            return None
        if depth and not cycle.fills(self.network.channels[channel].name):
            raise _OverlookedError(cycle)
        self.refusals[channel] = cycle, depths
        return cycle

    def _binding(self, channel: int, depths: tuple[int, ...]) -> Cycle:
        """A cycle through a FIFO that has shrunk since is found again, as the design now has it."""
        cycle, then = self.refusals[channel]
        passed = {n for n, other in enumerate(self.network.channels) if other.name in cycle.layers}
        if all(then[n] == depths[n] for n in passed - {channel}):
            return cycle
        again = self._refuse(channel, depths, self._stages(channel, then), depths[channel] - 1)
        assert again is not None
        return again
