from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from leeboard.graph.from_ir import value_type
from leeboard.graph.ir_values import arrays_of, input_of
from leeboard.passes.base import RewritePass
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.integers import FLOATS, STREAMLINING


@dataclass(frozen=True)
class BatchNormToAffine(RewritePass):
    """`BatchNormalization(x) = x * a + b` outside training, where its statistics are constants.

    `a` and `b` are computed in the tensor's own type, in onnxruntime's order, to round as it does.
    """

    op_types = ("BatchNormalization",)
    contract = STREAMLINING

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        source = input_of(node, 0)
        shape = value_type(source).shape
        found = arrays_of(node.inputs[1:])
        if node.attributes.get_int("training_mode") or len(node.outputs) > 1:
            return rewriter.decline(node, "it is in training mode\nexport the model after eval()")
        if len(found) != 4 or found[0].ndim != 1 or shape is None or len(shape) < 2:
            return rewriter.decline(
                node, "its statistics are not constants\nexport it after eval()"
            )
        if source.dtype is None or source.dtype not in FLOATS or node.domain or rewriter.opset < 7:
            return None
        dtype = source.dtype.numpy()
        along_channels = (-1, *[1] * (len(shape) - 2))
        gamma, beta, mean, variance = (each.astype(dtype).reshape(along_channels) for each in found)
        epsilon = np.array(node.attributes.get_float("epsilon", 1e-5), dtype)
        with np.errstate(all="ignore"):
            scale = 1 / np.sqrt(variance + epsilon) * gamma
            bias = beta - mean * scale
        scaled = rewriter.apply("Mul", source, scale)
        rewriter.replace(node.outputs[0], rewriter.apply("Add", scaled, bias))
        return rewriter.succeed(node, scaled.producer())
