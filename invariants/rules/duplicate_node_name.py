from collections.abc import Iterator

from leeboard.graph.frozen import FrozenNode
from leeboard.invariants.examples import Example
from leeboard.invariants.finding import Finding
from leeboard.invariants.rule import Rule
from leeboard.invariants.scope import Scope


class DuplicateNodeName(Rule):
    """Two nodes of one graph have the same name.

    onnxruntime refuses the model, and FINN names each layer's files and folding by its node.
    Nodes may have no name.
    """

    name = "duplicate-node-name"
    fix = "name the copy afresh, or leave it unnamed"
    grouped = True
    bad = Example("g (float[4] x) => (float[4] y) { [act] t = Relu(x) [act] y = Neg(t) }")
    good = Example("g (float[4] x) => (float[4] y) { [act] t = Relu(x) [flip] y = Neg(t) }")

    def scope_flaws(self, scope: Scope) -> Iterator[Finding]:
        first: dict[str, FrozenNode] = {}
        for node in scope.graph.nodes:
            if node.name and (other := first.setdefault(node.name, node)) is not node:
                yield self.finding(
                    f"the nodes that write {', '.join(other.outputs)} and "
                    f"{', '.join(node.outputs)}{scope.where} are both named {node.name}",
                    tensor=next(iter(node.outputs), None),
                    node=node,
                )
