"""The dot products, behind a register for their operands."""

from leeboard.hardware.costs.arithmetic import dot_products
from leeboard.hardware.design import Layer
from leeboard.hardware.resources import Resources
from leeboard.ops.finn.matrix import VVAU


def cost(layer: Layer) -> Resources:
    op = layer.op
    assert isinstance(op, VVAU)
    operands = Resources(1, op.in_streams[0].width)
    return operands + dot_products(layer, op.taps // op.simd, op.channels // op.pe)
