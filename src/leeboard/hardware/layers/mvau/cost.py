"""The dot products, and a buffer that replays the input vector."""

from leeboard.hardware.costs.arithmetic import dot_products
from leeboard.hardware.costs.control import counter, pointer
from leeboard.hardware.costs.memories import single_port_ram
from leeboard.hardware.design import Layer
from leeboard.hardware.resources import Resources
from leeboard.ops.finn.matrix import MVAU


def cost(layer: Layer) -> Resources:
    op = layer.op
    assert isinstance(op, MVAU)
    steps, folds, width = op.width // op.simd, op.height // op.pe, op.in_streams[0].width
    total = dot_products(layer, steps, folds) + Resources(3, width)
    if folds == 1:
        return total
    replay = single_port_ram(width, steps) + Resources(width, 1)
    return total + replay + pointer(steps) + counter(folds)
