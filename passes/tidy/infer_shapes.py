from dataclasses import dataclass

import onnx_ir as ir

from leeboard.graph.from_ir import value_type
from leeboard.graph.frozen import UNKNOWN, TensorType
from leeboard.ops.base import InvalidNodeError
from leeboard.ops.infer import merge_types
from leeboard.passes.base import Pass
from leeboard.passes.rewriter import Rewriter


@dataclass(frozen=True)
class InferShapes(Pass):
    """Declare the type and shape of every tensor that its producer derives, custom ops included.

    What is already declared stays, right or wrong: a contradiction is the checker's to report.
    """

    def run(self, rewriter: Rewriter) -> None:
        for node in rewriter.graph:
            declare_outputs(node, rewriter)


def declare_outputs(node: ir.Node, rewriter: Rewriter) -> None:
    if any(attr.type == ir.AttributeType.GRAPH for attr in node.attributes.values()):
        return
    try:
        derived = rewriter.derive(node)
    except InvalidNodeError:
        return
    for value, found in zip(node.outputs, derived):
        merged = merge_types(value_type(value), found)
        if value.name and (merged.dtype or merged.other):
            rewriter.declare(value, merged)


def declare_afresh(node: ir.Node, rewriter: Rewriter) -> None:
    """Replace the declared shapes of a node's outputs by those that it derives, known or not."""
    try:
        derived = rewriter.derive(node)
    except InvalidNodeError:
        derived = [UNKNOWN] * len(node.outputs)
    for value, found in zip(node.outputs, derived):
        if value.name and (dtype := value_type(value).dtype or found.dtype):
            rewriter.declare(value, TensorType(dtype, found.shape))
