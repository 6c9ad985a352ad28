from leeboard.invariants.rule import Rule


class ResultChanged(Rule):
    """A pass and the base's version of it make different graphs of the same input.

    Raised by `leeboard lint --base`. Names of tensors and nodes do not count. A refactoring should
    give none; the reproducer holds the smallest graph on which the two differ.
    """

    name = "result-changed"
    severity = "note"
    bad = "- depth = 2\n+ depth = 32"
    good = "- depth = 2\n+ depth = DEFAULT_DEPTH  # which is 2"
