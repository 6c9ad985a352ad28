"""FloatQuant: rounding to a small floating-point format, such as FP8."""

from collections.abc import Sequence

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.ops.base import Attribute, Op
from leeboard.ops.qonnx.quantisers import rounding_function
from leeboard.ops.traits import ROUNDS_TO_GRID


class FloatQuant(Op):
    """Inputs: value, scale, exponent bits, mantissa bits, exponent bias, largest magnitude."""

    op_types = ("FloatQuant",)
    traits = ROUNDS_TO_GRID
    min_inputs = 6
    rounding = Attribute("rounding_mode", rounding_function, "ROUND")
    has_inf = Attribute("has_inf", bool, 0)
    has_nan = Attribute("has_nan", bool, 0)
    saturates = Attribute("saturation", bool, 1)

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        value, scale, exponent_bits, mantissa_bits, bias, cap = inputs
        scaled = value / scale
        exponent = np.floor(np.log2(np.abs(scaled) + np.finfo(scaled.dtype).tiny))
        spacing = np.exp2(np.maximum(exponent, 1 - bias) - mantissa_bits)
        rounded = spacing * self.rounding(scaled / spacing)
        top_exponent = 2.0 ** exponent_bits.astype(np.float64) - 1 - bias
        largest = np.minimum((2 - 2.0**-mantissa_bits) * 2.0**top_exponent, cap)
        result = np.clip(rounded, -largest, largest)
        if not self.saturates:
            if not (self.has_inf or self.has_nan):
                raise self.invalid("it does not saturate, yet has neither infinity nor NaN")
            overflow = np.copysign(np.inf, rounded) if self.has_inf else np.nan
            result = np.where(np.abs(rounded) > largest, overflow, result)
        return [np.asarray(result * scale, dtype=value.dtype)]
