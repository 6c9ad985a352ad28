"""How far quantisation to 8 bits can move each tensor, for the contract word `quantisation`.

The bound comes from the graph before the pass alone, so a wrong scale cannot widen it. That graph
is run again with its tensors rounded to grids at random offsets: equal values then get equal
errors, as they do in a quantiser, and the errors meet every cancellation and threshold on the way.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenNode
from leeboard.graph.samples import Feed
from leeboard.invariants.change import Change
from leeboard.invariants.snapshot import Snapshot
from leeboard.invariants.values.inputs import generate_feeds
from leeboard.invariants.values.run import executor_of
from leeboard.numerics.arrays import is_numeric, is_real
from leeboard.numerics.executor import Execution, Values

_SAMPLES, _DRAWS = 5, 12
# A grid's steps between zero and a tensor's largest magnitude: half of int8's, as with
# onnxruntime's `reduce_range`.
_STEPS = 64
# The bound is this many times the largest error of any draw.
_MARGIN = 2


def calibration_feeds(snapshot: Snapshot) -> Iterator[Feed]:
    """The samples that a quantiser is calibrated on and judged on, unless others are given."""
    return islice(generate_feeds(snapshot, gentle=True), _SAMPLES)


class QuantisationBounds:
    """The bounds for a pass that was calibrated on `feeds`, so that none of them saturates."""

    def __init__(self, change: Change, feeds: Sequence[Feed]) -> None:
        self._executor = executor_of(change.before)
        kept = {constant.digest for constant in change.after.main.constants.values()}
        constants = change.before.main.constants
        exact = {name for name, constant in constants.items() if constant.digest in kept}
        self._given = {*dict(change.before.graph.inputs), *change.before.graph.constants}
        self._steps: dict[str, float] = {}
        for feed in feeds:
            for name, value in self._executor.attempt(feed).values.items():
                if is_real(value) and name not in exact:
                    largest = float(np.abs(value[np.isfinite(value)]).max(initial=0))
                    self._steps[name] = max(self._steps.get(name, 0), largest / _STEPS)

    def of(self, run: Execution) -> dict[str, Array]:
        """For each tensor of a run before the pass, how far each of its elements may move."""
        exact = {name: value for name, value in run.values.items() if is_numeric(value)}
        bounds = {name: np.zeros(value.shape) for name, value in exact.items()}
        random = np.random.default_rng(0)

        def rounded(names: Sequence[str], values: Values) -> Values:
            names = [name for name in names if self._steps.get(name) and name in values]
            return {n: _on_grid(values[n], self._steps[n], random.random()) for n in names}

        def observe(node: FrozenNode, values: Values) -> Values:
            return rounded(node.outputs, values)

        given = {name: value for name, value in run.values.items() if name in self._given}
        for _ in range(_DRAWS):
            drawn = self._executor.attempt({**given, **rounded([*given], given)}, observe).values
            for name, value in exact.items():
                bounds[name] = np.maximum(bounds[name], _error(value, drawn.get(name)))
        return {name: _MARGIN * bound for name, bound in bounds.items()}


def _on_grid(value: Array, step: float, offset: float) -> Array:
    with np.errstate(all="ignore"):
        levels = np.round(value.astype(float) / step + offset) - offset
        return np.asarray(levels * step).astype(value.dtype)


def _error(exact: Array, drawn: Array | None) -> Array | float:
    """A label or a flag that changed in one draw may become any other."""
    if drawn is None or drawn.shape != exact.shape:
        return np.inf
    if not is_real(exact):
        return np.where(exact == drawn, 0, np.inf)
    return distance(exact, drawn)


def distance(old: Array, new: Array) -> Array:
    """How far each element has moved; a NaN is infinitely far from everything."""
    with np.errstate(all="ignore"):
        return np.asarray(np.nan_to_num(np.abs(old.astype(float) - new), nan=np.inf, posinf=np.inf))
