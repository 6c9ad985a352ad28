"""Functions of one number, with constants for each channel, and the intervals that they give.

A function is a tree whose leaves are all the same number, its root. Each array field has an entry
for each channel, and each array of numbers has a row for each.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from enum import Enum, auto
from functools import reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenNode
from leeboard.numerics.executor import run_node
from leeboard.numerics.rounding import FLOAT32_EPSILON, ROUNDINGS

F = TypeVar("F", bound="Function")
Interval = tuple[Array, Array]

LARGEST = float(np.finfo(np.float32).max)
# A quantiser with more levels than this does not list its steps.
_MOST_STEPS = 2**17


class Mode(Enum):
    REAL = auto()  # One number, in real arithmetic.
    POINT = auto()  # One number, with what rounding can do to it on the way.
    SPAN = auto()  # Any number of an interval, in real arithmetic.
    RANGE = auto()  # Any number of an interval, with rounding.


class Spread(NamedTuple):
    """An interval's results in real arithmetic, and how far rounding can surely move each."""

    low: Array
    high: Array
    reach: Array | float

    @property
    def nearest(self) -> Array:
        """The least size of a result."""
        return np.asarray(np.maximum(np.maximum(self.low, -self.high), 0))


@dataclass(frozen=True, eq=False)
class Function:
    """The root itself, and the base of the other functions."""

    def take(self: F, channels: Array) -> F:
        """The function whose channels are these of this one's."""
        found = ((each.name, getattr(self, each.name)) for each in fields(self))
        changed: dict[str, Any] = {
            name: value[channels] if isinstance(value, np.ndarray) else value.take(channels)
            for name, value in found
            if isinstance(value, np.ndarray | Function)
        }
        return replace(self, **changed)

    def bounds(self, low: Array, high: Array, mode: Mode) -> Interval:
        return low, high

    def spread(self, low: Array, high: Array) -> Spread:
        return Spread(*self.bounds(low, high, Mode.SPAN), 0.0)

    def common(self, low: Array, high: Array) -> Interval:
        """Results that every number of an interval can give. With none, the ends are crossed."""
        least, most, reach = self.spread(low, high)
        # The reach leaves out terms of the second order. Where there is a NaN, nothing is common.
        return np.fmin(most - 0.99 * reach, np.inf), np.fmax(least + 0.99 * reach, -np.inf)

    def direction(self) -> Array:
        """For each channel, 1 if it never falls, -1 if it never rises, and otherwise NaN."""
        return np.ones(())

    @property
    def is_stepped(self) -> bool:
        """Whether it is constant between its jumps."""
        return False

    @property
    def rounds(self) -> bool:
        """Whether any of its arithmetic is not exact."""
        parts = [getattr(self, each.name) for each in fields(self)]
        own = isinstance(self, Smooth) or (
            isinstance(self, Affine) and bool(self.relative.any() or self.slack.any())
        )
        return own or any(part.rounds for part in parts if isinstance(part, Function))

    def steps(self, low: Array, high: Array) -> Array | None:
        """Roots near which it jumps, as far as they are known. They are only a guide."""
        return None

    def roots(self, results: Array) -> Array | None:
        """Roots that give about these results."""
        return results


ROOT = Function()


@dataclass(frozen=True, eq=False)
class Unary(Function):
    argument: Function

    def direction(self) -> Array:
        return self.argument.direction()

    @property
    def is_stepped(self) -> bool:
        return self.argument.is_stepped

    def steps(self, low: Array, high: Array) -> Array | None:
        return self.argument.steps(low, high)

    def roots(self, results: Array) -> Array | None:
        return self.argument.roots(results)


@dataclass(frozen=True, eq=False)
class Affine(Unary):
    """`x * scale + bias`. Rounding moves it by at most `|x * scale| * relative + slack`."""

    scale: Array
    bias: Array
    relative: Array
    slack: Array

    def bounds(self, low: Array, high: Array, mode: Mode) -> Interval:
        low, high = self.argument.bounds(low, high, mode)
        scale, bias = self.scale[:, None], self.bias[:, None]
        if low is high:
            low = high = low * scale
        else:
            low, high = low * scale, high * scale
            low, high = np.minimum(low, high), np.maximum(low, high)
        if mode in (Mode.REAL, Mode.SPAN) or not (self.relative.any() or self.slack.any()):
            shifted = low + bias
            return shifted, shifted if low is high else high + bias
        relative, slack = self.relative[:, None], self.slack[:, None]
        return (
            low - np.abs(low) * relative + (bias - slack),
            high + np.abs(high) * relative + (bias + slack),
        )

    def spread(self, low: Array, high: Array) -> Spread:
        inner, scale, bias = (
            self.argument.spread(low, high),
            self.scale[:, None],
            self.bias[:, None],
        )
        reach = np.abs(scale) * (inner.reach + inner.nearest * self.relative[:, None])
        low, high = inner.low * scale + bias, inner.high * scale + bias
        return Spread(np.minimum(low, high), np.maximum(low, high), reach + self.slack[:, None])

    def direction(self) -> Array:
        return np.asarray(self.argument.direction() * np.where(self.scale < 0, -1, 1))

    def roots(self, results: Array) -> Array | None:
        return self.argument.roots((results - self.bias[:, None]) / self.scale[:, None])


@dataclass(frozen=True, eq=False)
class Clamp(Unary):
    least: Array
    most: Array

    def bounds(self, low: Array, high: Array, mode: Mode) -> Interval:
        return _both(self._apply, *self.argument.bounds(low, high, mode))

    def common(self, low: Array, high: Array) -> Interval:
        return _both(self._apply, *self.argument.common(low, high))

    def _apply(self, values: Array) -> Array:
        return np.asarray(np.minimum(np.maximum(values, self.least[:, None]), self.most[:, None]))


@dataclass(frozen=True, eq=False)
class Round(Clamp):
    """A clamp, and then a rounding to whole numbers."""

    rounding: Callable[[Array], Array]

    def _apply(self, values: Array) -> Array:
        return self.rounding(super()._apply(values))

    @property
    def is_stepped(self) -> bool:
        return True

    def steps(self, low: Array, high: Array) -> Array | None:
        first, last = self.bounds(low, high, Mode.RANGE)
        count = np.max(last - first, initial=0)
        inner = self.argument.steps(low, high)
        if not count <= _MOST_STEPS or (inner is not None and inner.shape[1] <= 4 * count):
            return inner
        to_nearest = np.ptp(self.rounding(np.array([0.25, 0.75])))
        edges = first + np.arange(count + 1 - to_nearest) + to_nearest / 2
        found = self.argument.roots(edges)
        return inner if found is None else found


class Table(NamedTuple):
    """An array that all channels of a function share."""

    values: Array


@dataclass(frozen=True, eq=False)
class Count(Unary):
    """How many thresholds a number reaches, in its row of a table whose rows are sorted."""

    table: Table
    row: Array

    def bounds(self, low: Array, high: Array, mode: Mode) -> Interval:
        return _both(self._apply, *self.argument.bounds(low, high, mode))

    def common(self, low: Array, high: Array) -> Interval:
        return _both(self._apply, *self.argument.common(low, high))

    def _apply(self, values: Array) -> Array:
        if len(self.table.values) == 1:
            reached = np.searchsorted(self.table.values[0], values, "right")
            return np.where(np.isnan(values), 0.0, reached)
        flat, length = self.table.values.ravel(), self.table.values.shape[1]
        start = self.row[:, None] * length
        place, left = np.broadcast_to(start, values.shape), length
        while left > 1:
            half = left // 2
            place = place + half * (flat.take(place + (half - 1)) <= values)
            left -= half
        return np.asarray(place - start + (flat.take(place) <= values), np.float64)

    @property
    def is_stepped(self) -> bool:
        return True

    def steps(self, low: Array, high: Array) -> Array | None:
        inner = self.argument.steps(low, high)
        if inner is not None and inner.shape[1] <= 4 * self.table.values.shape[1]:
            return inner
        found = self.argument.roots(self.table.values[self.row])
        return inner if found is None else found

    def roots(self, results: Array) -> Array | None:
        return None


@dataclass(frozen=True, eq=False)
class Lookup(Unary):
    """The entry of a table at a whole number. Its ends stand for all that lies beyond them."""

    entries: Table

    def bounds(self, low: Array, high: Array, mode: Mode) -> Interval:
        entries, (low, high) = self.entries.values, self.argument.bounds(low, high, mode)
        first, last = (
            np.nan_to_num(each).clip(0, len(entries) - 1).astype(np.intp) for each in (low, high)
        )
        least, most = entries.take(first), entries.take(first)
        if (wide := first < last).any():
            # Two runs of the same length, a power of two, cover each interval.
            first, last, runs = first[wide], last[wide], np.array([entries, -entries])
            level, found = np.log2(last - first + 1).astype(int), np.zeros((2, len(first)))
            for size in range(1, level.max() + 1):
                half, here = 1 << size - 1, level == size
                runs = np.minimum(runs[:, :-half], runs[:, half:])
                found[:, here] = np.minimum(
                    runs[:, first[here]], runs[:, last[here] + 1 - 2 * half]
                )
            least[wide], most[wide] = found[0], -found[1]
        return least, most

    def direction(self) -> Array:
        rises = np.diff(self.entries.values)
        own = 1 if np.all(rises >= 0) else -1 if np.all(rises <= 0) else np.nan
        return self.argument.direction() * own

    @property
    def is_stepped(self) -> bool:
        return True

    def steps(self, low: Array, high: Array) -> Array | None:
        if self.argument.is_stepped:
            return self.argument.steps(low, high)
        return self.argument.roots(np.flatnonzero(np.diff(self.entries.values))[None] + 0.5)

    def roots(self, results: Array) -> Array | None:
        return None


@dataclass(frozen=True, eq=False)
class Smooth(Unary):
    """An elementwise op, run as the executor runs it. `operand` is its second input, if any.

    It is monotone on either side of `turn`, and rises throughout if `turn` is None. If `turn` is
    NaN, nothing is known of it between two points.
    """

    node: FrozenNode
    opsets: Mapping[str, int]
    operand: Array
    turn: float | None

    def bounds(self, low: Array, high: Array, mode: Mode) -> Interval:
        low, high = self.argument.bounds(low, high, mode)
        if mode is Mode.REAL:
            return (self._apply(low),) * 2
        least, most = self._extremes(low, high, mode)
        if mode is Mode.SPAN:
            return least, most
        near = np.maximum(np.abs(low), np.abs(high))
        return least - self._error(least, near), most + self._error(most, near)

    def spread(self, low: Array, high: Array) -> Spread:
        inner = self.argument.spread(low, high)
        found = Spread(*self._extremes(inner.low, inner.high, Mode.SPAN), 0.0)
        # Half is left for the kernel, which is not monotone in its last bits.
        return found._replace(reach=self._error(found.nearest, inner.nearest) / 2)

    def _extremes(self, low: Array, high: Array, mode: Mode) -> Interval:
        if self.turn is not None and np.isnan(self.turn) and mode is not Mode.POINT:
            only = np.where(low == high, self._apply(low), np.nan)
            return np.fmax(only, -np.inf), np.fmin(only, np.inf)
        points = [low, high]
        if self.turn is not None and not np.isnan(self.turn):
            points.append(np.clip(self.turn, low, high))
        return _hull([self._apply(each) for each in points])

    @staticmethod
    def _error(result: Array, size: Array) -> Array:
        """Activations such as Sigmoid and Gelu subtract numbers near 1."""
        return np.asarray(ROUNDINGS * FLOAT32_EPSILON * (np.abs(result) + np.minimum(size, 1)))

    def _apply(self, values: Array) -> Array:
        given = (
            np.clip(values, -LARGEST, LARGEST),
            np.broadcast_to(self.operand[:, None], values.shape),
        )
        feed = {name: each.astype(np.float32) for name, each in zip(self.node.inputs, given)}
        (result,) = run_node(self.node, feed, self.opsets).values()
        return result.astype(np.float64)

    def direction(self) -> Array:
        return self.argument.direction() * (1 if self.turn is None else np.nan)

    def roots(self, results: Array) -> Array | None:
        return None


@dataclass(frozen=True, eq=False)
class Join(Function):
    """The sum, the product or the larger of two functions of one root, as in `x * sigmoid(x)`."""

    operation: np.ufunc
    left: Function
    right: Function

    def bounds(self, low: Array, high: Array, mode: Mode) -> Interval:
        lefts, rights = (each.bounds(low, high, mode) for each in (self.left, self.right))
        return _hull([self.operation(left, right) for left in lefts for right in rights])

    def spread(self, low: Array, high: Array) -> Spread:
        left, right = (each.spread(low, high) for each in (self.left, self.right))
        if self.operation is np.multiply:
            reach = np.maximum(left.reach * right.nearest, right.reach * left.nearest)
        else:
            reach = np.minimum(left.reach, right.reach)
        return Spread(*_hull([self.operation(a, b) for a in left[:2] for b in right[:2]]), reach)

    def direction(self) -> Array:
        left, right = self.left.direction(), self.right.direction()
        return np.where((left == right) & (self.operation is not np.multiply), left, np.nan)

    @property
    def is_stepped(self) -> bool:
        return self.left.is_stepped and self.right.is_stepped

    def steps(self, low: Array, high: Array) -> Array | None:
        found = [s for side in (self.left, self.right) if (s := side.steps(low, high)) is not None]
        return np.concatenate(found, axis=1) if found and self.is_stepped else None

    def roots(self, results: Array) -> Array | None:
        return None


def _both(rising: Callable[[Array], Array], low: Array, high: Array) -> Interval:
    least = rising(low)
    return least, least if low is high else rising(high)


def _hull(values: list[Array]) -> Interval:
    return reduce(np.minimum, values), reduce(np.maximum, values)
