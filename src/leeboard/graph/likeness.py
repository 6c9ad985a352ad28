"""Whether two models are the same, apart from what does not matter."""

from collections.abc import Hashable
from typing import Any

from leeboard.graph.constant import Constant
from leeboard.graph.frozen import FrozenGraph, FrozenModel, FrozenNode


def fingerprint(model: FrozenModel, *, names: bool = True) -> Hashable:
    """Equal for models that differ only in the order of declarations, constants and attributes.

    Without `names`, tensors count by where they first appear, and nodes by their place.
    """
    numbers: dict[str, int] = {}

    def label(name: str) -> Hashable:
        return name if names or not name else numbers.setdefault(name, len(numbers))

    def of_value(value: Any) -> Hashable:
        if isinstance(value, Constant):
            return value.dtype, value.shape, value.digest
        if isinstance(value, FrozenGraph):
            return of_graph(value)
        # As text, a NaN equals itself.
        return tuple(map(of_value, value)) if isinstance(value, tuple) else repr(value)

    def of_node(node: FrozenNode) -> Hashable:
        wiring = tuple(map(label, node.inputs)), tuple(map(label, node.outputs))
        attrs = tuple((key, of_value(node.attrs[key])) for key in sorted(node.attrs))
        return node.op_type, node.domain, node.name * names, wiring, attrs

    def of_graph(graph: FrozenGraph) -> Hashable:
        nodes = tuple(map(of_node, graph.nodes))
        ports = [tuple((label(n), t) for n, t in side) for side in (graph.inputs, graph.outputs)]
        constants = frozenset((label(name), of_value(v)) for name, v in graph.initializers)
        types = frozenset((label(name), found) for name, found in graph.declared.items())
        notes = frozenset(
            (label(name), entry)
            for name, each in graph.annotations.items()
            for entry in each.items()
        )
        return nodes, tuple(ports), constants, types, notes

    imports, metadata = frozenset(model.opsets.items()), frozenset(model.metadata.items())
    return of_graph(model.graph), imports, metadata, model.ir_version, len(model.functions)
