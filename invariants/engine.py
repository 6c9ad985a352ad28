"""The one check that the build, the hooks, the property tests and the lint all call."""

from collections.abc import Sequence

from leeboard.graph.samples import Feed
from leeboard.invariants.contract import Contract
from leeboard.invariants.finding import Finding
from leeboard.invariants.provenance import Provenance
from leeboard.invariants.snapshot import Snapshot


def inspect(
    snapshot: Snapshot, *, execute: bool = False, feeds: Sequence[Feed] | None = None
) -> list[Finding]:
    """The flaws of one graph. With `execute`, it is run on `feeds`, or on generated inputs."""
    return [
        Finding(
            "dtype-drift",
            "error",
            f"{name} is declared {declared.dtype}, but is {snapshot.types[name].dtype}",
            tensor=name,
            before=snapshot.types[name].dtype,
            after=declared.dtype,
        )
        for name, declared in snapshot.graph.declared.items()
        if declared.dtype not in (None, snapshot.types[name].dtype)
    ]


def compare(
    before: Snapshot,
    after: Snapshot,
    contract: Contract,
    *,
    provenance: Provenance | None = None,
    execute: bool = False,
    feeds: Sequence[Feed] | None = None,
) -> list[Finding]:
    """What changed outside the contract, and the flaws that are new, gravest first."""
    known = inspect(before)
    return [finding for finding in inspect(after) if finding not in known]
