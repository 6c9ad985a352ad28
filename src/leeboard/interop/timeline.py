"""Checking a sequence of checkpoints, each against the one before, with two in memory at a time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from leeboard.diagnostics.codes.checks import NotChecked
from leeboard.diagnostics.finding import SEVERITIES, Finding, Severity, at_least
from leeboard.diagnostics.suppressions import Suppressions
from leeboard.graph.partitions import PARENT_FILE, joined, partition_calls
from leeboard.graph.samples import Feed, load_arrays, split_samples
from leeboard.interop.flow_folder import BuildFolder, Checkpoint
from leeboard.interop.inferred_contract import EDGES, contract_for_step
from leeboard.interop.known_contracts import PARTITION_STEP, STANDARD_STEPS, step_contract
from leeboard.invariants.contract import Contract
from leeboard.invariants.engine import compare, inspect
from leeboard.invariants.proof import Proof, overall, proof_between, refutation
from leeboard.invariants.rules.partition_mismatch import check_partition
from leeboard.invariants.snapshot import Snapshot, snapshot_of
from leeboard.invariants.sources import comparable
from leeboard.support.errors import LeeboardError


@dataclass(frozen=True)
class CheckedStep:
    """A step of a build, the contract that it was judged by, and the findings it brought in.

    It has a `proof` if one was asked for, or if the check itself found it refuted.
    """

    step: str | None
    path: Path
    nodes: int
    contract: Contract
    findings: tuple[Finding, ...]
    proof: Proof | None = None

    @property
    def custom(self) -> bool:
        return self.step is not None and self.step not in STANDARD_STEPS

    def to_json(self) -> dict[str, Any]:
        severities = [finding.severity for finding in self.findings]
        return {
            "name": self.step,
            "path": str(self.path),
            "custom": self.custom,
            "nodes": self.nodes,
            "allow": sorted(self.contract.words),
            **{f"{severity}s": severities.count(severity) for severity in SEVERITIES},
            **({"proof": self.proof.to_json()} if self.proof else {}),
        }


@dataclass(frozen=True)
class Timeline:
    steps: tuple[CheckedStep, ...]

    @property
    def findings(self) -> list[Finding]:
        return [finding for step in self.steps for finding in step.findings]

    @property
    def proof(self) -> Proof:
        """From the first model to the last."""
        return overall(step.proof for step in self.steps if step.proof)

    def first_at_fault(self, severity: Severity = "error") -> CheckedStep | None:
        return next((step for step in self.steps if at_least(step.findings, severity)), None)

    def adding(self, findings: Iterable[Finding]) -> "Timeline":
        """With more findings about the last model."""
        *earlier, last = self.steps
        return Timeline((*earlier, replace(last, findings=(*last.findings, *findings))))

    def without(self, suppressions: Suppressions) -> "Timeline":
        kept = {id(finding) for finding in suppressions.keep(self.findings)}
        return Timeline(
            tuple(
                replace(step, findings=tuple(f for f in step.findings if id(f) in kept))
                for step in self.steps
            )
        )


def named_checkpoints(paths: Iterable[Path]) -> list[Checkpoint]:
    """Files in the order given; those named `step_...` are that step's result."""
    return [Checkpoint(p.stem if p.stem.startswith("step_") else None, p) for p in paths]


def check_build(
    build: BuildFolder,
    allow: Contract | None = None,
    *,
    execute: bool = False,
    inputs: Path | None = None,
    prove: bool = False,
) -> Timeline:
    """The timeline of a build, with a note for each thing in the folder that it leaves out."""
    timeline = check_checkpoints(
        build.checkpoints, allow, execute=execute, inputs=inputs, from_start=True, prove=prove
    )
    gaps: dict[str, Sequence[str]] = {
        "no checkpoint was saved for": build.missing,
        "files of another run were left out:": [path.name for path in build.leftovers],
    }
    if build.order_from is None:
        custom = [step.step or "" for step in timeline.steps if step.custom]
        gaps["no order of steps was recorded, so the graphs gave the place of"] = custom
    return timeline.adding(
        NotChecked.finding(f"{what} {', '.join(names)}") for what, names in gaps.items() if names
    )


def check_checkpoints(
    checkpoints: Sequence[Checkpoint],
    allow: Contract | None = None,
    *,
    execute: bool = False,
    inputs: Path | None = None,
    from_start: bool = False,
    prove: bool = False,
) -> Timeline:
    """Each model against the one before. The first model's own flaws are reported if it stands
    alone, or with `from_start`: otherwise the question is what changed.
    """
    judge = _Judge(allow or Contract(), execute or inputs is not None, inputs, prove)
    steps: list[CheckedStep] = []
    before = None
    for checkpoint in checkpoints:
        after, judge.proof = snapshot_of(checkpoint.path), None
        if before is not None:
            pair = before, after
            if prove and not from_start and checkpoint.step != PARTITION_STEP:
                pair = comparable(steps[-1].path, checkpoint.path, pair)
            contract, findings = judge.step(checkpoint, *pair)
        else:
            # The samples must fit the first model, whether or not it is run.
            feeds, contract, findings = judge.feeds(after), Contract(), []
            if (alone := len(checkpoints) == 1) or from_start:
                findings = inspect(after, execute=judge.execute and alone, feeds=feeds)
        placed = tuple(replace(finding, step=checkpoint.step) for finding in findings)
        nodes = len(after.graph.nodes)
        steps.append(
            CheckedStep(checkpoint.step, checkpoint.path, nodes, contract, placed, judge.proof)
        )
        before = after
    return Timeline(tuple(steps))


class _Judge:
    def __init__(self, allow: Contract, execute: bool, inputs: Path | None, prove: bool) -> None:
        self.allow, self.execute, self.inputs, self.prove = allow, execute, inputs, prove
        # Of the step that was last judged.
        self.proof: Proof | None = None
        self.arrays = load_arrays(inputs) if inputs else None
        self.told_of_inputs = False

    def step(
        self, checkpoint: Checkpoint, before: Snapshot, after: Snapshot
    ) -> tuple[Contract, list[Finding]]:
        name = checkpoint.step
        feeds, notes = self._feeds_or_note(before)
        parent = checkpoint.path.with_name(PARENT_FILE)
        if name and _partitions(name, before, after):
            contract = (step_contract(PARTITION_STEP) or Contract()) | self.allow
            if parent.is_file():
                found = self._partitioned(before, snapshot_of(parent), after, feeds)
                return contract, found + notes
            message = f"there is no {PARENT_FILE} to check the partition against"
            notes.append(NotChecked.finding(message))
        else:
            own = contract_for_step(name, before.graph, after.graph) if name else Contract()
            contract = own | self.allow
        return contract, self._compared(before, after, contract, feeds) + notes

    def _compared(
        self, before: Snapshot, after: Snapshot, contract: Contract, feeds: list[Feed] | None
    ) -> list[Finding]:
        found = compare(
            before, after, contract, execute=self.execute, feeds=feeds, prove=self.prove or None
        )
        sides = before, after, contract
        self.proof = proof_between(*sides) if self.prove else refutation(found, *sides)
        return found

    def _partitioned(
        self, before: Snapshot, parent: Snapshot, partition: Snapshot, feeds: list[Feed] | None
    ) -> list[Finding]:
        """Where a partition does not fit its parent, or else what the two together have changed."""
        calls = partition_calls(parent.graph)
        if self.prove:
            self.proof = Proof("unknown", reason="the partition could not be joined to its parent")
        if len(calls) != 1:
            message = f"the parent has {len(calls)} partitions, so they were not checked against it"
            return [*compare(before, partition, self.allow | EDGES), NotChecked.finding(message)]
        if mismatches := check_partition(parent, partition, calls[0]):
            return mismatches
        whole = Snapshot(joined(parent.model, calls[0], partition.model))
        return self._compared(before, whole, self.allow, feeds)

    def feeds(self, snapshot: Snapshot) -> list[Feed] | None:
        if self.arrays is None:
            return None
        return split_samples(self.arrays, snapshot.graph, str(self.inputs))

    def _feeds_or_note(self, snapshot: Snapshot) -> tuple[list[Feed] | None, list[Finding]]:
        """The samples fit the first model; a later one may take other inputs."""
        try:
            return self.feeds(snapshot), []
        except LeeboardError as error:
            message = f"generated inputs were used from here on: {error.cause}"
            notes = [] if self.told_of_inputs else [NotChecked.finding(message)]
            self.told_of_inputs = True
            return None, notes


def _partitions(name: str, before: Snapshot, after: Snapshot) -> bool:
    """Whether the step is the standard one, or a custom one that cut the graph in its place."""
    if name in STANDARD_STEPS:
        return name == PARTITION_STEP
    kept = {node.outputs for node in after.graph.nodes}
    return "partition" in name and kept <= {node.outputs for node in before.graph.nodes}
