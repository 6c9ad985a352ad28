"""Freezing an onnx-ir model without serialising it, so that constants are never copied."""

from pathlib import Path
from typing import Any

import onnx_ir as ir

from leeboard.graph.annotations import annotations_of
from leeboard.graph.constant import Constant
from leeboard.graph.dtypes import dtype_name
from leeboard.graph.from_proto import freeze_attribute, freeze_function, freeze_type
from leeboard.graph.frozen import (
    UNKNOWN,
    Declaration,
    FrozenGraph,
    FrozenModel,
    FrozenNode,
    TensorType,
)

_CACHE_KEY = "leeboard.constant"
_SCALARS = (ir.AttributeType.INT, ir.AttributeType.FLOAT, ir.AttributeType.STRING)
_LISTS = (ir.AttributeType.INTS, ir.AttributeType.FLOATS)


def freeze_ir(model: ir.Model) -> FrozenModel:
    return FrozenModel(
        graph=_graph(model.graph),
        opsets={
            "" if domain == "ai.onnx" else domain: version
            for domain, version in model.opset_imports.items()
        },
        ir_version=model.ir_version,
        functions=tuple(
            freeze_function(ir.serde.serialize_function(function))
            for function in model.functions.values()
        ),
        metadata=dict(model.metadata_props),
    )


def frozen_node(node: ir.Node) -> FrozenNode:
    return FrozenNode(
        node.op_type,
        tuple([(value.name or "") if value is not None else "" for value in node.inputs]),
        tuple([value.name or "" for value in node.outputs]),
        {name: _attribute(attr) for name, attr in node.attributes.items()},
        node.domain,
        node.name or "",
        node.overload,
    )


def value_type(value: ir.Value) -> TensorType:
    declared, shape = value.type, value.shape
    if declared is not None and type(declared) is not ir.TensorType:
        return freeze_type(ir.serde.serialize_value(value).type)
    return TensorType(
        None if declared is None else dtype_name(declared.dtype),
        None
        if shape is None
        else tuple([dim if isinstance(dim, int) else dim.value or None for dim in shape.dims]),
    )


def tensor_constant(tensor: ir.TensorProtocol) -> Constant:
    """The one `Constant` of a tensor, so that its digest and analyses outlive each pass."""
    cached: Constant | None = tensor.meta.get(_CACHE_KEY)
    if cached is None:
        if isinstance(tensor, ir.serde.TensorProtoTensor):
            cached = Constant(tensor.raw)
        elif isinstance(tensor, ir.ExternalTensor):
            cached = Constant(ir.serde.serialize_tensor(tensor), Path(tensor.base_dir))
        elif isinstance(tensor, ir.Tensor) and tensor.numpy().dtype.kind in "biuf":
            cached = Constant(tensor.numpy())
        else:
            cached = Constant(ir.serde.serialize_tensor(tensor))
        tensor.meta[_CACHE_KEY] = cached
    return cached


def _attribute(attr: ir.Attr) -> Any:
    value = attr.value
    if attr.type in _SCALARS and isinstance(value, int | float | str):
        return value
    if attr.type in _LISTS and value:
        return tuple(value)
    if attr.is_ref():
        return freeze_attribute(ir.serde.serialize_reference_attribute(attr))
    if attr.type == ir.AttributeType.TENSOR:
        return tensor_constant(value)
    if attr.type == ir.AttributeType.GRAPH:
        return _graph(value)
    return freeze_attribute(ir.serde.serialize_attribute(attr))


def _graph(graph: ir.Graph) -> FrozenGraph:
    nodes = list(graph)
    inner = [*graph.initializers.values(), *(value for node in nodes for value in node.outputs)]
    declared = (
        Declaration(value.name, value_type(value))
        for value in inner
        if value.name and not (value.is_graph_output() or value.is_graph_input())
    )
    return FrozenGraph(
        nodes=tuple([frozen_node(node) for node in nodes]),
        inputs=tuple(Declaration(value.name or "", value_type(value)) for value in graph.inputs),
        outputs=tuple(Declaration(value.name or "", value_type(value)) for value in graph.outputs),
        value_info=tuple([entry for entry in declared if entry.type != UNKNOWN]),
        initializers=tuple(
            (name, tensor_constant(value.const_value))
            for name, value in graph.initializers.items()
            if value.const_value is not None
        ),
        annotations={
            value.name: entries
            for value in (*graph.inputs, *inner)
            if value.name and (entries := annotations_of(value))
        },
        name=graph.name or "",
    )
