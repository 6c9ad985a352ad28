"""Settling the ties between the graphs before and after a pass.

The graph before the pass is run again. Wherever a quantiser's input lies within rounding error of
a boundary, it is made to choose the side that the graph after the pass chose. Whatever still
differs after that is no tie.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenNode
from leeboard.numerics.arrays import has_few_digits, is_numeric, is_real, is_whole, readings
from leeboard.numerics.executor import Values
from leeboard.numerics.rounding import FLOAT32_EPSILON, RoundingBounds
from leeboard.numerics.ties import is_stepped, step_range, tied_labels
from leeboard.ops.base import InvalidNodeError, UnsupportedOpError
from leeboard.ops.catalogue import has
from leeboard.ops.traits import Trait

_PROBED_ELEMENTS = 2048


class TieBreaker:
    """An observer for the run before the pass; `now` takes its tensors to those of `after`.

    Unless `lenient`, a quantiser that gets the very same input must give the very same output.
    """

    def __init__(
        self, before: RoundingBounds, after: RoundingBounds, now: Mapping[str, str], lenient: bool
    ) -> None:
        self._before, self._after, self._now, self._lenient = before, after, now, lenient
        self._by_size: dict[int, list[str]] = {}
        for name, value in after.values.items():
            if is_numeric(value):
                self._by_size.setdefault(value.size, []).append(name)

    def __call__(self, node: FrozenNode, values: Values) -> dict[str, Array]:
        ranks = has(node, Trait.RANKS)
        if not (ranks or is_stepped(node, values)) or not is_real(values[node.inputs[0]]):
            return {}
        name = node.outputs[-1 if ranks else 0]
        if not np.array_equal(values[name], self._after.values.get(self._now.get(name, ""), ())):
            with suppress(InvalidNodeError, UnsupportedOpError):
                return self._rank(node, values) if ranks else self._step(node, values)
        return {}

    def _is_rewritten(self, node: FrozenNode) -> bool:
        """Whether the pass may have put arithmetic that rounds into the op itself."""
        name = node.inputs[0]
        source = self._before.values[name]
        if not self._lenient:
            # The pass may round an input that this graph did not.
            return not has_few_digits(source) and not self._before[name].any()
        is_half = self._before.epsilon(name) > FLOAT32_EPSILON
        thresholds = has(node, Trait.QUANTISER) and has(node, Trait.COMPARES)
        counts = thresholds or has(node, Trait.RANKS)
        return is_half or not (counts and is_whole(source))

    def _step(self, node: FrozenNode, values: Values) -> dict[str, Array]:
        name, source, own = node.outputs[0], values[node.inputs[0]], values[node.outputs[0]]
        low, high = step_range(self._before, [node], rewritten=self._is_rewritten(node))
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

    def _rank(self, node: FrozenNode, values: Values) -> dict[str, Array]:
        name, rewritten = node.outputs[-1], self._is_rewritten(node)
        for other in self._candidates(name, values[node.inputs[0]], values[name].shape):
            is_labels = other.dtype.kind in "iu"
            if is_labels and tied_labels(self._before, node, other, rewritten=rewritten).all():
                return {name: other.astype(values[name].dtype)}
        return {}

    def _candidates(self, name: str, source: Array, shape: tuple[int, ...]) -> Iterator[Array]:
        """The tensors after the pass that might be this one, in each layout; its match first."""
        after = self._after
        others = self._by_size.get(int(np.prod(shape)), [])
        for other in sorted(others, key=lambda each: each != self._now.get(name)):
            producer = after.executor.model.graph.producers.get(other)
            read = after.values.get(producer.inputs[0]) if producer and producer.inputs else None
            chooses = has(producer, Trait.STEPPED | Trait.RANKS) and not self._lenient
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
