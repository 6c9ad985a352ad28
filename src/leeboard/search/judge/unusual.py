"""The traits of a graph that some flows never produce. `EXCUSES` says for whom they count."""

from collections.abc import Iterator

from leeboard.graph import annotations
from leeboard.graph.dtypes import is_float
from leeboard.graph.frozen import UNKNOWN, FrozenGraph, FrozenModel, FrozenNode
from leeboard.ops.catalogue import has, is_hardware, kind
from leeboard.ops.registry import HARDWARE_DOMAIN, base_op_type
from leeboard.ops.traits import Trait
from leeboard.search.generate.layouts import computed, needed_layout, true_layouts
from leeboard.search.generate.space import USUAL_OPSETS

# The attributes that PyTorch's exporter always writes, though ONNX has a default for them.
_WRITTEN = {
    "Conv": "kernel_shape strides dilations group",
    "ConvTranspose": "kernel_shape strides dilations group",
    "MaxPool": "strides pads",
    "AveragePool": "strides pads",
    "Gemm": "alpha beta transB",
    "Transpose": "perm",
    "Resize": "mode",
    "Pad": "mode",
    "LayerNormalization": "axis",
    "Flatten": "axis",
    "Softmax": "axis",
    "LogSoftmax": "axis",
    "Gather": "axis",
    "Split": "axis",
    "TopK": "axis",
    "ArgMax": "axis",
}


def unusual_traits(model: FrozenModel) -> frozenset[str]:
    # Steering, sorting and shrinking all ask, and a frozen graph never changes.
    memo = vars(model.graph)
    if "unusual_traits" not in memo:
        memo["unusual_traits"] = _traits_of(model.graph)
    return frozenset(memo["unusual_traits"])


def _traits_of(graph: FrozenGraph) -> frozenset[str]:
    live = dict.fromkeys(computed(graph))
    found = {trait for node in graph.nodes for trait in _of_node(graph, node, live)}
    dtypes = {declared.dtype for declared in graph.declared.values()}
    found.update(dtype for dtype in ("float16", "float64") if dtype in dtypes)
    for name in live:
        dtype, shape, _ = graph.declared.get(name, UNKNOWN)
        if is_float(dtype) and shape is not None and not 2 <= len(shape) <= 4:
            found.add("other-ranks" if shape else "rank-0")
    ports = [port for _, port in graph.fed_inputs]
    # Labels and tokens are int64, and are no images.
    integers = [port for port in ports if not is_float(port.dtype)]
    if any(port.dtype != "int64" or len(port.shape or ()) > 3 for port in integers):
        found.add("integer-data")
    if ports and all((port.shape or (1,))[0] != 1 for port in ports if port.shape != ()):
        found.add("batches")
    if any(len({id(n) for n in graph.consumers.get(name, ())}) > 1 for name in graph.constants):
        found.add("shared-constants")
    images = {name for name, layout in true_layouts(graph).items() if len(layout) == 4}
    # Where nodes disagree on an image's layout, it can have no true annotation.
    bound = (node.outputs[0] for node in graph.nodes if needed_layout(graph, node))
    images.update(
        n for n in bound if n in live and len(graph.declared.get(n, UNKNOWN).shape or ()) == 4
    )
    if any(annotations.LAYOUT not in graph.annotations.get(name, ()) for name in images):
        found.add("missing-layouts")
    return frozenset(found)


def _of_node(graph: FrozenGraph, node: FrozenNode, live: dict[str, None]) -> Iterator[str]:
    name, operands = kind(node), [each for each in node.inputs if each]
    result = graph.declared.get(node.outputs[0], UNKNOWN) if node.outputs else UNKNOWN
    wanted = _WRITTEN.get(name, "").split()
    if has(node, Trait.PRODUCT) and "strides" in wanted:
        wanted.append("auto_pad" if "auto_pad" in node.attrs else "pads")
    is_even_split = name == "Split" and len(operands) < 2 and "split" not in node.attrs
    if is_even_split or not node.attrs.keys() >= set(wanted):
        yield "omitted-defaults"
    if node.attrs.get("auto_pad", "NOTSET") != "NOTSET":
        yield "automatic-padding"
    if node.subgraphs:
        yield "subgraphs"
    if node.domain == "onnx.brevitas":
        yield "old-domains"
    if len({*operands} & live.keys()) < sum(each in live for each in operands):
        yield "repeated-inputs"
    if not any(each in graph.consumers or each in dict(graph.outputs) for each in node.outputs):
        yield "dead-nodes"
    if live.keys().isdisjoint(operands):
        # Weights stay behind their quantiser, and the Transpose after it, until they are folded.
        sources = [graph.producers.get(each) for each in operands]
        is_weights = any(has(each, Trait.LEVELS) for each in (node, *sources))
        if not is_weights or node.outputs[0] not in graph.consumers:
            yield "unfolded-constants"
    elif name == "Concat":
        joins_samples = node.attrs.get("axis") in (0, -len(result.shape or ()))
        if is_float(result.dtype) and (joins_samples or len(operands) < 2):
            yield "odd-operands"
    elif has(node, Trait.PRODUCT) and has(node, Trait.CHANNELS_FIRST) and operands[1] in live:
        yield "odd-operands"
    elif has(node, Trait.RANKS):
        if not is_float(graph.declared.get(operands[0], UNKNOWN).dtype):
            yield "integer-data"
    elif has(node, Trait.ARITHMETIC | Trait.PRODUCT | Trait.TOTALS) and not is_hardware(node):
        if result.dtype and not is_float(result.dtype):
            yield "integer-data"
        data = [graph.declared.get(each, UNKNOWN).shape for each in operands if each in live]
        widens = has(node, Trait.ELEMENTWISE) and len(data) == 1 and data[0] != result.shape
        is_sorted = name not in ("Add", "Mul", "MatMul") or operands[0] not in graph.constants
        matrices = [
            graph.declared.get(each, UNKNOWN).shape for each in operands if each not in live
        ]
        is_stack = name == "MatMul" and any(len(shape or ()) != 2 for shape in matrices)
        if widens or is_stack or not is_sorted:
            yield "odd-operands"


def kept_preconditions(model: FrozenModel) -> frozenset[str]:
    """The preconditions that a graph plainly meets, whatever its recipe let it break."""
    graph = model.graph
    nodes = [node for each in graph.walk() for node in each.nodes]
    constants = [node for node in nodes if node.op_type == "Constant"]
    is_usual = model.opsets.get("") in USUAL_OPSETS
    shapes = (graph.declared.get(name, UNKNOWN).shape for name in graph.producers)
    holds = {
        "undeclared-shapes": None not in shapes,
        "unnamed-nodes": all(node.name for node in nodes),
        "initializer-inputs": len(graph.fed_inputs) == len(graph.inputs),
        "other-opsets": is_usual and all("value" in node.attrs for node in constants),
        "constant-nodes": not constants,
        "dynamic-dims": all(port.static_shape is not None for _, port in graph.fed_inputs),
        "unmatched-widths": sum(map(is_hardware, nodes)) < 2,
    }
    return frozenset(name for name, is_kept in holds.items() if is_kept)


def stages_of(model: FrozenModel) -> frozenset[str]:
    """The kinds of node in a graph, by how far along a FINN flow they come."""
    return frozenset(map(_stage, model.graph.nodes))


def _stage(node: FrozenNode) -> str:
    if not is_hardware(node):
        return "host-nodes"
    is_generic = node.domain == HARDWARE_DOMAIN and base_op_type(node.op_type) == node.op_type
    return "generic-layers" if is_generic else "specialised-layers"
