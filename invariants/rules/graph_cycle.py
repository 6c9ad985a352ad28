from leeboard.invariants.rule import Example, Findings, Rule, Scope


class GraphCycle(Rule):
    """A tensor depends on itself, so no order of the nodes can run.

    It comes of redirecting every reader of a tensor to a new node that is itself one of them.
    """

    name = "graph-cycle"
    fix = "leave the new node's own input alone when you rewire the readers"
    bad = Example("g (float[4] x) => (float[4] y) { t = Add(x, y) y = Relu(t) }")
    good = Example("g (float[4] x) => (float[4] y) { t = Add(x, x) y = Relu(t) }")

    def scope_flaws(self, scope: Scope) -> Findings:
        for cycle in scope.cycles:
            others = ", ".join(cycle[1:6]) + (", ..." if len(cycle) > 6 else "")
            yield self.finding(
                f"{cycle[0]}{scope.where} depends on itself" + (others and f", through {others}"),
                tensor=cycle[0],
                node=scope.graph.producers[cycle[0]],
            )
