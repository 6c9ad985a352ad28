"""Which node of the user's file each node of a compiled graph comes from.

It is kept in the node's metadata, so that it lasts through checkpoints and other people's passes.
"""

import json
from typing import NamedTuple

import onnx
import onnx_ir as ir

from leeboard.graph.from_proto import freeze_node

_KEY = "leeboard.source"


class SourceNode(NamedTuple):
    """A node of the user's file. `is_part` marks a helper of the node that stands for it, such
    as the Mul that applies a Conv's scale.
    """

    name: str
    op: str
    is_part: bool = False

    def __str__(self) -> str:
        return self.name if self.name.startswith(f"{self.op}(") else f"{self.name} ({self.op})"


def mark_source_nodes(model: onnx.ModelProto) -> None:
    """Make each node its own source."""
    for node in model.graph.node:
        kept = [entry for entry in node.metadata_props if entry.key != _KEY]
        del node.metadata_props[:]
        node.metadata_props.extend(kept)
        source = SourceNode(freeze_node(node).label, node.op_type)
        node.metadata_props.add(key=_KEY, value=json.dumps(source))


def source_of(node: ir.Node) -> SourceNode:
    """The node's source; the node itself if it has none."""
    try:
        return SourceNode(*json.loads(node.metadata_props[_KEY]))
    except (KeyError, TypeError, ValueError):
        return SourceNode(node.name or node.op_type, node.op_type)


def inherit_source(new: ir.Node, old: ir.Node | None, *, as_part: bool = False) -> None:
    if old is not None and _KEY in old.metadata_props:
        source = source_of(old)
        new.metadata_props[_KEY] = json.dumps(source._replace(is_part=as_part or source.is_part))
