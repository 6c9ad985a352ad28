"""The range of one tensor, and whether a datatype holds it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cache, cached_property
from typing import Literal, NamedTuple

import numpy as np
import numpy.typing as npt
import xxhash

from leeboard.graph.datatypes import Datatype
from leeboard.graph.dtypes import Array

# qonnx and FINN write INT32 or UINT32 for "some integer", so such a type promises no extremes.
_PLACEHOLDER_BITS = 32
# A computed value this near to a whole number may be one that float arithmetic has missed.
_ROUNDING_NOISE = 1e-4


class Reach(IntEnum):
    """How much is known beyond the bounds themselves."""

    BOUND = 0  # nothing: the true range may be narrower
    SOME = 1  # each bound is reached by one of the elements that it covers
    EACH = 2  # every element reaches both of its bounds
    FREE = 3  # and does so whatever the other elements are


class Misfit(NamedTuple):
    """Why a datatype does not hold a range. `value` is a witness, where one is known."""

    kind: Literal["outside", "between"]
    value: float | None


@dataclass(frozen=True, eq=False)
class Range:
    """`low`, `high` and `step` are float64 arrays of one shape, which broadcasts to the tensor's.

    `whole` says that every value is an integer. `step` is a sum of differences between values
    that are reached, or 0: a grid that holds all the values must have it as a multiple.
    `margins` are the rows and columns (top, left) of padding around an image that is `FREE` in
    its `inner` height and width. Of that image's windows, those clear of the padding are `FREE`;
    `free_rows` says that there are such.
    """

    low: Array
    high: Array
    step: Array
    whole: bool
    reach: Reach
    margins: tuple[int, ...] = ()
    inner: tuple[int, ...] = ()
    free_rows: bool = False
    _misfits: dict[str, Misfit | None] = field(default_factory=dict, init=False, repr=False)
    _assumed: dict[str, "Range"] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def min(self) -> float:
        return float(self.low.min())

    @cached_property
    def max(self) -> float:
        return float(self.high.max())

    @cached_property
    def is_exact(self) -> bool:
        return bool((self.low == self.high).all())

    @property
    def is_finite(self) -> bool:
        return -np.inf < self.min and self.max < np.inf

    @cached_property
    def key(self) -> bytes:
        """Equal for equal ranges, so that a change stops spreading where it stops mattering."""
        facts = (
            self.low.shape,
            self.whole,
            int(self.reach),
            self.margins,
            self.inner,
            self.free_rows,
        )
        arrays = (array.tobytes() for array in (self.low, self.high, self.step))
        return xxhash.xxh3_128_digest(b"".join((repr(facts).encode(), *arrays)))

    def __str__(self) -> str:
        return f"{self.min:.10g}..{self.max:.10g}"

    def at_most(self, reach: Reach) -> "Range":
        if self.reach <= reach and not (self.margins or self.free_rows):
            return self
        return replace(self, reach=min(self.reach, reach), margins=(), inner=(), free_rows=False)

    def over_rows(self, reduce: Callable[["Range"], "Range"]) -> "Range":
        """Applies a reduction of the last axis, whose extremes the free rows alone will reach."""
        if not self.free_rows:
            return reduce(self)
        return reduce(replace(self, reach=Reach.FREE, free_rows=False)).at_most(Reach.SOME)

    def moved(self, move: Callable[[Array], Array]) -> "Range":
        """The range of the same values in other places."""
        return between(move(self.low), move(self.high), self.whole, self.reach, move(self.step))

    def hull(self) -> "Range":
        """One interval for the whole tensor."""
        if not self.low.ndim:
            return self
        reach = min(self.reach, Reach.SOME)
        return between(self.min, self.max, self.whole, reach, self.step.max())

    def along(self, axis: int, size: int | None = None) -> "Range":
        """One interval for each index of a (negative) axis, if it has `size` entries."""
        shape = self.low.shape
        if len(shape) < -axis or shape[axis] == 1 or size not in (None, shape[axis]):
            return self.hull()
        others = tuple(at for at in range(len(shape)) if at != len(shape) + axis)
        reach = self.reach if self.low.size == shape[axis] else min(self.reach, Reach.SOME)
        low, high = self.low.min(axis=others), self.high.max(axis=others)
        return between(low, high, self.whole, reach, self.step.max(axis=others))

    def misfit(self, datatype: Datatype) -> Misfit | None:
        """Proof that some value is not one of the datatype's; None if there is no proof."""
        if datatype.name not in self._misfits:
            self._misfits[datatype.name] = self._find_misfit(datatype) if datatype.step else None
        return self._misfits[datatype.name]

    def assuming(self, datatype: Datatype | None) -> "Range":
        """What the readers of a tensor may take it to hold, given its declared datatype."""
        if datatype is None or not datatype.step:
            return self
        if datatype.name not in self._assumed:
            self._assumed[datatype.name] = self._assume(datatype)
        return self._assumed[datatype.name]

    def _assume(self, datatype: Datatype) -> "Range":
        declared = of_datatype(datatype)
        if not self.is_finite:
            return declared
        if self.misfit(datatype):
            return self.at_most(Reach.BOUND)
        whole = self.whole or declared.whole
        if self.reach:
            return self if whole == self.whole else replace(self, whole=whole)
        low, high = (np.clip(end, declared.low, declared.high) for end in (self.low, self.high))
        return between(low, high, whole)

    def _find_misfit(self, datatype: Datatype) -> Misfit | None:
        low, high = float(datatype.min), float(datatype.max)
        noise = 0 if self.whole else _ROUNDING_NOISE * datatype.step
        # Without reach, only a channel that lies wholly outside proves anything.
        top, bottom = (self.max, self.min) if self.reach else (self.low.max(), self.high.min())
        if top > high + noise:
            return Misfit("outside", float(top))
        if bottom < low - noise:
            return Misfit("outside", float(bottom))
        if not self.reach or (self.whole and datatype.step == 1):
            return None
        origin = 1 if datatype.is_bipolar else 0
        for ends in (self.high, self.low):
            off = _off_grid(ends - origin, datatype.step)
            if off.any():
                return Misfit("between", float(ends[off].flat[0]))
        return Misfit("between", None) if _off_grid(self.step, datatype.step).any() else None


def _off_grid(values: Array, step: float) -> Array:
    steps = values / step
    return np.asarray(np.abs(steps - np.rint(steps)) > _ROUNDING_NOISE + np.abs(steps) * 1e-6)


def between(
    low: npt.ArrayLike,
    high: npt.ArrayLike,
    whole: bool = False,
    reach: Reach = Reach.BOUND,
    step: npt.ArrayLike = 0,
) -> Range:
    """A range in its one normal form: an axis along which nothing varies has length 1."""
    stack = np.empty((3, *np.broadcast(low, high, step).shape))
    stack[0], stack[1], stack[2] = low, high, step
    if not stack.size or not (stack[0] <= stack[1]).all():  # NaN compares as false
        stack, reach = np.array([-np.inf, np.inf, 0]), Reach.BOUND
    steps = np.abs(stack[2])
    stack[2] = np.where((steps < np.inf) & (stack[0] < stack[1]), steps, 0)
    for axis in range(1, stack.ndim):
        if stack.shape[axis] > 1:
            first = stack[(slice(None),) * axis + (slice(1),)]
            # Most axes that vary already do so at their ends, which spares the full comparison.
            if (stack.take([-1], axis) == first).all() and (stack == first).all():
                stack = first
    while stack.ndim > 1 and stack.shape[1] == 1:
        stack = stack[:, 0]
    stack = stack + 0.0  # -0.0 would print, and hash, unlike 0.0
    return Range(stack[0, ...], stack[1, ...], stack[2, ...], bool(whole), reach)


def is_whole(values: Array) -> bool:
    return values.dtype.kind in "biu" or bool((values == np.rint(values)).all())


def exactly(values: Array) -> Range:
    return between(values, values, is_whole(values), Reach.FREE)


@cache
def of_datatype(datatype: Datatype) -> Range:
    """Every value of a datatype, in any combination."""
    if not datatype.step:
        return UNBOUNDED
    reach = Reach.FREE if datatype.bits < _PLACEHOLDER_BITS else Reach.BOUND
    return between(
        float(datatype.min), float(datatype.max), datatype.is_integer, reach, datatype.step
    )


UNBOUNDED = between(-np.inf, np.inf)
# A float input of the graph, of which nothing is declared.
ANY_FLOAT = between(-np.inf, np.inf, reach=Reach.FREE)
