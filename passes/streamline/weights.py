"""Finding the integers and the scale behind the weights of a matrix product."""

from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from leeboard.graph.dtypes import Array
from leeboard.graph.ir_values import array_of, constant_of, input_of, static_shape
from leeboard.graph.source_nodes import source_of
from leeboard.ops.catalogue import has, kind
from leeboard.ops.qonnx.quantisers import Quantiser, as_float
from leeboard.ops.traits import Trait
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.chain import compact, with_rank
from leeboard.passes.streamline.integers import integer_type


@dataclass(frozen=True)
class Weights:
    """`levels * scale`. The scale has the same rank, and length 1 where it does not vary."""

    levels: Array
    scale: Array


def integer_weights(value: ir.Value) -> Weights | str:
    """The weights, or why they are no scaled integers.

    It looks back through transposes, reshapes and constant factors, to a quantiser of a constant
    or to a constant of whole numbers.
    """
    above: list[ir.Node] = []
    while (node := value.producer()) is not None and _is_transparent(node):
        above.append(node)
        value = input_of(node, 0)
    if (weights := _quantised(value)) is None:
        return _why_not_quantised(value)
    for node in reversed(above):
        weights = _through(node, weights)
    return weights


def _why_not_quantised(value: ir.Value) -> str:
    node = value.producer()
    if value.is_initializer():
        return "its weights are floats\nquantise them (in Brevitas, with a weight_quant)"
    if node is None or not all(each is None or each.is_initializer() for each in node.inputs):
        return (
            "its second operand is computed, and hardware needs constant weights there\n"
            "put the weights on the right, or multiply two computed tensors with a MatMul"
        )
    return (
        f"the quantiser of its weights, a {source_of(node).op}, does not give scaled integers\n"
        "quantise them to integers, by tensor or by output channel, with a whole zero point"
    )


def _is_transparent(node: ir.Node) -> bool:
    if kind(node) in ("Mul", "Div"):
        same_shape = static_shape(node.inputs[0]) == static_shape(node.outputs[0])
        factor = array_of(node.inputs[1])
        return same_shape and factor is not None and (kind(node) == "Mul" or bool(factor.all()))
    return has(node, Trait.REORDERS) and not node.domain and bool(static_shape(node.outputs[0]))


def _quantised(value: ir.Value) -> Weights | None:
    node = value.producer()
    if node is None:
        stored = array_of(value)
        if stored is None or integer_type(value) is None:
            return None
        return Weights(stored, with_rank(np.ones(()), stored.ndim))
    op = Rewriter.op(node)
    inputs = [constant.read() for each in node.inputs if (constant := constant_of(each))]
    if not isinstance(op, Quantiser) or len(inputs) < len(node.inputs):
        return None
    with np.errstate(all="ignore"):
        levels = op.levels([as_float(inputs[0]), *inputs[1:]]).reshape(inputs[0].shape)
    scale = op.step(inputs).astype(np.float64)
    scale = scale.reshape(()) if scale.size == 1 else scale
    if not levels.size or not np.all(levels == np.rint(levels)) or not np.isfinite(scale).all():
        return None
    return Weights(levels, compact(with_rank(scale, levels.ndim)))


def _through(node: ir.Node, weights: Weights) -> Weights:
    levels, scale = weights.levels, weights.scale
    if node.op_type == "Transpose":
        perm = node.attributes.get_ints("perm")
        return Weights(levels.transpose(perm), scale.transpose(perm))
    if node.op_type in ("Mul", "Div"):
        by = np.multiply if node.op_type == "Mul" else np.divide
        return Weights(levels, compact(by(scale, np.asarray(array_of(node.inputs[1])))))
    shape = static_shape(node.outputs[0]) or ()
    return Weights(
        levels.reshape(shape), compact(np.broadcast_to(scale, levels.shape).reshape(shape))
    )
