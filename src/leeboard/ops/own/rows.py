"""Softmax and normalisation in fixed point: integers in, and integers out.

Each is an op on any axes, and a layer on the last. Their results are the real ones times
`2**fraction_bits`, to within a few units and a relative error of 2**-23.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from leeboard.graph.datatypes import Datatype, named_datatype, smallest_datatype
from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import TensorType
from leeboard.ops.base import Attribute, Op, ints, positive
from leeboard.ops.finn.base import Stream
from leeboard.ops.finn.normalising import RowOp
from leeboard.ops.fixed_point import exact_integers, magnitude_bits, rounded_product
from leeboard.ops.traits import Trait

# A square root and a reciprocal have at least this many significant bits.
PRECISION = 25
_MOST_DIGIT_BITS = 9


class RowFunction(Op):
    """A function of each row of integers."""

    fraction_bits = Attribute("fraction_bits", positive)

    def limits(self, length: int) -> tuple[int, int]:
        """The least and the greatest result, in a row of this length."""
        raise NotImplementedError

    def of_rows(self, rows: Array, *constants: Array) -> Array:
        """The results, for rows along the last axis."""
        raise NotImplementedError


class SoftmaxFunction(RowFunction):
    """The softmax of `x * scale`. Where a second input is 1, the element is left out and gives 0.

    An element's power depends on its distance below the row's greatest. It is the product of one
    entry of `powers` for each digit of that, and 0 if the distance has more than `distance_bits`.
    """

    traits = Trait.NORMALISES
    scale = Attribute("scale", float)
    distance_bits = Attribute("distance_bits", positive)

    @cached_property
    def powers(self) -> Array:
        """[digits, values of a digit], the lowest digit first."""
        digits = -(-self.distance_bits // _MOST_DIGIT_BITS)
        bits = -(-self.distance_bits // digits)
        distances = np.arange(1 << bits) << bits * np.arange(digits)[:, None]
        return np.rint(np.ldexp(np.exp(-self.scale * distances), self.fraction_bits)).astype(int)

    @property
    def digit_bits(self) -> int:
        return int(self.powers.shape[1] - 1).bit_length()

    def reciprocal_bits(self, length: int) -> int:
        return PRECISION + (length - 1).bit_length()

    def limits(self, length: int) -> tuple[int, int]:
        return 0, 1 << self.fraction_bits

    def of_rows(self, rows: Array, *constants: Array) -> Array:
        values, bits = rows.astype(np.int64), self.fraction_bits
        shown = np.broadcast_to(constants[0] == 0 if constants else True, rows.shape)
        distances = np.where(shown, values, values.min()).max(axis=-1, keepdims=True) - values
        powers = np.where(shown & (distances >> self.distance_bits == 0), 1 << bits, 0)
        for place, table in enumerate(self.powers):
            digits = (distances >> place * self.digit_bits) % len(table)
            powers = rounded_product(powers, table[digits], bits)
        shift = self.reciprocal_bits(rows.shape[-1])
        totals = powers.sum(axis=-1, keepdims=True).astype(object)
        return rounded_product(powers, (1 << bits + shift) // np.maximum(totals, 1), shift)


class NormFunction(RowFunction):
    """`x / sqrt(mean(x**2) + epsilon)`, where `x` has its mean taken off first if it is `centred`.

    With both sides times the length, the radicand is whole but for epsilon. Its root gets
    `root_shift` bits after the point, and is divided into `2**dividend_bits`.
    """

    traits = Trait.NORMALISES
    centred = Attribute("centred", bool)
    epsilon = Attribute("epsilon", float)
    dividend_bits = Attribute("dividend_bits", positive)

    def root_shift(self, length: int) -> int:
        return root_shift(self.epsilon, length)

    def whole_epsilon(self, length: int) -> int:
        return round(math.ldexp(self.epsilon * length**2, 2 * self.root_shift(length)))

    def shift(self, length: int) -> int:
        """The bits that are dropped from the product with the reciprocal."""
        return self.dividend_bits - self.root_shift(length) - self.fraction_bits

    def limits(self, length: int) -> tuple[int, int]:
        most = math.isqrt(length << 2 * self.fraction_bits)
        most += 1 + (most >> PRECISION - 2)
        return -most, most

    def of_rows(self, rows: Array, *constants: Array) -> Array:
        length = rows.shape[-1]
        values = exact_integers(rows, 2 * magnitude_bits(rows) + length.bit_length())
        sums = values.sum(axis=-1, keepdims=True) * self.centred
        squares = (values * values).sum(axis=-1, keepdims=True).astype(object)
        spread = length * squares - sums.astype(object) ** 2
        radicands = (spread << 2 * self.root_shift(length)) + self.whole_epsilon(length)
        roots = np.maximum(np.frompyfunc(math.isqrt, 1, 1)(radicands), 1)
        reciprocals = (1 << self.dividend_bits) // roots
        return rounded_product(length * values - sums, reciprocals, self.shift(length))


def root_shift(epsilon: float, length: int) -> int:
    """The bits after the point with which the least root that matters has `PRECISION` bits."""
    return max(math.ceil(PRECISION - math.log2(epsilon * length**2 + 1) / 2), 0)


def root_bits(epsilon: float, length: int, datatype: Datatype) -> int:
    """The bits of the greatest root, with those after the point, for inputs of a datatype."""
    largest = length * max(-datatype.min, datatype.max)
    root = math.ceil(math.sqrt(largest**2 + epsilon * length**2)) + 1
    return root.bit_length() + root_shift(epsilon, length)


def along_axes(
    function: Callable[..., Array], arrays: Sequence[Array], axes: Sequence[int]
) -> Array:
    """A function of rows, where those span these axes of the first array."""
    last = range(-len(axes), 0)
    moved = [np.moveaxis(np.broadcast_to(each, arrays[0].shape), axes, last) for each in arrays]
    length = math.prod(moved[0].shape[-len(axes) :])
    results = function(*(each.reshape(-1, length) for each in moved))
    return np.moveaxis(results.reshape(moved[0].shape), last, axes)


class RowsOnAxes(RowFunction):
    axes = Attribute("axes", ints)

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [inputs[0]._replace(dtype="float64")]

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        return [along_axes(self.of_rows, inputs, self.axes).astype(np.float64)]


class FixedSoftmax(SoftmaxFunction, RowsOnAxes):
    op_types = ("FixedSoftmax",)


class FixedNormalise(NormFunction, RowsOnAxes):
    op_types = ("FixedNormalise",)


class RowLayer(RowOp, RowFunction):
    """Any constant has rows of the stream's length, which repeat."""

    @property
    def length(self) -> int:
        return self.shape[-1]

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        return (Stream(smallest_datatype(*self.limits(self.length)), self.shape, self.simd),)

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        rows = inputs[0].reshape(-1, self.length)
        return [self.of_rows(rows, *(np.resize(each, rows.shape) for each in inputs[1:]))]


class StreamingSoftmax(SoftmaxFunction, RowLayer):
    op_types = ("StreamingSoftmax",)

    @cached_property
    def parameter_types(self) -> dict[int, Datatype]:
        return {1: named_datatype("BINARY")}

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        for mask in inputs[1:]:
            if mask.size and (mask.size % self.length or math.prod(self.shape) % mask.size):
                raise self.invalid(f"its mask {mask} is no period of rows of {list(self.shape)}")
        return super().infer(inputs)


class StreamingNormalise(NormFunction, RowLayer):
    op_types = ("StreamingNormalise",)


class Normalise(Op):
    """The function of `NormFunction` on real values: a LayerNorm or an RMSNorm with no weights."""

    op_types = ("Normalise",)
    traits = Trait.NORMALISES
    axes = Attribute("axes", ints)
    centred = Attribute("centred", bool)
    epsilon = Attribute("epsilon", float)

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        values = inputs[0].astype(np.float64)
        values = values - values.mean(self.axes, keepdims=True) * self.centred
        spread = np.sqrt((values**2).mean(self.axes, keepdims=True) + self.epsilon)
        return [(values / spread).astype(inputs[0].dtype)]
