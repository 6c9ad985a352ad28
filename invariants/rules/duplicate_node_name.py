from dataclasses import replace

from leeboard.graph.frozen import FrozenNode
from leeboard.invariants.rule import Change, Example, Finding, Findings, Rule, Scope
from leeboard.ops.catalogue import is_hardware


class DuplicateNodeName(Rule):
    """Two nodes of one graph have the same name.

    onnxruntime refuses the model, and FINN names each layer's files and folding by its node.
    Nodes may have no name.

    FINN's transformations copy a node with its name, and its flows name all nodes again later.
    Such a copy is a warning in a graph with QONNX ops, which qonnx runs one node at a time,
    unless it is a hardware layer.
    """

    name = "duplicate-node-name"
    fix = "name the copy afresh, or leave it unnamed"
    grouped = True
    bad = Example("g (float[4] x) => (float[4] y) { [act] t = Relu(x) [act] y = Neg(t) }")
    good = Example("g (float[4] x) => (float[4] y) { [act] t = Relu(x) [flip] y = Neg(t) }")

    def scope_flaws(self, scope: Scope) -> Findings:
        first: dict[str, FrozenNode] = {}
        for node in scope.graph.nodes:
            if node.name and (other := first.setdefault(node.name, node)) is not node:
                yield self.on_node(
                    node,
                    f"the nodes that write {', '.join(other.outputs)} and "
                    f"{', '.join(node.outputs)}{scope.where} are both named {node.name}",
                )

    def retell(self, flaw: Finding, change: Change) -> Finding:
        old, new = (
            [node for node in side.graph.nodes if node.name == flaw.node]
            for side in (change.before, change.after)
        )
        if len(old) >= len(new) > 1:
            return replace(flaw, severity="note", why="the name was shared before the pass too")
        harmless = change.after.main.is_qonnx and not any(map(is_hardware, new))
        return replace(flaw, severity="warning") if harmless and not change.provenance else flaw
