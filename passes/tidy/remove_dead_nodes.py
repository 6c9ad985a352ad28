from dataclasses import dataclass

from leeboard.passes.base import Pass
from leeboard.passes.rewriter import Rewriter


@dataclass(frozen=True)
class RemoveDeadNodes(Pass):
    """Remove the nodes and initializers that no output depends on. Inputs stay."""

    def run(self, rewriter: Rewriter) -> None:
        graph = rewriter.graph
        values = [value for node in graph for value in node.outputs]
        for value in (*values, *list(graph.initializers.values())):
            if not value.uses():
                rewriter.prune(value)
