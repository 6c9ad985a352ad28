"""Evaluating a timed marked graph in max-plus algebra.

A period P can be kept for ever exactly if the events of one frame can be given times that meet
every wait, with each earlier frame P earlier. The least such times come from simulating the frame
again and again, each time after the frame before. Either no event moves any more, or some event
turns out to delay itself, along a ring of waits that needs more than P.
"""

import logging
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from leeboard.hardware.schedule import Indices
from leeboard.hardware.sizing import loops

log = logging.getLogger(__name__)

# Python simulates this many events in the time that compiling the loops takes.
_WORTH_COMPILING = 100_000
# Sizing simulates a design's events about this often, so a large one is compiled from the start.
_USUAL_SWEEPS = 10

# By track, the times of the first events: those that can wait for an earlier frame.
Heads = dict[int, Indices]


class Problem(NamedTuple):
    """Each wait is (track, source, delay, table, shift, reach), and they are sorted by track."""

    period: Fraction
    lengths: tuple[int, ...]
    waits: tuple[tuple[int, ...], ...]


class Ring(NamedTuple):
    """A `Cycle` whose waits are places in the problem's."""

    waits: list[int]
    hops: Indices
    events: Indices
    delay: int
    frames: int


class Evaluator:
    """Remembers each verdict, and the times of the largest problem, which a certificate needs."""

    def __init__(self, pool: npt.NDArray[np.int32], events: int) -> None:
        _run.events += _USUAL_SWEEPS * events
        self._pool = pool
        self._verdicts: dict[Problem, Ring | None] = {}
        self._largest: tuple[Problem | None, Indices] = None, np.zeros(0, dtype=np.int64)
        self._space: tuple[npt.NDArray[Any], ...] = ()
        self._used: list[slice] = []

    def find_ring(self, problem: Problem, heads: Heads) -> Ring | None:
        """Starts from `heads`, and updates them. They change the work, and never the verdict."""
        if problem not in self._verdicts:
            found = self._solve(problem, heads)
            self._verdicts[problem] = found if isinstance(found, Ring) else None
            if not isinstance(found, Ring) and len(found) >= len(self._largest[1]):
                self._largest = problem, found.copy()
        return self._verdicts[problem]

    def find_times(self, problem: Problem, not_before: Heads) -> Indices | None:
        is_known = problem == self._largest[0] and not not_before
        found = self._largest[1] if is_known else self._solve(problem, not_before, whole=True)
        self._space = ()  # the caller may keep the times
        return None if isinstance(found, Ring) else found

    def _blank(self, events: int) -> tuple[npt.NDArray[Any], ...]:
        """Times, causes and visits. New memory costs as much as a sweep, so it is used again."""
        if not self._space or len(self._space[0]) < events:
            self._space = tuple(np.zeros(events, kind) for kind in (np.int64, np.int16, np.int32))
            self._used = [slice(events)]
        for part in self._used:
            self._space[0][part], self._space[1][part] = 0, loops.AT_START
        self._used = [slice(events)]
        return tuple(each[:events] for each in self._space)

    def _solve(self, problem: Problem, heads: Heads, whole: bool = False) -> Ring | Indices:
        period, step = problem.period.as_integer_ratio()
        count, base = len(problem.lengths), np.cumsum([0, *problem.lengths], dtype=np.int64)
        columns = np.array(problem.waits, dtype=np.int64).reshape(-1, 6)
        track, source, delay, table, shift, reach = columns.T.copy()
        first = np.searchsorted(track, np.arange(count + 1)).astype(np.int64)
        times, cause, visits = self._blank(int(base[-1]))
        sizes = np.ones(count, dtype=np.int64)
        np.maximum.at(sizes, track, reach)
        for number, head in heads.items():
            kept = head if whole else head[: sizes[number]]
            times[base[number] :][: len(kept)] = kept
        waits = (first, source, delay * step, table, shift, self._pool)
        graph = (count, period, step, base, *waits, times, cause)
        done, blocker, needed, sleepers, neighbour, moved = np.zeros((6, count), dtype=np.int64)
        totals = np.zeros(2, dtype=np.int64)
        hop_waits, hop_events = (np.empty(len(times), dtype=np.int32) for _ in range(2))
        while True:
            _run.events += len(times)
            if _run(loops.sweep, *graph, done, blocker, needed, sleepers, neighbour):
                ends = base[:-1] + np.maximum(done, sizes)
                self._used = list(map(slice, base, ends))
                stuck = _ring_of_tracks(int(np.argmax(done < problem.lengths)), source[blocker])
                length = delay[blocker[stuck]].sum() + needed[stuck].sum() - done[stuck].sum()
                return _ring(blocker[stuck], done[stuck], int(length), frames=0)
            heads.update((t, times[base[t] : base[t] + sizes[t]].copy()) for t in range(count))
            if not _run(loops.carry, *graph, reach, moved):
                return times
            visits.fill(0)
            if hops := _run(loops.trace, *graph, moved, visits, hop_waits, hop_events, totals):
                length, frames = totals.tolist()
                return _ring(hop_waits[:hops], hop_events[:hops], length // step, frames)


def _ring_of_tracks(track: int, awaited: Indices) -> list[int]:
    """Each stuck track waits for another, so following them leads into a ring."""
    trail: list[int] = []
    while track not in trail:
        trail.append(track)
        track = int(awaited[track])
    return trail[trail.index(track) :]


def _ring(waits: npt.NDArray[Any], events: npt.NDArray[Any], delay: int, frames: int) -> Ring:
    is_used = np.bincount(waits) > 0
    hops = (np.cumsum(is_used) - 1)[waits]
    return Ring(np.flatnonzero(is_used).tolist(), hops, events.astype(np.int64), delay, frames)


@cache
def _has_llvm() -> bool:
    if not (found := find_spec("llvmlite") is not None):
        log.warning("llvmlite is missing, so FIFO sizing is slow; leeboard[all] installs it")
    return found


class _Runner:
    """Interprets the loops unless that comes to cost more than compiling them."""

    def __init__(self) -> None:
        self.events = 0
        self.compiled: dict[Callable[..., int], Callable[..., int]] = {}

    def __call__(self, loop: Callable[..., int], *arguments: Any) -> int:
        if self.events < _WORTH_COMPILING or not _has_llvm():
            return loop(
                *(each.data if isinstance(each, np.ndarray) else each for each in arguments)
            )
        if loop not in self.compiled:
            from leeboard.hardware.sizing.native import NativeLoop

            self.compiled[loop] = NativeLoop(loop, arguments)
        return self.compiled[loop](*arguments)


_run = _Runner()
