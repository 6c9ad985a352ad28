"""The HLS kernel of the sum over a whole image."""

from leeboard.hardware.design import Layer
from leeboard.hardware.hls.kernel import Kernel, element
from leeboard.ops.finn.reductions import GlobalAccPool


def kernel(layer: Layer) -> Kernel:
    op = layer.op
    assert isinstance(op, GlobalAccPool)
    return Kernel(
        {"IMAGES": op.vectors[0], "PIXELS": op.pixels, "CHANNELS": op.channels, "PE": op.pe},
        {"Input": element(op, op.in_type), "Output": element(op, op.out_type)},
    )
