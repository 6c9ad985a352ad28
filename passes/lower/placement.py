"""Which nodes belong on the accelerator: one convex region around the matrix products."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np
import onnx_ir as ir

from leeboard.graph.ir_values import array_of
from leeboard.graph.traversal import reachable
from leeboard.ops.catalogue import Node, has, is_hardware, kind
from leeboard.ops.traits import Trait
from leeboard.passes.lower.layers import is_view
from leeboard.passes.lower.registry import LOWERINGS, Group
from leeboard.passes.rewriter import Rewriter

T = TypeVar("T")
Neighbours = Callable[[T], Iterable[T]]


def is_matrix_unit(node: Node) -> bool:
    return is_hardware(node) and has(node, Trait.PRODUCT)


def select_region(
    cores: set[T], able: set[T], successors: Neighbours[T], predecessors: Neighbours[T]
) -> set[T] | None:
    """The cores, and each able node that reaches them, or is reached, without crossing the host.

    None if a node that is not able lies between two cores.
    """
    below, above = reachable(cores, successors), reachable(cores, predecessors)
    if (below & above) - able:
        return None
    body = below - reachable(below - able, successors)
    feeders = reachable(body, predecessors)
    return body | (feeders - reachable(feeders - able, predecessors))


def is_window_sum(node: ir.Node) -> bool:
    """Whether a Conv is the depthwise sum that an average pool was turned into."""
    weights, groups = array_of(node.inputs[1]), node.attributes.get_int("group", 1)
    if weights is None or weights.shape[:2] != (groups, 1) or groups == 1:
        return False
    return bool(np.all(weights == 1))


def lower_each(rewriter: Rewriter, group: Group) -> None:
    """Apply a group's lowerings in order, so that each sees how the layers before it stream."""
    placed = nodes_to_lower(rewriter.graph)
    for node in [node for node in rewriter.graph if node in placed]:
        found = LOWERINGS.get(kind(node))
        if found is not None and found.group == group and node.graph is not None:
            rewriter.cursor = node
            if problem := found.lower(node, rewriter):
                rewriter.decline(node, problem)


def nodes_to_lower(graph: ir.Graph) -> set[ir.Node]:
    """The nodes that should become layers, once the matrix products have.

    Scales and offsets at the very end are left to the host, where they cost nothing. While a
    blocker stands, all that can be lowered is, so that the error can name the blocker alone.
    """
    able = set(filter(_can_be_layer, graph))
    cores = set(filter(is_matrix_unit, graph)) or able
    members = select_region(cores, able, ir.Node.successors, ir.Node.predecessors) or able
    for node in reversed(graph):
        if node in members and _is_scaling(node) and members.isdisjoint(node.successors()):
            members.remove(node)
    return members


def _is_scaling(node: ir.Node) -> bool:
    by_constant = any(array_of(value) is not None for value in node.inputs)
    return is_view(node) or (has(node, Trait.ARITHMETIC) and by_constant)


def _can_be_layer(node: ir.Node) -> bool:
    if found := LOWERINGS.get(kind(node)):
        return found.is_ready(node) and found.fits(node)
    return is_hardware(node) or is_view(node)
