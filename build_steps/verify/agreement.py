"""Comparing an integer graph with its float source, level by level.

Each layer is fed the reference's own levels, so an error shows where it starts. A level may differ
only where rounding could have carried the source's value across the quantiser's boundary.
"""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenModel, FrozenNode
from leeboard.graph.samples import Feed
from leeboard.graph.views import origins
from leeboard.numerics.executor import Executor, Values
from leeboard.numerics.rounding import RoundingBounds
from leeboard.numerics.ties import (
    beyond_rounding,
    level_range,
    source_levels,
    step_range,
    tied_labels,
)
from leeboard.ops.catalogue import has, kind
from leeboard.ops.traits import Trait


@dataclass(frozen=True)
class Mismatch:
    """Elements of a tensor that no rounding explains; `index` is the first of them."""

    tensor: str
    node: str
    count: int
    size: int
    index: tuple[int, ...]
    expected: float
    actual: float

    def __str__(self) -> str:
        return (
            f"{self.count} of {self.size} elements differ; at {list(self.index)} it gives "
            f"{self.actual:.9g}, not {self.expected:.9g}"
        )


def mismatch(tensor: str, node: str, wrong: Array, expected: Array, actual: Array) -> Mismatch:
    index = tuple(int(place) for place in np.argwhere(wrong)[0])
    values = float(expected[index]), float(actual[index])
    return Mismatch(tensor, node, int(wrong.sum()), wrong.size, index, *values)


@dataclass
class Agreement:
    """On one sample: the elements that were ties, by tensor, and the faults in the graph's order.

    `outputs` are the compiled graph's, when it is fed the reference's levels throughout.
    """

    ties: dict[str, int] = field(default_factory=dict)
    faults: list[Mismatch] = field(default_factory=list)
    outputs: Feed = field(default_factory=dict)

    def record(self, name: str, node: str, expected: Array, actual: Array, tied: Array) -> None:
        unequal = expected != actual
        if (unequal & ~tied).any():
            self.faults.append(mismatch(name, node, unequal & ~tied, expected, actual))
        if ties := int((unequal & tied).sum()):
            self.ties[name] = ties


class TieChecker:
    """Compares `compiled`, any graph from streamlining on, with the `reference` it came from."""

    def __init__(self, reference: FrozenModel, compiled: FrozenModel) -> None:
        self._model, self._compiled = reference, compiled
        self._reference, self.executor = Executor(reference), Executor(compiled)
        known = reference.graph.producers
        self.origins = {n: o for n, o in origins(compiled.graph).items() if o.tensor in known}

    def compare(self, feed: Feed) -> Agreement:
        tensors, producers = self._reference.tensors(feed), self._model.graph.producers
        shared = (origin.tensor for origin in self.origins.values())
        bounds, agreement = RoundingBounds(self._reference, tensors, shared), Agreement()

        def force(node: FrozenNode, name: str, actual: Array) -> Array:
            if origin := self.origins.get(name):
                quantiser, seen = producers[origin.tensor], origin.view.apply(actual)
                expected = source_levels(quantiser, tensors)
                if np.array_equal(expected, seen):
                    return actual
                low, high = level_range(bounds, quantiser)
                agreement.record(name, node.label, expected, seen, (low <= seen) & (seen <= high))
                forced = origin.view.inverse().apply(expected)
                return forced.reshape(actual.shape).astype(actual.dtype)
            maker = producers.get(name)
            is_ranking = maker and has(maker, Trait.RANKS) and name == maker.outputs[-1]
            if is_ranking and not np.array_equal(tensors[name], actual):
                tied = tied_labels(bounds, producers[name], actual)
                agreement.record(name, node.label, tensors[name], actual, tied)
                return tensors[name]
            return actual

        agreement.outputs = self.executor.run(
            feed, lambda node, values: {n: force(node, n, values[n]) for n in node.outputs if n}
        )
        declared = self._model.graph.outputs
        for (name, actual), (wanted, _) in zip(agreement.outputs.items(), declared):
            apart = partial(beyond_rounding, tensors[wanted], actual, bounds.epsilon(wanted))
            if apart().any() and (wrong := apart(bounds[wanted])).any():
                maker = self._compiled.graph.producers[name].label
                agreement.faults.append(mismatch(name, maker, wrong, tensors[wanted], actual))
        return agreement


def compare_codes(expanded: FrozenModel, source: FrozenModel, feed: Feed) -> Agreement:
    """Compares a model in QOperator form with its expansion, integer tensor by integer tensor."""
    executor, agreement = Executor(expanded), Agreement()
    bounds = RoundingBounds(executor, executor.tensors(feed))

    def observe(node: FrozenNode, values: Values) -> Values:
        name = node.outputs[0]
        if kind(expanded.graph.producers.get(name)) != "QuantizeLinear":
            return {}
        expected, actual = bounds.values[name], values[name]
        if not np.array_equal(expected, actual):
            low, high = step_range(bounds, [expanded.graph.producers[name]], rewritten=True)
            agreement.record(name, node.label, expected, actual, (low <= actual) & (actual <= high))
        return {name: expected}

    Executor(source).run(feed, observe)
    return agreement
