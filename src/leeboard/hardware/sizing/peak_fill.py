"""FIFO depths for a very large design, which are enough but not known to be the least.

A shortcut at its least depth ties together all the stages that it passes, and the search then
spends minutes on trading one FIFO against another. Here the shortcuts never fill while the other
FIFOs shrink, and then get the most that they hold in one schedule of the whole design.
"""

from fractions import Fraction

import numpy as np

from leeboard.hardware.schedule import Indices, indices
from leeboard.hardware.sizing.marked_graph import MarkedGraph
from leeboard.hardware.sizing.network import Depths, with_depth
from leeboard.hardware.sizing.sizer import Search, Sized
from leeboard.hardware.sizing.tables import Tables

# In channels: the parts of a design that are tried before the whole, and their overlap.
_PART, _OVERLAP = 16, 8


def size_by_fill(tables: Tables, limit: Fraction, start: Depths | None = None) -> Sized:
    """As `minimise`, but a shortcut may end up deeper than in `start`."""
    return _FillingSearch(tables, limit, start).run()


class _FillingSearch(Search):
    def __init__(self, tables: Tables, limit: Fraction, start: Depths | None) -> None:
        super().__init__(tables, limit, start, tables.network.shortcuts())
        self.parts = self.network.cover(_PART, _OVERLAP)

    def undo(self, channel: int) -> None:
        self.depths = with_depth(self.depths, channel, self.deepest[channel])
        self.pending.add(channel)

    def finish(self) -> Sized:
        # A trial finds one cycle only, and costs far less on a part.
        while self.parts:
            self.start.clear()
            self.require_rate(self.parts[-1])
            self.parts.pop()
        count = len(self.network.channels)
        spares = tuple(spare or 0 for spare in self.depths[count:])
        graph = MarkedGraph(self.tables.with_spares(spares), self.depths)
        # A source that ran ahead would fill every buffer on the way. The real one may do so all
        # the same, as an earlier event never delays another.
        arrivals = {
            graph.ends[n][0]: indices(channel.beats) * self.limit.numerator // channel.beats
            for n, channel in enumerate(self.network.channels)
            if channel.source is None
        }
        if (times := graph.schedule(self.limit, arrivals)) is None:
            self.require_rate()
        assert times is not None
        depths = tuple(
            _fill(times[graph.ends[n][0]], times[graph.ends[n][1]], self.limit)
            if depth is None
            else depth
            for n, depth in enumerate(self.depths[:count])
        )
        return Sized(self.limit, depths, None, spares, dict(enumerate(times)))


def _fill(writes: Indices, reads: Indices, period: Fraction) -> int:
    """A slot is free again a cycle after it is read. Both sides repeat, a period apart."""
    frame, cycle = period.as_integer_ratio()
    frames, within = np.divmod(writes - cycle - reads[0], frame)
    freed = np.searchsorted(reads - reads[0], within, side="right") + frames * len(reads)
    return int(np.max(indices(len(writes)) + 1 - freed))
