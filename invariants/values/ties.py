"""Telling a value that rounding put on the other side of a quantiser's boundary from a fault.

The graph before the pass is run again. Wherever a quantiser's input lies within rounding error of
a boundary, it is made to choose the side that the graph after the pass chose. Whatever still
differs after that is no tie.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenNode
from leeboard.invariants.values.arrays import is_numeric, is_real, is_whole, readings, rms
from leeboard.invariants.values.run import Run
from leeboard.ops.base import InvalidNodeError, UnsupportedOpError
from leeboard.ops.catalogue import kind
from leeboard.ops.execute import run_node

# Ops whose output jumps as their input grows.
STEP_OPS = frozenset(
    {"Quant", "BipolarQuant", "Trunc", "FloatQuant", "MultiThreshold", "QuantAvgPool2d"}
    | {"Thresholding", "QuantizeLinear", "Round", "Floor", "Ceil", "Sign"}
    | {"Greater", "GreaterOrEqual", "Less", "LessOrEqual"}
)
_RANKING_OPS = frozenset({"TopK", "ArgMax", "ArgMin"})
_CHOOSERS = STEP_OPS | _RANKING_OPS | {"LabelSelect"}
# How many roundings from a boundary a value counts as on it. A long sum gathers that many.
_REACH, _HALF_PRECISION_REACH = 128, 8
_PROBED_ELEMENTS = 2048


class TieBreaker:
    """An `Amend` for the run before the pass; `now` takes its tensors to those of `after`.

    Unless `lenient`, a quantiser that gets the very same input must give the very same output.
    """

    def __init__(
        self,
        after: Run,
        now: Mapping[str, str],
        opsets: Mapping[str, int],
        epsilon: float,
        lenient: bool,
    ) -> None:
        self._after, self._now, self._opsets = after, now, opsets
        self._epsilon, self._lenient = epsilon, lenient
        self._terms: dict[str, tuple[str, ...]] = {}
        self._by_size: dict[int, list[str]] = {}
        for name, value in after.values.items():
            if is_numeric(value):
                self._by_size.setdefault(value.size, []).append(name)

    def __call__(self, node: FrozenNode, values: Mapping[str, Any]) -> dict[str, Array]:
        op = kind(node)
        if op in ("Add", "Sub"):
            self._terms[node.outputs[0]] = node.inputs
        truncates = op == "Cast" and not is_real(values[node.outputs[0]])
        if not (op in STEP_OPS or op in _RANKING_OPS or truncates):
            return {}
        source = values[node.inputs[0]]
        # A sum can round onto a whole number, so its terms have to be exact too.
        terms = [source, *(values[name] for name in self._terms.get(node.inputs[0], ()))]
        if not is_real(source) or all(self._is_exact(op, each) for each in terms):
            return {}
        epsilon = max(self._epsilon, float(np.finfo(source.dtype).eps))
        reach = _HALF_PRECISION_REACH if epsilon > 1e-4 else _REACH
        slack = reach * epsilon * (np.abs(source) + rms(source))
        if op in _RANKING_OPS:
            return self._rank(node, source, values[node.outputs[-1]], slack)
        return self._step(node, values, slack)

    def _is_exact(self, op: str, source: Array) -> bool:
        """Whole numbers, or numbers with so few digits, were not rounded on their way here."""
        if self._lenient and op not in _RANKING_OPS and "Threshold" not in op:
            return False
        if self._lenient or source.dtype == np.float16:
            return is_whole(source) and self._epsilon < 1e-4
        return is_whole(np.frexp(source)[0] * 2**12)

    def _step(self, node: FrozenNode, values: Mapping[str, Any], slack: Array) -> dict[str, Array]:
        name, source, own = node.outputs[0], values[node.inputs[0]], values[node.outputs[0]]
        given = {read: values[read] for read in node.reads}
        try:
            low, high = (
                run_node(node, given | {node.inputs[0]: moved}, self._opsets)[name]
                for moved in (np.asarray(source + each, source.dtype) for each in (-slack, slack))
            )
        except (InvalidNodeError, UnsupportedOpError):
            return {}
        tied = low != high
        if not tied.any():
            return {}
        sides = np.stack([own[tied], low[tied], high[tied]]).astype(float)
        others: Iterable[Array] = self._candidates(name, source, own.shape)
        if tied.all():
            # No element tells a candidate's scale and offset, so one that needs none goes first.
            others = sorted(others, key=lambda x: not np.isclose(x, [low, high]).any(0).all())
        for other in others:
            for chosen in _in_terms_of(own, other, tied, sides):
                misses = np.abs(sides - chosen)
                if np.all(misses.min(axis=0) <= np.abs(sides[2] - sides[1]) / 8):
                    settled = np.array(own)
                    settled[tied] = np.choose(misses.argmin(axis=0), sides)
                    return {name: settled}
        return {}

    def _rank(self, node: FrozenNode, source: Array, own: Array, slack: Array) -> dict[str, Array]:
        axis = node.attrs.get("axis", -1 if node.op_type == "TopK" else 0)

        def picked(array: Array, indices: Array) -> Array:
            spread = indices if indices.ndim == array.ndim else np.expand_dims(indices, axis)
            return np.take_along_axis(array, spread, axis)

        for other in self._candidates(node.outputs[-1], source, own.shape):
            indices = other.astype(np.int64)
            if other.dtype.kind not in "iu" or ((other < 0) | (other >= source.shape[axis])).any():
                continue
            ordered = np.sort(picked(np.indices(source.shape)[axis], indices), axis)
            distance = np.abs(picked(source, indices) - picked(source, own))
            if np.all(distance <= picked(slack, own)) and np.all(np.diff(ordered, axis=axis)):
                return {node.outputs[-1]: indices}
        return {}

    def _candidates(self, name: str, source: Array, shape: tuple[int, ...]) -> Iterator[Array]:
        """The tensors after the pass that might be this one, in each layout; its match first."""
        after = self._after
        others = self._by_size.get(int(np.prod(shape)), [])
        for other in sorted(others, key=lambda each: each != self._now.get(name)):
            producer = after.snapshot.graph.producers.get(other)
            read = after.values.get(producer.inputs[0]) if producer and producer.inputs else None
            chooses = producer is not None and kind(producer) in _CHOOSERS and not self._lenient
            seen = readings(read, source.shape) if chooses and is_numeric(read) else ()
            if any(np.array_equal(view, source) for view in seen):
                return
            yield from readings(after.values[other], shape)


def _in_terms_of(own: Array, other: Array, tied: Array, sides: Array) -> Iterator[Array]:
    """`other` at the tied places, under each scale and offset that might turn it into `own`."""
    sure = np.flatnonzero(~tied)
    probe = sure[:: len(sure) // _PROBED_ELEMENTS + 1]
    mine, theirs = own.flat[probe].astype(float), other.flat[probe].astype(float)
    chosen = other[tied].astype(float)
    fits = [(1.0, 0.0)]
    if probe.size and np.ptp(mine):
        rise = theirs[mine.argmax()] - theirs[mine.argmin()]
        scale = np.ptp(mine) / rise if rise else 0
        fits = [(scale, mine.max() - scale * theirs[mine.argmax()])]
    elif (steps := np.diff(np.unique(chosen))).size:
        # With nearly everything tied, the two grids' steps give the scale.
        for scale in (1.0, np.abs(sides[2] - sides[1]).min() / steps.min()):
            fits.append((scale, np.max(sides.min(axis=0) - scale * chosen)))
    for scale, offset in fits:
        if np.all(np.abs(scale * theirs + offset - mine) <= 2e-3 * np.abs(mine).max(initial=0)):
            yield scale * chosen + offset
