from leeboard.diagnostics.wording import layout_letters
from leeboard.graph import annotations
from leeboard.invariants.analyses.annotated import reannotated
from leeboard.invariants.rule import Change, Example, Findings, Rule


class LayoutDrift(Rule):
    """A tensor's layout annotation has changed, though its data has not moved.

    Later passes choose the channel axis, and where to put a Transpose, by this annotation.
    `layouts` allows the change.
    """

    name = "layout-drift"
    facets = ("layout",)
    severity = "warning"
    fix = "copy the layout of the tensor it replaces, or allow `layouts`"
    follows = ("layout-mismatch",)
    grouped = True
    bad = Example(
        before="# y: NHWC\ng (float[1,4,4,3] x) => (float[1,4,4,3] y) { y = Relu(x) }",
        model="# y: NCHW\ng (float[1,4,4,3] x) => (float[1,4,4,3] y) { y = Relu(x) }",
    )
    good = Example(
        before="g (float[1,4,4,3] x) => (float[1,4,4,3] y) { y = Relu(x) }",
        model="# y: NHWC\ng (float[1,4,4,3] x) => (float[1,4,4,3] y) { y = Relu(x) }",
    )

    def changes(self, change: Change) -> Findings:
        if change.contract.allows("layouts") or change.contract.allows("interface"):
            return
        for entry in change.memo(reannotated):
            old = layout_letters(entry.old.get(annotations.LAYOUT))
            new = layout_letters(entry.new.get(annotations.LAYOUT))
            if old != new and len(old) == len(new) and entry.same:
                yield self.finding(
                    f"the layout of {entry.scope.describe(entry.tensor)} changed from {old} "
                    f"to {new}",
                    tensor=entry.tensor,
                    node=entry.scope.graph.producers.get(entry.tensor),
                    before=old,
                    after=new,
                )
