"""Telling the flaws that a pass brought in from those that the graph already had."""

from collections import Counter
from collections.abc import Hashable, Sequence

from leeboard.invariants.change import Change
from leeboard.invariants.finding import Finding
from leeboard.invariants.snapshot import Snapshot


def new_flaws(change: Change, old: Sequence[Finding], present: Sequence[Finding]) -> list[Finding]:
    """Those of `present` that are not one of `old`, under whatever names."""
    if not old or not present:
        return list(present)
    was = change.matching.was
    known = {(_kind(flaw), _place(flaw, change.before)) for flaw in old}
    claimed, unplaced = set(), []
    for flaw in present:
        place = _place(flaw, change.after)
        key = (_kind(flaw), was.get(place, place) if place else None)
        if key in known:
            claimed.add(key)
        else:
            unplaced.append((flaw, place in was))
    # A flaw may also live on in a tensor that replaced its own, or in one that has no match.
    survivors = set(was.values())
    spare = Counter((kind, place in survivors) for kind, place in known - claimed)
    new = []
    for flaw, matched in unplaced:
        sources = [(_kind(flaw), False)] + [(_kind(flaw), True)] * (not matched)
        if source := next((each for each in sources if spare[each]), None):
            spare[source] -= 1
        else:
            new.append(flaw)
    return new


def _kind(flaw: Finding) -> Hashable:
    return flaw.rule, flaw.severity, flaw.before, flaw.after


def _place(flaw: Finding, snapshot: Snapshot) -> str | None:
    """The flaw's tensor; a node is known by its first output."""
    if flaw.tensor or not flaw.node:
        return flaw.tensor
    return snapshot.memo(_first_outputs).get(flaw.node, flaw.node)


def _first_outputs(snapshot: Snapshot) -> dict[str, str]:
    return {node.label: node.outputs[0] for node in snapshot.graph.nodes if node.outputs}
