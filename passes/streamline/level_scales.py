from dataclasses import dataclass

import onnx_ir as ir

from leeboard.graph.ir_values import input_of
from leeboard.passes.base import RewritePass
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.affine import affine_of, scaled
from leeboard.passes.streamline.averages_to_sums import reduced_axes
from leeboard.passes.streamline.integers import MAX_BITS, STREAMLINING, scale_and_shift


@dataclass(frozen=True)
class LevelScales(RewritePass):
    """`x*a + b = (x*m + n) * u`, with whole `m` and `n`, before an op that needs one scale for all
    pixels or rows, and gets one for each.
    """

    op_types = ("Conv", "MatMul", "MaxPool", "GlobalMaxPool", "Pad", "ReduceSum", "ReduceMax")
    contract = STREAMLINING

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        source = input_of(node, 0)
        if node.domain or (affine := affine_of(source)) is None:
            return
        if node.op_type == "MatMul" and affine_of(input_of(node, 1)):
            return
        rank = affine.scale.ndim
        channels = rank - 1 if node.op_type == "MatMul" else 1
        axes = [axis for axis in range(rank) if axis != channels]
        axes = (reduced_axes(node, rank) or []) if node.op_type.startswith("Reduce") else axes
        if all(each.shape[axis] == 1 for each in (affine.scale, affine.bias) for axis in axes):
            return
        factor, offset, scale, bias = affine.levelled(axes)
        if affine.datatype(factor, offset).bits <= MAX_BITS:
            integers = scale_and_shift(rewriter, affine.integers(rewriter), factor, offset)
            rewriter.set_input(node, 0, scaled(rewriter, integers, scale, bias, source.dtype))
