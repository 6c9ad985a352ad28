"""The driver of the passes that turn placed nodes into layers."""

from collections.abc import Callable, Mapping

import onnx_ir as ir

from leeboard.passes.lower.placement import nodes_to_lower
from leeboard.passes.rewriter import Rewriter

# Replaces a node by layers, or returns why it cannot.
Lowering = Callable[[ir.Node, Rewriter], str | None]


def lower_each(rewriter: Rewriter, lowerings: Mapping[str, Lowering]) -> None:
    """In order, so that each node sees how the layers before it stream their results."""
    placed = nodes_to_lower(rewriter.graph)
    for node in [node for node in rewriter.graph if node in placed]:
        lowering = lowerings.get(rewriter.kind(node))
        if lowering is not None and node.graph is not None:
            rewriter.cursor = node
            if problem := lowering(node, rewriter):
                rewriter.decline(node, problem)
