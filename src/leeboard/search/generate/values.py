"""The values of constants. Most are small multiples of 1/4, so that float arithmetic is exact."""

import functools
import math
from typing import Literal

import numpy as np

from leeboard.graph.dtypes import Array, is_float
from leeboard.search.generate.tape import Tape

Sign = Literal["any", "nonzero", "positive"]

_KINDS = (
    *("ramp", "whole", "whole", "quarters", "quarters", "quarters", "positive", "negative"),
    *("zeros", "zeros", "ones", "ones", "uniform", "uniform", "partly", "inexact", "nearly"),
    "signs",
)
_WEIGHT_KINDS = ("ramp", *("whole", "quarters") * 4, "inexact", "signs", "ones", "positive")
_UNIFORM = (2.0, -1.0, 0.5, 3.0, -2.0, 4.0, -0.5, 6.0, 255.0)


def draw_values(
    tape: Tape,
    shape: tuple[int, ...],
    dtype: str,
    *,
    sign: Sign = "any",
    whole: bool = False,
    weights: bool = False,
    numbers: tuple[float, ...] = (),
    kind: str | None = None,
) -> Array:
    """`weights` are rarely degenerate. `numbers` are values that a pass's code mentions."""
    kind = kind or tape.choose(_WEIGHT_KINDS if weights else _KINDS)
    uniform = tape.choose(_UNIFORM + numbers * 2)
    return _values(kind, shape, dtype, sign, whole, uniform * (kind == "uniform"), tape.byte())


@functools.lru_cache(maxsize=4096)
def _values(
    kind: str,
    shape: tuple[int, ...],
    dtype: str,
    sign: Sign,
    whole: bool,
    uniform: float,
    seed: int,
) -> Array:
    """Variations of a graph draw the same again. Nothing writes to a constant."""
    flat = _flat(kind, math.prod(shape), uniform, seed)
    if dtype == "bool":
        return np.asarray(flat.reshape(shape) > 0)
    if not is_float(dtype) or (whole and kind != "inexact"):
        flat = np.sign(flat) * np.ceil(np.abs(flat))
    if sign == "positive" or dtype.startswith("uint"):
        flat = np.abs(flat)
    if sign != "any":
        flat = np.where(np.abs(flat) < 0.01, 1, flat)
    if not is_float(dtype):
        flat = np.clip(flat, np.iinfo(dtype).min, np.iinfo(dtype).max)
    # Adding zero turns -0.0 into 0.0.
    return np.asarray((flat + 0.0).astype(dtype).reshape(shape))


def _flat(kind: str, size: int, uniform: float, seed: int) -> Array:
    if kind == "ramp":
        return np.arange(size) % 7 + 2.0
    if kind in ("zeros", "ones", "uniform"):
        return np.full(size, {"zeros": 0.0, "ones": 1.0}.get(kind, uniform))
    rng = np.random.default_rng(seed)
    if kind == "whole":
        return rng.integers(-4, 5, size).astype(float)
    if kind == "signs":
        return rng.integers(0, 2, size) * 2.0 - 1
    if kind == "inexact":
        return rng.normal(size=size)
    if kind == "nearly":
        return np.full(size, rng.integers(2) + 2.0**-8)
    quarters = rng.integers(1, 13, size) / 4
    if kind == "partly":
        # An identity element in some places, which is no identity as a whole.
        return np.where(np.arange(size) % 2, quarters + 1, rng.integers(2))
    signs = {"positive": 1, "negative": -1}.get(kind) or rng.integers(0, 2, size) * 2 - 1
    return np.asarray(quarters * signs)
