"""Exact fixed-point arithmetic on arrays, and the requantiser that is made of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leeboard.graph.dtypes import Array


def magnitude_bits(values: Array) -> int:
    """The bits of the largest magnitude among whole numbers."""
    return max(-int(values.min()), int(values.max())).bit_length()


def exact_integers(values: Array, bits: int) -> Array:
    """Whole numbers, in a type whose arithmetic is exact up to magnitudes of so many bits."""
    if bits < 63:
        return values.astype(np.int64)
    if values.dtype.kind != "f":
        return values.astype(object)
    return np.asarray(np.frompyfunc(int, 1, 1)(values), dtype=object)


def rounded_product(left: Array, right: Array, shift: int) -> Array:
    """`left * right / 2**shift` to the nearest, halves upwards, for results that fit int64."""
    bits = max(magnitude_bits(left) + magnitude_bits(right), shift) + 1
    product = exact_integers(left, bits) * exact_integers(right, bits)
    return np.asarray((product + (1 << shift - 1)) >> shift, np.int64)


def fraction_bits(values: Array) -> int:
    """The fewest bits after the binary point that hold these floats exactly."""
    return max(float(each).as_integer_ratio()[1] for each in np.unique(values)).bit_length() - 1


class Rounding(NamedTuple):
    """A rounding mode as hardware has it: a floor, and then a carry of 1 or 0.

    The floor is of the value, plus a half if `nearest`, less its last bit if there is a `carry`.
    That is a function of whether the bits that the floor drops are all ones, and of whether its
    result is negative, and odd.
    """

    nearest: bool
    carry: Callable[[bool, bool, bool], bool] | None = None

    @property
    def carries(self) -> int:
        """The truth table of `carry`, with its first argument as the highest bit of the index."""
        cases = [(bool(n & 4), bool(n & 2), bool(n & 1)) for n in range(8)]
        return sum(self.carry(*case) << n for n, case in enumerate(cases)) if self.carry else 0


# QONNX's modes, whose UP and DOWN are away from zero and towards it, and that of FINN's Requant.
ROUNDINGS = {
    "FLOOR": Rounding(False),
    "CEIL": Rounding(False, lambda ones, negative, odd: True),
    "UP": Rounding(False, lambda ones, negative, odd: ones or not negative),
    "DOWN": Rounding(False, lambda ones, negative, odd: ones or negative),
    "HALF_CEIL": Rounding(True),
    "HALF_UP": Rounding(True, lambda ones, negative, odd: ones and not negative),
    "HALF_DOWN": Rounding(True, lambda ones, negative, odd: ones and negative),
    **dict.fromkeys(("ROUND", "HALF_EVEN"), Rounding(True, lambda ones, _, odd: ones and odd)),
}


def rounding_mode(name: object) -> Rounding:
    if str(name).upper() not in ROUNDINGS:
        raise ValueError(name)
    return ROUNDINGS[str(name).upper()]


@dataclass(frozen=True, eq=False)
class Requantiser:
    """`clip(((x * multipliers + addends) >> shift) + carry + offset, low, high)`, exactly.

    The arrays hold whole numbers, and broadcast to `x`. `carries` is a `Rounding`'s truth table.
    """

    multipliers: Array
    addends: Array
    shift: int
    carries: int
    offset: int
    low: Array
    high: Array

    @classmethod
    def of(
        cls, scale: Array, bias: Array, low: Array, high: Array, rounding: Rounding, offset: int
    ) -> "Requantiser":
        """The one that gives `clip(rounding(x * scale + bias) + offset, low, high)`."""
        shift = max(fraction_bits(scale), fraction_bits(bias), 1)
        multipliers, addends = (np.ldexp(each.astype(np.float64), shift) for each in (scale, bias))
        multipliers = exact_integers(multipliers, magnitude_bits(multipliers))
        addends = exact_integers(addends, max(magnitude_bits(addends), shift) + 1)
        addends += (rounding.nearest << shift - 1) - bool(rounding.carry)
        limits = (np.asarray(each, np.int64) for each in (low, high))
        return cls(multipliers, addends, shift, rounding.carries, offset, *limits)

    def sum_bits(self, input_bits: int) -> int:
        """The magnitude of the sum before the shift, for inputs of that magnitude, in bits."""
        product = input_bits + magnitude_bits(self.multipliers)
        return max(product, magnitude_bits(self.addends), self.shift) + 1

    def __call__(self, values: Array) -> Array:
        """The results as float64, which holds them all."""
        sums = exact_integers(np.atleast_1d(values), self.sum_bits(magnitude_bits(values)))
        sums = sums * self.multipliers + self.addends
        levels = sums >> self.shift
        if self.carries:
            ones = (sums + 1) >> self.shift != levels
            case = 4 * ones + 2 * (levels < 0) + (levels & 1).astype(np.int64)
            levels = levels + (self.carries >> case & 1)
        return np.asarray(np.clip(np.asarray(levels + self.offset, float), self.low, self.high))
