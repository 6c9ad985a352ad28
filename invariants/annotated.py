"""The QONNX annotations that a pass changed, for the rules that judge them."""

from collections.abc import Mapping
from typing import NamedTuple

from leeboard.invariants.change import Change
from leeboard.invariants.scope import Scope


class Reannotated(NamedTuple):
    """`same` says that the tensor should hold the values that it held."""

    scope: Scope
    tensor: str
    was: str
    old: Mapping[str, str]
    new: Mapping[str, str]
    same: bool
    was_flawed: bool


def reannotated(change: Change) -> list[Reannotated]:
    """Each tensor whose match had annotations, and other ones than it has now."""
    found = []
    for matching in change.matchings:
        before, after = matching.before.graph, matching.after.graph
        if not before.annotations:
            continue
        for name, was in matching.was.items():
            old = before.annotations.get(was)
            if old and old != (new := after.annotations.get(name, {})) and name in after.defined:
                same, flawed = name in matching.same, was in change.flawed
                found.append(Reannotated(matching.after, name, was, old, new, same, flawed))
    return found
