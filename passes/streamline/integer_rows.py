import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx_ir as ir

from leeboard.graph.datatypes import smallest_datatype
from leeboard.graph.dtypes import Array
from leeboard.graph.ir_values import arrays_of, input_of, static_shape
from leeboard.ops.catalogue import has
from leeboard.ops.own.rows import PRECISION, Normalise, RowsOnAxes, root_bits, root_shift
from leeboard.ops.registry import OWN_DOMAIN
from leeboard.ops.traits import Trait
from leeboard.passes.base import RewritePass
from leeboard.passes.matching import producer_of
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.affine import Affine, affine_of, clipped_form, scaled
from leeboard.passes.streamline.chain import Chain, compact, data_input, with_rank
from leeboard.passes.streamline.curves import elementwise_inputs
from leeboard.passes.streamline.integers import (
    MAX_BITS,
    STREAMLINING,
    between_products,
    is_move,
    limits,
    scale_and_shift,
)

# Bits after the point: those that a float32 has below a step of the next quantiser, within limits.
_FLOAT_BITS, _MOST_FRACTION_BITS = 23, 42
# The steps to the unit that are assumed where no quantiser follows.
_USUAL_GAIN = 256.0
# A score this far below another has no share that any fixed-point result could show.
_NEGLIGIBLE = 40.0
_MOST_ROOT_BITS = 62
_TOO_WIDE = (
    "its input would need too many bits\nquantise just before it, with one scale for the tensor"
)

# The node that computes in fixed point, or why there is none; None until its input is integers.
Fixed = ir.Node | str | None


@dataclass(frozen=True)
class IntegerRows(RewritePass):
    """A Softmax between two products, or a Normalise, of scaled integers becomes fixed point.

    Its results get as many bits as keep a float32's precision at the next quantiser's first step.
    A constant that is added to the scores, or that replaces some, is a mask where it hides them.
    """

    op_types = ("Softmax", "Normalise")
    contract = STREAMLINING

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        result, op = node.outputs[0], rewriter.op(node)
        if not (shape := static_shape(result)):
            return None
        made = (
            _normalise(op, node, rewriter)
            if isinstance(op, Normalise)
            else _softmax(node, rewriter)
        )
        if not isinstance(made, ir.Node):
            return rewriter.decline(node, made) if made else None
        fixed = rewriter.op(made)
        assert isinstance(fixed, RowsOnAxes)
        ends = fixed.limits(math.prod(shape[axis] for axis in fixed.axes))
        rewriter.annotate(made.outputs[0], datatype=smallest_datatype(*ends))
        unit = np.array(2.0**-fixed.fraction_bits)
        real = scaled(rewriter, made.outputs[0], unit, np.zeros(()), result.dtype)
        onward = [use for use in result.uses() if between_products(use.node)]
        if isinstance(op, Normalise) or (
            len(onward) == len(result.uses()) and not result.is_graph_output()
        ):
            rewriter.replace(result, real)
            return rewriter.succeed(node, made)
        # Fixed point keeps few digits of a tiny share, so the host computes those that leave.
        for reader, slot in onward:
            rewriter.set_input(reader, slot, real)
        return None


def _normalise(op: Normalise, node: ir.Node, rewriter: Rewriter) -> Fixed:
    if (affine := affine_of(input_of(node, 0))) is None:
        return None
    shape = static_shape(affine.root) or ()
    if op.centred and all(affine.bias.shape[axis] == 1 for axis in op.axes):
        affine = replace(affine, bias=0 * affine.scale)
    factor, offset, unit = _in_one_unit(
        affine, 2.0 ** -(_FLOAT_BITS + 1) * np.abs(affine.bias).max()
    )
    datatype, length = affine.datatype(factor, offset), math.prod(shape[at] for at in op.axes)
    epsilon, bits = float(np.float32(op.epsilon / unit**2)), _fraction_bits(node.outputs[0], 2)
    if datatype.bits > MAX_BITS or not math.isfinite(epsilon):
        return _TOO_WIDE
    if (root := root_bits(epsilon, length, datatype)) > _MOST_ROOT_BITS:
        return _TOO_WIDE
    attrs = {"axes": op.axes, "centred": op.centred, "epsilon": epsilon, "fraction_bits": bits}
    attrs["dividend_bits"] = max(root + PRECISION, root_shift(epsilon, length) + bits + 1)
    integers = scale_and_shift(rewriter, affine.integers(rewriter), factor, offset)
    return rewriter.node("FixedNormalise", [integers], attrs, domain=OWN_DOMAIN)


def _softmax(node: ir.Node, rewriter: Rewriter) -> Fixed:
    shape = static_shape(node.outputs[0]) or ()
    first = node.attributes.get_int("axis", 1 if rewriter.opset < 13 else -1) % len(shape)
    # Before opset 13 a softmax spans every axis from its own on.
    axes = tuple(range(first, len(shape) if rewriter.opset < 13 else first + 1))
    found = _scores(input_of(node, 0), axes)
    if found is None or not between_products(node):
        return None
    if isinstance(found, str):
        return found
    affine, hidden = found
    factor, offset, unit = _in_one_unit(affine, 2.0**-_FLOAT_BITS)
    if (datatype := affine.datatype(factor, offset)).bits > MAX_BITS:
        return _TOO_WIDE
    bits = _fraction_bits(node.outputs[0], math.prod(shape[axis] for axis in axes))
    # From this distance below the greatest score on, a power rounds to 0.
    farthest = min(math.ceil((bits + 1) * math.log(2) / unit), int(datatype.max - datatype.min))
    attrs: dict[str, Any] = {"axes": axes, "scale": unit, "fraction_bits": bits}
    attrs["distance_bits"] = max(farthest.bit_length(), 1)
    inputs = [scale_and_shift(rewriter, affine.integers(rewriter), factor, offset)]
    if hidden.any():
        inputs.append(rewriter.constant(compact(hidden).astype(np.float32), "mask"))
    return rewriter.node("FixedSoftmax", inputs, attrs, domain=OWN_DOMAIN)


def _scores(value: ir.Value, axes: tuple[int, ...]) -> tuple[Affine, Array] | str | None:
    """The scores of a softmax, less what all of a row have, and where they are hidden."""
    rank = len(static_shape(value) or ())
    added, filled, fill = np.zeros(()), np.zeros((), bool), np.array(-np.inf)
    while (node := producer_of(value, "Add", "Where")) and len(elementwise_inputs(node)) == 1:
        (source,), constants = elementwise_inputs(node), arrays_of(node.inputs)
        if node.op_type == "Add":
            added = added + constants[0]
        elif source is not node.inputs[0]:
            filled = filled | (constants[0] == (source is node.inputs[2]))
            fill = np.maximum(fill, constants[1].max())
        else:
            return None
        value = source
    if (affine := affine_of(value)) is None:
        return None
    reach = float(np.abs(affine.scale).max()) * max(map(abs, limits(affine.root)))
    bias = with_rank(np.where(filled, -np.inf, affine.bias + added), rank)
    top = bias.max(axis=axes, keepdims=True)
    if not np.isfinite(top).all():
        return "its mask hides a whole row\nleave each row at least one element"
    if fill > top.min() - reach - _NEGLIGIBLE:
        return "its masked scores are not low enough to have no share\nfill them with -inf"
    hidden = bias < top - 2 * reach - _NEGLIGIBLE
    return replace(affine, bias=compact(np.where(hidden, 0, bias - top))), hidden


def _in_one_unit(affine: Affine, slack: float) -> tuple[Array, Array, float]:
    """A whole factor and offset, and the positive unit of the integers that they give."""
    axes = range(affine.scale.ndim)
    factor, offset, scale, _ = affine.levelled(axes, without_bias=True, slack=slack)
    sign = np.sign(scale.item())
    return factor * sign, offset * sign, abs(scale.item())


def _fraction_bits(value: ir.Value, least_gain: float) -> int:
    wanted = _FLOAT_BITS + math.ceil(math.log2(max(_gain(value, 1.0), least_gain)))
    return min(wanted, _MOST_FRACTION_BITS)


def _gain(value: ir.Value, gain: float, depth: int = 16) -> float:
    """The most steps of a quantiser ahead that a change of 1 makes, with `gain` made so far."""
    gains = []
    for node in dict.fromkeys(value.consumers()):
        form = clipped_form(Chain(value, (node,))) if data_input(node) else None
        if has(node, Trait.LEVELS):
            gains.append(gain)
        elif depth and (is_move(node) or elementwise_inputs(node)):
            slope = 1.0 if form is None else float(np.nan_to_num(np.abs(form.scale).max()))
            gains.append(_gain(node.outputs[0], gain * slope, depth - 1))
    return max(gains, default=_USUAL_GAIN)
