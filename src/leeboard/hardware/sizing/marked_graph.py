"""Some stages and their FIFOs as a timed marked graph."""

from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from leeboard.hardware.schedule import Indices
from leeboard.hardware.sizing.cycles import Cycle, WaitName
from leeboard.hardware.sizing.evaluation import Heads, Problem
from leeboard.hardware.sizing.network import Depths, Network, Track, fifo_waits
from leeboard.hardware.sizing.tables import Row, Tables

_NEARLY = Fraction(101, 100)


class MarkedGraph:
    """The ports of stages that are left out are always ready, so a cycle here is one of the whole.

    `tracks` numbers the stages' tracks; the two ends of a wire are one track. `ends` gives the
    tracks on which each channel is written and read.
    """

    def __init__(self, tables: Tables, depths: Depths, stages: Iterable[int] | None = None) -> None:
        network = tables.network
        self.tables = tables
        self.lengths: list[int] = []
        self.tracks: dict[Track, int] = {}
        self.ends: dict[int, tuple[int, int]] = {}
        chosen = set(range(len(network.stages)) if stages is None else stages)
        rows: list[Row] = []
        for index, channel in enumerate(network.channels):
            if all(end is None or end.stage in chosen for end in (channel.source, channel.sink)):
                rows += self._connect(network, index, depths[index])
        for stage in sorted(chosen):
            for number, length in enumerate(network.stages[stage].schedule.lengths):
                if (stage, number) not in self.tracks:
                    self.tracks[Track(stage, number)] = self._new_track(length)
            rows += [
                row._replace(
                    track=self.tracks[Track(stage, row.track)],
                    source=self.tracks[Track(stage, row.source)],
                )
                for row in tables.rows[stage]
            ]
        self.rows = sorted(rows, key=lambda row: row.track)

    def _new_track(self, length: int) -> int:
        self.lengths.append(length)
        return len(self.lengths) - 1

    def _connect(self, network: Network, index: int, depth: int | None) -> list[Row]:
        channel = network.channels[index]
        written = self._new_track(channel.beats)
        ends = self.ends[index] = written, written if depth == 0 else self._new_track(channel.beats)
        self.tracks.update(
            {port: track for port, track in zip((channel.source, channel.sink), ends) if port}
        )
        return [
            Row(
                ends[wait.track],
                ends[wait.source],
                wait.delay,
                table=0,
                shift=wait.shift,
                reach=min(wait.shift, channel.beats),
                name=WaitName(channel.name, wait.number),
            )
            for wait in (() if depth == 0 else fifo_waits(depth))
        ]

    def refusal(self, period: Fraction, start: dict[Track, Indices] | None = None) -> Cycle | None:
        """A cycle that forbids `period`, which must be no less than the longest track.

        `start` carries the times of each track's first events from one trial to a similar one,
        which then settles in fewer frames. A trial that is far from the period empties it.
        """
        start = {} if start is None else start
        heads = {n: start[track] for track, n in self.tracks.items() if track in start}
        ring = self.tables.evaluator.find_ring(self._problem(period), heads)
        start.clear()
        if ring is None or ring.delay < ring.frames * period * _NEARLY:
            start.update((track, heads[n]) for track, n in self.tracks.items() if n in heads)
        if ring is None:
            return None
        names = tuple(self.rows[wait].name for wait in ring.waits)
        return Cycle(names, ring.hops, ring.events, ring.delay, ring.frames)

    def schedule(self, period: Fraction, not_before: Heads | None = None) -> list[Indices] | None:
        """Times on each track, in units of 1 / the period's denominator, if any exist."""
        times = self.tables.evaluator.find_times(self._problem(period), not_before or {})
        return None if times is None else np.split(times, np.cumsum(self.lengths)[:-1])

    def _problem(self, period: Fraction) -> Problem:
        return Problem(period, tuple(self.lengths), tuple(row[:-1] for row in self.rows))
