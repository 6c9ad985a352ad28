from collections.abc import Iterator

from leeboard.diagnostics.codes.checks import NotChecked
from leeboard.graph.frozen import FrozenNode, format_shape
from leeboard.graph.partitions import streamed_inputs
from leeboard.invariants.rule import Finding, Rule, Scope, Snapshot
from leeboard.ops.catalogue import has
from leeboard.ops.traits import Trait


class PartitionMismatch(Rule):
    """A partition's inputs or outputs are not what its parent graph declares.

    The host reads its shapes and types from the parent, and the accelerator is built from the
    partition. They lie in separate files, so this is checked for a build folder.
    """

    name = "partition-mismatch"
    fix = "declare the tensor alike in both files"
    bad = "The parent declares the partition's output int64[1, 1]; the partition, float32[1, 1]."
    good = "Both files declare it int64[1, 1], with the datatype UINT8."


def check_partition(
    parent: Snapshot, partition: Snapshot, node: FrozenNode | None = None
) -> list[Finding]:
    """Compares a partition with the `node` that stands for it; by default, the only one."""
    rule = PartitionMismatch()
    if node is None:
        nodes = [each for each in parent.graph.nodes if has(each, Trait.PARTITION)]
        if len(nodes) != 1:
            message = f"the partition was not compared with its parent, which has {len(nodes)}"
            return [NotChecked.finding(message)]
        node = nodes[0]
    findings = []
    for role, outer, inner in (
        ("input", streamed_inputs(parent.graph, node, partition.graph), partition.graph.fed_inputs),
        ("output", node.outputs, partition.graph.outputs),
    ):
        if len(outer) != len(inner):
            message = f"{node.label} has {len(outer)} {role}s, but its partition has {len(inner)}"
            findings.append(rule.finding(message, node=node, fix="partition the graph again"))
            continue
        findings += [
            rule.finding(
                f"{role} {name} of the partition is {after}, but {before} in its parent",
                tensor=name,
                was=outside if outside != name else None,
                node=node,
                before=before,
                after=after,
            )
            for outside, (name, _) in zip(outer, inner)
            for before, after in _differences(parent.main, outside, partition.main, name)
        ]
    return findings


def _differences(
    parent: Scope, outside: str, partition: Scope, inside: str
) -> Iterator[tuple[str, str]]:
    first, second = parent.type_of(outside), partition.type_of(inside)
    if first.dtype and second.dtype and first.dtype != second.dtype:
        yield first.dtype, second.dtype
    if first.size and second.size and first.shape != second.shape:
        yield format_shape(first.shape), format_shape(second.shape)
    before, after = parent.stepped_datatype(outside), partition.stepped_datatype(inside)
    if before and after and before != after:
        yield before.name, after.name
