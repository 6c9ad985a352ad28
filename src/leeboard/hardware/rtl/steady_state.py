"""Telling when a run has settled, and at how many cycles a frame.

A design is a timed marked graph, so it ends up periodic, but not at once: its first frames meet
empty buffers, and one period may span several frames, as when a ring holds few beats.
"""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np


def settled_period(frame_ends: Sequence[Sequence[int]], memory: int) -> Fraction | None:
    """Cycles a frame, or None if it is too early to say.

    `frame_ends[f][n]` is the cycle in which frame f has crossed link n, and no buffer reaches back
    more than `memory` frames. The run has settled once the intervals on all links have repeated for
    that long, or else for as long as a frame takes to get through: by then every ring has closed.
    Links ahead of the slowest layer may still be filling a deep FIFO, so the slowest link counts.
    """
    intervals = np.diff(np.array(frame_ends), axis=0)
    alike = (intervals[:-1] == intervals[-1:]).all(axis=1)[::-1]
    for frames in (np.flatnonzero(alike[: len(intervals) // 2]) + 1).tolist():
        cycles = int(intervals[-frames:].sum(axis=0).max())
        in_flight = -(-max(frame_ends[0]) * frames // cycles)
        repeats = max(min(memory, in_flight), frames) + 1
        recent = intervals[-(repeats + frames) :]
        if len(recent) == repeats + frames and np.array_equal(recent[frames:], recent[:-frames]):
            return Fraction(cycles, frames)
    return None


def mean_period(frame_ends: Sequence[Sequence[int]]) -> Fraction:
    """For a run that does not repeat: the slowest link's mean interval."""
    return Fraction(int(np.subtract(frame_ends[-1], frame_ends[0]).max()), len(frame_ends) - 1)
