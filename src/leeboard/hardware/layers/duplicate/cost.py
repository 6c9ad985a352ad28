"""A register for each output."""

from leeboard.hardware.costs.control import register
from leeboard.hardware.design import Layer
from leeboard.hardware.resources import Resources


def cost(layer: Layer) -> Resources:
    return sum((register(stream.width) for stream in layer.op.out_streams), Resources())
