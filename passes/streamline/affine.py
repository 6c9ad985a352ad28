"""Real tensors that are `integers * scale + bias`, and whole multipliers for unlike scales."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import onnx_ir as ir

from leeboard.graph.datatypes import Datatype
from leeboard.graph.dtypes import Array
from leeboard.graph.ir_values import array_of, arrays_of
from leeboard.ops.catalogue import has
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

    def integers(self, rewriter: Rewriter) -> ir.Value:
        if not self.rectified or limits(self.root)[0] >= 0:
            return self.root
        return integer_op(rewriter, "Relu", [self.root])


def affine_of(value: ir.Value) -> Affine | None:
    return affine_form(nearest_chain(value))


def affine_form(chain: Chain) -> Affine | None:
    """The chain as one scale and bias, if it is that. `relu(a*x) = a*relu(x)` for `a >= 0`."""
    if not is_integer_stream(chain.root):
        return None
    scale = with_rank(np.ones(()), len(chain.shape))
    bias, rectified = 0 * scale, False
    for node in chain.nodes:
        constants = arrays_of(node.inputs)
        other = constants[0].astype(np.float64) if constants else scale
        if node.op_type == "Mul":
            scale, bias = scale * other, bias * other
        elif node.op_type == "Div" and np.all(other != 0):
            scale, bias = scale / other, bias / other
        elif node.op_type == "Add":
            bias = bias + other
        elif node.op_type == "Sub":
            from_constant = array_of(node.inputs[0]) is not None
            scale, bias = (-scale, other - bias) if from_constant else (scale, bias - other)
        elif node.op_type == "Neg":
            scale, bias = -scale, -bias
        elif node.op_type == "Relu" and np.all(scale >= 0) and not np.any(bias):
            rectified = True
        elif node.op_type not in ("Cast", "Identity"):
            return None
    if not (np.isfinite(scale).all() and np.isfinite(bias).all()):
        return None
    return Affine(chain.root, compact(scale), compact(bias), rectified)


def is_scaling(node: ir.Node) -> bool:
    """Whether a node of a chain only scales or shifts."""
    return has(node, Trait.ARITHMETIC | Trait.COPIES) or node.op_type in ("Neg", "Cast")


def replace_with_scaled(
    rewriter: Rewriter, old: ir.Value, integers: ir.Value, scale: Array, bias: Array
) -> None:
    """Replace `old` by `integers * scale + bias`, in the container that it had.

    A product of scales seldom fits float32. It is then applied in float64, so that the result is
    the real one rounded once: the nearest that can be had to what the source computes.
    """
    assert old.dtype is not None
    fits = all(np.array_equal(each, each.astype(np.float32)) for each in (scale, bias))
    container = old.dtype if fits else ir.DataType.DOUBLE
    value = cast(rewriter, integers, container) if fits else _widened(rewriter, integers)
    if np.any(scale != 1):
        value = rewriter.apply("Mul", value, _constant(scale, container))
    if np.any(bias != 0):
        value = rewriter.apply("Add", value, _constant(bias, container))
    rewriter.replace(old, cast(rewriter, value, old.dtype))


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
