"""The parameters and memories of `leeboard_vvau`."""

from leeboard.hardware.design import Layer
from leeboard.hardware.layers.vvau.schedule import pipeline
from leeboard.hardware.rtl.dot_products import dot_memories, dot_parameters
from leeboard.hardware.rtl.parameters import Parameters
from leeboard.ops.finn.matrix import VVAU


def parameters(layer: Layer, op: VVAU) -> Parameters:
    shape = {"CHANNELS": op.channels, "TAPS": op.taps, "PE": op.pe}
    return {**shape, **dot_parameters(layer, op, pipeline(op))}


def memories(layer: Layer, op: VVAU) -> dict[str, bytes]:
    return dot_memories(layer, op)
