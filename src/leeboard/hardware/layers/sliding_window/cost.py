"""A line buffer."""

from leeboard.hardware.costs.control import line_buffer
from leeboard.hardware.design import Layer
from leeboard.hardware.layers.sliding_window.schedule import scan
from leeboard.hardware.resources import Resources
from leeboard.ops.finn.image import SlidingWindow


def cost(layer: Layer) -> Resources:
    op = layer.op
    assert isinstance(op, SlidingWindow)
    return line_buffer(op.in_streams[0].width, scan(op), op.ram_style)
