"""The facets of a node: coarse facts about it and its neighbours, on which a pass may branch."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import UNKNOWN, FrozenGraph, FrozenNode

_MOST_OPERANDS = 3


def facets_of(graph: FrozenGraph, node: FrozenNode, named: frozenset[str]) -> Iterator[Hashable]:
    """A node's facets. A neighbour's op type counts only if it is among the `named`."""
    types = graph.declared
    first = types.get(node.inputs[0], UNKNOWN) if node.inputs else UNKNOWN
    result = types.get(node.outputs[0], UNKNOWN)
    readers = graph.consumers.get(node.outputs[0], ())
    yield "type", first.dtype
    yield "rank", (rank := len(first.shape or ()))
    if first.shape and rank > 2 and first.shape[0] != 1:
        yield "batched"
    yield "operands", len(node.inputs)
    changes_rank = rank != len(result.shape or ())
    yield "reshapes", first.shape != result.shape, changes_rank, first.size is None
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
            yield place, "spread", min(sum(dim > 1 for dim in constant.shape), 2)
        elif (source := graph.producers.get(name)) is None:
            yield place, "input"
        else:
            yield place, "node", *_source(graph, source, named)


def _source(graph: FrozenGraph, node: FrozenNode, named: frozenset[str]) -> Iterator[Hashable]:
    """A producer that the pass names counts with its own producer, parameter and broadcast."""
    if node.op_type in named and node.inputs:
        further = graph.producers.get(node.inputs[0])
        constant = graph.constants.get(node.inputs[1]) if len(node.inputs) > 1 else None
        yield node.op_type
        yield further is not None and further.op_type in named and further.op_type
        yield constant is not None and constant.size > 1
        operand, result = (graph.declared.get(n[0], UNKNOWN) for n in (node.inputs, node.outputs))
        yield operand.shape != result.shape


def _attribute(name: str, value: Any) -> Hashable:
    if isinstance(value, tuple) and name.startswith("pad"):
        return tuple(map(bool, value))
    if isinstance(value, tuple) and name != "perm":
        return len(set(value)) > 1, max(value, default=0) in (0, 1)
    return value if isinstance(value, int | float | str | tuple) else None


def _kind_of_values(array: Array) -> str:
    values = set(np.ravel(array)[:16].tolist())
    if values in ({0}, {1}):
        return f"all {int(values.pop())}"
    if not values or min(values) <= 0 <= max(values):
        return "mixed"
    return "positive" if min(values) > 0 else "negative"
