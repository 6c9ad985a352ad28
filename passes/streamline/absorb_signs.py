from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from leeboard.graph.from_ir import frozen_node
from leeboard.graph.ir_values import array_of, input_of, sole_reader, static_shape
from leeboard.passes.base import RewritePass
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.chain import with_rank
from leeboard.passes.streamline.integers import (
    STREAMLINING,
    cast,
    integer_op,
    integer_type,
    is_integer_stream,
    product_type,
)


@dataclass(frozen=True)
class AbsorbSigns(RewritePass):
    """`(x @ w) * s = x @ (w * s)`, for `s` of +1 and -1 by channel, if only the Mul reads it."""

    op_types = ("Mul",)
    contract = STREAMLINING

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        source, signs = input_of(node, 0), array_of(node.inputs[1])
        product = source.producer()
        if product is None or product.domain or product.op_type not in ("MatMul", "Conv"):
            return
        if signs is None or np.any(np.abs(signs) != 1) or sole_reader(source) is None:
            return
        shape, weights = static_shape(source), array_of(product.inputs[1])
        datatype = integer_type(product.inputs[0])
        if not is_integer_stream(source) or shape != static_shape(node.outputs[0]) or not shape:
            return
        if datatype is None or weights is None or integer_type(product.inputs[1]) is None:
            return
        is_conv = product.op_type == "Conv"
        if len(product.inputs) > 2 or not (is_conv or weights.ndim == 2):
            return
        if with_rank(signs, len(shape)).shape[1 if is_conv else -1] != signs.size:
            return
        weights = weights * signs.reshape(-1, *[1] * (weights.ndim - 1) * is_conv) + 0
        result = integer_op(
            rewriter,
            product.op_type,
            [input_of(product, 0), weights],
            product_type(product.op_type, datatype, weights),
            frozen_node(product).attrs,
        )
        rewriter.replace(node.outputs[0], cast(rewriter, result, node.outputs[0].dtype))
        rewriter.succeed(product, result.producer())
