from dataclasses import replace

from leeboard.graph.frozen import UNKNOWN, Shape, format_shape
from leeboard.invariants.rule import Change, Example, Finding, Findings, Rule, Scope
from leeboard.ops.infer import shapes_conflict


class ShapeDrift(Rule):
    """A tensor's shape is not the one that its producer gives it, or has changed.

    A stale declaration hides a rewrite that computes something else: wrong padding, a dropped
    broadcast, a lost axis. Inputs and outputs may change shape under `interface`.
    """

    name = "shape-drift"
    facets = ("shape",)
    fix = "mend the rewrite if the declaration is right; otherwise infer the shapes again"
    follows = ("shape-drift",)
    bad = Example("g (float[1,3] x) => (float[1,3,1] y) { y = Relu(x) }")
    good = Example("g (float[1,3] x) => (float[1,3] y) { y = Relu(x) }")

    def scope_flaws(self, scope: Scope) -> Findings:
        for name, derived, declared in scope.misdeclared:
            if shapes_conflict(derived.shape, declared.shape):
                node = scope.graph.producers.get(name)
                before, after = format_shape(derived.shape), format_shape(declared.shape)
                yield self.on_tensor(
                    scope,
                    name,
                    f"is declared {after}, but is {before}",
                    before=before,
                    after=after,
                    why=node and f"{node.op_type} makes {before} of {scope.operands(node)}",
                )

    def retell(self, flaw: Finding, change: Change) -> Finding:
        """Whichever of the two shapes the tensor had before the pass is the right one."""
        was = change.matching.was.get(flaw.tensor or "", "")
        old = format_shape(change.before.types.get(was, UNKNOWN).shape)
        if flaw.tensor is None or old not in (flaw.before, flaw.after):
            return flaw
        subject = change.after.main.describe(flaw.tensor)
        if old == flaw.before:
            message = f"{subject} is now declared {flaw.after}, and is still {old}"
            return replace(flaw, message=message, fix="give it the shape of the one it replaces")
        message = f"{subject} changed from {old} to {flaw.before}, and is still declared {old}"
        return replace(flaw, message=message, before=old, after=flaw.before)

    def changes(self, change: Change) -> Findings:
        if change.contract.allows("interface"):
            return
        for role, old, new in change.ports():
            before = change.before.types.get(old.name, UNKNOWN).shape
            after = change.after.types.get(new.name, UNKNOWN).shape
            if shapes_conflict(before, after):
                # Where the declaration stayed behind, that flaw is the finding.
                if not shapes_conflict(after, new.type.shape) and old.name not in change.flawed:
                    yield self._changed(f"{role} {new.name}", new.name, before, after)
            elif _forgets(old.type.shape, new.type.shape) and old.name not in change.flawed:
                found = self._changed(f"{role} {new.name}", new.name, before, new.type.shape)
                yield replace(found, severity="warning")
        yield from self._resized(change)

    def _resized(self, change: Change) -> Findings:
        """Inner tensors that stand for others of another size. A layer may read any shape."""
        matching, scope = change.matching, change.after.main
        if any(old.type.shape != new.type.shape for old, new in matching.inputs.pairs):
            return
        for name in scope.graph.producers:
            new = scope.type_of(name)
            old = matching.before.types.get(matching.was.get(name, ""), new)
            if old == new or name not in matching.same or name in change.port_names:
                continue
            stale = shapes_conflict(new.shape, scope.graph.declared.get(name, new).shape)
            on_trust = name not in scope.derived and shapes_conflict(old.shape, new.shape)
            resized = on_trust or len({old.size, new.size} - {None}) > 1
            if resized and not stale and matching.was[name] not in change.flawed:
                yield self._changed(scope.describe(name), name, old.shape, new.shape)

    def _changed(self, subject: str, name: str, old: Shape | None, new: Shape | None) -> Finding:
        before, after = format_shape(old), format_shape(new)
        return self.finding(
            f"{subject} changed from {before} to {after}",
            tensor=name,
            before=before,
            after=after,
            fix="keep the shape; a pass that means to change inputs or outputs allows `interface`",
        )


def _forgets(old: Shape | None, new: Shape | None) -> bool:
    """Whether a size that was declared no longer is."""
    if old is None or new is None:
        return old is not None
    return any(isinstance(a, int) and a > 0 and not isinstance(b, int) for a, b in zip(old, new))
