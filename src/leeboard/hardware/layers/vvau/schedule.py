"""One beat of PE channels is sent for each window of taps."""

from leeboard.hardware.rtl.dot_products import dot_pipeline
from leeboard.hardware.rtl.pipeline import Pipeline
from leeboard.hardware.schedule import Schedule
from leeboard.ops.finn.matrix import VVAU
from leeboard.support.errors import LeeboardError


def pipeline(op: VVAU) -> Pipeline:
    if op.simd != 1:
        raise LeeboardError(
            f"node {op.node.label}: Leeboard's VVAU takes one tap a cycle, but SIMD is {op.simd}",
            "set SIMD to 1, and raise PE instead",
        )
    return dot_pipeline(op, op.taps)


def schedule(op: VVAU) -> Schedule:
    return pipeline(op).schedule(op.in_streams[0].beats)
