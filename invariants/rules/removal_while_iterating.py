from leeboard.invariants.rule import Rule


class RemovalWhileIterating(Rule):
    """A pass's source removes entries from a list of the graph in a loop over that list.

    The loop then skips the entry after each one removed, so the second of two like nodes stays.
    Raised by `leeboard lint`; a warning if the pass is also `not-idempotent`.
    """

    name = "removal-while-iterating"
    severity = "note"
    fix = "loop over a copy of the list"
    bad = "for node in graph.node:\n    graph.node.remove(node)"
    good = "for node in list(graph.node):\n    graph.node.remove(node)"
