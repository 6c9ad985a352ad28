from dataclasses import replace

from leeboard.graph.dtypes import is_float
from leeboard.graph.frozen import UNKNOWN, FrozenNode
from leeboard.invariants.causes import with_effects
from leeboard.invariants.matching import Matching
from leeboard.invariants.rule import Change, Example, Finding, Findings, Rule, Scope, Snapshot
from leeboard.ops.catalogue import has, kind
from leeboard.ops.traits import Trait


class DtypeDrift(Rule):
    """A tensor's container type is not the one that its producer gives it, or has changed.

    Each type is derived from the producer, custom ops included, so a wrong declaration shows even
    where the graph's outputs are untouched. Tools that allocate by the declaration then hold
    labels as floats, or refuse the model. An inner float type may change under `precision`.
    """

    name = "dtype-drift"
    facets = ("dtype",)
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

    def scope_flaws(self, scope: Scope) -> Findings:
        for name, derived, (dtype, _, _) in scope.misdeclared:
            if dtype and derived.dtype not in (None, dtype) and name not in scope.graph.constants:
                yield self.on_tensor(
                    scope,
                    name,
                    f"is declared {dtype}, but is {derived.dtype}",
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

    def changes(self, change: Change) -> Findings:
        if not change.contract.allows("interface"):
            yield from self._port_changes(change)
        alike: dict[tuple[str | None, str | None], list[Finding]] = {}
        for matching in change.matchings:
            for found in self._inner_changes(matching, change):
                alike.setdefault((found.before, found.after), []).append(found)
        yield from (with_effects(first, rest) for first, *rest in alike.values())

    def _port_changes(self, change: Change) -> Findings:
        for role, old, new in change.ports():
            before = change.before.types.get(old.name, UNKNOWN).dtype
            after = change.after.types.get(new.name, UNKNOWN).dtype
            # A declaration that alone is off is a flaw, and reported as one.
            if before and after and before != after and new.type.dtype in (None, after):
                yield self.finding(
                    f"{role} {new.name} changed from {before} to {after}",
                    tensor=new.name,
                    node=change.after.graph.producers.get(new.name),
                    before=before,
                    after=after,
                    why=f"the graph's callers expect {before}",
                    fix=f"cast it to {before}, or allow `interface`",
                )

    def _inner_changes(self, matching: Matching, change: Change) -> Findings:
        old, new = matching.before, matching.after
        known = change.before.memo(_dtypes)
        if len(known | change.after.memo(_dtypes)) < 2:
            return
        # Inputs of a new type carry it through the graph.
        if any(was.type.dtype != now.type.dtype for was, now in change.matching.inputs.pairs):
            return
        for name, node in new.graph.producers.items():
            was = matching.was.get(name, "")
            before, after = old.types.get(was, UNKNOWN).dtype, new.types.get(name, UNKNOWN).dtype
            if before == after or not before or not after or name in change.port_names:
                continue
            floats = is_float(before) and is_float(after)
            if was in change.flawed or (floats and change.contract.allows("precision")):
                continue
            is_quantised = is_float(before) and after in ("int8", "uint8")
            if is_quantised and change.contract.allows("quantisation"):
                continue
            if name not in new.graph.consumers and len(node.outputs) > 1:
                continue
            producer = old.graph.producers.get(was)
            alike = producer is not None and producer.op_type == node.op_type
            if name in matching.same or (alike and (_computes(node) or after not in known)):
                yield self.on_tensor(
                    new,
                    name,
                    f"changed from {before} to {after}",
                    severity="warning" if after == "float64" else "error",
                    before=before,
                    after=after,
                    why=f"{node.op_type} now computes in {after}",
                    fix=f"keep it {before}" + (", or allow `precision`" if floats else ""),
                )


def _dtypes(snapshot: Snapshot) -> set[str | None]:
    scopes = snapshot.scopes
    return {each.types.get(name, UNKNOWN).dtype for each in scopes for name in each.graph.defined}


def _why(scope: Scope, name: str) -> str:
    dtype, producer = scope.derived[name].dtype, scope.graph.producers.get(name)
    if producer is None:
        return f"the graph around it hands it {dtype}"
    reason = f"{producer.op_type.removesuffix('_hls').removesuffix('_rtl')} produces {dtype}"
    for reader in scope.graph.consumers.get(name, ()):
        if any(scope.graph.declared.get(out, UNKNOWN).dtype == dtype for out in reader.outputs):
            return f"{reason}, and {reader.label} passes it on as {dtype}"
    return reason


def _computes(node: FrozenNode) -> bool:
    """Whether an op computes in the type of its output. A Transpose, say, may move past a Cast."""
    rounds = has(node, Trait.ELEMENTWISE) and not has(node, Trait.EXACT) and kind(node) != "Cast"
    return rounds or has(node, Trait.PRODUCT | Trait.NORMALISES | Trait.TOTALS)
