"""Beat k leaves no earlier than it came, and comes after beat k - depth has left.

An empty FIFO passes a beat straight through, so one slot keeps the full rate, and a deeper FIFO is
never slower than a shallower one or than a wire.
"""

from leeboard.hardware.rtl.pipeline import indices
from leeboard.hardware.schedule import Schedule, Wait
from leeboard.ops.finn.plumbing import Fifo

# read k >= write k + READ_DELAY, and write k >= read (k - depth) + WRITE_DELAY, at any depth >= 1.
READ_DELAY = 0
WRITE_DELAY = 1


def schedule(op: Fifo) -> Schedule:
    """At depth 0 the two ports are one wire, and each waits for the other with no delay."""
    beats = indices(op.in_streams[0].beats)
    waits = (
        Wait(1, beats, 0, beats, READ_DELAY),
        Wait(0, beats, 1, beats - op.depth, WRITE_DELAY if op.depth else 0),
    )
    return Schedule((len(beats), len(beats)), waits)
