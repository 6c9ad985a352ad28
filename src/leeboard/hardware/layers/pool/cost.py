"""A running maximum or sum for each lane, and a queue."""

from leeboard.hardware.costs.control import counter, queue
from leeboard.hardware.design import Layer
from leeboard.hardware.layers.pool.schedule import pipeline
from leeboard.hardware.resources import Resources
from leeboard.ops.finn.reductions import Pool


def cost(layer: Layer) -> Resources:
    op = layer.op
    assert isinstance(op, Pool)
    bits = op.in_type.bits if op.function == "MaxPool" else op.shift + op.out_type.bits
    control = counter(op.taps) + Resources(3, 2)
    lanes = Resources(bits, bits) * op.pe
    return lanes + control + queue(op.out_streams[0].width, pipeline(op).slots)
