"""Real tensors that are `integers * scale + bias`, and whole multipliers for unlike scales."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from leeboard.graph.datatypes import Datatype
from leeboard.graph.dtypes import Array
from leeboard.graph.ir_values import array_of, arrays_of, optional_input
from leeboard.ops.catalogue import has, kind
from leeboard.ops.traits import Trait
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.chain import Chain, compact, nearest_chain, with_rank
from leeboard.passes.streamline.integers import (
    cast,
    integer_op,
    is_integer_stream,
    limits,
    result_datatype,
)

# Scales come from a few float32 operations, so ratios closer than this cannot be told apart.
RATIO_TOLERANCE = 2.0**-22
# A bias that is less than this part of the greatest is kept no more precisely than one that is.
_LEAST_BIAS = 1 / 32


class Levelled(NamedTuple):
    """`(integers * factor + offset) * scale + bias`, with a whole factor and offset."""

    factor: Array
    offset: Array
    scale: Array
    bias: Array


@dataclass(frozen=True)
class Affine:
    """`scale` and `bias` are float64, with the root's rank, and length 1 where they do not vary.

    If `rectified`, the integers are `relu(root)`.
    """

    root: ir.Value
    scale: Array
    bias: Array
    rectified: bool = False

    def datatype(self, factor: Array, offset: Array | None = None) -> Datatype:
        """The type that holds the root times a whole factor, plus a whole offset."""
        product = result_datatype("Mul", [self.root, factor])
        return product if offset is None else result_datatype("Add", [product, offset])

    def levelled(
        self, axes: Sequence[int], *, without_bias: bool = False, slack: float | None = None
    ) -> "Levelled":
        """The same values, with a scale and a bias that do not vary along these axes.

        `slack` is the error allowed in a bias; by default, that of rounding it to a float32.
        """
        unit, factor = self.scale, np.ones(())
        if not np.all(unit) or any(unit.shape[axis] > 1 for axis in axes):
            unit, (factor,) = common_units([self.scale], axes)
        varies = any(self.bias.shape[axis] > 1 for axis in axes)
        if not (varies or (without_bias and np.any(self.bias))):
            return Levelled(factor, np.zeros(()), unit, self.bias)
        steps = self.bias / unit
        sizes = np.abs(self.bias)
        allowed = slack or RATIO_TOLERANCE / 4 * np.maximum(sizes, sizes.max() * _LEAST_BIAS)
        parts = 1.0
        while np.any(np.abs((steps - np.rint(steps * parts) / parts) * unit) > allowed):
            parts *= 2
        return Levelled(factor * parts, compact(np.rint(steps * parts)), unit / parts, 0 * unit)

    def integers(self, rewriter: Rewriter) -> ir.Value:
        if not self.rectified or limits(self.root)[0] >= 0:
            return self.root
        return integer_op(rewriter, "Relu", [self.root])


def affine_of(value: ir.Value) -> Affine | None:
    return affine_form(nearest_chain(value))


class Clipped(NamedTuple):
    """`clip(x * scale + bias, low, high)`, in float64 arrays that have the rank of `x`."""

    scale: Array
    bias: Array
    low: Array
    high: Array

    def then(self, scale: Array | float, bias: Array | float = 0.0) -> "Clipped":
        ends = [np.where(scale == 0, 0, end * scale) + bias for end in (self.low, self.high)]
        limits = np.minimum(*ends), np.maximum(*ends)
        return Clipped(self.scale * scale, self.bias * scale + bias, *limits)

    def over(self, divisor: Array) -> "Clipped":
        scale, bias, *ends = (each / divisor for each in self)
        return Clipped(scale, bias, np.minimum(*ends), np.maximum(*ends))

    def within(self, low: Array | float, high: Array | float) -> "Clipped":
        ends = (np.minimum(np.maximum(end, low), high) for end in (self.low, self.high))
        return Clipped(self.scale, self.bias, *ends)


def clipped_form(chain: Chain) -> Clipped | None:
    """The chain as a line between two limits, if it is that."""
    one = with_rank(np.ones(()), len(chain.shape))
    form: Clipped | None = Clipped(one, 0 * one, -np.inf * one, np.inf * one)
    with np.errstate(all="ignore"):
        for node in chain.nodes:
            form = form and _through(form, node)
    return form


def _through(form: Clipped, node: ir.Node) -> Clipped | None:
    constants = [each.astype(np.float64) for each in arrays_of(node.inputs)]
    op, setting = kind(node), node.attributes.get_float
    if op == "Mul":
        return form.then(constants[0])
    if op == "Div" and np.all(constants[0] != 0):
        return form.over(constants[0])
    if op == "Add":
        return form.then(1, constants[0])
    if op == "Sub":
        from_constant = array_of(node.inputs[0]) is not None
        return form.then(-1, constants[0]) if from_constant else form.then(1, -constants[0])
    if op == "Neg":
        return form.then(-1)
    if op in ("Relu", "Max"):
        return form.within(reduce(np.maximum, constants) if constants else 0, np.inf)
    if op == "Min":
        return form.within(-np.inf, reduce(np.minimum, constants, np.array(np.inf)))
    if op == "Clip":
        low, high = (array_of(optional_input(node, slot)) for slot in (1, 2))
        return form.within(
            setting("min", -np.inf) if low is None else low,
            setting("max", np.inf) if high is None else high,
        )
    if op == "HardSigmoid":
        return form.then(setting("alpha", 0.2), setting("beta", 0.5)).within(0, 1)
    return form if op in ("Cast", "Identity") else None


def affine_form(chain: Chain) -> Affine | None:
    """The chain as one scale and bias, if it is that. `relu(a*x) = a*relu(x)` for `a >= 0`."""
    form = clipped_form(chain) if is_integer_stream(chain.root) else None
    if form is None or not (np.isfinite(form.scale).all() and np.isfinite(form.bias).all()):
        return None
    scale, bias, low, high = np.broadcast_arrays(*form)
    varies = scale != 0
    # The limits as inputs: none, or those of a Relu on the integers themselves.
    lower, upper = np.where(scale < 0, [-high, -low], [low, high])[:, varies]
    rectified = bool(np.any(lower != -np.inf))
    if np.any(upper != np.inf) or (rectified and np.any(lower != (np.sign(scale) * bias)[varies])):
        return None
    return Affine(chain.root, compact(scale), compact(np.clip(bias, low, high)), rectified)


def is_scaling(node: ir.Node) -> bool:
    """Whether a node of a chain only scales or shifts."""
    return has(node, Trait.ARITHMETIC | Trait.COPIES) or node.op_type in ("Neg", "Cast")


def replace_with_scaled(
    rewriter: Rewriter, old: ir.Value, integers: ir.Value, scale: Array, bias: Array
) -> None:
    """Replace `old` by `integers * scale + bias`, in the container that it had."""
    rewriter.replace(old, scaled(rewriter, integers, scale, bias, old.dtype))


def scaled(
    rewriter: Rewriter, integers: ir.Value, scale: Array, bias: Array, dtype: ir.DataType | None
) -> ir.Value:
    """`integers * scale + bias`.

    A product of scales seldom fits float32. It is then applied in float64, so that the result is
    the real one rounded once: the nearest that can be had to what the source computes.
    """
    assert dtype is not None
    fits = all(np.array_equal(each, each.astype(np.float32)) for each in (scale, bias))
    container = dtype if fits else ir.DataType.DOUBLE
    value = cast(rewriter, integers, container) if fits else _widened(rewriter, integers)
    if np.any(scale != 1):
        value = rewriter.apply("Mul", value, _constant(scale, container))
    if np.any(bias != 0):
        value = rewriter.apply("Add", value, _constant(bias, container))
    return cast(rewriter, value, dtype)


def _widened(rewriter: Rewriter, integers: ir.Value) -> ir.Value:
    """In float64, and not annotated, so that chains still start at the integers themselves."""
    if integers.dtype == ir.DataType.DOUBLE:
        return integers
    return rewriter.apply("Cast", integers, to=ir.DataType.DOUBLE)


def common_unit(values: Array) -> tuple[float, Array]:
    """A positive `unit` and small whole `multipliers` whose products are `values`, to within what
    float32 can tell apart. Values in a ratio of small whole numbers get exactly that ratio.
    """
    magnitudes = np.unique(np.abs(values[values != 0]))
    if not magnitudes.size:
        return 1.0, np.zeros(values.shape)
    parts, finest = 1, round(1 / RATIO_TOLERANCE)
    for ratio in magnitudes[1:] / magnitudes[0]:
        parts *= _least_denominator(float(ratio) * parts)
        if parts >= finest:
            parts = finest
            break
    unit = float(magnitudes[0]) / parts
    return unit, np.rint(values / unit)


def common_units(scales: Sequence[Array], axes: Sequence[int]) -> tuple[Array, list[Array]]:
    """`common_unit` of arrays of one rank that broadcast: one for all of them and all along `axes`,
    for each place on the other axes. Gives the units, and the multipliers of each array.
    """
    stack = np.stack(np.broadcast_arrays(*scales), axis=-1)
    joint = [*(axis % scales[0].ndim for axis in axes), stack.ndim - 1]
    moved = np.moveaxis(stack, joint, range(-len(joint), 0))
    shape = [1 if axis in joint else size for axis, size in enumerate(stack.shape[:-1])]
    units = np.reshape([common_unit(row)[0] for row in moved.reshape(math.prod(shape), -1)], shape)
    return compact(units), [compact(np.rint(scale / units)) for scale in scales]


def _least_denominator(ratio: float) -> int:
    limit = 1
    while True:
        fraction = Fraction(ratio).limit_denominator(limit)
        if abs(float(fraction) - ratio) <= RATIO_TOLERANCE * ratio:
            return fraction.denominator
        limit *= 2


def _constant(array: Array, container: ir.DataType) -> Array:
    array = compact(array)
    return (array.reshape(()) if array.size == 1 else array).astype(container.numpy())
