"""The parameters of `leeboard_pool`."""

from leeboard.hardware.design import Layer
from leeboard.hardware.layers.pool.schedule import pipeline
from leeboard.hardware.rtl.parameters import Parameters, choice, number, ordered
from leeboard.ops.finn.reductions import Pool


def parameters(layer: Layer, op: Pool) -> Parameters:
    maximum = choice(layer, "Function", op.function, ("MaxPool", "QuantAvgPool")) == "MaxPool"
    return {
        "PE": op.pe,
        "TAPS": op.taps,
        "MAXIMUM": maximum,
        "SHIFT": 0 if maximum else op.shift,
        **(ordered(op.in_type) if maximum else number(layer, "IN", op.in_type)),
        "IN_BIPOLAR": op.in_type.is_bipolar and not op.out_type.is_bipolar,
        "OUT_BITS": op.out_type.bits,
        "QUEUE": pipeline(op).slots,
    }
