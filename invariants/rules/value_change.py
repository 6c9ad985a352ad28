from leeboard.invariants.rule import Example, Findings, Outcome, Rule


class ValueChange(Rule):
    """The graph computes something else from the same inputs.

    The outputs decide, and the finding names the first tensor that differs on the way to them.
    Integers must be equal. Floats may differ by the reach of rounding in the two graphs, and a
    level or a label may differ at a tie, as in a build's verification. A quantiser that gets the
    same input must give the same output, unless the contract allows `rounding` or `precision`.
    Where it allows `quantisation`, values may move as far as 8 bits explain.
    """

    name = "value-change"
    fix = "check the side conditions of the rewrite that made this node"
    executes = True
    bad = Example(
        before="g (float[4] x) => (float[4] y) <float k = {3}> { y = Sub(x, k) }",
        model="g (float[4] x) => (float[4] y) <float k = {3}> { y = Add(x, k) }",
    )
    good = Example(
        before="g (float[4] x) => (float[4] y) <float k = {3}> { y = Div(x, k) }",
        model="g (float[4] x) => (float[4] y) <float k = {0.33333334}> { y = Mul(x, k) }",
    )

    def ran(self, outcome: Outcome) -> Findings:
        scope = outcome.snapshot.main
        for found in outcome.divergences.values():
            node = scope.graph.producers.get(found.tensor)
            cause = f"; it reads {', '.join(node.reads[:6])}" if node and node.reads else ""
            if found.changed_constants:
                cause += f"; constant {', '.join(found.changed_constants[:4])} has changed"
            yield self.on_tensor(
                scope,
                found.tensor,
                f"computes something else{cause}",
                was=found.was if found.was != found.tensor else None,
                before=found.before,
                after=found.after,
                why=f"{found.detail}: {found.before} became {found.after} ({found.sample})",
                effects=() if found.output == found.tensor else (f"output {found.output} differs",),
            )
