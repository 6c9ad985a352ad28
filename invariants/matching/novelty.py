"""Telling the flaws that a pass brought in from those that the graph already had."""

from collections import Counter
from collections.abc import Hashable, Sequence, Set

from leeboard.diagnostics.code import all_codes
from leeboard.diagnostics.finding import Finding
from leeboard.invariants.change import Change
from leeboard.invariants.matching.copies import originals
from leeboard.invariants.snapshot import Snapshot

# What sort of flaw it is, and its place.
_Key = tuple[Hashable, str | None]


def new_flaws(change: Change, old: Sequence[Finding], present: Sequence[Finding]) -> list[Finding]:
    """Those of `present` that are not one of `old`, under whatever names."""
    if not old or not present:
        return list(present)
    was = change.matching.was
    if any(a.type.shape != b.type.shape for a, b in change.matching.inputs.pairs):
        # Shapes follow the inputs', so one that was wrong is now wrong in other numbers.
        wrong = {(f.rule, f.tensor) for f in old if "shape" in all_codes()[f.rule].facets}
        present = [f for f in present if (f.rule, was.get(f.tensor or "", "")) not in wrong]
    known = {(_kind(flaw), _place(flaw, change.before)) for flaw in old}
    claimed, unplaced = set(), []
    for flaw in present:
        place = _place(flaw, change.after)
        key = (_kind(flaw), was.get(place, place) if place else None)
        if key in known:
            claimed.add(key)
        else:
            unplaced.append((flaw, place))
    return _without_moved(change, known - claimed, unplaced) if unplaced else []


def _without_moved(
    change: Change, gone: Set[_Key], unplaced: Sequence[tuple[Finding, str | None]]
) -> list[Finding]:
    """The `unplaced` flaws, without those that are one of `gone` on another tensor.

    A flaw may move to a copy of its tensor, as behind a new FIFO. It may move to any tensor if the
    old or the new one has no match.
    """
    was = change.matching.was
    old_originals, new_originals = (
        originals(side.main.nodes) for side in (change.before, change.after)
    )
    survivors = set(was.values())
    by_original: dict[_Key, list[str | None]] = {}
    for kind, place in gone:
        by_original.setdefault((kind, old_originals.get(place or "", place)), []).append(place)
    spare = Counter((kind, place in survivors) for kind, place in gone)
    new = []
    for flaw, place in unplaced:
        first = was.get(new_originals.get(place or "", place or ""), "")
        if copies := by_original.get((_kind(flaw), old_originals.get(first, first))):
            survived = [copies.pop() in survivors]
        else:
            survived = [False] if place in was else [False, True]
        sources = [(_kind(flaw), each) for each in survived]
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
