from leeboard.invariants.rule import Example, Findings, Rule, Scope


class DuplicateTensor(Rule):
    """A tensor is defined twice.

    Each name has one producer, and a subgraph may not assign a name that it can already read.
    Which of the two values a reader gets depends on the tool.
    """

    name = "duplicate-tensor"
    fix = "give the new tensor a name that no graph of the model uses"
    bad = Example("g (float[4] x) => (float[4] y) { y = Relu(x) y = Neg(x) }")
    good = Example("g (float[4] x) => (float[4] y) { t = Relu(x) y = Neg(t) }")

    def scope_flaws(self, scope: Scope) -> Findings:
        graph = scope.graph
        written = sum(1 for node in graph.nodes for name in node.outputs if name)
        if len(graph.fed_inputs) + len(graph.initializers) + written != len(graph.defined):
            yield from self._repeats(scope)
        if scope.children:
            yield from self._shadows(scope)

    def _repeats(self, scope: Scope) -> Findings:
        graph = scope.graph
        origins: dict[str, list[str]] = {}
        for name, origin in (
            *((name, "an input") for name, _ in graph.fed_inputs),
            *((name, "an initializer") for name, _ in graph.initializers),
            *((name, node.label) for node in graph.nodes for name in node.outputs if name),
        ):
            origins.setdefault(name, []).append(origin)
        for name, (first, *others) in origins.items():
            if others:
                message = f"{name}{scope.where} is defined by {first}, and again by {others[0]}"
                yield self.finding(message, tensor=name, node=graph.producers.get(name))

    def _shadows(self, scope: Scope) -> Findings:
        visible = {name for name, _ in (*scope.graph.inputs, *scope.graph.initializers)}
        for node in scope.nodes:
            for inner in (each for body in node.subgraphs for each in body.walk()):
                for name in (name for name in inner.producers if name in visible):
                    yield self.finding(
                        f"{name}{scope.where} is defined again inside {node.label}",
                        tensor=name,
                        node=inner.producers[name],
                    )
            visible.update(node.outputs)
