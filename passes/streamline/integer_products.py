from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from leeboard.graph.dtypes import Array
from leeboard.graph.from_ir import frozen_node
from leeboard.graph.ir_values import array_of, input_of, optional_input, static_shape
from leeboard.passes.base import RewritePass
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.affine import (
    Affine,
    affine_of,
    common_unit,
    common_units,
    replace_with_scaled,
)
from leeboard.passes.streamline.chain import PER_PIXEL, compact
from leeboard.passes.streamline.integers import (
    MAX_BITS,
    STREAMLINING,
    as_matrix,
    integer_op,
    is_computed,
    is_integer_stream,
    result_datatype,
    scale_and_shift,
)
from leeboard.passes.streamline.parts import product_by_parts
from leeboard.passes.streamline.weights import Weights, integer_weights
from leeboard.passes.streamline.windows import window_of


@dataclass(frozen=True)
class IntegerProducts(RewritePass):
    """`(x*a + b) @ (w*s) = (x @ w)*a*s + (b @ w)*s`, for MatMul and Conv on integer `x` and `w`.

    Input channels with unlike scales are brought to one by whole multipliers on their weights,
    and so are the weights of one output. If the channels are the parts of a Concat, each part gets
    a product of its own instead, so that the weights keep their width.
    Padding adds real zeros, so before it the bias is added to the integers instead.
    """

    op_types = ("MatMul", "Conv")
    contract = STREAMLINING

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        source, result = input_of(node, 0), node.outputs[0]
        done = (
            all(map(is_integer_stream, (source, result))) and array_of(node.inputs[1]) is not None
        )
        if done or node.domain or optional_input(node, 2) or not static_shape(result):
            return None
        if node.op_type == "MatMul" and all(map(is_computed, node.inputs)):
            return None
        weights = integer_weights(input_of(node, 1))
        if isinstance(weights, str):
            return rewriter.decline(node, weights)
        if (affine := affine_of(source)) is None:
            return None
        plan = _plan(node, affine, weights)
        if isinstance(plan, str):
            return rewriter.decline(node, plan)
        attrs, scaled = frozen_node(node).attrs, affine.datatype(plan.factor, plan.offset)
        datatype = result_datatype(node.op_type, [scaled, plan.levels], attrs)
        if datatype.bits > MAX_BITS:
            return rewriter.decline(
                node,
                f"its sums would need {datatype.bits} bits, and hardware has at most {MAX_BITS}\n"
                "quantise its input, with one scale, or its weights to fewer bits",
            )
        integers = scale_and_shift(rewriter, affine.integers(rewriter), plan.factor, plan.offset)
        product = product_by_parts(rewriter, node, integers, plan.levels, plan.multipliers)
        operands = integers, plan.levels
        product = product or integer_op(rewriter, node.op_type, operands, attrs, datatype)
        replace_with_scaled(rewriter, result, product, plan.scale, plan.bias)
        return rewriter.succeed(node, product.producer())


@dataclass(frozen=True)
class _Plan:
    """The result is `((x * factor + offset) @ levels) * scale + bias`.

    The levels have the `multipliers` of their input channels in them.
    """

    multipliers: Array
    factor: Array
    offset: Array
    levels: Array
    scale: Array
    bias: Array


def _plan(node: ir.Node, affine: Affine, weights: Weights) -> _Plan | str:
    """How to compute the product on integers, or why it cannot be."""
    is_conv, levels = node.op_type == "Conv", weights.levels
    if not is_conv and levels.ndim != 2:
        return "its weights are not one matrix\nuse one matrix for all rows, as a Linear layer does"
    channel_axis = 1 if is_conv else affine.scale.ndim - 1
    if any(each.size != each.shape[channel_axis] for each in (affine.scale, affine.bias)):
        return PER_PIXEL
    weights = _by_output(weights, 0 if is_conv else 1)
    levels = weights.levels
    groups = node.attributes.get_int("group", 1)
    channels = levels.shape[1] * groups if is_conv else len(levels)
    scale, bias = (np.broadcast_to(each.ravel(), channels) for each in (affine.scale, affine.bias))
    factor, offset = np.ones(channels), np.zeros(channels)
    window = window_of(node) if is_conv else None
    if window is not None and any(window.pads) and np.any(bias):
        pairs = np.stack([scale, bias]).reshape(2, groups, -1).swapaxes(0, 1)
        units, whole = zip(*map(common_unit, pairs))
        factor, offset = np.stack(whole, axis=1).reshape(2, channels)
        scale, bias = np.repeat(units, channels // groups), 0 * bias
    outputs = len(levels) if is_conv else levels.shape[1]

    def on_weights(per_channel: Array) -> Array:
        if not is_conv:
            return per_channel.reshape(-1, 1)
        rows = np.repeat(per_channel.reshape(groups, -1), outputs // groups, axis=0)
        return rows.reshape(*levels.shape[:2], *[1] * (levels.ndim - 2))

    shift = as_matrix(node.op_type, levels * on_weights(bias)).sum(axis=0) if np.any(bias) else 0
    by_group = scale.reshape(groups, -1)
    unit, multipliers = by_group[:, 0], np.ones(channels)
    if np.any(by_group != by_group[:, :1]):
        units, whole = zip(*map(common_unit, by_group))
        unit, multipliers = np.array(units), np.concatenate(whole)
        levels = levels * on_weights(multipliers)
    step = weights.scale.ravel()

    def along_channels(array: Array) -> Array:
        return compact(array).reshape(-1, *[1] * (levels.ndim - 2))

    return _Plan(
        multipliers,
        along_channels(factor),
        along_channels(offset),
        levels,
        along_channels(np.repeat(unit, outputs // groups) * step),
        along_channels(shift * step),
    )


def _by_output(weights: Weights, axis: int) -> Weights:
    """The weights with one scale for each output. Their own scales become multipliers."""
    if weights.scale.size == weights.scale.shape[axis]:
        return weights
    others = [other for other in range(weights.levels.ndim) if other != axis]
    # The scale of a weight that is zero, or pruned, does not matter.
    unit, (multipliers,) = common_units([np.where(weights.levels, weights.scale, 0)], others)
    return Weights(weights.levels * multipliers, unit)
