from leeboard.invariants.rule import Example, Findings, Outcome, Rule


class RuntimeMismatch(Rule):
    """An array that the graph computed is not what its tensor is declared to be.

    Its element type or shape is another, or it holds a value that its datatype does not have.
    This reaches where inference cannot: shapes that depend on data, and ops with no range rule.
    Subgraphs and functions are covered for the first three times that a sample enters them.
    """

    name = "runtime-mismatch"
    fix = "correct the declaration, or the node if the declaration is right"
    executes = True
    grouped = True
    follows = ("runtime-mismatch", "dynamic-dim-frozen")
    bad = Example("""
        g (float[2,3] x) => (float[3,2] y) { s = Shape(x) y = ConstantOfShape(s) }
    """)
    good = Example("""
        g (float[2,3] x) => (float[2,3] y) { s = Shape(x) y = ConstantOfShape(s) }
    """)

    def ran(self, outcome: Outcome) -> Findings:
        for found in outcome.mismatches.values():
            verb = "holds" if found.aspect == "datatype" else "is"
            yield self.on_tensor(
                found.scope,
                found.tensor,
                f"is declared {found.declared}, but {verb} {found.actual} when the graph runs",
                severity="warning" if found.aspect == "dim" else "error",
                before=found.declared,
                after=found.actual,
            )
