"""The snapshots of two models, where one may be only the accelerator's part of its network."""

import os
from pathlib import Path

from leeboard.graph.partitions import PARENT_FILE, joined, partition_calls, streamed_inputs
from leeboard.invariants.snapshot import Snapshot, snapshot_of
from leeboard.ops.catalogue import is_hardware


def comparable(
    before: object, after: object, snapshots: tuple[Snapshot, Snapshot] | None = None
) -> tuple[Snapshot, Snapshot]:
    """A build's later checkpoints lack the host's nodes. Beside a whole network, one gets them."""
    snapshots = snapshots or (snapshot_of(before), snapshot_of(after))
    first, second = (with_host(each, path) for each, path in zip(snapshots, (before, after)))
    if (first is snapshots[0]) == (second is snapshots[1]):
        return snapshots
    ports = [
        [[t.shape for _, t in side] for side in (s.graph.fed_inputs, s.graph.outputs)]
        for s in snapshots
    ]
    are_parts = all(all(map(is_hardware, each.graph.nodes)) for each in snapshots)
    return snapshots if are_parts and ports[0] == ports[1] else (first, second)


def with_host(snapshot: Snapshot, source: object) -> Snapshot:
    """The whole network, if `source` is a file beside the parent graph that it is a part of."""
    if not isinstance(source, str | os.PathLike) or not all(map(is_hardware, snapshot.graph.nodes)):
        return snapshot
    if not (path := Path(source).with_name(PARENT_FILE)).is_file():
        return snapshot
    parent = snapshot_of(path)
    calls = partition_calls(parent.graph)
    if len(calls) != 1:
        return snapshot
    outer = (*streamed_inputs(parent.graph, calls[0], snapshot.graph), *calls[0].outputs)
    inner = (*snapshot.graph.fed_inputs, *snapshot.graph.outputs)
    if [parent.main.type_of(name).size for name in outer] != [port.type.size for port in inner]:
        return snapshot
    return Snapshot(joined(parent.model, calls[0], snapshot.model))
