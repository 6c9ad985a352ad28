"""Curves: elementwise ops that fork and join, or are not monotone, but have one computed input."""

import heapq

import onnx_ir as ir

from leeboard.graph.annotations import ORIGIN, annotations_of
from leeboard.graph.ir_values import static_shape
from leeboard.ops.catalogue import has, is_hardware
from leeboard.ops.traits import Trait
from leeboard.passes.streamline.affine import Clipped, clipped_form, is_scaling
from leeboard.passes.streamline.chain import Chain, data_input, nearest_chain
from leeboard.passes.streamline.integers import is_integer_stream

# No activation is spelt out in more nodes than this, and a search ends there.
_MOST_NODES = 64


def elementwise_inputs(node: ir.Node | None) -> list[ir.Value]:
    """The computed inputs of a node that can be part of a curve; none for any other node."""
    if node is None or is_hardware(node) or not has(node, Trait.ELEMENTWISE):
        return []
    # The constants of QuantizeLinear lie along an axis, and do not broadcast.
    if has(node, Trait.QUANTISER) and data_input(node) is None:
        return []
    computed = [value for value in node.inputs if value is not None and value.const_value is None]
    shape = static_shape(node.outputs[0])
    alike = shape and len(node.outputs) == 1 and all(static_shape(v) == shape for v in computed)
    return computed if alike else []


def curve_of(value: ir.Value) -> Chain | None:
    """The ops from the nearest tensor of which `value` is a function, if they are no monotone
    chain. The root is an integer tensor, unless elementwise ops lead back to none.
    """
    depths = _depths(value)
    frontier, seen = [(-depths[value], id(value), value)], {value}
    nodes: list[ir.Node] = []
    found = None
    while frontier:
        current = heapq.heappop(frontier)[2]
        if not frontier and not all(map(data_input, nodes)):
            found = Chain(current, tuple(reversed(nodes)))
        # Levels end the search. Other integers may be a product that lies within the curve.
        is_root = found or ORIGIN in annotations_of(current)
        if not frontier and is_integer_stream(current) and is_root:
            break
        node = current.producer()
        if node is None or not (sources := elementwise_inputs(node)) or len(nodes) > _MOST_NODES:
            break
        nodes.append(node)
        for source in set(sources) - seen:
            seen.add(source)
            heapq.heappush(frontier, (-depths.get(source, 0), id(source), source))
    return found


def _depths(value: ir.Value) -> dict[ir.Value, int]:
    """For the tensors near `value`, numbers that rise along every elementwise op."""
    depths: dict[ir.Value, int] = {}

    def visit(each: ir.Value, reach: int) -> int:
        if each not in depths:
            sources = elementwise_inputs(each.producer()) if reach else []
            for source in sources:
                visit(source, reach - 1)
            depths[each] = len(depths) + 1
        return depths[each]

    visit(value, _MOST_NODES)
    return depths


def function_of_integers(value: ir.Value) -> Chain | None:
    """The chain or the curve from an integer tensor to `value`, if there is one."""
    chain: Chain | None = nearest_chain(value)
    if chain is not None and not is_integer_stream(chain.root):
        chain = curve_of(value)
    return chain if chain is not None and is_integer_stream(chain.root) else None


def split_scaling(curve: Chain) -> tuple[Clipped, Chain]:
    """The scales and offsets that the whole curve starts with, and the curve after those."""
    rest = curve
    while rest.nodes[1:] and is_scaling(first := rest.nodes[0]) and data_input(first):
        if any(rest.root in node.inputs for node in rest.nodes[1:]):
            break
        if clipped_form(Chain(rest.root, (first,))) is None:
            break
        rest = Chain(first.outputs[0], rest.nodes[1:])
    form = clipped_form(Chain(curve.root, curve.nodes[: len(curve.nodes) - len(rest.nodes)]))
    assert form is not None
    return form, rest
