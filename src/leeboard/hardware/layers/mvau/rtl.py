"""The parameters and memories of `leeboard_mvau`."""

from leeboard.hardware.design import Layer
from leeboard.hardware.layers.mvau.schedule import pipeline
from leeboard.hardware.rtl.dot_products import dot_memories, dot_parameters
from leeboard.hardware.rtl.parameters import Parameters
from leeboard.ops.finn.matrix import MVAU


def parameters(layer: Layer, op: MVAU) -> Parameters:
    shape = {"MW": op.width, "MH": op.height, "PE": op.pe, "SIMD": op.simd}
    return {**shape, **dot_parameters(layer, op, pipeline(op))}


def memories(layer: Layer, op: MVAU) -> dict[str, bytes]:
    return dot_memories(layer, op)
