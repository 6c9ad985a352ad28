from typing import Any

from leeboard.graph import annotations
from leeboard.graph.datatypes import Datatype, parse_datatype
from leeboard.invariants.analyses.annotated import Reannotated, reannotated
from leeboard.invariants.rule import Change, Example, Finding, Findings, Rule


class DatatypeDrift(Rule):
    """A tensor's QONNX datatype has changed to one that says less, or says something else.

    The datatype sets the width of the tensor's stream, and whether a layer can take it at all.
    Narrowing an inner tensor is no drift: other rules prove that its values still fit. Narrowing
    an input shuts out values that callers may send. `datatypes` allows all but that.
    """

    name = "datatype-drift"
    facets = ("datatype",)
    severity = "warning"
    fix = "copy the datatype of the tensor it replaces, or allow `datatypes`"
    grouped = True
    bad = Example(
        before="# y: UINT3\n# x: INT4\ng (float[4] x) => (float[4] y) { y = Relu(x) }",
        model="# y: FLOAT32\n# x: INT4\ng (float[4] x) => (float[4] y) { y = Relu(x) }",
    )
    good = Example(
        before="# y: INT32\n# x: INT4\ng (float[4] x) => (float[4] y) { y = Relu(x) }",
        model="# y: UINT3\n# x: INT4\ng (float[4] x) => (float[4] y) { y = Relu(x) }",
    )

    def changes(self, change: Change) -> Findings:
        inputs = {name for name, _ in change.after.graph.fed_inputs}
        for entry in change.memo(reannotated):
            old = parse_datatype(entry.old.get(annotations.DATATYPE, ""))
            new = parse_datatype(entry.new.get(annotations.DATATYPE, ""))
            if not old or not new or old == new or not entry.same:
                continue
            fed = entry.tensor in inputs and not entry.scope.where
            if fed and change.contract.allows("interface"):
                continue
            if fed and old.step and not _holds(new, old):
                why = f"callers may still send any {old}"
                fix = "keep the input's datatype, or allow `interface`"
                yield self._drift(entry, old, new, why=why, fix=fix, severity="error")
            elif not change.contract.allows("datatypes") and _says_less(entry, old, new):
                yield self._drift(entry, old, new, why=f"{new} has values that {old} rules out")

    def _drift(self, entry: Reannotated, old: Datatype, new: Datatype, **fields: Any) -> Finding:
        return self.finding(
            f"the datatype of {entry.scope.describe(entry.tensor)} changed from {old} to {new}",
            tensor=entry.tensor,
            node=entry.scope.graph.producers.get(entry.tensor),
            before=old.name,
            after=new.name,
            **fields,
        )


def _says_less(entry: Reannotated, old: Datatype, new: Datatype) -> bool:
    # A constant's values speak for themselves; its integer type only chooses their storage.
    if entry.tensor in entry.scope.constants and new.step:
        return False
    return bool(old.step) and not _holds(old, new)


def _holds(outer: Datatype, inner: Datatype) -> bool:
    """Whether every value of `inner` is a value of `outer`."""
    if not outer.step or not inner.step:
        return not outer.step
    return outer.min <= inner.min and inner.max <= outer.max and inner.step % outer.step == 0
