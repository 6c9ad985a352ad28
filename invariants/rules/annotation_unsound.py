from leeboard.invariants.analyses.soundness import (
    Breach,
    limits,
    overflow_severity,
    soundness,
    stray_value,
    wider_type,
)
from leeboard.invariants.rule import Example, Finding, Findings, Rule, Snapshot
from leeboard.ops.catalogue import has
from leeboard.ops.ranges import Operand
from leeboard.ops.traits import Trait


class AnnotationUnsound(Rule):
    """A tensor can hold a value that its QONNX datatype cannot.

    Hardware stores and sends only the datatype's bits, and later passes choose their rewrites by
    it, while Python execution computes in floats and notices nothing. Constants are checked
    element by element. For a computed tensor, range analysis must show that the value is reached,
    given that inputs and the outputs of quantisers take any values that their types allow.

    FINN's import annotates a MultiThreshold with the signed type that its counts will have once the
    Add after it has offset them. That is a note, as long as the Add is there.
    """

    name = "annotation-unsound"
    facets = ("datatype",)
    follows = ("annotation-unsound", "accumulator-too-narrow", "bipolar-padding")
    bad = Example("""
        g (float[1,4] x) => (float[1,4] y) <float k = {0.5}> {
            # x: INT4
            # y: INT4
            y = Mul(x, k)
        }
    """)
    good = Example("""
        g (float[1,4] x) => (float[1,4] y) <float k = {2.0}> {
            # x: INT4
            # y: INT5
            y = Mul(x, k)
        }
    """)

    def flaws(self, snapshot: Snapshot) -> Findings:
        analysis = snapshot.memo(soundness)
        for scope, name, datatype in analysis.constants:
            constant = scope.constants[name]
            if (stray := stray_value(constant, datatype)) is not None:
                yield self.finding(
                    f"{scope.describe(name)} is declared {datatype}, but holds {stray:.10g}",
                    tensor=name,
                    node=next(iter(scope.graph.consumers.get(name, ())), None),
                    after=datatype.name,
                    why=limits(datatype),
                    fix=f"declare it {wider_type(Operand(constant=constant).range)}",
                )
        others = [breach for breach in analysis.breaches if breach.cause == "other"]
        yield from (self._computed(breach) for breach in others if not _awaits_offset(breach))
        if offset := list(filter(_awaits_offset, others)):
            yield self.finding(
                f"the counts of {len(offset)} MultiThreshold node(s) have the signed datatype that "
                "fits them only after the Add that follows",
                tensor=offset[0].claim.tensor,
                severity="note",
                fix="absorb each Add into out_bias",
            )

    def _computed(self, breach: Breach) -> Finding:
        (scope, name, datatype, values), value = breach.claim, breach.misfit.value
        reached = "falls between its values" if value is None else f"can be {value:.10g}"
        why = f"it spans {values}, and {limits(datatype)}"
        fix = f"declare it {wider_type(values)}"
        if not values.is_finite:
            reached, why = "is unbounded", "it is computed from an input that has no datatype"
            fix = f"declare the input's datatype, or {fix}"
        return self.on_tensor(
            scope,
            name,
            f"is declared {datatype}, but {reached}",
            severity=overflow_severity(None, values),
            after=datatype.name,
            why=why,
            fix=fix,
        )


def _awaits_offset(breach: Breach) -> bool:
    """Whether every use of a MultiThreshold's counts first adds a constant that makes them fit."""
    scope, name, datatype, values = breach.claim
    if breach.node is None or breach.node.op_type != "MultiThreshold" or not values.whole:
        return False
    pending, outputs = [name], dict(scope.graph.outputs)
    for tensor in pending:
        if tensor in outputs:
            return False
        for reader in scope.graph.consumers.get(tensor, ()):
            if has(reader, Trait.REORDERS) or reader.op_type == "MaxPool":
                pending += [out for out in reader.outputs[:1] if out not in pending]
                continue
            offset = scope.constants.get(reader.inputs[-1]) if reader.op_type == "Add" else None
            if offset is None:
                return False
            added = Operand(constant=offset).range
            if values.min + added.min < datatype.min or values.max + added.max > datatype.max:
                return False
    return True
