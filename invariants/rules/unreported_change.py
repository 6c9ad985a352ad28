from leeboard.invariants.rule import Rule


class UnreportedChange(Rule):
    """A pass changed the graph without saying so.

    A driver that repeats passes until none reports a change then stops too early, and the checker
    cannot tell which tensor stands for which.
    """

    name = "unreported-change"
    severity = "warning"
    bad = "node.replace_input_with(0, source)"
    good = "rewriter.set_input(node, 0, source)"
