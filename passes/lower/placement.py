"""Which nodes belong on the accelerator: one convex region around the matrix products."""

from dataclasses import dataclass

import networkx as nx
import numpy as np
import onnx_ir as ir

from leeboard.graph.ir_values import array_of, static_shape
from leeboard.graph.traversal import reachable
from leeboard.ops.catalogue import is_hardware
from leeboard.passes.lower.layers import is_view
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.integer_topk import gives_labels_only
from leeboard.passes.streamline.integers import is_integer_stream, is_move

MATRIX_UNITS = ("MVAU", "VVAU")
SPATIAL = ("Conv", "MaxPool", "GlobalMaxPool", "ReduceSum", "Resize", "Upsample", "Pad")
CHANNELWISE = ("MultiThreshold", "Add", "Sub", "Mul", "Concat", "Split", "TopK", "ArgMax")


@dataclass(frozen=True)
class Region:
    """Nodes by their place in the graph. `blockers` lie between two matrix products, and cannot
    be on the accelerator themselves.
    """

    members: frozenset[int]
    blockers: tuple[int, ...]


def select_region(flow: "nx.DiGraph[int]", cores: set[int], able: set[int]) -> Region:
    """The cores, and each able node that reaches them, or is reached, without crossing the host."""
    below, above = reachable(cores, flow.successors), reachable(cores, flow.predecessors)
    body = below - reachable(below - able, flow.successors)
    feeders = reachable(body, flow.predecessors)
    front = feeders - reachable(feeders - able, flow.predecessors)
    return Region(frozenset(body | front), tuple(sorted((below & above) - able)))


def is_window_sum(node: ir.Node) -> bool:
    """Whether a Conv is the depthwise sum that an average pool was turned into."""
    weights, groups = array_of(node.inputs[1]), node.attributes.get_int("group", 1)
    if weights is None or weights.shape[:2] != (groups, 1) or groups == 1:
        return False
    return bool(np.all(weights == 1))


def nodes_to_lower(graph: ir.Graph) -> set[ir.Node]:
    """The nodes that should become layers, once the matrix products have.

    Scales and offsets at the very end are left to the host, where they cost nothing. While a
    blocker stands, all that can be lowered is, so that the error can name the blocker alone.
    """
    nodes = list(graph)
    place = {node: index for index, node in enumerate(nodes)}
    flow: nx.DiGraph[int] = nx.DiGraph()
    flow.add_nodes_from(range(len(nodes)))
    flow.add_edges_from(
        (place[node], place[reader])
        for node in nodes
        for reader in node.successors()
        if reader in place
    )
    able = {place[node] for node in nodes if _can_be_layer(node)}
    cores = {place[node] for node in nodes if Rewriter.kind(node) in MATRIX_UNITS}
    region = select_region(flow, cores or able, able)
    members = able if region.blockers else set(region.members)
    for index in sorted(members, reverse=True):
        if _is_scaling(nodes[index]) and members.isdisjoint(flow.successors(index)):
            members.remove(index)
    return {nodes[index] for index in members}


def _is_scaling(node: ir.Node) -> bool:
    by_constant = any(array_of(value) is not None for value in node.inputs)
    return is_view(node) or (node.op_type in ("Add", "Sub", "Mul") and by_constant)


def _can_be_layer(node: ir.Node) -> bool:
    kind = Rewriter.kind(node)
    if is_hardware(node) or is_view(node):
        return True
    if kind not in (*SPATIAL, *CHANNELWISE):
        return False
    if kind == "MultiThreshold":
        return is_integer_stream(node.outputs[0])
    streams = [value for value in node.inputs if value is not None and array_of(value) is None]
    if not streams or not all(map(is_integer_stream, streams)):
        return False
    if kind in ("TopK", "ArgMax"):
        return gives_labels_only(node) and bool(static_shape(node.outputs[-1]))
    if kind in ("Resize", "Upsample") and not is_move(node):
        return False
    return all(map(is_integer_stream, node.outputs)) and (kind != "Conv" or is_window_sum(node))
