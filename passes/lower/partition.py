"""Cutting a lowered model into the accelerator's graph and the host's graph around it."""

from dataclasses import dataclass, replace

from leeboard.graph.frozen import FrozenModel, FrozenNode
from leeboard.graph.partitions import PARTITION_OP, subgraph
from leeboard.graph.traversal import reachable
from leeboard.ops.catalogue import is_hardware
from leeboard.ops.registry import HARDWARE_DOMAIN
from leeboard.passes.lower.placement import is_matrix_unit, select_region


@dataclass(frozen=True)
class Partition:
    """`before` and `after` are the host's nodes. `parent` has one node for the accelerator."""

    accelerator: FrozenModel
    parent: FrozenModel
    before: tuple[FrozenNode, ...]
    after: tuple[FrozenNode, ...]


def partition(model: FrozenModel, child_file: str) -> Partition | None:
    """None if there is no matrix unit, or a node of the host's lies between two.

    `child_file` is what the parent's node gives as the accelerator's model.
    """
    graph, nodes = model.graph, model.graph.nodes
    maker = {name: index for index, node in enumerate(nodes) for name in node.outputs}
    feeders = [[maker[name] for name in node.reads if name in maker] for node in nodes]
    readers: list[list[int]] = [[] for _ in nodes]
    for index, sources in enumerate(feeders):
        for source in sources:
            readers[source].append(index)
    layers = {index for index, node in enumerate(nodes) if is_hardware(node)}
    cores = {index for index in layers if is_matrix_unit(nodes[index])}
    if not (members := select_region(cores, layers, readers.__getitem__, feeders.__getitem__)):
        return None
    inside = [nodes[index] for index in sorted(members)]
    later = reachable(members, readers.__getitem__)
    before = tuple(node for index, node in enumerate(nodes) if index not in later)
    after = tuple(nodes[index] for index in sorted(later - members))

    made = dict.fromkeys(name for node in inside for name in node.outputs)
    reads = dict.fromkeys(name for node in inside for name in node.inputs)
    inputs = [name for name in reads if name not in made and name not in graph.constants]
    wanted = {name for node in after for name in node.reads} | {name for name, _ in graph.outputs}
    # A stream that nothing reads would stall its layer, so it leaves the accelerator too.
    outputs = [name for name in made if name in wanted or name not in reads]
    call = FrozenNode(
        PARTITION_OP,
        tuple(inputs),
        tuple(outputs),
        {"model": child_file, "partition_id": 0},
        HARDWARE_DOMAIN,
        f"{PARTITION_OP}_0",
    )
    host_ports = [name for name, _ in graph.inputs], [name for name, _ in graph.outputs]
    return Partition(
        replace(model, graph=subgraph(graph, inside, inputs, outputs), functions=()),
        replace(model, graph=subgraph(graph, [*before, call, *after], *host_ports)),
        before,
        after,
    )
