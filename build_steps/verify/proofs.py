"""Proving each step of a build, and finding the pass at fault in one that is refuted."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from leeboard.diagnostics.codes.checks import NotChecked
from leeboard.invariants.contract import Contract
from leeboard.invariants.proof import Proof, overall, proof_between
from leeboard.invariants.snapshot import Snapshot
from leeboard.passes.foreign import AnyPass, is_ours
from leeboard.passes.manager import PassManager

# With these words a pass means to change what the network takes, gives or computes.
_REDEFINING = frozenset({"interface", "values"})


class _Edit(NamedTuple):
    """A change of the graph, by a pass or by the step itself."""

    before: Snapshot
    after: Snapshot
    contract: Contract
    by: AnyPass | None = None


class StepProver:
    """Follows a pass manager, and proves all that a step has changed when the step ends."""

    def __init__(self, passes: PassManager) -> None:
        self._passes, self._before = passes, passes.snapshot
        self._edits: list[_Edit] = []
        self._is_first = True
        passes.before_pass.append(lambda *_: self._starts())
        passes.after_pass.append(lambda current, _: self._ends(current))

    def record(self, before: Snapshot, after: Snapshot) -> None:
        """A change that no pass made."""
        self._edits.append(_Edit(before, after, Contract()))

    def finish(self) -> Proof | None:
        """The step's verdict, or None if a later step changed nothing. Findings are reported."""
        edits, self._edits = self._edits, []
        is_first, self._is_first = self._is_first, False
        proofs = []
        for run in _runs(edits):
            # Ours change the function only where the config asks, as with `topk`.
            if is_ours(run[0].by) and run[0].contract.allows("values"):
                continue
            proofs.append(self._proved(run))
            if proofs[-1].verdict == "refuted":
                break
        return overall(proofs) if edits or is_first else None

    def _starts(self) -> None:
        self._before = self._passes.snapshot

    def _ends(self, current: AnyPass) -> None:
        before, after, contract = self._before, self._passes.snapshot, current.contract
        if after is before:
            return
        if is_ours(current):
            # Where the source is exact, so are we: not even a value on a boundary may move.
            contract = Contract(contract.words - {"rounding", "precision"})
        if self._edits and self._edits[-1].after.model == before.model:
            # Only the ends of a run are likely to be needed, so the analyses between are freed.
            before = Snapshot(before.model)
            self._edits[-1] = self._edits[-1]._replace(after=before)
        self._edits.append(_Edit(before, after, contract | self._passes.allow, current))

    def _proved(self, run: Sequence[_Edit]) -> Proof:
        """Of consecutive edits as a whole; or if that fails, of each half."""
        contract = Contract.of(*(edit.contract.words for edit in run))
        proof = proof_between(run[0].before, run[-1].after, contract)
        if proof.verdict == "proved":
            return proof
        if len(run) > 1 and (proof.verdict == "refuted" or not all(is_ours(e.by) for e in run)):
            first = self._proved(run[: len(run) // 2])
            if first.verdict == "refuted":
                return first
            halves = overall([first, self._proved(run[len(run) // 2 :])])
            if halves.verdict == "refuted" or proof.verdict == "unknown":
                return halves
        by = run[0].by if len(run) == 1 else None
        if proof.finding:
            return replace(
                proof,
                finding=self._passes.refuted(
                    proof, by, run[0].before.model, run[-1].after.model, contract
                ),
            )
        if by and not is_ours(by) and not contract.allows("values"):
            message = f"{by.name} is not proved to keep the network's function: {proof.reason}"
            self._passes.report([NotChecked.finding(message, node=proof.node)], by.name)
        return proof


def _runs(edits: Sequence[_Edit]) -> Iterator[list[_Edit]]:
    """The edits in runs that can be proved as one: our passes, or the user's, on one graph."""
    breaks = 0
    numbers = []
    for previous, edit in zip((None, *edits), edits):
        breaks += (
            previous is None
            or previous.after is not edit.before
            or bool((previous.contract.words | edit.contract.words) & _REDEFINING)
            or is_ours(previous.by) != is_ours(edit.by)
        )
        numbers.append(breaks)
    for _, run in groupby(zip(numbers, edits), key=lambda each: each[0]):
        yield [edit for _, edit in run]
