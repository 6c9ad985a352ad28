"""A vector's K labels share one slot of the queue, and are sent while the next vector is read."""

from leeboard.hardware.rtl.pipeline import indices
from leeboard.hardware.schedule import Schedule, Wait
from leeboard.ops.finn.reductions import LabelSelect

# Sorting a beat, merging it with the best so far, and the queue.
_LATENCY = 3


def queue_slots(op: LabelSelect) -> int:
    return -(-(_LATENCY + op.k) // max(op.labels // op.pe, op.k))


def schedule(op: LabelSelect) -> Schedule:
    reads, writes = op.in_streams[0].beats, op.out_streams[0].beats
    vectors = indices(writes // op.k)
    ends = (vectors + 1) * (op.labels // op.pe) - 1
    waits = (
        Wait(1, vectors * op.k, 0, ends, _LATENCY),
        Wait(0, ends, 1, (vectors + 1 - queue_slots(op)) * op.k - 1, 1),
    )
    return Schedule((reads, writes), waits)
