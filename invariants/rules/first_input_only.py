from leeboard.invariants.rule import Rule


class FirstInputOnly(Rule):
    """A pass's source rewires only the first input of a node that matches.

    `Mul(x, x)` reads one tensor twice, and keeps the old one as its second operand. Raised by
    `leeboard lint`; a warning if the pass also has a `dangling-tensor` or a `value-change`.
    """

    name = "first-input-only"
    severity = "note"
    fix = "replace every input that matches"
    bad = "node.input[list(node.input).index(old)] = new"
    good = "node.input[:] = [new if name == old else name for name in node.input]"
