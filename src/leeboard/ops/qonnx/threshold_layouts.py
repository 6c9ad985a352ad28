"""The channel axis of a MultiThreshold on a tensor of rank 3 that has no `data_layout`.

It is axis 1 in the qonnx that FINN pins and axis 2 in qonnx 1.0, and files do not say which wrote
them. So it is read from the graph: the shapes, the layout annotations, and the ops nearby.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache

import onnx

from leeboard.graph.annotations import declared_layout
from leeboard.graph.frozen import UNKNOWN, FrozenGraph, FrozenModel, FrozenNode, TensorType
from leeboard.ops.catalogue import has
from leeboard.ops.infer import infer_node, merge_types
from leeboard.ops.traits import Trait
from leeboard.support.errors import LeeboardError

LAYOUTS = {1: "NCW", 2: "NWC"}
# How many tensors on either side of the thresholds are looked at.
_REACH = 16


def threshold_axes(model: FrozenModel) -> dict[str, int | None]:
    """By the name of its output: each such node's channel axis, or None if nothing shows it."""
    graph = model.graph
    nodes = [node for node in graph.nodes if _has_no_layout(node)]
    types = graph.declared
    if any(types.get(name, UNKNOWN).shape is None for node in nodes for name in node.inputs):
        types = _derived_types(model)
    axes: dict[str, int | None] = {}
    for node in nodes:
        shape, table = (types.get(name, UNKNOWN).shape or () for name in node.inputs)
        if len(shape) == 3 and len(table) == 2 and table[0] != 1:
            fitting = [n for n in LAYOUTS if shape[n] == table[0] or not isinstance(shape[n], int)]
            if len(fitting) == 1:
                axes[node.outputs[0]] = fitting[0]
            elif fitting:
                shown = (axis for axis in _evidence(node, graph, types) if axis in LAYOUTS)
                axes[node.outputs[0]] = next(shown, None)
    return axes


def with_threshold_layouts(model: FrozenModel) -> FrozenModel:
    """The model with those layouts filled in; where nothing shows one, as the installed qonnx."""
    if not (axes := threshold_axes(model)):
        return model

    def completed(node: FrozenNode) -> FrozenNode:
        if not _has_no_layout(node) or node.outputs[0] not in axes:
            return node
        layout = LAYOUTS[axes[node.outputs[0]] or _installed_axis()]
        return node._replace(attrs={**node.attrs, "data_layout": layout})

    nodes = tuple(map(completed, model.graph.nodes))
    return replace(model, graph=replace(model.graph, nodes=nodes))


def _has_no_layout(node: FrozenNode) -> bool:
    is_whole = node.op_type == "MultiThreshold" and len(node.inputs) == 2 and bool(node.outputs)
    return is_whole and not node.attrs.get("data_layout")


@cache
def _installed_axis() -> int:
    from qonnx.custom_op.general.multithreshold import MultiThreshold

    return 1 if MultiThreshold(onnx.NodeProto()).get_nodeattr("data_layout") else 2


def _derived_types(model: FrozenModel) -> Mapping[str, TensorType]:
    graph, types = model.graph, dict(model.graph.declared)
    for node in graph.nodes:
        with suppress(LeeboardError):
            derived = infer_node(node, types, graph.constants, model.opsets)
            for name, found in zip(node.outputs, derived):
                types[name] = merge_types(types.get(name, UNKNOWN), found)
    return types


def _evidence(
    node: FrozenNode, graph: FrozenGraph, types: Mapping[str, TensorType]
) -> Iterator[int]:
    """The axes that the graph takes for the channels, most telling first."""
    for name in (node.inputs[0], node.outputs[0]):
        if "C" in (layout := declared_layout(graph, name) or ()) and len(layout) == 3:
            yield layout.index("C")
    for name, upstream in ((node.inputs[0], True), (node.outputs[0], False)):
        # Each tensor on the way, and for each of its axes, that axis of the thresholds' input.
        pending: list[tuple[str, tuple[int, ...]]] = [(name, (0, 1, 2))]
        for name, axes in (pending[place] for place in range(_REACH) if place < len(pending)):
            nearby = [graph.producers.get(name)] if upstream else graph.consumers.get(name, [])
            for other in filter(None, nearby):
                yield from (axes[axis] for axis in _channel_axes(other, graph))
                ends = [each for each in other.inputs if each not in graph.constants]
                ends = ends if upstream else list(other.outputs)
                perm = other.attrs.get("perm", (2, 1, 0))
                if other.op_type == "Transpose" and sorted(perm) == [0, 1, 2]:
                    order = [perm.index(axis) if upstream else perm[axis] for axis in range(3)]
                    pending += [(end, tuple(axes[axis] for axis in order)) for end in ends]
                else:
                    same = types.get(name, UNKNOWN).shape
                    pending += [(e, axes) for e in ends if types.get(e, UNKNOWN).shape == same]


def _channel_axes(node: FrozenNode, graph: FrozenGraph) -> list[int]:
    """The axis that a node takes for the channels of a tensor of rank 3, if it has one."""
    layout = node.attrs.get("data_layout")
    if has(node, Trait.CHANNELS_FIRST):
        return [1]
    if has(node, Trait.CHANNELS_LAST | Trait.PRODUCT) or node.op_type == "LayerNormalization":
        return [2]
    if node.op_type == "MultiThreshold":
        return [min(layout.index("C"), 2)] if isinstance(layout, str) and "C" in layout else []
    constants = [graph.constants[name] for name in node.inputs if name in graph.constants]
    shapes = [(1, 1, 1, *each.shape)[-3:] for each in constants if each.dtype == "float32"]
    varying = {axis for shape in shapes for axis in (1, 2) if shape[axis] > 1}
    return list(varying) if len(varying) == 1 else []
