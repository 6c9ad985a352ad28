"""One beat is sent for each that is read, after a cycle for each level of the search."""

from leeboard.hardware.rtl.pipeline import Pipeline, search_levels
from leeboard.hardware.schedule import Schedule
from leeboard.ops.finn.matrix import Thresholding


def pipeline(op: Thresholding) -> Pipeline:
    return Pipeline(1 + search_levels(op.out_type))


def schedule(op: Thresholding) -> Schedule:
    return pipeline(op).schedule(op.in_streams[0].beats)
