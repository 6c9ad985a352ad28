"""The search for FIFO depths that keep a period, and from which no FIFO can lose a slot.

It starts from FIFOs that never fill, and shrinks one at a time as far as it will go. A deeper FIFO
is never slower, so a depth that is refused stays refused.

A depth is tried only on the stages around its FIFO, and on those that it skips. That is enough to
refuse it, but not to accept it, so the whole design is tried at the end. If that finds a cycle, the
cycle's stages join the trials of the FIFO that brought it about, and the search starts again; the
trials and refusals that this leaves unchanged are remembered. The result is the same as if each
trial had been of the whole design.

Once a skip can fill, it ties together all the stages that it passes. So large skips shrink last,
from the innermost out, and the FIFOs within them can be tried on few stages.

A line buffer starts so large that its layer never idles, and shrinks like a FIFO, just before the
links that are as busy as its input. Below, a `channel` may be the place of one in `Depths`.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import groupby

from leeboard.hardware.schedule import Indices
from leeboard.hardware.sizing.cycles import Cycle
from leeboard.hardware.sizing.depth_search import least_depth
from leeboard.hardware.sizing.evaluation import Heads
from leeboard.hardware.sizing.marked_graph import MarkedGraph
from leeboard.hardware.sizing.network import Channel, Depths, LineBuffer, Track, with_depth
from leeboard.hardware.sizing.tables import Tables

# In channels; about a convolution and its helpers on either side.
_RADIUS = 6
# In events a frame, of the stages that a skip passes.
_LARGE_SKIP = 4_000_000
# Line buffers with nothing to spare tie a design's FIFOs together along cycles of many stages, and
# sizing then takes several times as long. So in a design of more events a frame than this, they
# keep this share of their spare words.
_LARGE_DESIGN, _RESERVE = 4_000_000, 0.4


@dataclass(frozen=True)
class Sized:
    """Depths that keep `limit` cycles a frame; for each FIFO, what forbids one slot less.

    `spares` are the words of each line buffer beyond its span. Depths that are not known to be the
    least have no `binding`, and may come with the `times` on each track that show them enough.
    """

    limit: Fraction
    depths: tuple[int, ...]
    binding: dict[int, Cycle] | None
    spares: tuple[int, ...]
    times: Heads = field(default_factory=dict)


def minimise(tables: Tables, limit: Fraction, start: Depths | None = None) -> Sized:
    """No FIFO ends up deeper than in `start`, which must keep the limit itself.

    If `start` goes on to the line buffers, they stay as they are.
    """
    return Search(tables, limit, start).run()


@dataclass(frozen=True)
class _Refusal:
    """A cycle, the depths that it was found with, and its stalls on each channel."""

    cycle: Cycle
    depths: Depths
    stalls: dict[int, int]

    def forbids(self, depths: Depths) -> bool:
        pairs = ((depths[n], self.depths[n] or 0) for n in self.stalls)
        return all(now is not None and now <= then for now, then in pairs)


class _OverlookedError(Exception):
    """A depth was accepted that a cycle beyond its trial's stages forbids."""

    def __init__(self, refusal: _Refusal) -> None:
        self.refusal = refusal


class Search:
    """The channels in `unsearched` never fill."""

    def __init__(
        self,
        tables: Tables,
        limit: Fraction,
        start: Depths | None,
        unsearched: Collection[int] = (),
    ) -> None:
        self.tables, self.network, self.limit = tables, tables.network, limit
        # The source and the sink are always ready, so a FIFO at the boundary would gain nothing.
        channels = range(len(self.network.channels))
        start = start or tuple(None if n in self.network.joints else 0 for n in channels)
        if shrinks_buffers := len(start) == len(channels):
            start += tuple(each.spare for each in self.network.buffers.values())
        self.deepest = tuple(None if n in unsearched else depth for n, depth in enumerate(start))
        self.depths: Depths = self.deepest
        # To ride out a stall, a FIFO holds what its link carries meanwhile: the busiest costs most.
        # Of equal links the later goes first, so that less is done again after a widening.
        buffers = self.network.buffers
        self.stores: list[Channel | LineBuffer] = [*self.network.channels, *buffers.values()]
        traffic = [
            (each.width * each.beats, n in buffers, each.width, n)
            for n, each in enumerate(self.stores)
        ]
        shrinking = [*self.network.joints, *(buffers if shrinks_buffers else ())]
        self.order = sorted({*shrinking} - {*unsearched}, key=traffic.__getitem__, reverse=True)
        self.near = {channel: self.network.around(channel, _RADIUS) for channel in self.order}
        # The channels that close large skips.
        self.last: list[int] = []
        skips = () if unsearched else self.network.skips()
        for run, stages in sorted(skips, key=lambda skip: len(skip[1])):
            closing = max(run, key=self.order.index)
            self.near[closing] |= stages
            if self._events(stages) > _LARGE_SKIP:
                self.last.append(closing)
        self.order = [channel for channel in self.order if channel not in self.last] + self.last
        # An outermost skip that passes most stages is tried on all, which is the final trial too.
        for channel in self.last[-1:]:
            if len(self.near[channel]) > len(self.network.stages) // 2:
                self.near[channel] = frozenset(range(len(self.network.stages)))
        # A ring with half a frame to spare holds a single window, and ties nothing together.
        is_large = self.network.events > _LARGE_DESIGN
        self.reserves = {
            n: int(each.spare * _RESERVE)
            for n, each in buffers.items()
            if is_large and each.spare < each.beats // 2
        }
        # Links of one rank are tried as wires before any of them is searched.
        self.ranks = [(n,) if n in self.last else each[:2] for n, each in enumerate(traffic)]
        # The channels in the order in which they have shrunk.
        self.shrunk: list[int] = []
        self.pending = set(self.order)
        # For each channel, what refused it last.
        self.refusals: dict[int, _Refusal] = {}
        self.start: dict[Track, Indices] = {}

    def run(self) -> Sized:
        while True:
            try:
                self._shrink_all()
                return self.finish()
            except _OverlookedError as overlooked:
                self.widen(overlooked.refusal)

    def widen(self, refusal: _Refusal) -> None:
        """The cycle came about when the last of the channels that it stalls on shrank."""
        channel = next(each for each in reversed(self.shrunk) if each in refusal.stalls)
        self.near[channel] |= self.network.stages_of(refusal.cycle.layers)
        self.refusals[channel] = refusal
        self.undo(channel)

    def undo(self, channel: int) -> None:
        """The channels that shrank after this one may now shrink further."""
        self.depths, self.pending, self.shrunk = self.deepest, set(self.order), []

    def _events(self, stages: Iterable[int]) -> int:
        return sum(sum(self.network.stages[n].schedule.lengths) for n in stages)

    def _shrink_all(self) -> None:
        pending = [channel for channel in self.order if channel in self.pending]
        for _, alike in groupby(pending, key=self.ranks.__getitem__):
            group = list(alike)
            for channel in group if len(group) > 1 else ():
                if self._can_be_wire(channel, self.depths):
                    self._shrink(channel, 0)
            for channel in group:
                is_wire = self.depths[channel] == 0
                self._shrink(channel, 0 if is_wire else self._least_depth(channel, self.depths))

    def _shrink(self, channel: int, depth: int) -> None:
        self.pending.discard(channel)
        if depth != self.depths[channel]:
            self.shrunk.append(channel)
            self.depths = with_depth(self.depths, channel, depth)

    def require_rate(self, stages: frozenset[int] | None = None) -> None:
        if refusal := self._try(self.depths, stages):
            raise _OverlookedError(refusal)

    def finish(self) -> Sized:
        self.require_rate()
        found = tuple(depth or 0 for depth in self.depths)
        count = len(self.network.channels)
        binding = {n: self._binding(n, found) for n in range(count) if found[n]}
        return Sized(self.limit, found[:count], binding, found[count:])

    def _can_be_wire(self, channel: int, depths: Depths) -> bool:
        if channel in self.network.buffers or depths[channel] == 0:
            return False
        if (last := self.refusals.get(channel)) and last.forbids(with_depth(depths, channel, 0)):
            return False
        self.start.clear()
        return not self._refuse(channel, depths, self._stages(channel, depths), 0)

    def _least_depth(self, channel: int, depths: Depths) -> int:
        """Only a depth that may be the answer is tried on all the stages near the channel.

        The others are tried on the culprits: the stages of the cycles that have refused a depth.
        """
        stages, enough = self._stages(channel, depths), depths[channel]
        culprits, lowest = frozenset(self.network.ends(channel)), self.reserves.get(channel, 0)
        self.start.clear()
        if channel in self.last:
            culprits = stages

        def refuse(depth: int) -> Cycle | None:
            nonlocal culprits, lowest
            cycle = self._refuse(channel, depths, stages if depth == lowest else culprits, depth)
            if cycle:
                culprits, lowest = culprits | self.network.stages_of(cycle.layers), depth + 1
            return cycle

        def gain(cycle: Cycle) -> Fraction:
            """At each stall, one more slot lets the writer go on a beat sooner."""
            beat = self.limit / self.stores[channel].beats
            return beat * self.refusals[channel].stalls[channel] / cycle.frames

        if last := self.refusals.get(channel):
            depth = last.depths[channel] or 0
            culprits |= self.network.stages_of(last.cycle.layers)
            if last.forbids(with_depth(depths, channel, depth)):
                lowest = depth + 1
            elif depth > lowest:
                refuse(depth)
        while True:
            depth = least_depth(refuse, self.limit, lowest, enough, gain)
            if depth == enough or not refuse(depth):
                return depth

    def _stages(self, channel: int, depths: Depths) -> frozenset[int]:
        return self.network.coupled(channel, depths, self.near[channel])

    def _try(self, depths: Depths, stages: frozenset[int] | None = None) -> _Refusal | None:
        tables = self.tables.with_spares(depths[len(self.network.channels) :])
        cycle = MarkedGraph(tables, depths, stages).refusal(self.limit, self.start)
        return _Refusal(cycle, depths, cycle.stalls(self.network)) if cycle else None

    def _refuse(
        self, channel: int, depths: Depths, stages: frozenset[int], depth: int
    ) -> Cycle | None:
        refusal = self._try(with_depth(depths, channel, depth), stages)
        if refusal is None:
            return None
        if channel not in refusal.stalls:
            raise _OverlookedError(refusal)
        self.refusals[channel] = refusal
        return refusal.cycle

    def _binding(self, channel: int, depths: tuple[int, ...]) -> Cycle:
        """A cycle through a FIFO that has changed since is found again, as the design has it."""
        cycle, then = self.refusals[channel].cycle, self.refusals[channel].depths
        stages = frozenset(self.network.stages_of(cycle.layers))
        passed = {n for n, ends in self.network.joints.items() if stages.issuperset(ends)}
        passed |= self.refusals[channel].stalls.keys()
        if all(then[n] == depths[n] for n in passed - {channel}):
            return cycle
        self.start.clear()
        again = self._refuse(channel, depths, stages, depths[channel] - 1)
        assert again is not None
        return again
