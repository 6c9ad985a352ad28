"""The HLS kernel of thresholds that stand alone."""

from leeboard.hardware.design import Layer
from leeboard.hardware.hls.arithmetic import with_thresholds
from leeboard.hardware.hls.kernel import Kernel, element, vector_count
from leeboard.ops.finn.matrix import Thresholding


def kernel(layer: Layer) -> Kernel:
    op = layer.op
    assert isinstance(op, Thresholding)
    sizes = {"CHANNELS": op.channels, "PE": op.pe, "VECTORS": vector_count(op.in_streams[0])}
    types = {
        "Input": element(op, op.in_type, only_compared=True),
        "Output": element(op, op.out_type),
    }
    return with_thresholds(Kernel(sizes, types), op, layer.constants[0], op.in_type)
