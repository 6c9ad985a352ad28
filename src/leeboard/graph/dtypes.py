"""ONNX container types, spelt as findings spell them: `float32`, `int64`."""

from functools import cache
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx

Array = npt.NDArray[Any]

_RESPELT = {"FLOAT": "float32", "DOUBLE": "float64"}
_NAMES = {
    code: _RESPELT.get(name, name.lower())
    for name, code in onnx.TensorProto.DataType.items()
    if name != "UNDEFINED"
}
_CODES = {name: code for code, name in _NAMES.items()}

# The types of numbers that numpy has.
NUMBER_DTYPES = frozenset(
    {"bool", "float16", "float32", "float64"}
    | {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
)

# The largest magnitude up to which a float container holds every integer.
EXACT_INTEGERS = {"bfloat16": 2**8, "float16": 2**11, "float32": 2**24, "float64": 2**53}


def dtype_name(code: int) -> str | None:
    """The name of an ONNX element type; None for UNDEFINED and for codes that onnx lacks."""
    return _NAMES.get(code)


def dtype_code(name: str | None) -> int:
    return _CODES[name] if name else 0


def numpy_dtype(name: str) -> np.dtype[Any]:
    return np.dtype(onnx.helper.tensor_dtype_to_np_dtype(_CODES[name]))


def dtype_of(array: Array) -> str:
    return "string" if array.dtype.kind in "OSU" else _name_of(array.dtype)


@cache
def _name_of(dtype: np.dtype[Any]) -> str:
    """numpy works out a name anew each time, in Python."""
    return dtype.name if dtype.name in _CODES else dtype.name.replace("_", "")


def is_float(name: str | None) -> bool:
    return name is not None and name.startswith(("float", "bfloat"))


def integer_limits_of(name: str) -> tuple[int, int]:
    """The least and greatest value of an integer container, such as `uint4`."""
    bits = int(name.lstrip("uint"))
    return (0, 2**bits - 1) if name.startswith("u") else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
