from dataclasses import dataclass

import onnx_ir as ir

from leeboard.graph.ir_values import array_of, optional_input
from leeboard.passes.base import RewritePass
from leeboard.passes.rewriter import Rewriter


@dataclass(frozen=True)
class MatchTopKToOpset(RewritePass):
    """Give a TopK the form of the model's opset, if that is older than 11.

    qonnx's InsertTopK writes the form of opset 11 into any model, which onnxruntime refuses.
    """

    op_types = ("TopK",)

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        count = array_of(optional_input(node, 1))
        if rewriter.opset >= 11 or count is None or not node.attributes.get_int("largest", 1):
            return None
        if rewriter.opset == 10:
            return rewriter.set_attrs(node, largest=None, sorted=None)
        attrs = {"k": int(count.item()), "axis": node.attributes.get_int("axis", -1)}
        older = rewriter.node("TopK", node.inputs[:1], attrs, outputs=2)
        for old, new in zip(list(node.outputs), older.outputs):
            rewriter.replace(old, new)
        return rewriter.succeed(node, older)
