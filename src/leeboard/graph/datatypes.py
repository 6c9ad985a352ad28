"""QONNX datatypes (`INT4`, `BIPOLAR`): what a tensor's values are, whatever contains them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.support.errors import LeeboardError

_WELL_FORMED = re.compile(
    r"BINARY|BIPOLAR|TERNARY|U?INT[1-9]\d{0,2}|(FIXED|SCALEDINT)<[-\d, ]{1,9}>"
    r"|FLOAT(16|32)|FLOAT< ?\d(, ?-?\d{1,3}){1,2}>"
)


@dataclass(frozen=True, slots=True)
class Datatype:
    """`step` is the distance between neighbouring values, and 0 where it is not constant."""

    name: str
    bits: int
    min: float
    max: float
    step: float

    def __str__(self) -> str:
        return self.name

    @property
    def is_integer(self) -> bool:
        return self.step >= 1 and not self.name.startswith("FIXED")

    @property
    def signed(self) -> bool:
        return self.min < 0

    @property
    def is_bipolar(self) -> bool:
        return self.name == "BIPOLAR"

    def allows(self, values: Array) -> Array:
        """For each element, whether it is a value of this type. Float types allow everything."""
        if not self.step:
            return np.ones(values.shape, dtype=bool)
        # float32 cannot tell 2**31 from 2**31 - 1, so wide types are compared in float64.
        exact = values if values.dtype == np.float32 and self.bits < 24 else values.astype(float)
        steps = (exact - 1) / 2 if self.is_bipolar else exact / self.step
        return np.asarray(
            (exact >= float(self.min)) & (exact <= float(self.max)) & (steps == np.rint(steps))
        )


@cache
def parse_datatype(name: str) -> Datatype | None:
    """The datatype that `name` spells, or None if it spells none."""
    from qonnx.core.datatype import DataType

    if not _WELL_FORMED.fullmatch(name):
        return None
    if name.startswith("SCALEDINT"):
        return Datatype(name, int(re.findall(r"\d+", name + " 0")[0]), -np.inf, np.inf, 0)
    try:
        known = DataType[name]
        bits, low, high = known.bitwidth(), known.min(), known.max()
    except (KeyError, ValueError, IndexError, AssertionError, OverflowError):
        return None
    if name.startswith("FLOAT"):
        return Datatype(name, bits, float(low), float(high), 0)
    if name.startswith("FIXED"):
        return Datatype(name, bits, low, high, known.scale_factor())
    return Datatype(known.name, bits, low, high, 2 if name == "BIPOLAR" else 1)


def named_datatype(name: str) -> Datatype:
    if found := parse_datatype(name):
        return found
    raise LeeboardError(
        f"{name!r} is not a QONNX datatype",
        "use a name such as INT4, UINT8, BINARY, BIPOLAR, TERNARY or FLOAT32",
    )


def smallest_datatype(low: float, high: float) -> Datatype:
    """The narrowest plain integer type that holds `low..high`; unsigned where it can be."""
    low, high = int(low), int(high)
    if low >= 0:
        return named_datatype(f"UINT{max(high.bit_length(), 1)}")
    # INT1 is -1..0 to qonnx, but bipolar to some of FINN, so it is never chosen.
    return named_datatype(f"INT{max((-low - 1).bit_length(), max(high, 1).bit_length()) + 1}")


def common_datatype(types: Sequence[Datatype]) -> Datatype:
    """The type that they all have, or else the narrowest that holds them all."""
    if len(set(types)) == 1:
        return types[0]
    return smallest_datatype(min(each.min for each in types), max(each.max for each in types))


def datatype_of(values: Array) -> Datatype:
    """The narrowest type of an array of whole numbers, BIPOLAR included."""
    low, high = values.min(), values.max()
    if (low, high) in ((-1, 1), (-1, -1)) and np.count_nonzero(values) == values.size:
        return named_datatype("BIPOLAR")
    return smallest_datatype(low, high)
