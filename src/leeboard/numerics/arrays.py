"""Small facts about arrays that the comparisons share."""

from collections.abc import Iterator
from typing import Any, TypeGuard

import numpy as np

from leeboard.graph.dtypes import EXACT_INTEGERS, Array


def is_numeric(value: Any) -> TypeGuard[Array]:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biuf"


def is_real(value: Any) -> TypeGuard[Array]:
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"


def is_whole(array: Array) -> bool:
    """Whether a float array holds only integers so small that no rounding can have made them."""
    limit = EXACT_INTEGERS[array.dtype.name] / 4
    parts = (array.flat[:: array.size // 16 + 1], array)
    return all(np.all((part == np.rint(part)) & (np.abs(part) < limit)) for part in parts)


def has_few_digits(array: Array) -> bool:
    """Whether every element has so few significant bits that it was hardly rounded."""
    return is_whole(array if array.dtype == np.float16 else np.frexp(array)[0] * 2**12)


def common_grid(values: Array) -> float:
    """The greatest power of two that every element is a whole multiple of."""
    mantissas, exponents = np.frexp(values[values != 0].astype(np.float64))
    if not mantissas.size or not np.isfinite(mantissas).all():
        return 1.0
    whole = np.abs(mantissas * 2.0**53).astype(np.int64)
    return float(np.min(np.ldexp((whole & -whole).astype(np.float64), exponents - 53)))


def differs(first: Array, second: Array) -> Array:
    """Where two arrays are unequal, with NaN equal to NaN."""
    return np.asarray((first != second) & ((first == first) | (second == second)))


def rms(array: Array) -> float:
    """The root mean square of the finite values, from a few thousand of them."""
    some = array.flat[:: array.size // 4093 | 1].astype(np.float64)
    finite = some[np.isfinite(some)]
    return float(np.sqrt(np.mean(finite * finite))) if finite.size else 0.0


def readings(array: Array, shape: tuple[int, ...]) -> Iterator[Array]:
    """The ways to see an array in `shape`: as it is, and with the channel axis moved."""
    if array.size != np.prod(shape, dtype=np.int64):
        return
    yield array.reshape(shape)
    if len(shape) > 2:
        yield np.moveaxis(array.reshape(shape[0], *shape[2:], shape[1]), -1, 1)
        yield np.moveaxis(array.reshape(shape[0], shape[-1], *shape[1:-1]), 1, -1)
    elif len(shape) == 2 and array.shape == shape[::-1]:
        yield array.T
