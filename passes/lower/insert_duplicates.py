from dataclasses import dataclass

import onnx_ir as ir

from leeboard.graph.annotations import annotations_of
from leeboard.graph.ir_values import next_node, static_shape
from leeboard.ops.catalogue import is_hardware
from leeboard.passes.base import Pass
from leeboard.passes.lower.layers import add_layer, stream_type
from leeboard.passes.rewriter import Rewriter


@dataclass(frozen=True)
class InsertDuplicates(Pass):
    """Give each reader of a stream a copy of its own; an output of the graph counts as one."""

    def run(self, rewriter: Rewriter) -> None:
        graph = rewriter.graph
        layers = list(filter(is_hardware, graph))
        for value in (*graph.inputs, *(value for node in layers for value in node.outputs)):
            producer = value.producer()
            if not value.is_initializer():
                rewriter.cursor = next_node(producer) if producer else next(iter(graph), None)
                _duplicate(value, rewriter)


def _duplicate(value: ir.Value, rewriter: Rewriter) -> None:
    uses, shape = list(value.uses()), static_shape(value)
    copies = len(uses) + value.is_graph_output()
    if copies < 2 or not shape or not all(is_hardware(use.node) for use in uses):
        return
    if value.is_graph_input() and value.is_graph_output():
        return
    layer = add_layer(
        rewriter,
        "DuplicateStreams",
        [value],
        copies,
        PE=1,
        NumChannels=shape[-1],
        NumOutputStreams=copies,
        numInputVectors=shape[:-1],
        inputDataType=stream_type(value).name,
    )
    for copy in layer.outputs:
        rewriter.set_annotations(copy, annotations_of(value))
    for (reader, index), copy in zip(uses, layer.outputs):
        rewriter.set_input(reader, index, copy)
    if value.is_graph_output():
        last = layer.outputs[-1]
        rewriter.set_interface(outputs=[last if v is value else v for v in rewriter.graph.outputs])
        rewriter.rename({last: value.name or "", value: rewriter.unique(f"{layer.name}_in")})
