"""The HLS kernel of a FIFO."""

from leeboard.hardware.design import Layer
from leeboard.hardware.hls.kernel import Kernel
from leeboard.ops.finn.plumbing import Fifo


def kernel(layer: Layer) -> Kernel:
    op = layer.op
    assert isinstance(op, Fifo)
    return Kernel({"BEATS": op.in_streams[0].beats})
