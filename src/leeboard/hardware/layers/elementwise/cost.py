"""An adder or a multiplier for each lane, its operands, and a queue."""

from leeboard.hardware.costs.arithmetic import multiplier
from leeboard.hardware.costs.control import pointer, queue
from leeboard.hardware.costs.memories import rom
from leeboard.hardware.design import Layer
from leeboard.hardware.layers.elementwise.schedule import PIPELINE
from leeboard.hardware.resources import Resources
from leeboard.ops.finn.elementwise import Elementwise


def cost(layer: Layer) -> Resources:
    op = layer.op
    assert isinstance(op, Elementwise)
    left_bits, right_bits = op.lhs_type.bits, op.rhs_type.bits
    if layer.constants:
        words = max(layer.constants[0].size // op.pe, 1)
        right = rom(op.pe * right_bits, words, op.ram_style) + pointer(words)
    else:
        right = Resources(3, op.pe * right_bits + 1)
    adder = Resources(max(left_bits, right_bits))
    lane = multiplier(left_bits, right_bits) if op.function == "Mul" else adder
    lanes = (lane + Resources(0, 0 if lane.dsps else left_bits)) * op.pe
    return lanes + right + queue(op.out_streams[0].width, PIPELINE.slots)
