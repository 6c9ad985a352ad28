"""Checking the step that cuts a graph in two, by putting the halves together again."""

from collections.abc import Sequence
from dataclasses import replace

from leeboard.graph.frozen import Declaration, FrozenModel, FrozenNode
from leeboard.graph.samples import Feed
from leeboard.invariants.contract import Contract
from leeboard.invariants.engine import compare
from leeboard.invariants.finding import Finding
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
    calls = [node for node in parent.graph.nodes if node.op_type == "StreamingDataflowPartition"]
    if len(calls) != 1:
        message = f"the parent has {len(calls)} partitions, so they were not checked against it"
        apart = allow | Contract.of("interface", "io-names", "values")
        return [*compare(before, partition, apart), Finding("not-checked", "note", message)]
    if mismatches := check_partition(parent, partition, calls[0]):
        return mismatches
    whole = Snapshot(_joined(parent.model, calls[0], partition.model))
    return compare(before, whole, allow, execute=execute, feeds=feeds)


def _joined(parent: FrozenModel, call: FrozenNode, partition: FrozenModel) -> FrozenModel:
    """The parent, with the partition's nodes in the place of the node that calls it."""
    outer, inner = parent.graph, partition.graph
    names = {name: f"{name} in the partition" for name in inner.defined & outer.defined}
    names |= dict(zip((entry.name for entry in inner.fed_inputs), call.inputs))
    names |= dict(zip((entry.name for entry in inner.outputs), call.outputs))

    def rename(tensors: Sequence[str]) -> tuple[str, ...]:
        return tuple(names.get(name, name) for name in tensors)

    body = [n._replace(inputs=rename(n.inputs), outputs=rename(n.outputs)) for n in inner.nodes]
    declared = (Declaration(names.get(name, name), kind) for name, kind in inner.declared.items())
    place = outer.nodes.index(call)
    annotations = {names.get(name, name): entry for name, entry in inner.annotations.items()}
    for name, entry in outer.annotations.items():
        annotations[name] = {**entry, **annotations.get(name, {})}
    graph = replace(
        outer,
        nodes=(*outer.nodes[:place], *body, *outer.nodes[place + 1 :]),
        value_info=(*outer.value_info, *(d for d in declared if d.name not in outer.declared)),
        initializers=(*outer.initializers, *((names.get(n, n), c) for n, c in inner.initializers)),
        annotations=annotations,
    )
    return replace(parent, graph=graph, opsets={**partition.opsets, **parent.opsets})
