from leeboard.graph.frozen import UNKNOWN, Shape, format_shape
from leeboard.invariants.rule import Change, Example, Findings, Rule, Scope
from leeboard.ops.infer import shapes_conflict


class DynamicDimFrozen(Rule):
    """A dim whose size the caller chooses has become a number.

    qonnx reads a symbolic dim as 0, and tracing exporters write in the size of their sample. The
    model then works for one batch size, or for none. An input may be fixed under `interface`.
    """

    name = "dynamic-dim-frozen"
    facets = ("shape",)
    fix = "carry the symbolic dim over, and reshape with -1 or 0"
    follows = ("dynamic-dim-frozen",)
    grouped = True
    bad = Example(
        before="g (float[N,4] x) => (float[N,4] y) { y = Relu(x) }",
        model="g (float[1,4] x) => (float[1,4] y) { y = Relu(x) }",
    )
    good = Example(
        before="g (float[N,4] x) => (float[N,4] y) { y = Relu(x) }",
        model="g (float[batch,4] x) => (float[batch,4] y) { y = Relu(x) }",
    )

    def scope_flaws(self, scope: Scope) -> Findings:
        for name, derived, declared in scope.misdeclared if scope.dynamic_dims else ():
            shapes = format_shape(derived.shape), format_shape(declared.shape)
            for (free, fixed), (before, after) in (
                ((derived, declared), shapes),
                ((declared, derived), shapes[::-1]),
            ):
                for dim, size in _frozen(free.shape, fixed.shape):
                    if dim in scope.dynamic_dims:
                        yield self.on_tensor(
                            scope,
                            name,
                            f"is {shapes[0]} and declared {shapes[1]}, "
                            f"which holds only where {dim} is {size}",
                            severity="warning" if size else "error",
                            before=before,
                            after=after,
                        )
                        break

    def changes(self, change: Change) -> Findings:
        for role, old, new in change.ports():
            before = change.before.types.get(old.name, UNKNOWN).shape
            after = change.after.main.derived.get(new.name, new.type).shape
            for dim, size in _frozen(before, after):
                # An output's own symbol may be one that a better inference can work out.
                chosen = role == "input" or dim in change.before.main.dynamic_dims
                declared_so = role == "input" or _frozen(before, new.type.shape)
                if chosen and declared_so and not (size and change.contract.allows("interface")):
                    yield self.finding(
                        f"dim {dim or '?'} of {role} {new.name} was fixed at {size}",
                        tensor=new.name,
                        before=format_shape(before),
                        after=format_shape(after),
                    )
                    break


def _frozen(free: Shape | None, fixed: Shape | None) -> list[tuple[str | None, int]]:
    if free is None or fixed is None or shapes_conflict(free, fixed):
        return []
    return [
        (dim, size)
        for dim, size in zip(free, fixed)
        if not isinstance(dim, int) and isinstance(size, int) and size >= 0
    ]
