from leeboard.invariants.rule import Example, Findings, Outcome, Rule
from leeboard.ops.base import InvalidNodeError


class CannotRun(Rule):
    """The graph fails on inputs that it ran on before the pass, or that you gave it.

    Shapes that are computed while the graph runs, and indices, escape static checks. A batch size
    written into a Reshape shows only at another size, so generated inputs try several.
    """

    name = "cannot-run"
    executes = True
    follows = ("no-kernel",)
    bad = Example(
        before="g (float[N,2,2] x) => (float[?,4] y) <int64[2] s = {-1,4}> { y = Reshape(x, s) }",
        model="g (float[N,2,2] x) => (float[?,4] y) <int64[2] s = {1,4}> { y = Reshape(x, s) }",
    )
    good = Example(
        before="g (float[N,2,2] x) => (float[?,4] y) <int64[2] s = {-1,4}> { y = Reshape(x, s) }",
        model="g (float[N,2,2] x) => (float[?,4] y) { y = Flatten(x) }",
    )

    def ran(self, outcome: Outcome) -> Findings:
        for failure, sample in outcome.failures.values():
            node = failure.node
            why = failure.problem if isinstance(failure, InvalidNodeError) else failure.cause
            yield self.on_node(node, f"{node.label} fails on {sample}", why=why)
