"""A multiplexer, whose inputs take turns, and a register."""

from leeboard.hardware.costs.control import register, turns
from leeboard.hardware.costs.memories import multiplexer_luts
from leeboard.hardware.design import Layer
from leeboard.hardware.resources import Resources


def cost(layer: Layer) -> Resources:
    width = layer.op.out_streams[0].width
    beats = [stream.shape[-1] // stream.lanes for stream in layer.op.in_streams]
    return register(width) + turns(beats) + Resources(multiplexer_luts(width, len(beats)))
