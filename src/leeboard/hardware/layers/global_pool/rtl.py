"""The parameters of `leeboard_global_pool`."""

from leeboard.hardware.design import Layer
from leeboard.hardware.layers.global_pool.schedule import pipeline
from leeboard.hardware.rtl.parameters import Parameters, number
from leeboard.ops.finn.reductions import GlobalAccPool


def parameters(layer: Layer, op: GlobalAccPool) -> Parameters:
    return {
        "PE": op.pe,
        "FOLDS": op.channels // op.pe,
        "PIXELS": op.pixels,
        **number(layer, "IN", op.in_type),
        "OUT_BITS": op.out_type.bits,
        "QUEUE": pipeline(op).slots,
    }
