"""What a build leaves on the host, by the nodes of the user's own model."""

from collections.abc import Collection
from dataclasses import dataclass

import onnx_ir as ir

from leeboard.graph.annotations import SENT_AS, annotations_of
from leeboard.graph.ir_values import input_of
from leeboard.graph.source_nodes import source_of
from leeboard.ops.catalogue import has
from leeboard.ops.traits import Trait
from leeboard.passes.lower.layers import is_view
from leeboard.passes.lower.obstacles import Diagnosis
from leeboard.passes.streamline.affine import is_scaling
from leeboard.passes.streamline.chain import data_input, nearest_chain


@dataclass(frozen=True)
class HostNode:
    """A node that the host runs. Where that is only a part of one of the model's nodes, such as
    its scale, it has that node's name and the part's op.
    """

    name: str
    op: str
    why: str


def host_nodes(diagnosis: Diagnosis, before: Collection[str]) -> list[HostNode]:
    """In order. `before` names the nodes that run before the accelerator."""
    whole = {source.name for source in map(source_of, diagnosis.host) if not source.is_part}
    listed: dict[HostNode, None] = {}
    for node in diagnosis.host:
        source, is_early = source_of(node), node.name in before
        if not source.is_part:
            listed[HostNode(source.name, source.op, _why(node, diagnosis, is_early))] = None
        elif source.name not in whole and node.op_type != "Cast":
            is_helper = is_view(node) or is_scaling(node) or node.op_type == "Min"
            why = _why_part(node, is_early) if is_helper else _why(node, diagnosis, is_early)
            listed[HostNode(source.name, node.op_type, why)] = None
    return list(listed)


def _why_part(node: ir.Node, is_early: bool) -> str:
    if is_view(node):
        return "streams have their channels last, so the host reorders the data"
    if is_early:
        return "it brings the input into the range that the first layer takes"
    return "hardware works on integers, and this turns them into real values"


def _why(node: ir.Node, diagnosis: Diagnosis, is_early: bool) -> str:
    if has(node, Trait.LEVELS):
        sent_as = annotations_of(nearest_chain(input_of(node, 0)).root).get(SENT_AS)
        if sent_as:
            return f"it rounds the real input to the {sent_as} that the accelerator reads"
    if is_view(node):
        return "it only reorders or reshapes data on the host's side"
    if obstacle := diagnosis.behind(node):
        if obstacle.node is node:
            return obstacle.why
        if not (is_early and data_input(node)):
            return f"it follows {obstacle.source}, which stays on the host"
    if is_early:
        return "it comes before the first integers that reach the accelerator"
    return "it comes after the last quantiser, and works on real values"
