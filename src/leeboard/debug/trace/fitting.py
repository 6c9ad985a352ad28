"""Reading one tensor in the layout and on the scale of another, as their values suggest.

Arrays here have a row for each sample.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.numerics.arrays import readings, rms

# A fit is judged on this many rows, and a scale for each channel needs that many to mean anything.
_PROBED_ROWS, _FEWEST_ROWS = 256, 8
_AGREES_WITHIN = 1e-4
_KEPT_SHARES = (0.85, 0.7, 0.6)


@dataclass(frozen=True)
class Reading:
    """The other side's tensor in our shape and on our scale, and what that took."""

    values: Array
    how: str = ""
    rescaled: bool = False


def layouts(theirs: Array, shape: tuple[int, ...]) -> Iterator[Reading]:
    """`theirs` in `shape`: in its own order, and with the channel axis moved."""
    if theirs.size != np.prod(shape):
        return
    yield Reading(theirs.reshape(shape))
    places = np.arange(theirs[0].size).reshape(theirs.shape[1:])
    orders = list(readings(places, shape[1:]))[1:]
    if places.ndim > 2 and len(shape[1:]) <= 2:
        orders += [np.moveaxis(places, -1, 1), np.moveaxis(places, 1, -1)]
    for order in orders:
        if not np.array_equal(order.ravel(), places.ravel()):
            moved = theirs.reshape(len(theirs), -1)[:, order.ravel()]
            yield Reading(moved.reshape(shape), "channels moved")


def agreement(ours: Array, theirs: Array) -> float:
    """The share of elements that nearly agree."""
    reach = _AGREES_WITHIN * (np.abs(ours) + rms(ours))
    return float(np.mean((np.abs(ours - theirs) <= reach) | (ours == theirs))) if ours.size else 1.0


def best_layout(ours: Array, theirs: Array) -> Reading:
    """The layout with the least typical error; their own order, among equals."""
    return min(
        layouts(theirs, ours.shape),
        key=lambda reading: float(np.nan_to_num(np.abs(ours - reading.values)).mean()),
    )


def best_fit(ours: Array, theirs: Array) -> tuple[float, Reading]:
    """The layout, scale and offset on which most elements agree, and the share that do."""
    channel_axes = dict.fromkeys(axis for axis in (2, ours.ndim - 1) if 1 < axis < ours.ndim)
    axes = [None, *(axis for axis in channel_axes if ours.size >= _FEWEST_ROWS * ours.shape[axis])]
    trials = [(layout, axis) for axis in axes for layout in layouts(theirs, ours.shape)]
    scores = [_probe(_columns(ours, axis), _columns(each.values, axis)) for each, axis in trials]
    layout, axis = trials[int(np.argmax(scores))]
    scale, offset = _robust_line(_columns(ours, axis), _columns(layout.values, axis))
    if axis is None:
        is_shifted = abs(offset[0]) > 1e-3 * abs(scale[0])
        how = f"times {scale[0]:.6g}" + (f" plus {offset[0]:.6g}" if is_shifted else "")
    else:
        how = "a scale for each channel"
        scale, offset = (v.reshape(-1, *[1] * (ours.ndim - 1 - axis)) for v in (scale, offset))
    values = layout.values * scale + offset
    how = ", ".join(filter(None, (layout.how, how)))
    return agreement(ours, values), Reading(values, how, rescaled=True)


def _columns(array: Array, axis: int | None) -> Array:
    if axis is None:
        return array.reshape(-1, 1)
    return np.moveaxis(array, axis, -1).reshape(-1, array.shape[axis])


def _probe(ours: Array, theirs: Array) -> float:
    most = max(_PROBED_ROWS, 16 * _PROBED_ROWS // ours.shape[1])
    if len(ours) > most:
        rows = np.random.default_rng(0).integers(0, len(ours), most)
        ours, theirs = ours[rows], theirs[rows]
    scale, offset = _robust_line(ours, theirs)
    return agreement(ours, theirs * scale + offset)


def _robust_line(ours: Array, theirs: Array) -> tuple[Array, Array]:
    """For each column, `ours = theirs * scale + offset`, unswayed by a few wrong elements."""
    kept = np.isfinite(ours) & np.isfinite(theirs)
    ours, theirs = np.where(kept, ours, 0), np.where(kept, theirs, 0)
    scale, offset = _line(ours, theirs, kept, None)
    for share in _KEPT_SHARES:
        errors = np.abs(ours - theirs * scale - offset)
        if errors.max() <= 1e-6 * np.abs(ours).max():
            break
        scale, offset = _line(ours, theirs, errors <= np.quantile(errors, share, axis=0), scale)
    return scale, offset


def _line(ours: Array, theirs: Array, kept: Array, last: Array | None) -> tuple[Array, Array]:
    """Least squares over `kept`. A column that does not vary keeps its last or a typical scale."""
    count = np.maximum(kept.sum(axis=0), 1)
    centres = [(each * kept).sum(axis=0) / count for each in (ours, theirs)]
    spread = (theirs - centres[1]) * kept
    variance, covariance = (spread * spread).sum(axis=0), (spread * (ours - centres[0])).sum(axis=0)
    known = (variance > 1e-12 * centres[1] ** 2) & (np.abs(covariance) > 1e-12 * variance)
    scale = covariance / np.where(known, variance, 1)
    if last is None:
        last = np.asarray(np.median(np.abs(scale[known])) if known.any() else 1.0)
    scale = np.where(known, scale, last)
    return scale, centres[0] - scale * centres[1]
