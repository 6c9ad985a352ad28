from dataclasses import dataclass

from leeboard.passes.base import Pass
from leeboard.passes.rewriter import Rewriter


@dataclass(frozen=True)
class NameNodes(Pass):
    """Name each node that has no name, or the name of an earlier one, `OpType_N`.

    Other names stay, since they are how people find a layer of their own network.
    """

    def run(self, rewriter: Rewriter) -> None:
        seen: set[str] = set()
        names = {}
        for node in rewriter.graph:
            # onnx-ir makes up a name of this form for a node that it loads without one.
            if not node.name or node.name in seen or node.name.startswith(f"node_{node.op_type}_"):
                names[node] = rewriter.numbered(node.op_type)
            seen.add(node.name or "")
        rewriter.rename(names)
