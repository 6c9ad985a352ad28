from leeboard.diagnostics.codes.checks import NotChecked
from leeboard.invariants.causes import with_effects
from leeboard.invariants.rule import Example, Findings, Outcome, Rule, Scope


class UnknownOps(NotChecked, Rule):
    __doc__ = NotChecked.__doc__
    bad = Example("""
        <ir_version: 8, opset_import: ["": 17, "vendor": 1]>
        g (float[4] x) => (float[4] y) { y = vendor.Swish(x) }
    """)
    good = Example("g (float[4] x) => (float[4] y) { y = HardSwish(x) }")

    def scope_flaws(self, scope: Scope) -> Findings:
        by_op: dict[str, list[str]] = {}
        for node in scope.unsupported:
            by_op.setdefault(f"{node.domain}.{node.op_type}".lstrip("."), []).append(node.label)
        for op, labels in by_op.items():
            others = f" and {len(labels) - 1} more" if len(labels) > 1 else ""
            yield self.finding(
                f"{op} has no known signature: the declared types of {labels[0]}{others}"
                f"{scope.where} are taken on trust",
                after=op,
            )

    def ran(self, outcome: Outcome) -> Findings:
        if gaps := [self.finding(gap) for gap in outcome.gaps]:
            yield with_effects(gaps[0], gaps[1:])
