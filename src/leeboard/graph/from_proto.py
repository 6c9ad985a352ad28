"""Freezing a `ModelProto`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import onnx
from onnx import AttributeProto as Attr

from leeboard.graph.constant import Constant
from leeboard.graph.dtypes import dtype_name
from leeboard.graph.frozen import (
    UNKNOWN,
    Declaration,
    Dim,
    EmptyList,
    FrozenFunction,
    FrozenGraph,
    FrozenModel,
    FrozenNode,
    RawAttribute,
    TensorType,
)
from leeboard.graph.sparse import densify


def freeze_proto(model: onnx.ModelProto, folder: Path | None = None) -> FrozenModel:
    """The constants are not copied: if `model` will be edited in place, freeze a copy."""
    return FrozenModel(
        graph=_graph(model.graph, folder),
        opsets=_opsets(model.opset_import),
        ir_version=model.ir_version,
        functions=tuple(freeze_function(function) for function in model.functions),
        metadata={entry.key: entry.value for entry in model.metadata_props},
    )


def freeze_type(proto: onnx.TypeProto) -> TensorType:
    kind = proto.WhichOneof("value")
    if kind is None:
        return UNKNOWN
    if kind != "tensor_type":
        return TensorType(other=proto.SerializeToString())
    tensor = proto.tensor_type
    shape = tuple([_dim(dim) for dim in tensor.shape.dim]) if tensor.HasField("shape") else None
    return TensorType(dtype_name(tensor.elem_type), shape)


def freeze_attribute(attr: Attr, folder: Path | None = None) -> Any:
    kind = Attr.UNDEFINED if attr.ref_attr_name else attr.type
    if kind == Attr.INT:
        return attr.i
    if kind == Attr.STRING:
        return attr.s.decode(errors="surrogateescape")
    if kind == Attr.FLOAT:
        return attr.f
    if kind == Attr.TENSOR:
        return Constant(attr.t, folder)
    if kind == Attr.GRAPH:
        return _graph(attr.g, folder)
    items: tuple[Any, ...]
    if kind == Attr.INTS:
        items = tuple(attr.ints)
    elif kind == Attr.FLOATS:
        items = tuple(attr.floats)
    elif kind == Attr.STRINGS:
        items = tuple(text.decode(errors="surrogateescape") for text in attr.strings)
    elif kind == Attr.GRAPHS:
        items = tuple(_graph(graph, folder) for graph in attr.graphs)
    else:
        return RawAttribute(attr.SerializeToString())
    if items:
        return items
    empty = EmptyList()
    empty.kind = kind
    return empty


def freeze_function(function: onnx.FunctionProto) -> FrozenFunction:
    body = FrozenGraph(
        nodes=tuple(freeze_node(node) for node in function.node),
        inputs=tuple(Declaration(name, UNKNOWN) for name in function.input),
        outputs=tuple(Declaration(name, UNKNOWN) for name in function.output),
        value_info=_declarations(function.value_info),
        name=function.name,
    )
    return FrozenFunction(
        function.name,
        function.domain,
        function.overload,
        body,
        _opsets(function.opset_import),
        tuple(function.attribute),
        {attr.name: freeze_attribute(attr) for attr in function.attribute_proto},
    )


def freeze_node(node: onnx.NodeProto, folder: Path | None = None) -> FrozenNode:
    return FrozenNode(
        node.op_type,
        tuple(node.input),
        tuple(node.output),
        {attr.name: freeze_attribute(attr, folder) for attr in node.attribute},
        "" if node.domain == "ai.onnx" else node.domain,
        node.name,
        getattr(node, "overload", ""),  # older FINN releases pin an onnx without it
    )


def _graph(graph: onnx.GraphProto, folder: Path | None) -> FrozenGraph:
    annotations: dict[str, dict[str, str]] = {}
    for annotation in graph.quantization_annotation:
        for entry in annotation.quant_parameter_tensor_names:
            annotations.setdefault(annotation.tensor_name, {}).setdefault(entry.key, entry.value)
    stored = [*graph.initializer, *map(densify, graph.sparse_initializer)]
    return FrozenGraph(
        nodes=tuple([freeze_node(node, folder) for node in graph.node]),
        inputs=_declarations(graph.input),
        outputs=_declarations(graph.output),
        value_info=_declarations(graph.value_info),
        initializers=tuple([(entry.name, Constant(entry, folder)) for entry in stored]),
        annotations=annotations,
        name=graph.name,
    )


def _declarations(infos: Iterable[onnx.ValueInfoProto]) -> tuple[Declaration, ...]:
    # A graph has few distinct types, and serialising one is far quicker than walking it.
    seen: dict[bytes, TensorType] = {}
    declarations = []
    for info in infos:
        key = info.type.SerializeToString()
        if key not in seen:
            seen[key] = freeze_type(info.type)
        declarations.append(Declaration(info.name, seen[key]))
    return tuple(declarations)


def _dim(dim: onnx.TensorShapeProto.Dimension) -> Dim:
    return dim.dim_value if dim.HasField("dim_value") else dim.dim_param or None


def _opsets(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {"" if entry.domain == "ai.onnx" else entry.domain: entry.version for entry in imports}
