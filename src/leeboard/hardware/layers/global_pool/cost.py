"""An adder for each lane, and a memory of sums."""

from leeboard.hardware.costs.control import counter, pointer, queue
from leeboard.hardware.costs.memories import single_port_ram
from leeboard.hardware.design import Layer
from leeboard.hardware.layers.global_pool.schedule import pipeline
from leeboard.hardware.resources import Resources
from leeboard.ops.finn.reductions import GlobalAccPool


def cost(layer: Layer) -> Resources:
    op = layer.op
    assert isinstance(op, GlobalAccPool)
    folds, width = op.channels // op.pe, op.out_streams[0].width
    sums = single_port_ram(width, folds) + Resources(2 * width, op.in_streams[0].width)
    control = counter(folds) + counter(op.pixels) + pointer(folds) + Resources(4, 4)
    return sums + control + queue(width, pipeline(op).slots)
