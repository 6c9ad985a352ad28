"""`leeboard.check`."""

from collections.abc import Iterable

from leeboard.graph.bridges import freeze
from leeboard.invariants.contract import Contract
from leeboard.invariants.engine import compare, inspect
from leeboard.invariants.finding import Finding
from leeboard.invariants.snapshot import Snapshot


def check(
    before: object, after: object = None, *, allow: Iterable[str] = (), execute: bool = False
) -> list[Finding]:
    """What went wrong between two models; or, given one, what is wrong with it."""
    first = Snapshot(freeze(before))
    if after is None:
        return inspect(first, execute=execute)
    return compare(first, Snapshot(freeze(after)), Contract.of(allow), execute=execute)
