"""The QONNX annotations that a pass changed, for the rules that judge them."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from leeboard.graph.frozen import FrozenGraph
from leeboard.invariants.change import Change
from leeboard.invariants.matching import Matching
from leeboard.invariants.matching.copies import copies
from leeboard.invariants.scope import Scope


class Reannotated(NamedTuple):
    """A tensor's annotations around a pass. With `same`, it should hold the values it held."""

    scope: Scope
    tensor: str
    was: str
    old: Mapping[str, str]
    new: Mapping[str, str]
    same: bool


def reannotated(change: Change) -> list[Reannotated]:
    """Each tensor whose match had no flaw, and other annotations than it has now."""
    found = []
    for matching in change.matchings:
        before, after = matching.before.graph, matching.after.graph
        if not before.annotations:
            continue
        for name, was in matching.was.items():
            old = before.annotations.get(was)
            if old and old != (new := after.annotations.get(name, {})) and name in after.defined:
                same = name in matching.same
                found.append(Reannotated(matching.after, name, was, old, new, same))
        found += _taken_over(matching)
    return [entry for entry in found if entry.was not in change.flawed]


def _taken_over(matching: Matching) -> Iterator[Reannotated]:
    """Where a node that changed nothing is gone, one tensor stands for those on both its sides.

    The annotations of the one that went are compared with it, unless it says as much itself.
    """
    before, after = matching.before.graph, matching.after.graph
    kept = {was for name, was in matching.was.items() if name in after.defined}
    gone = [name for name in before.annotations if name not in kept and name in before.defined]
    if not gone:
        return
    first = copies(matching.before)
    successors: dict[str, list[str]] = {}
    for name, was in matching.was.items():
        if name in matching.same and name in after.defined:
            successors.setdefault(first.get(was, was), []).append(name)
    for was in gone:
        if not (names := successors.get(line := first.get(was, was))):
            continue
        said = {key for name in names for key in _telling(after, name)}
        said.update(key for name in names for key in _telling(before, matching.was[name]))
        if old := {key: text for key, text in _telling(before, was).items() if key not in said}:
            new = after.annotations.get(names[0], {})
            yield Reannotated(matching.after, names[0], was, old, new, same=True)
            del successors[line]


def _telling(graph: FrozenGraph, name: str) -> dict[str, str]:
    """A tensor's annotations, but for the datatype that qonnx gives a tensor that has none."""
    return {key: text for key, text in graph.annotations.get(name, {}).items() if text != "FLOAT32"}
