from leeboard.invariants.rule import Rule


class PassCrashed(Rule):
    """A pass raised an exception.

    The finding names the line that raised it and the passes that ran before. The last good model
    is kept, with a command that runs the pass on it again.
    """

    name = "pass-crashed"
    bad = "weights = model.get_initializer(node.input[1])\nrows = weights.shape[0]"
    good = "weights = model.get_initializer(node.input[1])\nif weights is None:\n    continue"
