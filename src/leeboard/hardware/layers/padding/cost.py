"""A register, a gate for each bit, and the position in the padded image."""

from leeboard.hardware.costs.control import counter, pointer, register
from leeboard.hardware.design import Layer
from leeboard.hardware.resources import Resources
from leeboard.ops.finn.image import Padding


def cost(layer: Layer) -> Resources:
    op = layer.op
    assert isinstance(op, Padding)
    width = op.in_streams[0].width
    position = sum((pointer(size + 1) for size in op.out_image), counter(op.channels // op.simd))
    return register(width) + position + Resources(width + position.flip_flops)
