from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from leeboard.graph.ir_values import input_of, optional_input
from leeboard.passes.base import RewritePass
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.integers import FLOATS, STREAMLINING


@dataclass(frozen=True)
class GemmToMatMul(RewritePass):
    """`Gemm(a, b, c) = alpha * MatMul(a', b') + beta * c`, where `'` is an optional Transpose."""

    op_types = ("Gemm",)
    contract = STREAMLINING

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        container = input_of(node, 0).dtype
        if container is None or container not in FLOATS:
            return

        def factor(index: int, flag: str) -> ir.Value:
            value = input_of(node, index)
            transposed = node.attributes.get_int(flag)
            return rewriter.apply("Transpose", value, perm=(1, 0)) if transposed else value

        def times(value: ir.Value, name: str) -> ir.Value:
            by = np.array(node.attributes.get_float(name, 1.0), container.numpy())
            return value if by == 1 else rewriter.apply("Mul", value, by)

        product = rewriter.node("MatMul", [factor(0, "transA"), factor(1, "transB")])
        result = times(product.outputs[0], "alpha")
        if (addend := optional_input(node, 2)) is not None:
            result = rewriter.apply("Add", result, times(addend, "beta"))
        rewriter.replace(node.outputs[0], result)
        rewriter.succeed(node, product)
