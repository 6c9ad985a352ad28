"""Finding the streams of a graph, and putting a node into one."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import onnx_ir as ir

from leeboard.graph.annotations import value_datatype, value_layout
from leeboard.graph.from_ir import value_type
from leeboard.graph.ir_values import fed_inputs, next_node
from leeboard.hardware.parts.pipelining import clock_attributes
from leeboard.hardware.sizing import CERTIFICATE_KEY
from leeboard.ops.finn.base import HardwareOp, Stream
from leeboard.ops.registry import HARDWARE_DOMAIN
from leeboard.passes.rewriter import Rewriter


@dataclass(frozen=True)
class GraphLink:
    """A tensor with a layer at one end, and at the other a layer or the graph's boundary."""

    tensor: ir.Value
    sent: Stream | None
    received: Stream | None

    @property
    def stream(self) -> Stream:
        stream = self.sent or self.received
        assert stream is not None
        return stream

    @property
    def nodes(self) -> list[ir.Node]:
        return [node for node in (self.tensor.producer(), *self.tensor.consumers()) if node]


def find_links(rewriter: Rewriter) -> list[GraphLink]:
    """In the order of `Design.links`. A tensor that has several readers is no link."""
    layers = {
        node: op for node in rewriter.graph if isinstance(op := rewriter.op(node), HardwareOp)
    }
    sent: dict[ir.Value, Stream | None] = dict.fromkeys(fed_inputs(rewriter.graph))
    received: dict[ir.Value | None, Stream | None] = dict.fromkeys(rewriter.graph.outputs)
    for node, op in layers.items():
        sent.update(zip(node.outputs, op.out_streams))
        received.update(zip(node.inputs, op.in_streams))
    return [
        GraphLink(value, stream, received[value])
        for value, stream in sent.items()
        if value in received
        and (stream or received[value])
        and len(value.uses()) + value.is_graph_output() == 1
    ]


def splice(
    rewriter: Rewriter, link: GraphLink, op_type: str, attrs: Mapping[str, Any], name: str | None
) -> ir.Node:
    """Send the link through a new layer that changes no value. A graph output keeps its name."""
    old, writer, readers = link.tensor, link.tensor.producer(), list(link.tensor.uses())
    rewriter.cursor = next_node(writer) if writer else readers[0].node
    attrs = {"backend": "fpgadataflow", "dataType": link.stream.datatype.name, **attrs}
    for neighbour in map(rewriter.op, link.nodes):
        if isinstance(neighbour, HardwareOp):
            attrs = {**clock_attributes(neighbour), **attrs}
    node = rewriter.node(op_type, [old], attrs, domain=f"{HARDWARE_DOMAIN}.rtl", name=name)
    rewriter.cursor = None
    new = node.outputs[0]
    keeps_shape = value_type(new).shape == value_type(old).shape
    rewriter.annotate(
        new, datatype=value_datatype(old), layout=value_layout(old) if keeps_shape else None
    )
    if readers:
        rewriter.set_input(readers[0].node, readers[0].idx, new)
    else:
        assert writer is not None
        rewriter.replace(old, new)
        rewriter.rename({old: rewriter.unique(f"{writer.name or writer.op_type}_out{old.index()}")})
    drop_certificate(rewriter)
    return node


def drop_certificate(rewriter: Rewriter) -> None:
    """A proof about the FIFO depths says nothing of a design with other links."""
    if rewriter.model.metadata_props.pop(CERTIFICATE_KEY, None) is not None:
        rewriter.count_edit()
