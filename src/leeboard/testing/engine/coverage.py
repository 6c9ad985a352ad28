"""Scoring a graph by how much it would show that no graph so far has.

Most faults need two things of one node at once: a zero operand that also broadcasts, or a float16
input and a bias. Making a graph costs far less than judging one, so several are made, and the one
with the most untried pairs of such facets, on nodes that the pass is likely to touch, is judged.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from leeboard.graph.constant import Constant
from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import UNKNOWN, FrozenGraph, FrozenNode
from leeboard.ops.registry import base_op_type

# The interest of an op that the pass does not name.
_BACKGROUND = 0.05
# What judging a graph costs apart from its nodes, in nodes.
_OVERHEAD = 4
_MOST_OPERANDS = 3


class Profile(NamedTuple):
    """The facets of one node, and their pairs, each as a number that stands for its op type too."""

    node: FrozenNode
    op_type: str
    rank: int
    facets: list[int]
    pairs: list[tuple[int, int]]


class Coverage:
    """`interest` is by op type, and may change as the search goes on."""

    def __init__(self, interest: Mapping[str, float]) -> None:
        self._interest = interest
        self._named = frozenset(op for op, each in interest.items() if each > 0.1)
        self._numbers: dict[Hashable, int] = {}
        self._pairs: Counter[tuple[int, int]] = Counter()
        self._tried: Counter[int] = Counter()
        self._touched: Counter[int] = Counter()

    def profile(self, graph: FrozenGraph) -> list[Profile]:
        profiles, numbers = [], self._numbers
        for node in graph.nodes:
            op_type = base_op_type(node.op_type)
            found = _facets(graph, node, self._named)
            facets = [numbers.setdefault((op_type, each), len(numbers)) for each in found]
            # What is learnt of a rank holds for other ops too.
            shape = graph.declared.get(node.outputs[0], UNKNOWN).shape
            rank = numbers.setdefault(len(shape or ()), len(numbers))
            pairs = list(combinations(sorted(facets), 2))
            profiles.append(Profile(node, op_type, rank, facets, pairs))
        return profiles

    def score(self, profiles: list[Profile]) -> float:
        total, pairs = 0.0, self._pairs
        for _, op_type, rank, facets, own in profiles:
            novelty = sum([0.4 ** pairs.get(pair, 0) for pair in own]) / len(own)
            # One facet with which the pass never acts is enough to stop it.
            odds = min(map(self._odds, facets)) * self._odds(rank) ** 0.5
            interest = max(self._interest.get(op_type, 0), _BACKGROUND) if self._named else 1
            total += interest * novelty * odds
        return total / (len(profiles) + _OVERHEAD)

    def record(self, profiles: list[Profile], touched: Collection[FrozenNode]) -> None:
        for node, _, rank, facets, pairs in profiles:
            self._pairs.update(pairs)
            self._tried.update((rank, *facets))
            if any(node is each for each in touched):
                self._touched.update((rank, *facets))

    def _odds(self, facet: int) -> float:
        return (self._touched[facet] + 0.7) / (self._tried[facet] + 1)


def _facets(graph: FrozenGraph, node: FrozenNode, named: frozenset[str]) -> Iterator[Hashable]:
    types = graph.declared
    first = types.get(node.inputs[0], UNKNOWN) if node.inputs else UNKNOWN
    result = types.get(node.outputs[0], UNKNOWN)
    readers = graph.consumers.get(node.outputs[0], ())
    yield "type", first.dtype
    yield "rank", len(first.shape or ())
    yield "operands", len(node.inputs)
    yield "reshapes", first.shape != result.shape, first.size is None
    yield "read", min(len(readers), 2), any(name in node.outputs for name, _ in graph.outputs)
    if readers and readers[0].op_type in named:
        yield "reader", readers[0].op_type
    if node.inputs and node.inputs[0] in graph.annotations:
        yield "annotated", all(name in graph.annotations for name in node.inputs)
    if "backend" not in node.attrs:
        yield from ((name, _attribute(name, value)) for name, value in node.attrs.items())
    for place, name in enumerate(node.reads[:_MOST_OPERANDS]):
        if len(graph.consumers[name]) > 1:
            yield place, "shared"
        if (constant := graph.constants.get(name)) is not None:
            yield place, constant.memo("kind", _kind_of_values)
            yield place, "spread", _spread(constant)
        elif (source := graph.producers.get(name)) is None:
            yield place, "input"
        else:
            yield place, "node", *_source(graph, source, named)


def _source(graph: FrozenGraph, node: FrozenNode, named: frozenset[str]) -> Iterator[Hashable]:
    """A producer that the pass names counts with its own producer and its own parameter."""
    if node.op_type in named and node.inputs:
        further = graph.producers.get(node.inputs[0])
        constant = graph.constants.get(node.inputs[1]) if len(node.inputs) > 1 else None
        yield node.op_type
        yield further is not None and further.op_type in named and further.op_type
        yield constant is not None and constant.size > 1


def _attribute(name: str, value: Any) -> Hashable:
    if isinstance(value, tuple) and name != "perm":
        return len(set(value)) > 1, max(value, default=0) in (0, 1)
    return value if isinstance(value, int | float | str | tuple) else None


def _spread(constant: Constant) -> int:
    return min(sum(dim > 1 for dim in constant.shape), 2)


def _kind_of_values(array: Array) -> str:
    values = set(np.ravel(array)[:16].tolist())
    if values in ({0}, {1}):
        return f"all {int(values.pop())}"
    return "positive" if min(values) > 0 else "negative" if max(values) < 0 else "mixed"
