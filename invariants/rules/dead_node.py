from leeboard.invariants.rule import Example, Findings, Rule, Scope


class DeadNode(Rule):
    """Nothing reads a node's outputs.

    That is harmless in itself, but after a rewrite it can mean that a reader was wired to the
    wrong tensor.
    """

    name = "dead-node"
    severity = "note"
    fix = "remove it, if it was meant to go"
    grouped = True
    bad = Example("g (float[4] x) => (float[4] y) { t = Neg(x) y = Relu(x) }")
    good = Example("g (float[4] x) => (float[4] y) { t = Neg(x) y = Relu(t) }")

    def scope_flaws(self, scope: Scope) -> Findings:
        graph = scope.graph
        used = {name for name, _ in graph.outputs}
        for node in graph.nodes:
            used.update(scope.reads(node))
        for node in graph.nodes:
            if node.outputs and used.isdisjoint(node.outputs):
                yield self.on_node(node, f"nothing reads {scope.describe(node.outputs[0])}")
