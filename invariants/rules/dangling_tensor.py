from leeboard.invariants.rule import Example, Findings, Rule, Snapshot


class DanglingTensor(Rule):
    """A node reads, or the graph returns, a tensor that nothing defines.

    The usual causes: a rename that missed the second slot of `Mul(t, t)`, a rewrite that forgot
    a tensor's other reader, and a clean-up that does not look inside `If` and `Loop`. qonnx's
    executor reads zeros in its place.
    """

    name = "dangling-tensor"
    fix = "rewire every reader, those in subgraphs too, before removing or renaming a tensor"
    follows = ("duplicate-tensor",)
    bad = Example("g (float[4] x) => (float[4] y) { r = Relu(x) y = Mul(r, t) }")
    good = Example("g (float[4] x) => (float[4] y) { r = Relu(x) y = Mul(r, r) }")

    def flaws(self, snapshot: Snapshot) -> Findings:
        seen = set()
        for scope in snapshot.scopes:
            graph = scope.graph
            readers = {name: node for node in reversed(graph.nodes) for name in node.inputs}
            wanted = readers.keys() | {name for name, _ in graph.outputs}
            for name in sorted(wanted - graph.defined - {""}):
                if scope.defines(name) or name in seen:
                    continue
                seen.add(name)
                node = readers.get(name)
                user, verb = (node.label, "reads") if node else ("the graph", "returns")
                message = f"{user}{scope.where} {verb} {name}, which nothing defines"
                yield self.finding(message, tensor=name, node=node)
