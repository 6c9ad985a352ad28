from leeboard.invariants.rule import Rule


class NotIdempotent(Rule):
    """A pass claims to be idempotent, but a second run changes its result again.

    It stopped before it was done, or it matches what it has just made. A flow that runs it once
    is then left with work undone, and one that repeats it may never end.
    """

    name = "not-idempotent"
    bad = "for link in links:\n    insert_fifo(link)"
    good = "for link in links:\n    if not has_fifo(link):\n        insert_fifo(link)"
