"""The bridge to GraphSurgeon, whose own round trip drops annotations and metadata.

Each tensor carries its annotations with it while the user's code runs, so they follow a rename.
"""

import sys
from typing import Any

import onnx
import onnx_graphsurgeon as gs

from leeboard.graph.io import nested_graphs
from leeboard.graph.to_proto import copy_proto

_ANNOTATIONS = "leeboard_annotations"
_SHELL = "leeboard_shell"
# GraphSurgeon raises on an empty list attribute, so one crosses as a string that names its type.
_EMPTY_LIST = b"leeboard-empty-list:"
_LIST_FIELDS: dict[int, str] = {
    onnx.AttributeProto.INTS: "ints",
    onnx.AttributeProto.FLOATS: "floats",
    onnx.AttributeProto.STRINGS: "strings",
}


def to_surgeon(model: onnx.ModelProto, library: Any = None) -> Any:
    """`library` is a copy of GraphSurgeon that a tool carries within itself."""
    model = copy_proto(model)
    for attr in _attributes(model.graph):
        if attr.type in _LIST_FIELDS and not getattr(attr, _LIST_FIELDS[attr.type]):
            attr.s, attr.type = _EMPTY_LIST + b"%d" % attr.type, attr.STRING
    graph = (library or gs).import_onnx(model)
    tensors = graph.tensors()
    for annotation in model.graph.quantization_annotation:
        if annotation.tensor_name in tensors:
            setattr(tensors[annotation.tensor_name], _ANNOTATIONS, annotation)
    return keep_shell(graph, model)


def keep_shell(graph: Any, model: onnx.ModelProto) -> Any:
    """The graph, which will be exported with the model's IR version and metadata."""
    shell = onnx.ModelProto(
        ir_version=model.ir_version,
        doc_string=model.doc_string or None,
        domain=model.domain or None,
    )
    shell.metadata_props.extend(model.metadata_props)
    setattr(graph, _SHELL, shell)
    return graph


def from_surgeon(graph: Any) -> onnx.ModelProto:
    library = sys.modules.get(type(graph).__module__.removesuffix(".ir.graph"), gs)
    model: onnx.ModelProto = getattr(library, "export_onnx", gs.export_onnx)(
        graph, do_type_check=False
    )
    if shell := vars(graph).get(_SHELL):
        model.MergeFrom(shell)
    for name, tensor in graph.tensors().items():
        if annotation := vars(tensor).get(_ANNOTATIONS):
            restored = model.graph.quantization_annotation.add()
            restored.CopyFrom(annotation)
            restored.tensor_name = name
    for attr in _attributes(model.graph):
        if attr.type == attr.STRING and attr.s.startswith(_EMPTY_LIST):
            kind = int(attr.s.removeprefix(_EMPTY_LIST))
            attr.CopyFrom(onnx.helper.make_attribute(attr.name, [], attr_type=kind))
    return model


def _attributes(graph: onnx.GraphProto) -> list[onnx.AttributeProto]:
    return [attr for each in nested_graphs(graph) for node in each.node for attr in node.attribute]
