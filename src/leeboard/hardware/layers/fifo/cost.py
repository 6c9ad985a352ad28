"""A memory with two pointers, and a path around it."""

from leeboard.hardware.costs.control import pointer
from leeboard.hardware.costs.memories import ram
from leeboard.hardware.design import Layer
from leeboard.hardware.layers.fifo.rtl import parameters
from leeboard.hardware.resources import Resources
from leeboard.ops.finn.plumbing import Fifo


def cost(layer: Layer) -> Resources:
    op = layer.op
    assert isinstance(op, Fifo)
    width, depth = op.in_streams[0].width, op.depth
    if depth < 1:
        return Resources()
    clocked = bool(parameters(layer, op)["CLOCKED"])
    bits = depth.bit_length()
    bypass = Resources(width + bits, width + 1) if clocked else Resources(width)
    control = pointer(depth) * 2 + Resources(2 * bits + 3, bits)
    return ram(width, depth, op.ram_style, clocked=clocked) + bypass + control
