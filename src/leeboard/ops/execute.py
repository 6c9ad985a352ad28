"""The Python back end: runs a graph node by node, custom and hardware ops included."""

from collections.abc import Callable, Mapping

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenModel, FrozenNode
from leeboard.ops.base import InvalidNodeError
from leeboard.ops.registry import custom_op
from leeboard.ops.runtime import run_standard

# Sees each tensor as it is computed, and may return an array to carry on with in its place.
Observer = Callable[[FrozenNode, str, Array], Array | None]


def run_node(
    node: FrozenNode, values: Mapping[str, Array], opsets: Mapping[str, int]
) -> dict[str, Array]:
    """A node's outputs by name. Raises `InvalidNodeError` or `UnsupportedOpError`."""
    for name in node.reads:
        if name not in values:
            raise InvalidNodeError(node, f"it reads {name!r}, which nothing before it produces")
    op = custom_op(node)
    if op is None:
        results = run_standard(node, values, opsets)
        return dict(zip(filter(None, node.outputs), results))
    try:
        with np.errstate(all="ignore"):
            results = op.execute([values[name] for name in node.inputs if name])
    except (ValueError, IndexError, TypeError) as error:
        raise op.invalid(f"its inputs do not fit its attributes: {error}") from error
    return dict(zip(node.outputs, results))


class Executor:
    """Runs one model on many samples. What depends on constants alone is computed once."""

    def __init__(self, model: FrozenModel) -> None:
        self.model = model
        graph = model.graph
        self._fixed = {name: constant.array for name, constant in graph.initializers}
        self._last_reader = {name: node for node in graph.nodes for name in node.reads}
        self._outputs = [name for name, _ in graph.outputs]

    def run(self, feed: Mapping[str, Array], observe: Observer | None = None) -> dict[str, Array]:
        """The graph's outputs by name."""
        values = {**self._fixed, **feed}
        for node in self.model.graph.nodes:
            reads = node.reads
            if all(name in self._fixed for name in node.outputs if name):
                results = {name: self._fixed[name] for name in node.outputs if name}
            else:
                results = run_node(node, values, self.model.opsets)
                if all(name in self._fixed and name not in feed for name in reads):
                    self._fixed.update(results)
            for name, array in results.items():
                forced = observe(node, name, array) if observe else None
                values[name] = array if forced is None else forced
            for name in reads:
                if self._last_reader[name] is node and name not in self._outputs:
                    values.pop(name, None)
        return {name: values[name] for name in self._outputs}

    def tensors(self, feed: Mapping[str, Array]) -> dict[str, Array]:
        """Every tensor of one run, inputs and constants included."""
        seen = {**self._fixed, **feed}
        self.run(feed, lambda _node, name, array: seen.update({name: array}))
        return seen
