"""Some stages and their FIFOs as a timed marked graph, and its evaluation in max-plus algebra.

A period P can be kept for ever exactly if the events of one frame can be given times that meet
every wait, with each earlier frame P earlier. The least such times come from simulating the frame
again and again, each time after the frame before. Either no event moves any more, or some event
turns out to delay itself: a cycle that needs more than P.
"""

from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from leeboard.errors import LeeboardError
from leeboard.hardware.schedule import Indices, Wait
from leeboard.hardware.sizing import loops
from leeboard.hardware.sizing.cycles import Cycle, WaitName
from leeboard.hardware.sizing.network import Depths, Network, Track, fifo_waits

# About 5 GB of tables. A design this slow is far from any use: it has that many beats a frame.
MAX_EVENTS = 150_000_000
# Python simulates this many events in the time that compiling the loops takes.
_WORTH_COMPILING = 100_000


class _Runner:
    """Interprets the loops until that has cost as much as compiling them would."""

    def __init__(self) -> None:
        self.events = 0
        self.compiled: dict[Callable[..., int], Callable[..., int]] = {}

    def __call__(self, loop: Callable[..., int], *arguments: Any) -> int:
        if self.events < _WORTH_COMPILING:
            return loop(
                *(each.data if isinstance(each, np.ndarray) else each for each in arguments)
            )
        if loop not in self.compiled:
            try:
                from leeboard.hardware.sizing.native import NativeLoop
            except ImportError as error:
                raise LeeboardError(
                    f"sizing FIFOs needs llvmlite: {error}", "pip install 'leeboard[all]'"
                ) from error
            self.compiled[loop] = NativeLoop(loop, arguments)
        return self.compiled[loop](*arguments)


_run = _Runner()


class _Row(NamedTuple):
    """A wait as the loops read it."""

    track: int
    source: int
    delay: int
    table: int
    shift: int
    reach: int
    name: WaitName


class Tables:
    """Every wait of a network as a table of the event that each event waits for.

    The pool begins with 0, 1, 2..., which serves all the waits at a fixed distance.
    """

    def __init__(self, network: Network) -> None:
        self.network = network
        lengths = [length for stage in network.stages for length in stage.schedule.lengths]
        if sum(lengths) > MAX_EVENTS:
            raise LeeboardError(
                f"the design has {sum(lengths):,} events a frame, too many to size its FIFOs",
                "fold it for a higher frame rate, so that it has fewer and wider beats",
            )
        self._parts = [np.arange(max(lengths, default=0), dtype=np.int32)]
        self.rows = [
            [
                self._row(wait, stage.schedule.lengths, WaitName(stage.name, number))
                for number, wait in enumerate(stage.schedule.waits)
                if len(wait.events)
            ]
            for stage in network.stages
        ]
        self.pool = np.concatenate(self._parts)
        self._parts.clear()

    def _row(self, wait: Wait, lengths: tuple[int, ...], name: WaitName) -> _Row:
        events, after, length = wait.events, wait.after, lengths[wait.track]
        in_range = events[0] >= 0 and events[-1] < length and after.max() < lengths[wait.source]
        if not in_range or (events[1:] <= events[:-1]).any():
            raise ValueError(f"wait {name.number} of {name.layer} is out of range or of order")
        reach = int(events[after < 0].max(initial=-1)) + 1
        shift = int(events[0] - after[0])
        if len(events) == length and (events - after == shift).all():
            return _Row(wait.track, wait.source, wait.delay, 0, shift, reach, name)
        start = sum(map(len, self._parts))
        self._parts.append(np.full(length, loops.NO_WAIT, dtype=np.int32))
        self._parts[-1][events] = after
        return _Row(wait.track, wait.source, wait.delay, start, 0, reach, name)


class MarkedGraph:
    """The ports of stages that are left out are always ready, so a cycle here is one of the whole.

    `tracks` numbers the stages' tracks; the two ends of a wire are one track. `ends` gives the
    tracks on which each channel is written and read.
    """

    def __init__(self, tables: Tables, depths: Depths, stages: Iterable[int] | None = None) -> None:
        network = tables.network
        self.pool = tables.pool
        self.lengths: list[int] = []
        self.tracks: dict[Track, int] = {}
        self.ends: dict[int, tuple[int, int]] = {}
        chosen = set(range(len(network.stages)) if stages is None else stages)
        rows: list[_Row] = []
        for index, channel in enumerate(network.channels):
            if all(end is None or end.stage in chosen for end in (channel.source, channel.sink)):
                rows += self._connect(network, index, depths[index])
        for stage in sorted(chosen):
            for number, length in enumerate(network.stages[stage].schedule.lengths):
                if (stage, number) not in self.tracks:
                    self.tracks[Track(stage, number)] = self._new_track(length)
            rows += [
                _Row(self.tracks[Track(stage, own)], self.tracks[Track(stage, source)], *rest)
                for own, source, *rest in tables.rows[stage]
            ]
        self.rows = sorted(rows, key=lambda row: row.track)
        self.base = np.cumsum([0, *self.lengths], dtype=np.int64)
        self.times: Indices = np.empty(0, dtype=np.int64)

    def _new_track(self, length: int) -> int:
        self.lengths.append(length)
        return len(self.lengths) - 1

    def _connect(self, network: Network, index: int, depth: int | None) -> list[_Row]:
        channel = network.channels[index]
        written = self._new_track(channel.beats)
        ends = self.ends[index] = written, written if depth == 0 else self._new_track(channel.beats)
        self.tracks.update(
            {port: track for port, track in zip((channel.source, channel.sink), ends) if port}
        )
        return [
            _Row(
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

    def times_of(self, track: int) -> Indices:
        """After an evaluation that found no cycle, in units of 1 / the period's denominator."""
        return self.times[self.base[track] : self.base[track + 1]]

    def evaluate(self, period: Fraction) -> Cycle | None:
        """A cycle that forbids `period`, which must be no less than the longest track."""
        count, events, step = len(self.lengths), int(self.base[-1]), period.denominator
        columns = np.array([row[:-1] for row in self.rows], dtype=np.int64).reshape(-1, 6)
        track, source, delay, table, shift, reach = columns.T.copy()
        first = np.searchsorted(track, np.arange(count + 1)).astype(np.int64)
        self.times = np.zeros(events, dtype=np.int64)
        cause = np.full(events, loops.AT_START, dtype=np.int16)
        state = (count, period.numerator, step, self.base, first, source, delay * step)
        graph = (*state, table, shift, self.pool, self.times, cause)
        done, blocker, needed, sleepers, neighbour, moved = np.zeros((6, count), dtype=np.int64)
        totals = np.zeros(2, dtype=np.int64)
        hop_waits, hop_events = np.empty((2, events), dtype=np.int32)
        while True:
            _run.events += events
            if _run(loops.sweep, *graph, done, blocker, needed, sleepers, neighbour):
                return self._deadlock(done, blocker, needed)
            if not _run(loops.carry, *graph, reach, moved):
                return None
            visits = np.zeros(events, dtype=np.int32)
            if hops := _run(loops.trace, *graph, moved, visits, hop_waits, hop_events, totals):
                delay, frames = totals.tolist()
                return self._cycle(hop_waits[:hops], hop_events[:hops], delay // step, frames)

    def _deadlock(self, done: Indices, blocker: Indices, needed: Indices) -> Cycle:
        """Each stuck track waits for another, so following them leads into a ring."""
        trail: list[int] = []
        track = int(np.argmax(done < self.lengths))
        while track not in trail:
            trail.append(track)
            track = self.rows[blocker[track]].source
        ring = trail[trail.index(track) :]
        delay = sum(self.rows[wait].delay for wait in blocker[ring])
        delay += int(needed[ring].sum() - done[ring].sum())
        return self._cycle(blocker[ring], done[ring], delay, frames=0)

    def _cycle(self, waits: Any, events: Any, delay: int, frames: int) -> Cycle:
        is_used = np.bincount(waits) > 0
        names = tuple(self.rows[wait].name for wait in np.flatnonzero(is_used))
        return Cycle(names, (np.cumsum(is_used) - 1)[waits], events.astype(np.int64), delay, frames)
