"""Checking the step that cuts a graph in two, by putting the halves together again."""

from collections.abc import Sequence

from leeboard.diagnostics.codes.checks import NotChecked
from leeboard.diagnostics.finding import Finding
from leeboard.graph.partitions import joined, partition_calls
from leeboard.graph.samples import Feed
from leeboard.invariants.contract import Contract
from leeboard.invariants.engine import compare
from leeboard.invariants.rules.partition_mismatch import check_partition
from leeboard.invariants.snapshot import Snapshot


def partition_findings(
    before: Snapshot,
    parent: Snapshot,
    partition: Snapshot,
    allow: Contract,
    execute: bool,
    feeds: Sequence[Feed] | None,
) -> list[Finding]:
    """Where the partition does not fit its parent, or else what the two together have changed."""
    calls = partition_calls(parent.graph)
    if len(calls) != 1:
        message = f"the parent has {len(calls)} partitions, so they were not checked against it"
        apart = allow | Contract.of("interface", "io-names", "values")
        return [*compare(before, partition, apart), NotChecked.finding(message)]
    if mismatches := check_partition(parent, partition, calls[0]):
        return mismatches
    whole = Snapshot(joined(parent.model, calls[0], partition.model))
    return compare(before, whole, allow, execute=execute, feeds=feeds)
