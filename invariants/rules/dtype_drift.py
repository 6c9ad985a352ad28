from collections.abc import Iterator
from dataclasses import replace

from leeboard.graph.frozen import UNKNOWN
from leeboard.invariants.change import Change
from leeboard.invariants.examples import Example
from leeboard.invariants.finding import Finding
from leeboard.invariants.rule import Rule
from leeboard.invariants.scope import Scope


class DtypeDrift(Rule):
    """A tensor's container type is not the one that its producer gives it, or has changed.

    Each type is derived from the producer, custom ops included, so a wrong declaration shows even
    where the graph's outputs are untouched. Tools that allocate by the declaration then hold
    labels as floats, or refuse the model. An inner float type may change under `precision`.
    """

    name = "dtype-drift"
    fix = "give the new tensor the element type of the one it replaces"
    follows = ("dtype-drift", "initializer-dtype")
    bad = Example("""
        g (float[1,8] x) => (int64[1,1] y) <float[1,1] labels> {
            labels = ArgMax<axis=1>(x)
            y = Identity(labels)
        }
    """)
    good = Example("""
        g (float[1,8] x) => (int64[1,1] y) <int64[1,1] labels> {
            labels = ArgMax<axis=1>(x)
            y = Identity(labels)
        }
    """)

    def scope_flaws(self, scope: Scope) -> Iterator[Finding]:
        declared = scope.graph.declared
        for name, derived in scope.derived.items():
            dtype = declared.get(name, UNKNOWN).dtype
            if dtype and derived.dtype not in (None, dtype) and name not in scope.graph.constants:
                yield self.finding(
                    f"{scope.describe(name)} is declared {dtype}, but is {derived.dtype}",
                    tensor=name,
                    node=scope.graph.producers.get(name),
                    before=derived.dtype,
                    after=dtype,
                    why=_why(scope, name),
                    fix=f"declare it {derived.dtype}",
                )

    def retell(self, flaw: Finding, change: Change) -> Finding:
        was = change.matching.was.get(flaw.tensor or "")
        if flaw.tensor is None or change.before.types.get(was or "", UNKNOWN).dtype != flaw.before:
            return flaw
        subject = change.after.main.describe(flaw.tensor)
        message = f"{subject} changed from {flaw.before} to {flaw.after}"
        return replace(flaw, message=message, fix=self.fix)


def _why(scope: Scope, name: str) -> str:
    dtype, producer = scope.derived[name].dtype, scope.graph.producers.get(name)
    if producer is None:
        return f"the graph around it hands it {dtype}"
    reason = f"{producer.op_type.removesuffix('_hls').removesuffix('_rtl')} produces {dtype}"
    for reader in scope.graph.consumers.get(name, ()):
        if any(scope.graph.declared.get(out, UNKNOWN).dtype == dtype for out in reader.outputs):
            return f"{reason}, and {reader.label} passes it on as {dtype}"
    return reason
