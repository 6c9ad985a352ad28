"""One beat of PE channels is sent for each window of taps."""

from leeboard.hardware.rtl.pipeline import Pipeline
from leeboard.hardware.schedule import Schedule
from leeboard.ops.finn.reductions import Pool


def pipeline(op: Pool) -> Pipeline:
    return Pipeline(2, op.taps)


def schedule(op: Pool) -> Schedule:
    return pipeline(op).schedule(op.in_streams[0].beats)
