"""The search through the thresholds, and its queue."""

from leeboard.hardware.costs.arithmetic import activation, threshold_sets
from leeboard.hardware.costs.control import queue
from leeboard.hardware.design import Layer
from leeboard.hardware.layers.thresholding.schedule import pipeline
from leeboard.hardware.resources import Resources
from leeboard.ops.finn.matrix import Thresholding


def cost(layer: Layer) -> Resources:
    op = layer.op
    assert isinstance(op, Thresholding)
    sets = threshold_sets(layer, op.channels // op.pe)
    search = activation(op.pe, sets, op.in_type.bits, op.out_type.bits, op.ram_style)
    # A float is turned into an integer key that has the same order.
    keys = Resources(0 if op.in_type.is_integer else op.in_streams[0].width)
    return search + keys + queue(op.out_streams[0].width, pipeline(op).slots)
