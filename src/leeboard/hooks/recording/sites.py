"""Where a transformation changed a graph, and what tells one such place from another."""

import re
from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xxhash

from leeboard.graph.constant import Constant
from leeboard.graph.dtypes import is_float
from leeboard.graph.frozen import UNKNOWN, FrozenGraph, FrozenNode
from leeboard.graph.traversal import breadth_first, downstream, upstream

# A change that runs through a whole network is recorded in pieces of this many nodes.
_MOST_CHANGED = 5


def changed_nodes(before: FrozenGraph, after: FrozenGraph, *, annotations: bool) -> list[int]:
    """The places of the nodes that are gone or rewired, or have other attributes or constants.

    With `annotations`, also of those whose names, or whose tensors' types or annotations, changed.
    """
    kept = {_state(after, node, annotations) for node in after.nodes}
    states = (_state(before, node, annotations) for node in before.nodes)
    return [place for place, state in enumerate(states) if state not in kept]


def _state(graph: FrozenGraph, node: FrozenNode, annotations: bool) -> Hashable:
    # A constant counts by its value: qonnx's clean-up renames one that has several readers.
    operands = tuple(_plain(graph.constants.get(name, name)) for name in node.inputs)
    attrs = frozenset((key, _plain(value)) for key, value in node.attrs.items())
    state = node.op_type, node.domain, operands, node.outputs, attrs
    if not annotations:
        return state
    tensors = (*node.inputs, *node.outputs)
    notes = [
        (graph.declared.get(n), *sorted(graph.annotations.get(n, {}).items())) for n in tensors
    ]
    return state, node.name, *notes


def _plain(value: object) -> Hashable:
    if isinstance(value, Constant):
        return value.dtype, value.shape, value.digest
    if isinstance(value, FrozenGraph):
        return tuple(_state(value, node, False) for node in value.nodes)
    return tuple(map(_plain, value)) if isinstance(value, tuple) else repr(value)


class Neighbourhoods:
    """The nodes of a graph that touch each other, by their places."""

    def __init__(self, graph: FrozenGraph) -> None:
        self.graph = graph
        self._places = {id(node): place for place, node in enumerate(graph.nodes)}
        self._varying = downstream(graph, dict(graph.fed_inputs))

    def beside(self, place: int) -> list[int]:
        """The nodes that produce or read a tensor of this one."""
        graph, node = self.graph, self.graph.nodes[place]
        tensors = [name for name in (*node.reads, *node.outputs) if name not in graph.constants]
        producers = [graph.producers[name] for name in tensors if name in graph.producers]
        readers = [reader for name in tensors for reader in graph.consumers.get(name, ())]
        return [self._places[id(each)] for each in (*producers, *readers)]

    def around(self, places: Collection[int], steps: int) -> frozenset[int]:
        """The nodes within `steps` of these, and those that compute their constant operands."""
        region = set(places)
        for _ in range(steps):
            region |= {other for place in region for other in self.beside(place)}
        reads = {name for place in region for name in self.graph.nodes[place].reads}
        fixed = upstream(self.graph, reads - self._varying)
        return frozenset(region | {self._places[id(self.graph.producers[name])] for name in fixed})


@dataclass(frozen=True)
class Site:
    """A few connected nodes that a transformation changed.

    Two sites with the same `structure` have the same ops, wired alike. If their `variant` is the
    same too, they differ only in names, in sizes, and in values of the same kind.
    """

    near: Neighbourhoods
    places: tuple[int, ...]

    @cached_property
    def nodes(self) -> list[FrozenNode]:
        return [self.near.graph.nodes[place] for place in sorted(self.near.around(self.places, 1))]

    @cached_property
    def structure(self) -> str:
        graph, numbers = self.near.graph, dict[str, int]()

        def role(name: str) -> object:
            return "constant" if name in graph.constants else numbers.setdefault(name, len(numbers))

        wiring = [(n.op_type, [*map(role, n.inputs)], [*map(role, n.outputs)]) for n in self.nodes]
        ops = "-".join(graph.nodes[place].op_type for place in sorted(self.places)[:3])
        return f"{re.sub(r'[^A-Za-z0-9-]', '', ops)[:60]}_{_digest(wiring)}"

    @cached_property
    def variant(self) -> str:
        graph = self.near.graph
        traits: list[object] = []
        for node in self.nodes:
            traits.append(sorted((key, _kind_of(value)) for key, value in node.attrs.items()))
            for name in (*node.inputs, *node.outputs):
                dtype, shape, _ = graph.declared.get(name, UNKNOWN)
                notes = sorted(graph.annotations.get(name, {}).items())
                ones = shape and [dim == 1 for dim in shape]
                traits.append((dtype, ones, notes, _kind_of(graph.constants.get(name))))
        return _digest(traits)


def sites_of(graph: FrozenGraph, changed: Collection[int]) -> Iterator[Site]:
    near, left = Neighbourhoods(graph), set(changed)
    while left:
        joined = breadth_first(
            [min(left)], lambda place: filter(left.__contains__, near.beside(place))
        )
        left.difference_update(joined[:_MOST_CHANGED])
        yield Site(near, tuple(joined[:_MOST_CHANGED]))


def _kind_of(value: object) -> object:
    """Small integers are strides, pads and axes; of other numbers, only the signs matter."""
    if isinstance(value, Constant):
        if is_float(value.dtype):
            return bool(np.any(value.array < 0)), bool(np.any(value.array > 0))
        return _kind_of(tuple(value.array.ravel()[:8].tolist()))
    if isinstance(value, tuple):
        return tuple(map(_kind_of, value))
    if isinstance(value, FrozenGraph):
        return tuple(node.op_type for node in value.nodes)
    if isinstance(value, float):
        return value < 0, value > 0, value == 1
    return min(value, 4) if isinstance(value, int) else value


def _digest(traits: object) -> str:
    return xxhash.xxh32_hexdigest(ascii(traits).encode())
