from dataclasses import dataclass

import onnx_ir as ir

from leeboard.graph.ir_values import array_of, input_of, static_shape
from leeboard.passes.base import RewritePass
from leeboard.passes.matching import producer_of
from leeboard.passes.rewriter import Rewriter


@dataclass(frozen=True)
class DropExpands(RewritePass):
    """`x * Expand(g) = x * g`, where `x` has the result's shape; also for sums, and for a Tile
    that repeats only axes of length 1. PyTorch writes `g.expand_as(x)` so.
    """

    op_types = ("Add", "Sub", "Mul")

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        shape = static_shape(node.outputs[0])
        if not shape or node.domain or rewriter.opset < 7:
            return
        for slot in (0, 1):
            other, spread = (
                input_of(node, 1 - slot),
                producer_of(node.inputs[slot], "Expand", "Tile"),
            )
            if spread is None or static_shape(other) != shape or array_of(other) is not None:
                continue
            before, after = static_shape(spread.inputs[0]), static_shape(spread.outputs[0])
            if before is None or after is None:
                continue
            if all(old in (1, new) for old, new in zip(before[::-1], after[::-1])):
                rewriter.set_input(node, slot, spread.inputs[0])
