from leeboard.invariants.rule import Example, Findings, Rule, Scope


class UnsortedNodes(Rule):
    """A node comes before the node whose output it reads.

    ONNX requires topological order, reads from inside subgraphs included. onnxruntime sorts the
    graph itself; most passes and executors do not.
    """

    name = "unsorted-nodes"
    fix = "insert the node after its inputs' producers, or sort the graph"
    grouped = True
    bad = Example("g (float[4] x) => (float[4] y) { y = Neg(t) t = Relu(x) }")
    good = Example("g (float[4] x) => (float[4] y) { t = Relu(x) y = Neg(t) }")

    def scope_flaws(self, scope: Scope) -> Findings:
        cyclic = {name for cycle in scope.cycles for name in cycle}
        for node, name in scope.early_reads:
            if name not in cyclic:
                yield self.finding(
                    f"{node.label}{scope.where} reads {name} before "
                    f"{scope.graph.producers[name].label} has produced it",
                    tensor=name,
                    node=node,
                )
