"""What running the graphs showed, for the rules that put it into words."""

from dataclasses import dataclass, field
from typing import NamedTuple

from leeboard.invariants.scope import Scope
from leeboard.invariants.snapshot import Snapshot
from leeboard.numerics.executor import Failure


class Mismatch(NamedTuple):
    """An array that is not what its tensor is declared to be.

    `aspect` is "dtype", "shape", "dim" (a named dim of another size than the input's) or
    "datatype".
    """

    scope: Scope
    tensor: str
    aspect: str
    declared: str
    actual: str


class Divergence(NamedTuple):
    """The first tensor that differs on the way to `output`, and what differs in it."""

    tensor: str
    was: str
    output: str
    before: str
    after: str
    detail: str
    sample: str
    changed_constants: tuple[str, ...] = ()


@dataclass
class Outcome:
    """What the samples showed, each thing as it first showed. `gaps` says what was not checked."""

    snapshot: Snapshot
    mismatches: dict[tuple[str, str], Mismatch] = field(default_factory=dict)
    failures: dict[int, tuple[Failure, str]] = field(default_factory=dict)
    divergences: dict[str, Divergence] = field(default_factory=dict)
    gaps: dict[str, None] = field(default_factory=dict)
