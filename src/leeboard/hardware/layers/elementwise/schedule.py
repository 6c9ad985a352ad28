"""One beat is sent for each pair of operands."""

from leeboard.hardware.rtl.pipeline import Pipeline, indices
from leeboard.hardware.schedule import Schedule, Wait
from leeboard.ops.finn.elementwise import Elementwise

PIPELINE = Pipeline(2)
_LEFT, _RIGHT, _OUT = range(3)


def schedule(op: Elementwise) -> Schedule:
    """Of two streams, the right one has a register in which a beat can wait for its partner."""
    count = op.out_streams[0].beats
    if len(op.in_streams) == 1:
        return PIPELINE.schedule(count)
    beats = indices(count)
    waits = (
        Wait(_LEFT, beats, _RIGHT, beats, 0),
        Wait(_RIGHT, beats, _LEFT, beats - 1, 1),
        *PIPELINE.waits(_LEFT, beats, _OUT, beats),
    )
    return Schedule((count, count, count), waits)
