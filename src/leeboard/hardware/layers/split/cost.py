"""A register, whose readers take turns."""

from leeboard.hardware.costs.control import register, turns
from leeboard.hardware.design import Layer
from leeboard.hardware.resources import Resources


def cost(layer: Layer) -> Resources:
    beats = [stream.shape[-1] // stream.lanes for stream in layer.op.out_streams]
    return register(layer.op.in_streams[0].width) + turns(beats) + Resources(len(beats))
