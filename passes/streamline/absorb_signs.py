from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from leeboard.graph.from_ir import frozen_node
from leeboard.graph.ir_values import array_of, input_of, static_shape
from leeboard.passes.base import RewritePass
from leeboard.passes.matching import producer_of
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.chain import with_rank
from leeboard.passes.streamline.integers import (
    STREAMLINING,
    cast,
    integer_op,
    integer_type,
    is_integer_stream,
)


@dataclass(frozen=True)
class AbsorbSigns(RewritePass):
    """`(x @ w) * s = x @ (w * s)`, for `s` of +1 and -1 by channel, if only the Mul reads it."""

    op_types = ("Mul",)
    contract = STREAMLINING

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        source, signs = input_of(node, 0), array_of(node.inputs[1])
        product = producer_of(source, "MatMul", "Conv", alone=True)
        if product is None or signs is None or np.any(np.abs(signs) != 1):
            return
        shape, weights = static_shape(source), array_of(product.inputs[1])
        if not is_integer_stream(source) or shape != static_shape(node.outputs[0]) or not shape:
            return
        if weights is None or not all(map(integer_type, product.inputs[:2])):
            return
        is_conv = product.op_type == "Conv"
        if len(product.inputs) > 2 or not (is_conv or weights.ndim == 2):
            return
        if with_rank(signs, len(shape)).shape[1 if is_conv else -1] != signs.size:
            return
        weights = weights * signs.reshape(-1, *[1] * (weights.ndim - 1) * is_conv) + 0
        operands = [input_of(product, 0), weights]
        result = integer_op(rewriter, product.op_type, operands, frozen_node(product).attrs)
        rewriter.replace(node.outputs[0], cast(rewriter, result, node.outputs[0].dtype))
        rewriter.succeed(product, result.producer())
