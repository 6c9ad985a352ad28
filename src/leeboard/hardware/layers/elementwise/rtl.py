"""The parameters and memories of `leeboard_elementwise`."""

import numpy as np

from leeboard.hardware.design import Layer
from leeboard.hardware.layers.elementwise.schedule import PIPELINE
from leeboard.hardware.layers.elementwise.support import require_supported
from leeboard.hardware.rtl.memories import memory_file, memory_path
from leeboard.hardware.rtl.parameters import Parameters, number, ram_style
from leeboard.ops.finn.elementwise import Elementwise


def parameters(layer: Layer, op: Elementwise) -> Parameters:
    require_supported(layer, op)
    arithmetic: Parameters = {
        "PE": op.pe,
        "INPUTS": len(op.in_streams),
        "MULTIPLY": op.function == "Mul",
        "SUBTRACT": op.function == "Sub",
        **number(layer, "LEFT", op.lhs_type),
        **number(layer, "RIGHT", op.rhs_type),
        "OUT_BITS": op.out_type.bits,
        "OUT_BIPOLAR": op.out_type.is_bipolar,
        "QUEUE": PIPELINE.slots,
    }
    if not layer.constants:
        return arithmetic
    return {
        **arithmetic,
        "FOLDS": max(layer.constants[0].size // op.pe, 1),
        "RAM_STYLE": ram_style(layer),
        "CONSTANTS": memory_path(layer, "constants"),
    }


def memories(layer: Layer, op: Elementwise) -> dict[str, bytes]:
    require_supported(layer, op)
    if not layer.constants:
        return {}
    values = np.resize(layer.constants[0], max(layer.constants[0].size, op.pe))
    return {memory_path(layer, "constants"): memory_file(values, op.rhs_type, op.pe)}
