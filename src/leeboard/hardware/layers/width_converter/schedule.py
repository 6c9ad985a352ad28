"""A shift register of units, the widest piece that divides both beats."""

import math

import numpy as np

from leeboard.hardware.rtl.pipeline import indices
from leeboard.hardware.schedule import Indices, Schedule, Wait
from leeboard.ops.finn.plumbing import WidthConverter


def buffer_bits(op: WidthConverter) -> int:
    """The least with which the narrower side never idles."""
    widths = op.in_width, op.out_width
    return sum(widths) + min(widths) - math.gcd(*widths)


def schedule(op: WidthConverter) -> Schedule:
    reads, writes = op.in_streams[0].beats, op.out_streams[0].beats
    waits = (
        _wait(1, indices(writes + 1) * op.out_width, op.in_width),
        _wait(0, indices(reads + 1) * op.in_width - buffer_bits(op), op.out_width),
    )
    return Schedule((reads, writes), waits)


def _wait(track: int, bits: Indices, width: int) -> Wait:
    """Beat k waits until `bits[k + 1]` have crossed the other port, in beats of `width`."""
    after = (bits - 1) // width
    events = np.flatnonzero(np.diff(after))
    return Wait(track, events, 1 - track, after[events + 1], 1)
