"""Comparing an integer graph with its float source, and telling a rounding tie from a fault.

Each layer is fed the reference's own levels, so an error shows where it starts. A level may differ
only where rounding could have carried the source's value across the quantiser's boundary.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from leeboard.graph.annotations import ORIGIN
from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenModel, FrozenNode
from leeboard.graph.samples import Feed
from leeboard.graph.views import Origin
from leeboard.numerics.rounding import RoundingBounds
from leeboard.ops.execute import Executor, run_node
from leeboard.ops.qonnx.multithreshold import MultiThreshold
from leeboard.ops.qonnx.quantisers import Quantiser
from leeboard.ops.registry import custom_op

_RANKING = ("TopK", "ArgMax")
# Float32 rounding at the magnitude of a few 8-bit zero points, in steps of the quantiser.
FUSED_KERNEL_STEPS = 2.0**-12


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


def source_levels(node: FrozenNode, inputs: list[Array]) -> Array:
    """The integers that streamlining makes of a quantiser of the source model."""
    op = custom_op(node)
    if isinstance(op, MultiThreshold):
        (result,) = op.execute(inputs)
        is_bipolar = (op.out_scale, op.out_bias, inputs[1].shape[-1]) == (2, -1, 1)
        if is_bipolar or (op.out_scale == 1 and op.out_bias.is_integer()):
            return result
        return np.asarray(np.rint((result - op.out_bias) / op.out_scale))
    assert isinstance(op, Quantiser)
    with np.errstate(all="ignore"):
        levels = op.levels(inputs).reshape(inputs[0].shape)
    return np.asarray(np.rint(levels + op.offset(inputs)))


class TieChecker:
    """Compares `compiled`, any graph from streamlining on, with the `reference` it came from."""

    def __init__(self, reference: FrozenModel, compiled: FrozenModel) -> None:
        self._model, self._compiled = reference, compiled
        self._reference, self.executor = Executor(reference), Executor(compiled)
        parsed = {
            name: Origin.parse(a.get(ORIGIN)) for name, a in compiled.graph.annotations.items()
        }
        self.origins = {
            name: origin
            for name, origin in parsed.items()
            if origin and origin.tensor in reference.graph.producers
        }

    def compare(self, feed: Feed) -> Agreement:
        tensors = self._reference.tensors(feed)
        forced = {origin.tensor for origin in self.origins.values()}
        bounds = RoundingBounds(self._model, tensors, forced)
        agreement = Agreement()

        def observe(node: FrozenNode, name: str, actual: Array) -> Array | None:
            source = self._model.graph.producers.get(name)
            if origin := self.origins.get(name):
                seen = origin.view.apply(actual)
                expected, allowed = self._levels(origin.tensor, seen, tensors, bounds)
                _record(agreement, name, node.label, expected, seen, allowed)
                forced = origin.view.inverse().apply(expected)
                return forced.reshape(actual.shape).astype(actual.dtype)
            if source is not None and source.op_type in _RANKING and name == source.outputs[-1]:
                allowed = equal_scores(source, actual, tensors, bounds)
                _record(agreement, name, node.label, tensors[name], actual, allowed)
                return tensors[name]
            return None

        agreement.outputs = self.executor.run(feed, observe)
        for (name, actual), (wanted, _) in zip(
            agreement.outputs.items(), self._model.graph.outputs
        ):
            expected = tensors[wanted]
            if not np.array_equal(expected, actual, equal_nan=expected.dtype.kind == "f"):
                distance = np.abs(actual.astype(np.float64) - expected)
                wrong = ~(distance <= bounds[wanted]) & (actual != expected)
                if wrong.any():
                    maker = self._compiled.graph.producers[name].label
                    agreement.faults.append(mismatch(name, maker, wrong, expected, actual))
        return agreement

    def _levels(
        self, name: str, actual: Array, tensors: Mapping[str, Array], bounds: RoundingBounds
    ) -> tuple[Array, Array]:
        """The reference's levels, and where `actual` is within the reach of rounding."""
        node = self._model.graph.producers[name]
        inputs = [tensors[each] for each in node.inputs]
        expected = source_levels(node, inputs)
        if np.array_equal(expected, actual):
            return expected, np.ones((), bool)
        ends = [source_levels(node, [end, *inputs[1:]]) for end in bounds.extremes(node.inputs[0])]
        return expected, (np.minimum(*ends) <= actual) & (actual <= np.maximum(*ends))


def equal_scores(
    node: FrozenNode, labels: Array, tensors: Mapping[str, Array], bounds: RoundingBounds
) -> Array:
    """Where a label's score cannot be told from that of the label that the reference put there."""
    expected, scores = tensors[node.outputs[-1]], tensors[node.inputs[0]]
    if np.array_equal(expected, labels):
        return np.ones((), bool)
    axis = node.attrs.get("axis", -1 if node.op_type == "TopK" else 0)
    bound = np.broadcast_to(bounds[node.inputs[0]], scores.shape)

    def at(array: Array, indices: Array) -> Array:
        kept = indices if indices.ndim == array.ndim else np.expand_dims(indices, axis)
        picked = np.take_along_axis(array, kept.clip(0, array.shape[axis] - 1), axis)
        return picked.reshape(indices.shape).astype(np.float64)

    reach = at(bound, labels) + at(bound, expected)
    return np.asarray((np.abs(at(scores, labels) - at(scores, expected)) <= reach) & (reach > 0))


def _record(
    agreement: Agreement, name: str, node: str, expected: Array, actual: Array, allowed: Array
) -> None:
    differs = expected != actual
    if (differs & ~allowed).any():
        agreement.faults.append(mismatch(name, node, differs & ~allowed, expected, actual))
    if ties := int((differs & allowed).sum()):
        agreement.ties[name] = ties


def compare_codes(expanded: FrozenModel, source: FrozenModel, feed: Feed) -> Agreement:
    """A model in QOperator form against its expansion, integer tensor by integer tensor."""
    tensors, agreement = Executor(expanded).tensors(feed), Agreement()
    bounds = RoundingBounds(expanded, tensors, ())

    def observe(node: FrozenNode, name: str, actual: Array) -> Array | None:
        quantiser = expanded.graph.producers.get(name)
        if quantiser is None or quantiser.op_type != "QuantizeLinear":
            return None
        real, scale = quantiser.inputs[:2]
        # A fused kernel adds the zero points before it rounds, so it errs at their magnitude.
        reach = bounds[real] + FUSED_KERNEL_STEPS * tensors[scale].max()
        ends = [
            run_node(quantiser, tensors | {real: end.astype(np.float32)}, expanded.opsets)[name]
            for end in (tensors[real] - reach, tensors[real] + reach)
        ]
        allowed = (ends[0] <= actual) & (actual <= ends[1])
        _record(agreement, name, node.label, tensors[name], actual, allowed)
        return tensors[name]

    Executor(source).run(feed, observe)
    return agreement
