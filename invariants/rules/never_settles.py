from leeboard.invariants.rule import Rule


class NeverSettles(Rule):
    """A pass, or a loop of passes, was still changing the graph at its cap.

    Either two rewrites undo each other, or a transformation reports a change when it made none.
    qonnx repeats a transformation for as long as it reports one.
    """

    name = "never-settles"
    bad = "def apply(self, model):\n    changed = rewrite(model)\n    return model, True"
    good = "def apply(self, model):\n    changed = rewrite(model)\n    return model, changed"
