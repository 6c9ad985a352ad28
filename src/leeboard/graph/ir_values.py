"""Small questions and edits on onnx-ir's values and nodes."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir

from leeboard.graph.constant import Constant
from leeboard.graph.dtypes import Array, dtype_code
from leeboard.graph.from_ir import tensor_constant, value_type
from leeboard.graph.frozen import TensorType
from leeboard.graph.to_proto import attribute_proto


def all_values(graph: ir.Graph) -> Iterator[ir.Value]:
    """Every value that a graph or its subgraphs define."""
    for each in (graph, *graph.subgraphs()):
        yield from each.inputs
        yield from (value for value in each.initializers.values() if not value.is_graph_input())
        for node in each:
            yield from node.outputs


def constant_of(value: ir.Value | None) -> Constant | None:
    if value is None or value.const_value is None:
        return None
    return tensor_constant(value.const_value)


def array_of(value: ir.Value | None) -> Array | None:
    """The values of an initializer, read-only; None for any other tensor."""
    constant = constant_of(value)
    return None if constant is None else constant.array


def arrays_of(values: Iterable[ir.Value | None]) -> list[Array]:
    """The values of the initializers among these tensors."""
    return [array for value in values if (array := array_of(value)) is not None]


def fed_inputs(graph: ir.Graph) -> list[ir.Value]:
    return [value for value in graph.inputs if not value.is_initializer()]


def input_of(node: ir.Node, index: int) -> ir.Value:
    """An input that the node's op requires."""
    value = node.inputs[index]
    assert value is not None
    return value


def optional_input(node: ir.Node, index: int) -> ir.Value | None:
    return node.inputs[index] if index < len(node.inputs) else None


def static_shape(value: ir.Value | None) -> tuple[int, ...] | None:
    return None if value is None else value_type(value).static_shape


def sole_reader(value: ir.Value) -> ir.Node | None:
    """The one node that reads `value`, once, if `value` is no output of the graph either."""
    uses = list(value.uses())
    return uses[0].node if len(uses) == 1 and not value.is_graph_output() else None


def next_node(node: ir.Node) -> ir.Node | None:
    """The node after this one. onnx-ir's only public way to it is a scan from the start."""
    assert node.graph is not None
    following: ir.Node | None = node.graph._nodes._value_ids_to_boxes[id(node)].next.value
    return following


def set_value_type(value: ir.Value, declared: TensorType) -> None:
    if declared.other is not None:
        proto = onnx.TypeProto.FromString(declared.other)
        value.type = ir.serde.deserialize_type_proto_for_type(proto)
        value.shape = ir.serde.deserialize_type_proto_for_shape(proto)
        return
    value.type = ir.TensorType(ir.DataType(dtype_code(declared.dtype))) if declared.dtype else None
    value.shape = None if declared.shape is None else ir.Shape(declared.shape)


def ir_attribute(name: str, value: Any) -> ir.Attr:
    if isinstance(value, int | np.integer | np.bool_):
        return ir.AttrInt64(name, int(value))
    if isinstance(value, str):
        return ir.AttrString(name, value)
    if type(value) in (tuple, list) and all(isinstance(item, int | np.integer) for item in value):
        return ir.AttrInt64s(name, [int(item) for item in value])
    return ir.serde.deserialize_attribute(attribute_proto(name, value))
