"""Finding the thresholds of a chain by bisection on the chain itself.

No formula is inverted, so rounding modes, ties and float32 error all come out as in the source.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.hardware.parts.threshold_lines import FEW_THRESHOLDS
from leeboard.passes.streamline.chain import Chain
from leeboard.passes.streamline.integers import is_integer_stream, limits

# The float32 bit pattern of the largest finite number.
_LARGEST_FLOAT = 0x7F7FFFFF


@dataclass(frozen=True)
class Staircase:
    """The chain is `lowest + step * (thresholds that signs * x reaches)`, a row a channel."""

    signs: Array
    thresholds: Array
    lowest: int
    step: int


class Search:
    """A search over keys: the integers of the root, or else the float32 numbers in their order.

    `function` runs the chain, or what stands for it.
    """

    def __init__(self, chain: Chain, axis: int, function: Callable[[Array], Array]) -> None:
        self._chain, self._axis, self._function = chain, axis, function
        self._rows = math.prod(row_shape(chain, axis))
        self._is_integer = is_integer_stream(chain.root)
        low, high = limits(chain.root) if self._is_integer else (-_LARGEST_FLOAT, _LARGEST_FLOAT)
        self._ends = np.tile([low, high], (self._rows, 1))
        self.end_levels = self._levels(self._ends)

    def staircase(self, step: int) -> Staircase:
        """`step` is the distance between levels: 2 if they are bipolar."""
        falls = self.end_levels[:, 1:] < self.end_levels[:, :1]
        signs = np.where(falls, -1, 1)
        ends = np.sort(self._ends * signs, axis=1)
        lowest = -1 if step == 2 else int(self.end_levels.min())
        wanted = np.arange(lowest + step, max(self.end_levels.max(), lowest + step) + 1, step)
        keys = least_passing(
            lambda keys: self._levels(keys * signs) >= wanted,
            np.repeat(ends[:, :1], len(wanted), axis=1),
            np.repeat(ends[:, 1:], len(wanted), axis=1),
        )
        if self._is_integer and falls.any() and len(wanted) > FEW_THRESHOLDS:
            # A threshold that is always or never reached stays so in the negated input's datatype.
            far = 2 * np.abs(ends).max() + 1
            keys = np.where(keys == ends[:, :1], -far, np.where(keys > ends[:, 1:], far, keys))
        thresholds = self._values(keys)
        if not self._is_integer:
            thresholds[keys == -_LARGEST_FLOAT] = -np.inf
        same = np.all(keys == keys[:1])
        return Staircase(signs.ravel(), thresholds[:1] if same else thresholds, lowest, step)

    def _values(self, keys: Array) -> Array:
        if self._is_integer:
            return keys.astype(np.float64)
        return np.asarray(np.abs(keys).astype(np.uint32).view(np.float32) * np.sign(keys))

    def _levels(self, keys: Array) -> Array:
        return at_keys(self._function, self._values(keys), self._chain, self._axis)


def row_shape(chain: Chain, axis: int) -> tuple[int, ...]:
    """How the rows of a chain's thresholds lie in its tensor: along the axis of its channels or, if
    it varies along several, along that one and all after it.
    """
    last = len(chain.shape) if len(chain.varying_axes) > 1 else axis + len(chain.varying_axes)
    return tuple(size if axis <= at < last else 1 for at, size in enumerate(chain.shape))


def at_keys(function: Callable[[Array], Array], probes: Array, chain: Chain, axis: int) -> Array:
    """A chain at [rows, n] probes. They lie along an axis that does not vary, or a new one."""
    shape = list(row_shape(chain, axis))
    if len(chain.varying_axes) > 1:
        return function(probes.T.reshape(-1, *shape)).reshape(-1, len(probes)).T
    shape[1 if axis == 0 else 0] = probes.shape[1]
    probes = probes if axis == 0 else probes.T
    results = function(probes.reshape(shape)).reshape(probes.shape)
    return results if axis == 0 else results.T


def least_passing(passes: Callable[[Array], Array], low: Array, high: Array) -> Array:
    """For each element, the least key in `low..high` that passes, or `high + 1` if none does."""
    beyond = high + 1
    while np.any(low < beyond):
        middle = np.minimum((low + beyond) // 2, high)
        passed, open_ = passes(middle), low < beyond
        beyond = np.where(open_ & passed, middle, beyond)
        low = np.where(open_ & ~passed, middle + 1, low)
    return low
