from dataclasses import dataclass

import onnx_ir as ir

from leeboard.graph.from_ir import frozen_node
from leeboard.graph.ir_values import input_of, sole_reader
from leeboard.ops.catalogue import kind
from leeboard.ops.finn.matrix import DotProductOp, Thresholding
from leeboard.ops.finn.normalising import Requant
from leeboard.passes.base import RewritePass
from leeboard.passes.lower.layers import LOWERING, add_layer, shape_of
from leeboard.passes.rewriter import Rewriter


@dataclass(frozen=True)
class FuseThresholds(RewritePass):
    """Move a Thresholding or a Requant into the MVAU or VVAU whose only reader it is."""

    op_types = ("Thresholding", "Requant")
    contract = LOWERING

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        unit, op = fusable_unit(node), rewriter.op(node)
        if unit is None or not isinstance(op, Thresholding | Requant):
            return
        attrs = {**frozen_node(unit).attrs, "noActivation": 0, "outputDataType": op.out_type.name}
        attrs["ActVal"] = node.attributes.get_int("ActVal", 0)
        attrs.pop("outputContainer", None)
        if isinstance(op, Requant):
            # FINN's own, which has no limits among its inputs, stays a layer as it is in FINN.
            if len(node.inputs) < 5:
                return
            mode = node.attributes.get_string("rounding_mode", "HALF_CEIL")
            attrs |= {"requantises": 1, "rounding_mode": mode}
        inputs = [input_of(unit, 0), input_of(unit, 1), *filter(None, node.inputs[1:])]
        fused = add_layer(rewriter, kind(unit), inputs, **attrs)
        rewriter.replace(node.outputs[0], fused.outputs[0])
        rewriter.succeed(unit, fused)


def fusable_unit(thresholding: ir.Node) -> ir.Node | None:
    """The matrix unit that a Thresholding or a Requant could move into."""
    sums = input_of(thresholding, 0)
    unit = sums.producer()
    if unit is None or sole_reader(sums) is None:
        return None
    op = Rewriter.op(unit)
    if not isinstance(op, DotProductOp) or op.has_activation:
        return None
    return unit if shape_of(sums) == shape_of(thresholding.outputs[0]) else None
