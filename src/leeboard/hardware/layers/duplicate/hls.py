"""The HLS kernel of a fork."""

from leeboard.hardware.design import Layer
from leeboard.hardware.hls.kernel import Kernel
from leeboard.ops.finn.plumbing import Duplicate


def kernel(layer: Layer) -> Kernel:
    op = layer.op
    assert isinstance(op, Duplicate)
    return Kernel({"BEATS": op.in_streams[0].beats})
