from leeboard.graph.frozen import format_shape
from leeboard.invariants.rule import Example, Findings, Rule, Scope
from leeboard.ops.infer import shapes_conflict


class ConflictingDeclarations(Rule):
    """A tensor is declared twice, with types or shapes that disagree.

    A pass added a declaration and left the old one. Tools differ in which they believe.
    Declarations that repeat and agree are harmless.
    """

    name = "conflicting-declarations"
    fix = "remove the stale entry from value_info"
    follows = ("dtype-drift", "shape-drift", "initializer-dtype")
    bad = Example("g (float[4] x) => (float[4] y) <int64[4] y> { y = Relu(x) }")
    good = Example("g (float[4] x) => (float[4] y) <float[4] y> { y = Relu(x) }")

    def scope_flaws(self, scope: Scope) -> Findings:
        graph = scope.graph
        for name, entry in (*graph.value_info, *graph.outputs):
            other = graph.declared.get(name, entry)
            if other == entry or name not in graph.defined:
                continue
            retyped = len({entry.dtype, other.dtype} - {None}) > 1
            if retyped or shapes_conflict(entry.shape, other.shape):
                yield self.on_tensor(
                    scope,
                    name,
                    f"is declared both {other} and {entry}",
                    before=other.dtype if retyped else format_shape(other.shape),
                    after=entry.dtype if retyped else format_shape(entry.shape),
                )
