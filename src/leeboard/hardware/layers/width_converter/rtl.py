"""The parameters of `leeboard_width_converter`."""

import math

from leeboard.hardware.design import Layer
from leeboard.hardware.rtl.parameters import Parameters
from leeboard.ops.finn.plumbing import WidthConverter


def parameters(layer: Layer, op: WidthConverter) -> Parameters:
    unit = math.gcd(op.in_width, op.out_width)
    return {"UNIT_BITS": unit, "IN_UNITS": op.in_width // unit, "OUT_UNITS": op.out_width // unit}
