from dataclasses import dataclass

import onnx_ir as ir

from leeboard.graph.from_ir import frozen_node
from leeboard.graph.ir_values import input_of, sole_reader
from leeboard.ops.catalogue import kind
from leeboard.ops.finn.matrix import DotProductOp, Thresholding
from leeboard.passes.base import RewritePass
from leeboard.passes.lower.layers import LOWERING, add_layer, shape_of
from leeboard.passes.rewriter import Rewriter


@dataclass(frozen=True)
class FuseThresholds(RewritePass):
    """Move a Thresholding layer into the MVAU or VVAU whose only reader it is."""

    op_types = ("Thresholding",)
    contract = LOWERING

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        unit, op = fusable_unit(node), rewriter.op(node)
        if unit is None or not isinstance(op, Thresholding):
            return
        attrs = {
            **frozen_node(unit).attrs,
            "noActivation": 0,
            "ActVal": op.bias,
            "outputDataType": op.out_type.name,
        }
        attrs.pop("outputContainer", None)
        inputs = [input_of(unit, 0), input_of(unit, 1), input_of(node, 1)]
        fused = add_layer(rewriter, kind(unit), inputs, **attrs)
        rewriter.replace(node.outputs[0], fused.outputs[0])
        rewriter.succeed(unit, fused)


def fusable_unit(thresholding: ir.Node) -> ir.Node | None:
    """The matrix unit that a Thresholding layer could move into."""
    sums = input_of(thresholding, 0)
    unit = sums.producer()
    if unit is None or sole_reader(sums) is None:
        return None
    op = Rewriter.op(unit)
    if not isinstance(op, DotProductOp) or op.has_thresholds:
        return None
    return unit if shape_of(sums) == shape_of(thresholding.outputs[0]) else None
