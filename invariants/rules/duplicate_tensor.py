from collections import Counter
from collections.abc import Iterator

from leeboard.diagnostics.finding import Finding
from leeboard.invariants.examples import Example
from leeboard.invariants.rule import Rule
from leeboard.invariants.scope import Scope


class DuplicateTensor(Rule):
    """A tensor is defined twice.

    Each name has one producer, and a subgraph may not assign a name that it can already read.
    Which of the two values a reader gets depends on the tool.
    """

    name = "duplicate-tensor"
    fix = "give the new tensor a name that no graph of the model uses"
    bad = Example("g (float[4] x) => (float[4] y) { y = Relu(x) y = Neg(x) }")
    good = Example("g (float[4] x) => (float[4] y) { t = Relu(x) y = Neg(t) }")

    def scope_flaws(self, scope: Scope) -> Iterator[Finding]:
        graph = scope.graph
        names = [name for name, _ in (*graph.fed_inputs, *graph.initializers)]
        names += [name for node in graph.nodes for name in node.outputs if name]
        if len(names) != len(graph.defined):
            yield from self._repeats(scope, [n for n, k in Counter(names).items() if k > 1])
        if scope.children:
            yield from self._shadows(scope)

    def _repeats(self, scope: Scope, names: list[str]) -> Iterator[Finding]:
        graph = scope.graph
        origins: dict[str, list[str]] = {name: [] for name in names}
        definitions = [
            *((name, "an input") for name, _ in graph.fed_inputs),
            *((name, "an initializer") for name, _ in graph.initializers),
            *((name, node.label) for node in graph.nodes for name in node.outputs),
        ]
        for name, origin in definitions:
            origins.get(name, []).append(origin)
        for name, found in origins.items():
            yield self.finding(
                f"{name}{scope.where} is defined by {found[0]}, and again by {found[1]}",
                tensor=name,
                node=graph.producers.get(name),
            )

    def _shadows(self, scope: Scope) -> Iterator[Finding]:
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
