from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from leeboard.graph.datatypes import Datatype, common_datatype
from leeboard.graph.dtypes import Array
from leeboard.graph.from_ir import frozen_node, value_type
from leeboard.graph.ir_values import arrays_of, static_shape
from leeboard.ops.catalogue import has
from leeboard.ops.traits import Trait
from leeboard.passes.base import RewritePass
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.affine import (
    Affine,
    affine_of,
    common_units,
    replace_with_scaled,
)
from leeboard.passes.streamline.averages_to_sums import reduced_axes
from leeboard.passes.streamline.chain import compact, with_rank
from leeboard.passes.streamline.integers import (
    MAX_BITS,
    STREAMLINING,
    cast,
    container_for,
    datatype_for,
    integer_op,
    integer_type,
    is_integer_stream,
    reduced_count,
    result_datatype,
    scale_and_shift,
)

NO_BROADCAST = (
    "hardware broadcasts only one of two streams, and only along adjacent axes and the channels\n"
    "give one input the shape of the result"
)
# Integers, and the scale and bias that make them the node's result; or why there are none.
Joined = tuple[ir.Value, Array, Array] | str


@dataclass(frozen=True)
class IntegerJoins(RewritePass):
    """Move scales below the ops that join elements of computed tensors.

    `x*a + y*b = (x*m + y*n)*u`, with whole `m` and `n` such that `a = m*u` and `b = n*u`.
    `(x*a) * (y*b) = (x*y)*a*b`, where offsets are first made whole, and likewise for a MatMul.
    Either input may be broadcast. A sum over axes and a Concat take scale and bias along.
    """

    op_types = ("Add", "Sub", "Mul", "MatMul", "Concat", "ReduceSum")
    contract = STREAMLINING

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        result = node.outputs[0]
        sources = list(
            filter(None, node.inputs[:1] if node.op_type == "ReduceSum" else node.inputs)
        )
        if arrays_of(sources) or not static_shape(result):
            return None
        if node.op_type != "Sub" and all(map(is_integer_stream, (*sources, result))):
            return None
        terms = [term for value in sources if (term := affine_of(value))]
        if len(terms) < len(sources):
            return None
        if node.op_type in ("Concat", "ReduceSum"):
            joined = (_concat if node.op_type == "Concat" else _reduce)(node, rewriter, terms)
        else:
            joined = (_sum if has(node, Trait.SUM) else _product)(node, rewriter, terms)
        if isinstance(joined, str):
            return rewriter.decline(node, joined)
        replace_with_scaled(rewriter, result, *joined)
        return rewriter.succeed(node, joined[0].producer())


def _too_wide(datatype: Datatype) -> str | None:
    if datatype.bits <= MAX_BITS:
        return None
    return (
        f"its result would need {datatype.bits} bits, and hardware has at most {MAX_BITS}\n"
        "quantise its inputs to fewer bits, or with one shared scale"
    )


def _sum(node: ir.Node, rewriter: Rewriter, terms: list[Affine]) -> Joined:
    sign = -1 if node.op_type == "Sub" else 1
    shape = static_shape(node.outputs[0]) or ()
    # An input that is broadcast along an axis has one multiplier for all of it.
    shapes = [(1,) * len(shape) + (static_shape(term.root) or ()) for term in terms]
    joint = [axis for axis in range(-len(shape), 0) if shapes[0][axis] != shapes[1][axis]]
    scales = [with_rank(each, len(shape)) for each in (terms[0].scale, sign * terms[1].scale)]
    unit, factors = common_units(scales, joint)
    factors = [each.reshape(each.shape[-term.scale.ndim :]) for each, term in zip(factors, terms)]
    scaled = [term.datatype(factor) for term, factor in zip(terms, factors)]
    if problem := _too_wide(result_datatype("Add", scaled)):
        return problem
    left, right = (
        scale_and_shift(rewriter, term.integers(rewriter), factor, np.zeros(()))
        for term, factor in zip(terms, factors)
    )
    total = integer_op(rewriter, "Add", [left, right])
    return total, unit, terms[0].bias + sign * terms[1].bias


def _product(node: ir.Node, rewriter: Rewriter, terms: list[Affine]) -> Joined:
    is_matrix = node.op_type == "MatMul"
    if is_matrix and min(term.scale.ndim for term in terms) < 2:
        return "an operand of it is a vector\ngive both at least two axes"
    summed = ([-1], [-2]) if is_matrix else ([], [])
    forms = [term.levelled(axes, without_bias=True) for term, axes in zip(terms, summed)]
    types = [term.datatype(form.factor, form.offset) for term, form in zip(terms, forms)]
    datatype = result_datatype("Mul", types)
    if is_matrix:
        count = (static_shape(terms[0].root) or ())[-1]
        left, right = ((each.min, each.max) for each in types)
        datatype = datatype_for(np.outer(left, right) * count)
    if problem := _too_wide(datatype):
        return problem
    factors = [
        scale_and_shift(rewriter, term.integers(rewriter), form.factor, form.offset)
        for term, form in zip(terms, forms)
    ]
    product = integer_op(rewriter, node.op_type, factors, None, datatype)
    return product, forms[0].scale * forms[1].scale, np.zeros(())


def _concat(node: ir.Node, rewriter: Rewriter, terms: list[Affine]) -> Joined:
    axis = node.attributes.get_int("axis", 1)
    parts = [term.integers(rewriter) for term in terms]
    datatype = common_datatype(list(filter(None, map(integer_type, parts))))

    def side_by_side(arrays: list[Array]) -> Array:
        shapes = [static_shape(part) or () for part in parts]
        return compact(np.concatenate(list(map(np.broadcast_to, arrays, shapes)), axis))

    return (
        integer_op(rewriter, "Concat", parts, {"axis": axis}, datatype),
        side_by_side([term.scale for term in terms]),
        side_by_side([term.bias for term in terms]),
    )


def _reduce(node: ir.Node, rewriter: Rewriter, terms: list[Affine]) -> Joined:
    (term,) = terms
    axes = reduced_axes(node, term.scale.ndim)
    if not axes or any(each.shape[axis] > 1 for each in (term.scale, term.bias) for axis in axes):
        return "the scale of its input differs along the axes that it sums\nuse one scale for them"
    count = reduced_count(node)
    datatype = result_datatype("ReduceSum", [term.root], result=value_type(node.outputs[0]))
    if problem := _too_wide(datatype):
        return problem
    source = cast(rewriter, term.integers(rewriter), container_for(datatype))
    total = rewriter.node("ReduceSum", [source, *node.inputs[1:]], frozen_node(node).attrs)
    rewriter.annotate(total.outputs[0], datatype=datatype)
    dropped = () if node.attributes.get_int("keepdims", 1) else tuple(axes)
    return total.outputs[0], term.scale.squeeze(dropped), term.bias.squeeze(dropped) * count
