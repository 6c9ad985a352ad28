"""The size and timing of `leeboard_scan`: a ring of words that nested loops read.

A *window* is one run of the inner loops. When its last beat has left, every word before the start
of the next window is free.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from leeboard.hardware.schedule import Indices, Room, Schedule, Wait, indices

# A word can leave two cycles after it came: one to write the memory, and one to read it.
_LATENCY = 2
# The attribute in which the FIFO sizer leaves the words that a ring has beyond a window's span.
SPARE_WORDS = "spare_words"


class Loop(NamedTuple):
    turns: int
    stride: int


@dataclass(frozen=True)
class Scan:
    """Loops are listed outermost first. `words` come in a frame. A beat is made of words up to
    `reach` after the one that the loops give. The ring has `spare` words beyond its `span`, or
    with None as many as keep it from idling.
    """

    words: int
    # Whether a register follows the memory.
    registered: bool = field(default=False, kw_only=True)
    outer: tuple[Loop, ...]
    inner: tuple[Loop, ...]
    reach: int = 0
    spare: int | None = None

    @property
    def window_beats(self) -> int:
        return math.prod(loop.turns for loop in self.inner)

    @property
    def span(self) -> int:
        """The words from a window's first to its last: no smaller ring can send it."""
        return 1 + self.reach + sum((loop.turns - 1) * loop.stride for loop in self.inner)

    def buffer_words(self) -> int:
        return self._full_rate_words() if self.spare is None else self.span + self.spare

    def _full_rate_words(self) -> int:
        """The smallest ring with which the busier port never idles, between frames too."""
        starts, beats = _offsets(self.outer), self.window_beats
        sending_is_slower = len(starts) * beats >= self.words
        # Enough frames that the middle ones feel neither end.
        frames = 3 + 2 * (_LATENCY + self.registered) // self.words
        starts = (indices(frames)[:, None] * self.words + starts).reshape(-1)
        ends = (indices(len(starts)) + 1) * beats
        # How far the input has to be ahead of the output, in beats, for each window.
        leads = starts + self._inner_lead() + _LATENCY + self.registered - (ends - beats)
        if sending_is_slower:
            # Each word comes as late as it may, which the windows yet to be sent decide.
            stored = np.maximum.accumulate(leads[::-1])[::-1][1:] + (ends - starts)[:-1]
        else:
            # Each window leaves as early as it may, which the windows before it decide.
            stored = np.maximum.accumulate(leads) + ends - starts
        return int(stored.max(initial=self.span))

    def schedule(self) -> Schedule:
        beats = math.prod(loop.turns for loop in self.outer) * self.window_beats
        return Schedule((self.words, beats), self.waits(1), self.room)

    @property
    def room(self) -> Room:
        """Of a schedule that begins with `waits`."""
        return Room(1, self.buffer_words() - self.span)

    def waits(self, out: int) -> tuple[Wait, Wait]:
        """Between the input, which is track 0, and the track on which the beats leave."""
        starts, beats = _offsets(self.outer), self.window_beats
        reads = (starts[:, None] + _offsets(self.inner)).reshape(-1) + self.reach
        newest = np.maximum.accumulate(reads)
        fresh = np.flatnonzero(np.diff(newest, prepend=-1))
        # Word `starts[w] + size` is the first to need the room that the end of window w frees.
        frames, blocked = np.divmod(starts + self.buffer_words(), self.words)
        frees = (indices(len(starts)) + 1) * beats - 1 - frames * len(reads)
        order = np.argsort(blocked)
        return (
            Wait(out, fresh, 0, reads[fresh], _LATENCY + self.registered),
            Wait(0, blocked[order], out, frees[order], 1),
        )

    def _inner_lead(self) -> int:
        """The most by which a word's place in a window exceeds the place of its beat."""
        lead, period = self.reach, 1
        for turns, stride in reversed(self.inner):
            lead += (turns - 1) * max(stride - period, 0)
            period *= turns
        return lead


def _offsets(loops: tuple[Loop, ...]) -> Indices:
    offsets = indices(1)
    for turns, stride in loops:
        offsets = (offsets[:, None] + indices(turns) * stride).reshape(-1)
    return offsets
