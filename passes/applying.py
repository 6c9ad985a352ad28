"""Applying one pass to a model, and judging the result: for a build and for the search alike."""

from dataclasses import dataclass, replace
from typing import Any

from leeboard.diagnostics.codes.passes import UnreportedChange
from leeboard.diagnostics.finding import Finding
from leeboard.graph.bridges import as_ir, as_proto
from leeboard.invariants.contract import Contract
from leeboard.invariants.engine import compare
from leeboard.invariants.matching.provenance import Provenance
from leeboard.invariants.snapshot import Snapshot
from leeboard.passes.foreign import AnyPass, ForeignPass
from leeboard.passes.rewriter import Rewriter


@dataclass(frozen=True)
class Applied:
    """The model that a pass left and, for one with a rewriter, what it says that it did."""

    name: str
    model: object
    provenance: Provenance | None = None
    claims_no_change: bool = False
    # The name of each node that it declined, and why.
    declined: tuple[tuple[str, str], ...] = ()

    def findings(
        self, before: Snapshot, after: Snapshot, contract: Contract, **options: Any
    ) -> list[Finding]:
        """What is wrong with a change that the pass made. `options` are those of `compare`."""
        found = compare(before, after, contract, provenance=self.provenance, **options)
        if self.claims_no_change:
            message = f"{self.name} changed the graph without going through its rewriter"
            found.append(UnreportedChange.finding(message))
        lines = self.provenance.sources if self.provenance else {}
        return [
            replace(f, source=f.source or lines.get(f.tensor or "") or lines.get(f.node or ""))
            for f in found
        ]


def apply_pass(subject: AnyPass, model: object) -> Applied:
    """Run a pass on `model`, which it may edit."""
    if isinstance(subject, ForeignPass):
        return Applied(subject.name, subject.transform(as_proto(model)))
    rewriter = Rewriter(as_ir(model))
    subject.run(rewriter)
    provenance = rewriter.provenance() if rewriter.edits else None
    declined = [
        (n.name, why) for n, why in rewriter.declined.items() if n.graph is not None and n.name
    ]
    return Applied(subject.name, rewriter.model, provenance, not rewriter.edits, tuple(declined))
