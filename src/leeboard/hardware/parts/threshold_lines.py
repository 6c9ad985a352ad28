"""Finding the requantiser that gives what evenly spaced thresholds give, on every input."""

from dataclasses import dataclass

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.ops.fixed_point import ROUNDINGS, Requantiser, exact_integers, magnitude_bits

# Up to this many thresholds a channel, a search is always the cheaper.
FEW_THRESHOLDS = 15
_MOST_SHIFT = 60
_MOST_ADDEND_BITS = 62
# Slopes are searched between these powers of two, down to float64's own precision.
_SLOPES, _BISECTIONS = (-64.0, 16.0), 52
_TRIAL_ROWS = 8


def fit_requantiser(thresholds: Array, low: int, high: int, bias: int) -> Requantiser | None:
    """One that gives `bias` plus the thresholds reached, for every input in `low..high`.

    It has the fewest fraction bits, and one pair of limits for all the rows where that will do.
    """
    table = np.clip(np.ceil(np.sort(thresholds, axis=1).astype(np.float64)), low, high + 1)
    levels = bias + 1 + np.arange(table.shape[1])
    always, never = table == low, table > high
    inputs = np.minimum(table, high), np.maximum(table - 1, low)
    inner = ~always & ~never
    shared = np.array([bias]), levels[-1:]
    own = bias + always.sum(axis=1), levels[-1] - never.sum(axis=1)
    for limits, binding in ((shared, (~never, ~always)), (own, (inner, inner))):
        line = _Line(levels, *inputs, *binding)
        slopes = line.best_slopes()
        # Halves that round to even make the steps long and short in turn.
        for mode, offset in (("FLOOR", 0), ("ROUND", 0), ("ROUND", 1)):
            carries = ROUNDINGS[mode].carries
            if slopes is not None and (found := line.in_fixed_point(slopes, bool(carries), offset)):
                return Requantiser(*found, carries, offset, *limits)
    return None


@dataclass(frozen=True)
class _Line:
    """What a line has to do in each row: reach `levels` at the inputs `first` where `reaches`,
    and stay below them at the inputs `last` where `misses`.
    """

    levels: Array
    first: Array
    last: Array
    reaches: Array
    misses: Array

    def best_slopes(self) -> Array | None:
        """The slope of each row that leaves most room, or None if one has none that will do.

        The lack of room is convex in the slope, so its derivative's sign leads to the best.
        """
        rows = np.arange(len(self.first))
        floor = np.where(self.reaches, self.levels, -np.inf)
        ceiling = np.where(self.misses, self.levels, np.inf)
        low, high = np.repeat(np.array(_SLOPES)[:, None], len(rows), axis=1)
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            slopes = np.exp2(middle)[:, None]
            least, most = floor - slopes * self.first, ceiling - slopes * self.last
            at_least, at_most = least.argmax(axis=1), most.argmin(axis=1)
            lack = least[rows, at_least] - most[rows, at_most]
            # Room for a whole level is plenty, and a steeper line would only take more bits.
            steeper = (self.first[rows, at_least] > self.last[rows, at_most]) & (lack > -1)
            low, high = np.where(steeper, middle, low), np.where(steeper, high, middle)
        return np.exp2(high) if lack.max() < 1e-6 else None

    def in_fixed_point(
        self, slopes: Array, to_even: bool, offset: int
    ) -> tuple[Array, Array, int] | None:
        """Multipliers, addends and the least shift with which every row is exact."""
        failing = every = np.arange(len(slopes))
        for shift in range(1, _MOST_SHIFT):
            if not self._rounded(failing[:_TRIAL_ROWS], slopes, shift, to_even, offset)[0].all():
                continue
            fits, multipliers, addends = self._rounded(every, slopes, shift, to_even, offset)
            if max(magnitude_bits(multipliers), magnitude_bits(addends)) > _MOST_ADDEND_BITS:
                return None
            if fits.all():
                return multipliers.astype(np.int64), addends.astype(np.int64), shift
            failing = every[~fits]
        return None

    def _rounded(
        self, rows: Array, slopes: Array, shift: int, to_even: bool, offset: int
    ) -> tuple[Array, Array, Array]:
        """For each of these rows: whether it fits with this shift, its multiplier, its addend."""
        below = np.floor(np.ldexp(slopes[rows], shift))
        inputs = max(magnitude_bits(self.first[rows]), magnitude_bits(self.last[rows]))
        bits = max(inputs + magnitude_bits(below + 1), shift + magnitude_bits(self.levels) + 1) + 1
        levels, first, last = (
            exact_integers(each, bits + 1)
            for each in (self.levels - offset, self.first[rows], self.last[rows])
        )
        sums = (levels << shift) - to_even * (~levels & 1)
        far = exact_integers(np.array([1 << bits], object), bits + 1)
        multipliers = exact_integers(np.stack([below, below + 1])[..., None], bits + 1)
        least = np.where(self.reaches[rows], sums - multipliers * first, -far).max(axis=2)
        most = np.where(self.misses[rows], sums - multipliers * last - 1, far).min(axis=2)
        fits = np.asarray(least <= most, bool)
        picked = (~fits[0]).astype(int), np.arange(len(rows))
        addends = np.minimum(np.maximum(least[picked], 0), most[picked])
        return fits[picked], multipliers[..., 0][picked], addends
