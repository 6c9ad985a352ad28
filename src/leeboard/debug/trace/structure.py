"""What the graphs alone say about which tensor is which: twins, origins, roles and depths."""

from collections.abc import Mapping
from typing import Literal

from leeboard.debug.trace.feeds import paired_by_name
from leeboard.graph.frozen import FrozenGraph, FrozenNode
from leeboard.graph.views import origins
from leeboard.ops.catalogue import has, is_hardware, kind
from leeboard.ops.traits import Trait

Role = Literal["product", "quantiser"]

# The products that onnxruntime's optimiser makes, which the catalogue does not know.
_FUSED_PRODUCTS = ("FusedConv", "FusedGemm", "FusedMatMul")


def role(node: FrozenNode) -> Role | None:
    """The node's role, if it has one that survives every flow, up to scale and layout."""
    if _is_product(node):
        return "quantiser" if is_hardware(node) and len(node.inputs) > 2 else "product"
    gives_levels = has(node, Trait.LEVELS) or kind(node) in ("Thresholding", "Sign")
    return "quantiser" if gives_levels or kind(node) == "DequantizeLinear" else None


def _is_product(node: FrozenNode) -> bool:
    return has(node, Trait.PRODUCT) or node.op_type in (*_FUSED_PRODUCTS, "XnorPopcountMatMul")


def quantiser_chain(graph: FrozenGraph, node: FrozenNode) -> list[FrozenNode]:
    """The nodes of the quantiser that ends in `node`: QCDQ spreads one over up to three."""
    chain = [node]
    while kind(chain[0]) in ("DequantizeLinear", "Clip"):
        maker = graph.producers.get(chain[0].inputs[0])
        if maker is None or kind(maker) not in ("QuantizeLinear", "Clip"):
            break
        chain.insert(0, maker)
    return chain


def depths(graph: FrozenGraph) -> dict[str, int]:
    """For each tensor that depends on an input, the most products on a path to it."""
    found = dict.fromkeys((name for name, _ in graph.fed_inputs), 0)
    for node in graph.nodes:
        if known := [found[name] for name in node.reads if name in found]:
            found.update(dict.fromkeys(node.outputs, max(known) + _is_product(node)))
    return found


def lowering(graph: FrozenGraph) -> tuple[bool, int]:
    """Sorts graphs from the float source to the integer one."""
    is_lowered = bool(origins(graph)) or any(map(is_hardware, graph.nodes))
    scaling = Trait.ARITHMETIC | Trait.NORMALISES | Trait.QUANTISER
    scalings = sum(has(node, scaling) and not has(node, Trait.COMPARES) for node in graph.nodes)
    return is_lowered, -scalings


def output_pairs(a: FrozenGraph, b: FrozenGraph) -> dict[str, str]:
    if len(a.outputs) != len(b.outputs):
        return {name: name for name, _ in a.outputs if name in dict(b.outputs)}
    places = paired_by_name(a.outputs, b.outputs)
    return {name: b.outputs[place].name for (name, _), place in zip(a.outputs, places)}


def twins(a: FrozenGraph, b: FrozenGraph) -> dict[str, str] | None:
    """B's tensor for each of A's, if both wire the same ops in the same way, FIFOs aside."""
    pending = list(output_pairs(a, b).items())
    pairs: dict[str, str] = {}
    seen = set(pending)
    for ours, theirs in pending:
        left, right = a.producers.get(ours), b.producers.get(theirs)
        if left and right and _alike(left, right, ours, theirs):
            pairs = dict(zip(left.outputs, right.outputs)) | pairs
            earlier = list(zip(left.reads, right.reads))
        elif left and left.inputs and has(left, Trait.COPIES):
            earlier = [(left.inputs[0], theirs)]
        elif right and right.inputs and has(right, Trait.COPIES):
            earlier = [(ours, right.inputs[0])]
        elif left or right or (ours in a.constants) != (theirs in b.constants):
            return None
        else:
            continue
        pending.extend(pair for pair in earlier if pair not in seen)
        seen.update(earlier)
    return pairs | output_pairs(a, b) if pairs else None


def _alike(left: FrozenNode, right: FrozenNode, ours: str, theirs: str) -> bool:
    return (kind(left), len(left.reads)) == (kind(right), len(right.reads)) and (
        has(left, Trait.COPIES) or left.outputs.index(ours) == right.outputs.index(theirs)
    )


def edited_nodes(a: FrozenGraph, b: FrozenGraph, pairs: Mapping[str, str]) -> int:
    """How many of the twins differ in a constant or an attribute."""
    return sum(
        left.attrs != right.attrs
        or [*map(a.constants.get, left.inputs)] != [*map(b.constants.get, right.inputs)]
        for left in a.nodes
        if left.outputs and (right := b.producers.get(pairs.get(left.outputs[0], "")))
    )


def output_node(graph: FrozenGraph) -> FrozenNode | None:
    """The node that computes the first output's values, behind any that only move them."""
    node = graph.producers.get(graph.outputs[0].name)
    for _ in graph.nodes:
        if node is None or not has(node, Trait.REORDERS) or not node.inputs:
            break
        node = graph.producers.get(node.inputs[0])
    return node
