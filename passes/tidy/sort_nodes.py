from dataclasses import dataclass

from leeboard.passes.base import Pass
from leeboard.passes.rewriter import Rewriter
from leeboard.support.errors import LeeboardError


@dataclass(frozen=True)
class SortNodes(Pass):
    """Put every node after those that it reads, in subgraphs too. A sorted graph is left alone."""

    def run(self, rewriter: Rewriter) -> None:
        nodes = list(rewriter.graph.all_nodes())
        place = {node: index for index, node in enumerate(nodes)}
        late = [
            producer
            for node in nodes
            for value in node.inputs
            if value is not None
            and (producer := value.producer()) is not None
            and place.get(producer, -1) >= place[node]
        ]
        if not late:
            return
        try:
            rewriter.graph.sort()
        except ValueError as error:
            raise LeeboardError(
                f"the graph has a cycle, at or near node {late[0].name or late[0].op_type}",
                "an ONNX graph must be acyclic; export the model again",
            ) from error
        rewriter.count_edit()
