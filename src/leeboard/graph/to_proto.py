"""Turning the frozen form back into protobuf, for reproducers and for onnxruntime."""

from collections.abc import Mapping
from typing import Any

import onnx
from onnx import helper

from leeboard.graph.constant import Constant
from leeboard.graph.dtypes import dtype_code
from leeboard.graph.frozen import (
    UNKNOWN,
    Declaration,
    EmptyList,
    FrozenFunction,
    FrozenGraph,
    FrozenModel,
    FrozenNode,
    RawAttribute,
    TensorType,
)


def model_proto(model: FrozenModel) -> onnx.ModelProto:
    proto = onnx.ModelProto(ir_version=model.ir_version, opset_import=opset_ids(model.opsets))
    _fill_graph(proto.graph, model.graph)
    proto.functions.extend(function_proto(function) for function in model.functions)
    for key, value in model.metadata.items():
        proto.metadata_props.add(key=key, value=value)
    return proto


def opset_ids(opsets: Mapping[str, int]) -> list[onnx.OperatorSetIdProto]:
    return [helper.make_opsetid(domain, version) for domain, version in opsets.items()]


def type_proto(declared: TensorType) -> onnx.TypeProto:
    if declared.other is not None:
        return onnx.TypeProto.FromString(declared.other)
    if declared == UNKNOWN:
        return onnx.TypeProto()
    return helper.make_tensor_type_proto(dtype_code(declared.dtype), declared.shape)


def node_proto(node: FrozenNode) -> onnx.NodeProto:
    proto = onnx.NodeProto(
        op_type=node.op_type,
        input=node.inputs,
        output=node.outputs,
        name=node.name or None,
        domain=node.domain or None,
    )
    if node.overload:
        proto.overload = node.overload
    proto.attribute.extend(attribute_proto(name, value) for name, value in node.attrs.items())
    return proto


def attribute_proto(name: str, value: Any) -> onnx.AttributeProto:
    if isinstance(value, RawAttribute):
        return onnx.AttributeProto.FromString(value.serialised)
    if isinstance(value, EmptyList):
        return helper.make_attribute(name, [], attr_type=value.kind)
    if isinstance(value, tuple | list):
        kind = None if value else onnx.AttributeProto.INTS
        return helper.make_attribute(name, [_item(item) for item in value], attr_type=kind)
    return helper.make_attribute(name, _item(value))


def function_proto(function: FrozenFunction) -> onnx.FunctionProto:
    body = function.body
    return onnx.FunctionProto(
        name=function.name,
        domain=function.domain,
        overload=function.overload or None,
        input=[name for name, _ in body.inputs],
        output=[name for name, _ in body.outputs],
        node=[node_proto(node) for node in body.nodes],
        value_info=[_value_info(entry) for entry in body.value_info],
        opset_import=opset_ids(function.opsets),
        attribute=function.attributes,
        attribute_proto=[attribute_proto(*entry) for entry in function.defaults.items()],
    )


def _item(value: Any) -> Any:
    if isinstance(value, str):
        return value.encode(errors="surrogateescape")
    if isinstance(value, Constant):
        return value.to_proto()
    if isinstance(value, FrozenGraph):
        graph = onnx.GraphProto()
        _fill_graph(graph, value)
        return graph
    return value


def _value_info(entry: Declaration) -> onnx.ValueInfoProto:
    if entry.type == UNKNOWN:
        return onnx.ValueInfoProto(name=entry.name)
    return onnx.ValueInfoProto(name=entry.name, type=type_proto(entry.type))


def _fill_graph(proto: onnx.GraphProto, graph: FrozenGraph) -> None:
    proto.name = graph.name
    proto.node.extend(node_proto(node) for node in graph.nodes)
    proto.input.extend(_value_info(entry) for entry in graph.inputs)
    proto.output.extend(_value_info(entry) for entry in graph.outputs)
    proto.value_info.extend(_value_info(entry) for entry in graph.value_info)
    for name, constant in graph.initializers:
        proto.initializer.add().CopyFrom(constant.to_proto(name))
    for tensor, entries in graph.annotations.items():
        annotation = proto.quantization_annotation.add(tensor_name=tensor)
        for key, value in entries.items():
            annotation.quant_parameter_tensor_names.add(key=key, value=value)


def copy_proto(model: onnx.ModelProto) -> onnx.ModelProto:
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    return copy
