"""The prover: whether two graphs compute the same on every input. docs/proof.md has the method."""

from collections.abc import Iterable

from leeboard.diagnostics.codes.checks import NotEquivalent
from leeboard.diagnostics.finding import Finding
from leeboard.invariants.change import Change
from leeboard.invariants.contract import Contract
from leeboard.invariants.proof.verdict import Proof, overall
from leeboard.invariants.snapshot import Snapshot

__all__ = ["Proof", "overall", "proof_between", "proof_of", "refutation"]


def proof_of(change: Change) -> Proof:
    """The last proof of a graph is kept, for the caller of a check that wants its witness."""
    from leeboard.invariants.proof.prover import prove_change

    kept, key = change.after.memo(_last_proof), (id(change.before.model), change.contract)
    if key not in kept:
        kept.clear()
        kept[key] = change.before.model, prove_change(change)
    return kept[key][1]


def proof_between(before: Snapshot, after: Snapshot, contract: Contract) -> Proof:
    return proof_of(Change(before, after, contract))


def refutation(
    findings: Iterable[Finding], before: Snapshot, after: Snapshot, contract: Contract
) -> Proof | None:
    """The proof behind a check's findings, if one of them is the prover's."""
    is_refuted = any(each.rule == NotEquivalent.name for each in findings)
    return proof_between(before, after, contract) if is_refuted else None


def _last_proof(_: Snapshot) -> dict[object, tuple[object, Proof]]:
    return {}
