from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from leeboard.graph.from_ir import frozen_node
from leeboard.graph.ir_values import optional_input, static_shape
from leeboard.passes.base import RewritePass
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.integers import STREAMLINING


@dataclass(frozen=True)
class ExtractConvBias(RewritePass):
    """`Conv(x, w, b) = Conv(x, w) + b`, with `b` reshaped to lie along the channels."""

    op_types = ("Conv", "ConvTranspose")
    contract = STREAMLINING

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        bias, kernel = optional_input(node, 2), static_shape(node.inputs[1])
        if bias is None or kernel is None or node.domain or rewriter.opset < 7:
            return
        conv = rewriter.node(node.op_type, node.inputs[:2], frozen_node(node).attrs)
        along_channels = np.array([-1] + [1] * (len(kernel) - 2), np.int64)
        bias = rewriter.apply("Reshape", bias, along_channels)
        rewriter.replace(node.outputs[0], rewriter.apply("Add", conv.outputs[0], bias))
        rewriter.succeed(node, conv)
