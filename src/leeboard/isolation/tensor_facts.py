"""The separate things that a graph says about one tensor, read from live protobuf messages.

The tracer watches one of them for each finding, and blames the line that gives it its last value.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import onnx
import xxhash

from leeboard.graph.annotations import DATATYPE, LAYOUT, SPARSITY
from leeboard.graph.from_proto import freeze_type
from leeboard.graph.io import nested_graphs


class Parts(NamedTuple):
    """The messages of a model; or loose ones, which a pass has made and not yet put in a graph."""

    nodes: Sequence[onnx.NodeProto] = ()
    declarations: Sequence[onnx.ValueInfoProto] = ()
    initializers: Sequence[onnx.TensorProto] = ()
    annotations: Sequence[onnx.TensorAnnotation] = ()
    interface: Sequence[str] = ()
    imports: Sequence[str] = ()


# Whatever is absent reads as empty.
Fact = Callable[[Parts, str], object]


def parts_of(model: onnx.ModelProto, nested: bool) -> Parts:
    """Looking for subgraphs is slow, so it is done only where `nested` says that there are some."""
    main = model.graph
    graphs = list(nested_graphs(main)) if nested else [main]
    constants = {tensor.name for tensor in main.initializer}
    return Parts(
        [node for owner in (*graphs, *model.functions) for node in owner.node],  # type: ignore[attr-defined]
        [info for graph in graphs for info in (*graph.input, *graph.output, *graph.value_info)],
        [tensor for graph in graphs for tensor in graph.initializer],
        [entry for graph in graphs for entry in graph.quantization_annotation],
        [info.name for info in (*main.input, *main.output) if info.name not in constants],
        [entry.domain for entry in model.opset_import],
    )


def dtype(parts: Parts, name: str) -> object:
    return sorted({i.type.tensor_type.elem_type for i in parts.declarations if i.name == name})


def shape(parts: Parts, name: str) -> object:
    shapes = {freeze_type(info.type).shape for info in parts.declarations if info.name == name}
    return sorted(shapes, key=repr)


def constant(parts: Parts, name: str) -> object:
    return [_contents(tensor) for tensor in parts.initializers if tensor.name == name]


def _contents(tensor: onnx.TensorProto) -> object:
    values = tensor.raw_data or onnx.numpy_helper.to_array(tensor).tobytes()
    return tensor.data_type, tuple(tensor.dims), xxhash.xxh3_64_intdigest(values)


def _annotation(key: str) -> Fact:
    def fact(parts: Parts, name: str) -> object:
        own = (entry for entry in parts.annotations if entry.tensor_name == name)
        pairs = (pair for entry in own for pair in entry.quant_parameter_tensor_names)
        return [pair.value for pair in pairs if pair.key == key]

    return fact


def _operation(node: onnx.NodeProto) -> object:
    settings = [a.SerializeToString() for a in node.attribute if a.type != a.GRAPH]
    return node.op_type, node.domain, sorted(settings)


def producer(parts: Parts, name: str) -> object:
    return [_operation(node) for node in parts.nodes if name in node.output]


def operands(parts: Parts, name: str) -> list[str]:
    return [tensor for node in parts.nodes if name in node.output for tensor in node.input]


def parameters(parts: Parts, name: str) -> object:
    read = operands(parts, name)
    return [_contents(tensor) for tensor in parts.initializers if tensor.name in read]


def readers(parts: Parts, name: str) -> object:
    return [_operation(node) for node in parts.nodes if name in node.input]


def interface(parts: Parts, _name: str) -> object:
    return parts.interface


def imports(parts: Parts, _name: str) -> object:
    return parts.imports


def unimported(parts: Parts, _name: str) -> object:
    return sorted({node.domain for node in parts.nodes} - {"", *parts.imports})


def order(parts: Parts, _name: str) -> object:
    return [node.op_type for node in parts.nodes]


datatype, layout, sparsity = map(_annotation, (DATATYPE, LAYOUT, SPARSITY))

# The facts that these rules are about, which are tried before any other.
_SUBJECTS: dict[str, tuple[Fact, ...]] = {
    "dtype-drift initializer-dtype": (dtype, constant),
    "shape-drift invalid-dim dynamic-dim-frozen": (shape, constant),
    "datatype-drift stream-datatype unknown-datatype accumulator-too-narrow": (datatype,),
    "layout-drift layout-mismatch": (layout,),
    "annotation-lost annotation-unsound": (datatype, layout, sparsity),
    "io-renamed interface-changed": (interface, dtype, shape),
    "value-change threshold-type thresholds-misrounded thresholds-unsorted": (constant, parameters),
    "opset-import": (unimported, imports, producer),
    "unsorted-nodes graph-cycle thresholds-unsorted": (order,),
}
_OTHERS = producer, constant, parameters, operands, dtype, shape, datatype, layout, readers


def facts_for(rule: str) -> list[Fact]:
    """The facts that may have caused a finding of this rule, the likeliest first."""
    likely = [fact for rules, facts in _SUBJECTS.items() if rule in rules.split() for fact in facts]
    return list(dict.fromkeys([*likely, *_OTHERS, interface]))
