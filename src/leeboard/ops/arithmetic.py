"""Array routines that several ops share."""

import numpy as np

from leeboard.graph.dtypes import EXACT_INTEGERS, Array

# Up to this many thresholds, comparing with each is quicker than searching.
_FEW_THRESHOLDS = 16
# By op: the constant beside which an operand comes out as it went in.
NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1, "Pow": 1}


def count_thresholds(values: Array, thresholds: Array) -> Array:
    """How many of its channel's thresholds each value reaches.

    Channels are the last axis of `values`; `thresholds` has a row for each, or one for all.
    """
    rows, steps = thresholds.shape
    if rows not in (1, values.shape[-1]):
        raise ValueError(f"{rows} rows of thresholds for {values.shape[-1]} channels")
    if steps <= _FEW_THRESHOLDS:
        counts = np.zeros(values.shape, dtype=np.int8)
        for column in np.ascontiguousarray(thresholds.T):
            counts += (values >= column).view(np.int8)
        return counts
    ordered = np.sort(thresholds, axis=1)
    if rows == 1:
        found = np.searchsorted(ordered[0], values, side="right")
    else:
        columns = [np.searchsorted(ordered[c], values[..., c], side="right") for c in range(rows)]
        found = np.stack(columns, axis=-1)
    return np.where(np.isnan(values), 0, found).astype(np.int32)


def sliding_windows(
    image: Array, kernel: tuple[int, int], stride: tuple[int, int], dilation: tuple[int, int]
) -> Array:
    """The windows of an NHWC image, as [N, OH, OW, KH * KW * C] with channels innermost."""
    span = tuple((size - 1) * gap + 1 for size, gap in zip(kernel, dilation))
    views = np.lib.stride_tricks.sliding_window_view(image, span, axis=(1, 2))  # type: ignore[call-overload, unused-ignore]
    picked = views[:, :: stride[0], :: stride[1], :, :: dilation[0], :: dilation[1]]
    windows: Array = picked.transpose(0, 1, 2, 4, 5, 3).reshape(*picked.shape[:3], -1)
    return windows


def exact_matmul(left: Array, right: Array, largest_term: float) -> Array:
    """A product of whole numbers with no rounding, in the quickest type that allows it."""
    bound = largest_term * left.shape[-1]
    dtype = np.float32 if bound <= EXACT_INTEGERS["float32"] else np.float64
    return np.asarray(left.astype(dtype, copy=False) @ right.astype(dtype, copy=False))
