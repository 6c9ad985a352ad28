from leeboard.graph.frozen import FrozenNode
from leeboard.invariants.rule import Change, Example, Findings, Rule, Scope
from leeboard.ops.catalogue import kind


class InitializerDtype(Rule):
    """A constant's element type is not the declared one, or not the one that its reader needs.

    numpy makes float64 of a Python number, so a constant that a pass computes is easily stored in
    another type than the tensor it is combined with. qonnx's executor casts it; no runtime does.
    """

    name = "initializer-dtype"
    facets = ("dtype",)
    fix = "cast the array before storing it"
    bad = Example("g (float[4] x) => (float[4] y) <double k = {0.25}> { y = Mul(x, k) }")
    good = Example("g (float[4] x) => (float[4] y) <float k = {0.25}> { y = Mul(x, k) }")

    def scope_flaws(self, scope: Scope) -> Findings:
        wanted: dict[str, tuple[str, str, FrozenNode | None]] = {}
        for name, stored, declared in scope.misdeclared:
            if name in scope.graph.constants and declared.dtype not in (None, stored.dtype):
                wanted[name] = (str(declared.dtype), "is declared", None)
        for error in scope.invalid.values():
            if found := scope.mistyped_constant(error.node):
                wanted[found[0]] = (found[1], f"{error.node.label} needs", error.node)
        for name, (dtype, demand, node) in wanted.items():
            stored_as = scope.constants[name].dtype
            yield self.finding(
                f"constant {name}{scope.where} is stored as {stored_as}, but {demand} {dtype}",
                tensor=name,
                node=node,
                before=dtype,
                after=stored_as,
                fix=f"cast the array to {dtype} before storing it",
            )

    def changes(self, change: Change) -> Findings:
        if change.contract.allows("precision") or change.contract.allows("interface"):
            return
        before, after = change.before.main, change.after.main
        for node in after.nodes:
            if not node.domain or not node.outputs:
                continue
            old = before.graph.producers.get(change.matching.was.get(node.outputs[0], ""))
            if old is None or kind(old) != kind(node):
                continue
            for was, name in zip(old.inputs, node.inputs):
                first, second = before.constants.get(was), after.constants.get(name)
                if first and second and first.dtype != second.dtype and was not in change.flawed:
                    yield self.finding(
                        f"constant {name} changed from {first.dtype} to {second.dtype}",
                        tensor=name,
                        node=node,
                        severity="warning",
                        before=first.dtype,
                        after=second.dtype,
                        fix=f"cast the array to {first.dtype}, or allow `precision`",
                    )
