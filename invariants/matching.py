"""Which tensor after a pass is which tensor before it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from leeboard.invariants.scope import Scope


@dataclass(frozen=True)
class Matching:
    """`was` takes a tensor's name after the pass to its name before it.

    The tensors in `same` should hold the values that they held; the rest only stand in the same
    place, as when a scale has moved past them.
    """

    before: Scope
    after: Scope
    was: Mapping[str, str] = field(default_factory=dict)
    same: frozenset[str] = frozenset()
