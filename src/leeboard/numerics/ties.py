"""Telling a tie from a fault, for `build`, `check --execute` and `trace` alike.

A tie is a level or a label that an op could have given, had its input been anywhere within the
reach of rounding. Each function judges a tensor of the run that `bounds` describes.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenNode
from leeboard.numerics.arrays import differs, is_real, rms
from leeboard.numerics.executor import Values
from leeboard.numerics.rounding import FLOAT32_EPSILON, ROUNDINGS, RoundingBounds
from leeboard.ops.catalogue import has, kind
from leeboard.ops.qonnx.multithreshold import MultiThreshold
from leeboard.ops.qonnx.quantisers import Quantiser
from leeboard.ops.registry import custom_op
from leeboard.ops.traits import Trait

# A difference within this many times an estimated bound is neither a fault nor shown to be none.
DOUBT = 2
# A rewritten quantiser may add zero points before it rounds: a few 8-bit ones make this many steps.
_ZERO_POINT_STEPS = 512
_FEW_BITS = 4
_ZERO = np.zeros(())


def beyond_rounding(
    expected: Array, actual: Array, epsilon: float, bound: Array | float = 0.0
) -> Array:
    """Where two tensors differ by more than `bound` and the rounding of the element itself.

    Whole numbers are counts and labels, and are not rounded by themselves.
    """
    unequal = differs(expected, actual)
    if not unequal.any():
        return unequal
    if is_real(expected):
        # The largest number of a type may round to infinity.
        largest = np.finfo(expected.dtype).max
        actual = np.where(np.isinf(actual), np.copysign(largest, actual), actual)
    first, second = expected.astype(np.float64), actual.astype(np.float64)
    with np.errstate(all="ignore"):
        rounded = (first != np.rint(first)) | (second != np.rint(second))
        reach = bound + np.where(rounded, ROUNDINGS * epsilon * np.abs(first), 0)
        return np.asarray(unequal & ~(np.abs(first - second) <= reach))


def is_stepped(node: FrozenNode, values: Values) -> bool:
    """Whether the node's first output jumps as its first input grows."""
    truncates = kind(node) == "Cast" and not is_real(values.get(node.outputs[0]))
    return truncates or has(node, Trait.STEPPED)


def step_range(
    bounds: RoundingBounds,
    chain: Sequence[FrozenNode],
    result: Callable[[Values], Array] | None = None,
    *,
    rewritten: bool = False,
    extra: Array = _ZERO,
) -> tuple[Array, Array]:
    """The least and the greatest result that rounding leaves open to a stepped op.

    `chain` is that op, and any that map its result in turn. `result` may read another result off
    the op's inputs. If the other graph has the op `rewritten`, its own arithmetic rounds too.
    Otherwise `extra` is how far that can move its input.
    """
    node, ends = chain[0], []
    moved = bounds.extremes(node.inputs[0], _own_reach(bounds, node) if rewritten else extra)
    limits = {n: bounds.extremes(n) for n in node.inputs[1:] if has(node, Trait.COMPARES)}
    for side in (0, 1):
        trial = {name: bounds.values[name] for link in chain for name in link.reads}
        trial |= {name: pair[1 - side] for name, pair in limits.items()}
        trial[node.inputs[0]] = moved[side]
        for link in () if result else chain:
            trial |= bounds.executor.compute(link, trial)
        ends.append(result(trial) if result else trial[chain[-1].outputs[0]])
    return np.asarray(np.minimum(*ends)), np.asarray(np.maximum(*ends))


def level_range(bounds: RoundingBounds, node: FrozenNode) -> tuple[Array, Array]:
    """The least and the greatest level that rounding leaves open to a quantiser of the source.

    A Quant's own division and sum round too. That counts where its levels are many enough for a
    requantiser, which does neither.
    """
    extra, values = _ZERO, bounds.values
    if kind(node) == "Quant" and np.max(values[node.inputs[3]]) > _FEW_BITS:
        value, scale, zero = (np.asarray(values[name], np.float64) for name in node.inputs[:3])
        with np.errstate(all="ignore"):
            quotient = value / scale + zero
            is_exact = (np.abs(np.frexp(scale)[0]) == 0.5) & (quotient.astype("f4") == quotient)
            size = np.nan_to_num(np.abs(value) + np.abs(zero * scale), posinf=0)
        is_exact &= bounds[node.inputs[0]] == 0
        extra = np.where(is_exact, 0, 2 * FLOAT32_EPSILON * size)
    return step_range(bounds, [node], partial(source_levels, node), extra=extra)


def tied_labels(
    bounds: RoundingBounds, node: FrozenNode, labels: Array, *, rewritten: bool = False
) -> Array:
    """Where a ranking's label is a tie: its score cannot be told from that of the node's own."""
    scores = bounds.values[node.inputs[0]]
    axis = node.attrs.get("axis", 0 if kind(node).startswith("Arg") else -1)
    bound = bounds[node.inputs[0]] + (_own_reach(bounds, node) if rewritten else 0)
    own, other = (
        np.nan_to_num(each if each.ndim == scores.ndim else np.expand_dims(each, axis)).astype(int)
        for each in (bounds.values[node.outputs[-1]], labels)
    )
    valid = other.clip(0, scores.shape[axis] - 1)

    def at(array: Array, indices: Array) -> Array:
        return np.take_along_axis(np.broadcast_to(array, scores.shape), indices, axis).astype(float)

    reach = at(bound, own) + at(bound, valid)
    distinct = np.diff(np.sort(other, axis), axis=axis).all(axis, keepdims=True)
    close = (np.abs(at(scores, own) - at(scores, valid)) <= reach) & (reach > 0)
    return np.asarray((own == other) | (close & distinct & (valid == other))).reshape(labels.shape)


def _own_reach(bounds: RoundingBounds, node: FrozenNode) -> Array:
    """How far the arithmetic inside a stepped op can move its input."""
    inputs = [bounds.values[name] for name in node.inputs if name]
    size, epsilon = np.abs(inputs[0].astype(np.float64)), bounds.epsilon(node.inputs[0])
    if not has(node, Trait.QUANTISER) or has(node, Trait.COMPARES) or len(inputs) < 2:
        return np.asarray(ROUNDINGS * epsilon * (size + rms(size)))
    scale = np.abs(inputs[1]).astype(np.float64)
    step = scale if isinstance(custom_op(node), Quantiser) else scale.max(initial=0)
    shift = min(epsilon, FLOAT32_EPSILON) * _ZERO_POINT_STEPS * step
    return np.asarray(ROUNDINGS * (epsilon * size + shift))


def source_levels(node: FrozenNode, values: Values) -> Array:
    """The integers that streamlining makes of a quantiser of the source model."""
    op, inputs = custom_op(node), [values[name] for name in node.inputs]
    if isinstance(op, MultiThreshold):
        (result,) = op.execute(inputs)
        is_bipolar = (op.out_scale, op.out_bias, inputs[1].shape[-1]) == (2, -1, 1)
        if is_bipolar or (op.out_scale == 1 and op.out_bias.is_integer()):
            return result
        return np.asarray(np.rint((result - op.out_bias) / op.out_scale))
    assert isinstance(op, Quantiser)
    with np.errstate(all="ignore"):
        levels = op.levels(inputs).reshape(inputs[0].shape)
    return np.asarray(np.rint(levels + op.offset(inputs)))
