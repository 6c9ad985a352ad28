"""Finding where the levels of a curve change, by running the curve itself.

Samples find the stretches in which it rises and falls. Within each, bisection finds the steps.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.passes.streamline.chain import Chain, compact
from leeboard.passes.streamline.curves import split_scaling
from leeboard.passes.streamline.integers import limits
from leeboard.passes.streamline.thresholds import Staircase, at_keys, least_passing, row_shape

# An activation bends near zero, and ever more gently farther out. So besides even samples there
# are some at distances from its zero that grow by a constant ratio.
_EVEN_SAMPLES, _SAMPLES_AN_OCTAVE = 256, 16
# The sharpest turns among the samples are closed in on, with so many points a round.
_TURNS, _ZOOM = 8, 17


@dataclass(frozen=True)
class Breakpoints:
    """The curve is `levels[count]`, where `stairs` give the count, from 0."""

    stairs: Staircase
    levels: Array


class CurveSearch:
    """A search over the integers of the root of a curve that ends in a quantiser."""

    def __init__(self, curve: Chain, axis: int, opset: int) -> None:
        self._curve, self._axis, self._opset = curve, axis, opset
        self._rows = math.prod(row_shape(curve, axis))
        self._unrounded = Chain(curve.root, curve.nodes[:-1])
        self._keys = self._with_turns(self._samples())
        self.sampled_levels = self._run(curve, self._keys)

    def breakpoints(self, step: int, most: int) -> Breakpoints | None:
        """None if there would be more than `most`. `step` is 2 if the levels are bipolar.

        All channels walk one path of levels, and each skips the part of it that it never reaches.
        """
        keys, levels = self._keys, self.sampled_levels
        falls = levels[:, -1:] < levels[:, :1]
        signs = np.where(falls, -1, 1)
        keys = np.where(falls, -keys[:, ::-1], keys)
        levels = np.where(falls, levels[:, ::-1], levels)
        runs, directions = _runs(levels)
        turns = _turning_levels(levels, runs, directions, step)
        starts = np.concatenate([[0], np.cumsum(np.abs(np.diff(turns)) // step)])
        if starts[-1] > most:
            return None

        def counts(found: Array, run: Array) -> Array:
            return np.asarray(starts[run] + (found - turns[run]) * directions[run] / step)

        wanted, rows = np.arange(1, starts[-1] + 1), np.arange(self._rows)[:, None]
        after = np.stack([np.searchsorted(row, wanted) for row in counts(levels, runs)])
        within = np.clip(after, 1, keys.shape[1] - 1)
        low, high = keys[rows, within - 1], keys[rows, within]
        run = runs[rows, within]
        thresholds = least_passing(
            lambda at: counts(self._run(self._curve, at * signs), run) >= wanted,
            np.minimum(low + 1, high),
            high,
        )
        thresholds = np.where(after == 0, low, np.where(after > within, high + 1, thresholds))
        thresholds = np.maximum.accumulate(thresholds, axis=1).astype(np.float64)
        thresholds = thresholds[:1] if np.all(thresholds == thresholds[:1]) else thresholds
        path = np.interp(np.arange(starts[-1] + 1), starts, turns)
        return Breakpoints(Staircase(signs.ravel(), thresholds, 0, 1), np.rint(path))

    def _run(self, chain: Chain, keys: Array) -> Array:
        found = at_keys(partial(chain.evaluate, opset=self._opset), keys, self._curve, self._axis)
        return found.astype(np.float64)

    def _samples(self) -> Array:
        low, high = limits(self._curve.root)
        if high - low < 4 * _EVEN_SAMPLES:
            return np.tile(np.arange(low, high + 1), (self._rows, 1))
        form, _ = split_scaling(self._curve)
        with np.errstate(all="ignore"):
            zeros = np.nan_to_num(-form.bias / form.scale).clip(low, high)
        zeros = np.broadcast_to(compact(zeros), row_shape(self._curve, self._axis)).reshape(-1, 1)
        gaps = np.unique(
            np.rint(np.exp2(np.arange(0, np.log2(high - low), 1 / _SAMPLES_AN_OCTAVE)))
        )
        around = zeros + np.concatenate([-gaps, [0], gaps])
        even = np.tile(np.linspace(low, high, _EVEN_SAMPLES), (self._rows, 1))
        return np.sort(np.rint(np.hstack([around, even])).clip(low, high).astype(np.int64), axis=1)

    def _with_turns(self, keys: Array) -> Array:
        """The samples, and the very inputs at which the value before the quantiser turns."""
        rows, values = np.arange(self._rows)[:, None], self._run(self._unrounded, keys)
        # A sample may be there twice, so its neighbours are the nearest that differ from it.
        left = np.stack([np.searchsorted(row, row, "left") - 1 for row in keys]).clip(0)
        right = np.stack([np.searchsorted(row, row, "right") for row in keys])
        right = right.clip(None, keys.shape[1] - 1)
        with np.errstate(all="ignore"):
            rise, fall = values - values[rows, left], values - values[rows, right]
            is_turn = (rise * fall >= 0) & (np.diff(keys, axis=1, prepend=keys[:, :1] - 1) > 0)
            sharpness = np.where(is_turn, np.nan_to_num(np.abs(rise + fall)), -1)
            at = np.argsort(-sharpness, axis=1, kind="stable")[:, :_TURNS]
            upwards = np.sign(np.nan_to_num(rise + fall))[rows, at][..., None]
        low, high, best = keys[rows, left[rows, at]], keys[rows, right[rows, at]], keys[rows, at]
        while np.any(high - low > 2):
            points = np.rint(np.linspace(low, high, _ZOOM, axis=-1)).astype(np.int64)
            found = self._run(self._unrounded, points.reshape(self._rows, -1))
            top = (np.nan_to_num(found).reshape(points.shape) * upwards).argmax(axis=-1)
            best = np.take_along_axis(points, top[..., None], axis=-1)[..., 0]
            gap = -(-(high - low) // (_ZOOM - 1))
            low, high = np.maximum(best - gap, low), np.minimum(best + gap, high)
        return np.sort(np.hstack([keys, best]), axis=1)


def _runs(levels: Array) -> tuple[Array, Array]:
    """The monotone stretch that each sample is in, and the direction of each stretch."""
    moves = np.sign(np.diff(levels, axis=1, prepend=levels[:, :1])).astype(np.int64)
    rows, places = np.arange(len(levels))[:, None], np.arange(levels.shape[1])
    first = np.argmax(moves != 0, axis=1)[:, None]
    heading = moves[rows, np.maximum.accumulate(np.where(moves != 0, places, first), axis=1)]
    heading = np.where(heading == 0, 1, heading)
    runs = np.cumsum(np.diff(heading, axis=1, prepend=heading[:, :1]) != 0, axis=1)
    start = heading[runs[:, -1].argmax(), 0]
    runs += heading[:, :1] != start
    return runs, start * (-1) ** np.arange(runs.max() + 1)


def _turning_levels(levels: Array, runs: Array, directions: Array, step: int) -> Array:
    """The level at which each stretch starts, and the last ends, wide enough for all channels."""
    turns = []
    for run, direction in enumerate([*directions, -directions[-1]]):
        met = levels[(runs == run) | (runs == run - 1)]
        turns.append(int(met.min() if direction > 0 else met.max()))
    if turns[0] == turns[-1] and len(turns) == 2:
        # A constant still takes one threshold, which it never reaches or always does.
        turns = [-1, 1] if step == 2 else [turns[0], turns[0] + 1]
    return np.array(turns)
