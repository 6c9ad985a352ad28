"""Cutting a lowered model into the accelerator's graph and the host's graph around it."""

from dataclasses import dataclass, replace

import networkx as nx

from leeboard.graph.frozen import FrozenGraph, FrozenModel, FrozenNode
from leeboard.graph.partitions import PARTITION_OP, subgraph
from leeboard.ops.registry import HARDWARE_DOMAIN, base_op_type
from leeboard.passes.lower.placement import MATRIX_UNITS, select_region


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
    flow = _flow(graph)
    layers = {index for index, node in enumerate(nodes) if node.domain.startswith(HARDWARE_DOMAIN)}
    cores = {index for index in layers if base_op_type(nodes[index].op_type) in MATRIX_UNITS}
    region = select_region(flow, cores, layers)
    if not cores or region.blockers:
        return None
    inside = [nodes[index] for index in sorted(region.members)]
    later = set(region.members)
    for index in range(len(nodes)):
        if not later.isdisjoint(flow.predecessors(index)):
            later.add(index)
    before = tuple(node for index, node in enumerate(nodes) if index not in later)
    after = tuple(nodes[index] for index in sorted(later - region.members))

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


def _flow(graph: FrozenGraph) -> "nx.DiGraph[int]":
    maker = {name: index for index, node in enumerate(graph.nodes) for name in node.outputs}
    flow: nx.DiGraph[int] = nx.DiGraph()
    flow.add_nodes_from(range(len(graph.nodes)))
    flow.add_edges_from(
        (maker[name], index)
        for index, node in enumerate(graph.nodes)
        for name in node.reads
        if name in maker
    )
    return flow
