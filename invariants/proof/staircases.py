"""Comparing two functions of one number on every value that the number can take.

A monotone function that has one level at both ends of an interval has it throughout. So the two
sides of each step are enough, and an interval that is not settled so is split.
"""

from typing import NamedTuple

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.invariants.proof.formulas import same_formula
from leeboard.invariants.proof.functions import LARGEST, Function, Interval, Mode
from leeboard.invariants.proof.numbers import NOISE, Facts

_SPLITS = np.linspace(0, 1, 9)
# Beside a step there is a sliver of ties, so a long gap between two steps is split near its ends.
_NEAR_ENDS, _LONG_GAP = np.array([0, 1e-5, 3e-4, 1e-2, 0.5, 1 - 1e-2, 1 - 3e-4, 1 - 1e-5, 1]), 2**14
_POINTS_AT_ONCE = 2**17
# Limits on the points that one comparison evaluates, and on the roots of a function with no steps.
_MOST_POINTS, _MOST_ROOTS = 2**28, 2**16
_MOST_DISPUTES = 64
# Beyond this many, float64 cannot tell one place from the next.
_MOST_PLACES = 2**53


class Curves(NamedTuple):
    """Functions, one a channel, with the facts of their roots."""

    function: Function
    roots: Facts

    def take(self, which: Array) -> "Curves":
        return Curves(self.function.take(which), self.roots.take(which))


class Agreement(NamedTuple):
    """For each pair of functions: whether the second is `scale * first + offset`, ties aside.

    `disputes` has rows of a pair, and an interval of the second's root on which it is not. They
    are `complete` for a pair if it is so everywhere else.
    """

    equal: Array
    scale: Array
    offset: Array
    disputes: Array
    complete: Array


def compare_functions(
    first: Curves, second: Curves, relation: tuple[Array, Array] | None = None
) -> Agreement:
    """The pairs' roots have one number. `relation` gives the scale and offset, if known."""
    count = len(first.roots.low)
    equal, scale, offset = np.zeros(count, bool), np.ones(count), np.zeros(count)
    if relation is None:
        equal, scale, offset = same_formula(
            first.function, second.function, second.roots.relation_to(first.roots)
        )
    else:
        scale[:], offset[:] = relation
    pending, complete, disputes = np.flatnonzero(~equal), equal.copy(), [np.zeros((0, 3))]
    if not (first.function.is_stepped and second.function.is_stepped):
        pending = pending[
            _Domain(first.roots.take(pending), second.roots.take(pending)).size <= _MOST_ROOTS
        ]
    start, size, work = 0, 16, 0
    while start < len(pending) and work < _MOST_POINTS:
        some = pending[start : start + size]
        search = _Search(first.take(some), second.take(some))
        search.run(None if relation is None else (scale[some], offset[some]), _MOST_POINTS - work)
        scale[some], offset[some], complete[some] = search.scale, search.offset, search.complete
        found = np.concatenate(search.disputes)
        equal[some] = search.complete & (
            np.bincount(found[:, 0].astype(int), minlength=len(some)) == 0
        )
        found[:, 0] = some[found[:, 0].astype(int)]
        disputes.append(found)
        start, work = start + size, work + search.work
        size = max(_POINTS_AT_ONCE * len(some) // search.work, 16)
    return Agreement(equal, scale, offset, np.concatenate(disputes), complete)


def compare_channels(first: Curves, second: Curves, channel: Array) -> Agreement:
    """Pairs of one `channel` have the same functions. The widest answers for those that it covers.

    The borders of a padded convolution are such pairs, as their sums have fewer terms.
    """
    order = np.lexsort((second.roots.low - second.roots.high, channel))
    leaders = order[np.flatnonzero(np.diff(channel[order], prepend=-1))]
    if len(leaders) == len(channel):
        return compare_functions(first, second)
    which = np.searchsorted(channel[leaders], channel)
    widest = compare_functions(first.take(leaders), second.take(leaders))
    equal, scale, offset = (each[which] for each in widest[:3])
    for roots in (first.roots, second.roots):
        equal &= roots.take(leaders[which]).covers(roots)
    rest, complete = np.flatnonzero(~equal), equal.copy()
    found = compare_functions(first.take(rest), second.take(rest))
    equal[rest], scale[rest], offset[rest], disputes, complete[rest] = found
    disputes[:, 0] = rest[disputes[:, 0].astype(int)]
    return Agreement(equal, scale, offset, disputes, complete)


class _Domain:
    """The values that both roots can take, counted from 0 to `size`.

    They are those of a root that has a step, and otherwise the float32 numbers in their order.
    """

    def __init__(self, first: Facts, second: Facts) -> None:
        a, b = second.relation_to(first)
        leads = (second.step > 0) | (first.step == 0)
        self._facts = first, second
        # Each root, as a multiple of the leading one and an offset.
        self._maps = (
            (np.where(leads, 1 / a, 1), np.where(leads, -b / a, 0)),
            (np.where(leads, 1, a), np.where(leads, 0, b)),
        )
        self._origin = np.where(leads, second.low, first.low)
        self._step = np.where(leads, second.step, first.step)
        self._first = np.zeros(len(a))
        ends = [
            np.sort(self.places(side, np.stack([facts.low, facts.high], axis=1), 0.5), axis=1)
            for side, facts in enumerate(self._facts)
        ]
        self._first = np.maximum(ends[0][:, 0], ends[1][:, 0])
        self.size = np.maximum(np.minimum(ends[0][:, 1], ends[1][:, 1]) - self._first, 0)

    def places(self, side: int, roots: Array, back: float = 1e-6) -> Array:
        """The place of each root, or the next one, to within `back` of a step."""
        scale, offset = (each[:, None] for each in self._maps[side])
        values, step = np.nan_to_num((roots - offset) / scale), self._step[:, None]
        found = np.ceil((values - self._origin[:, None]) / step - back)
        if not step.all():
            floats = np.clip(values, -LARGEST, LARGEST).astype(np.float32)
            found = np.where(step, found, np.abs(floats).view(np.int32) * np.sign(values))
        return np.asarray(found - self._first[:, None])

    def roots(self, side: int, pairs: Array, places: Array) -> Array:
        step, facts = self._step[pairs, None], self._facts[side]
        places = places + self._first[pairs, None]
        values = self._origin[pairs, None] + places * step
        if not step.all():
            floats = np.abs(places).astype(np.int32).view(np.float32) * np.sign(places)
            values = np.where(step, values, floats)
        scale, offset = (each[pairs, None] for each in self._maps[side])
        if np.all(scale == 1) and not offset.any():
            return np.asarray(values)
        values, low, own = values * scale + offset, facts.low[pairs, None], facts.step[pairs, None]
        if not own.any():
            return np.asarray(values)
        nearest = low + np.rint((values - low) / own) * own
        return np.asarray(np.where(np.abs(nearest - values) < 1e-3 * own, nearest, values))


class _Search:
    """The comparison of a few pairs of functions."""

    def __init__(self, first: Curves, second: Curves) -> None:
        self._curves, self._domain = (first, second), _Domain(first.roots, second.roots)
        self.scale, self.offset = np.ones(len(first.roots.low)), np.zeros(len(first.roots.low))
        self.complete, self.work = np.ones(len(self.scale), bool), 1
        self.disputes = [np.zeros((0, 3))]

    def run(self, relation: tuple[Array, Array] | None, budget: int) -> None:
        pairs, places = np.arange(len(self.scale)), self._first_places()
        bands = self._bands(pairs, places)
        self.scale, self.offset = relation or self._relation(bands)
        self.complete &= (self.scale != 0) & (self._domain.size < _MOST_PLACES)
        gaps = [(*self._judge(pairs, places, bands), True)]
        while gaps:
            pairs, low, high, is_first = gaps.pop()
            found = np.concatenate(self.disputes)[:, 0].astype(int)
            self.complete &= np.bincount(found, minlength=len(self.scale)) <= _MOST_DISPUTES
            if self.work > budget:
                self.complete[pairs] = False
            pairs, low, high = (each[self.complete[pairs]] for each in (pairs, low, high))
            if len(pairs) > (most := _POINTS_AT_ONCE // len(_SPLITS)):
                gaps.append((pairs[most:], low[most:], high[most:], is_first))
                pairs, low, high = pairs[:most], low[:most], high[:most]
            if pairs.size:
                widths = (high - low)[:, None]
                splits = np.where(is_first & (widths > _LONG_GAP), _NEAR_ENDS, _SPLITS)
                places = low[:, None] + np.rint(widths * splits)
                gaps.append((*self._judge(pairs, places, self._bands(pairs, places)), False))

    def _first_places(self) -> Array:
        """Both ends, and both sides of each step of the function that lists fewer."""
        size = self._domain.size[:, None]
        listed = [
            (side, steps)
            for side, (function, roots) in enumerate(self._curves)
            if (steps := function.steps(roots.low[:, None], roots.high[:, None])) is not None
        ]
        if not listed:
            return np.asarray(np.rint(size * _SPLITS))
        side, steps = min(listed, key=lambda each: each[1].shape[1] * (2 - each[0] / 2))
        places = self._domain.places(side, steps)
        # A step that falls on a value may belong to either side of it.
        around = [places - 1, places, *[places + 1] * (steps.shape[1] < 4)]
        return np.sort(np.clip(np.concatenate([0 * size, *around, size], axis=1), 0, size), axis=1)

    def _bands(self, pairs: Array, places: Array) -> list[Interval]:
        self.work += places.size
        roots = [self._domain.roots(side, pairs, places) for side in (0, 1)]
        functions = [each.function.take(pairs) for each in self._curves]
        return [each.bounds(at, at, Mode.POINT) for each, at in zip(functions, roots)]

    def _relation(self, bands: list[Interval]) -> tuple[Array, Array]:
        """The scale and offset that fit two points at which neither function has a tie."""
        rows, middles = np.arange(len(self.scale)), [(low + high) / 2 for low, high in bands]
        sure = np.logical_and(
            *(_is_narrow(*band, np.ptp(mid, axis=1)[:, None]) for band, mid in zip(bands, middles))
        )
        is_tied = np.asarray(~sure.any(axis=1))
        sure |= is_tied[:, None]
        first, last = sure.argmax(axis=1), sure.shape[1] - 1 - sure[:, ::-1].argmax(axis=1)
        direction = self._curves[0].function.direction() * self._curves[1].function.direction()
        if np.isnan(direction).any():
            first = np.where(sure, middles[0], np.inf).argmin(axis=1)
            last = np.where(sure, middles[0], -np.inf).argmax(axis=1)
        rises = [each[rows, last] - each[rows, first] for each in middles]
        roots = np.sign(self._curves[1].roots.relation_to(self._curves[0].roots)[0])
        scale = np.where(
            rises[0] != 0, rises[1] / rises[0], np.nan_to_num(direction * roots, nan=1)
        )
        offset = middles[1][rows, first] - scale * middles[0][rows, first]
        if is_tied.any():
            # One that lies on a boundary throughout takes its neighbours' relation, if that fits.
            known = np.column_stack([scale, offset])[~is_tied & (rises[0] != 0)]
            usual, counts = np.unique(known, axis=0, return_counts=True)
            a, b = usual[counts.argmax()] if len(known) else (1.0, 0.0)
            fits = (a * bands[0][0] + b <= bands[1][1]) & (bands[1][0] <= a * bands[0][1] + b)
            is_tied &= fits.all(axis=1)
            scale[is_tied], offset[is_tied] = a, b
        return scale, offset

    def _judge(
        self, pairs: Array, places: Array, bands: list[Interval]
    ) -> tuple[Array, Array, Array]:
        """Record where the functions differ, and return the gaps between points that stay open."""
        agree = self._meet(pairs, *bands)
        wide = np.diff(places, axis=1) > 1
        levels = [self._levels(side, pairs, places, band) for side, band in enumerate(bands)]
        open_ = wide & ~self._meet(pairs, *levels)
        if not agree.all():
            flat = np.logical_and(*(low <= high for low, high in levels))
            apart = open_ & flat & ~agree[:, :-1] & ~agree[:, 1:]
            open_ &= ~apart
            for where, reach in ((~agree, 0), (apart, 1)):
                row, column = np.nonzero(where)
                ends = np.stack([places[row, column], places[row, column + reach]], axis=1)
                roots = np.sort(self._domain.roots(1, pairs[row], ends), axis=1)
                self.disputes.append(np.column_stack([pairs[row], roots]))
        row, column = np.nonzero(open_)
        return pairs[row], places[row, column], places[row, column + 1]

    def _levels(self, side: int, pairs: Array, places: Array, band: Interval) -> Interval:
        """For each gap between points, the results that every root in it can give.

        With none, the ends are crossed: they are then results that the other side must allow.
        """
        function = self._curves[side].function
        if not np.isnan(function.direction()).any():
            return np.maximum(band[0][:, :-1], band[0][:, 1:]), np.minimum(
                band[1][:, :-1], band[1][:, 1:]
            )
        roots = self._domain.roots(side, pairs, places)
        ends = np.minimum(roots[:, :-1], roots[:, 1:]), np.maximum(roots[:, :-1], roots[:, 1:])
        high, low = (common := function.take(pairs).common(*ends))
        # Real values that are one value and its rounding count as that value.
        is_narrow = (low < high) & _is_narrow(low, high, np.abs(low))
        return np.where(is_narrow, low, common[0]), np.where(is_narrow, high, common[1])

    def _meet(self, pairs: Array, first: Interval, second: Interval) -> Array:
        scale, offset = self.scale[pairs, None], self.offset[pairs, None]
        low, high = first
        if np.any(scale != 1):
            low, high = (
                np.where(scale < 0, high, low) * scale,
                np.where(scale < 0, low, high) * scale,
            )
            low, high = low - NOISE * np.abs(low), high + NOISE * np.abs(high)
        return np.asarray((low + offset <= second[1]) & (second[0] <= high + offset))


def _is_narrow(low: Array, high: Array, size: Array) -> Array:
    """Whether an interval is one value and its rounding, and does not span two levels."""
    return np.asarray((high - low <= 1e-5 * size) & (high - low < 1))
