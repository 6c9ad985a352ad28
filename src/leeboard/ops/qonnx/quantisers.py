"""Quant, BipolarQuant and Trunc: ops that round to a grid, then scale back to real values."""

from collections.abc import Callable, Sequence

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import TensorType
from leeboard.ops.base import Attribute, Op
from leeboard.ops.traits import GIVES_LEVELS

_ROUNDING: dict[str, Callable[[Array], Array]] = {
    "ROUND": np.rint,
    "HALF_EVEN": np.rint,
    "CEIL": np.ceil,
    "FLOOR": np.floor,
    "DOWN": np.trunc,
    "UP": lambda x: np.sign(x) * np.ceil(np.abs(x)),
    "HALF_UP": lambda x: np.sign(x) * np.floor(np.abs(x) + 0.5),
    "HALF_DOWN": lambda x: np.sign(x) * np.ceil(np.abs(x) - 0.5),
}


def rounding_function(mode: object) -> Callable[[Array], Array]:
    if str(mode).upper() not in _ROUNDING:
        raise ValueError(mode)
    return _ROUNDING[str(mode).upper()]


def integer_limits(bits: Array, signed: bool, narrow: bool) -> tuple[Array, Array]:
    levels = 2.0 ** np.asarray(bits, dtype=np.float64)
    if signed:
        return -levels / 2 + narrow, levels / 2 - 1
    return 0 * levels, levels - 1 - narrow


def as_float(values: Array) -> Array:
    return values.astype(np.float32) if values.dtype.kind in "iu" else values


class Quantiser(Op):
    """The output is `levels * step`, where `levels` is whole if the zero point is."""

    def levels(self, inputs: Sequence[Array]) -> Array:
        """The grid point of each element, counted from the zero point."""
        raise NotImplementedError

    def step(self, inputs: Sequence[Array]) -> Array:
        """The distance between grid points. It does not read `inputs[0]`."""
        return inputs[1]

    def offset(self, inputs: Sequence[Array]) -> Array:
        """What makes `levels` whole when added: the zero point, if that is not whole itself."""
        return np.zeros((), np.float32)

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        data, scale = inputs[0].static_shape, inputs[1].static_shape
        # Some exporters store weights as integers, which qonnx quantises to float32.
        is_whole = (inputs[0].dtype or "").startswith(("int", "uint"))
        result = inputs[0]._replace(dtype="float32") if is_whole else inputs[0]
        if data is None or scale is None:
            return [result]
        try:
            np.broadcast_shapes(data, scale)
        except ValueError as error:
            raise self.invalid(
                f"its scale {list(scale)} does not broadcast to its input {list(data)}"
            ) from error
        return [result]

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        inputs = [as_float(inputs[0]), *inputs[1:]]
        result = np.asarray(self.levels(inputs) * self.step(inputs), dtype=inputs[0].dtype)
        return [result.reshape(inputs[0].shape)]


class Quant(Quantiser):
    """Inputs: value, scale, zero point, bit width. One signed bit means bipolar.

    qonnx takes one bit width. Here each element may have its own, and is quantised as if alone.
    """

    op_types = ("Quant", "IntQuant")
    traits = GIVES_LEVELS
    min_inputs = 4
    signed = Attribute("signed", bool, 1)
    narrow = Attribute("narrow", bool, 1)
    rounding = Attribute("rounding_mode", rounding_function, "ROUND")

    def levels(self, inputs: Sequence[Array]) -> Array:
        value, scale, zero_point, bits = inputs[:4]
        scaled = np.asarray(value / scale + zero_point.astype(value.dtype))
        low, high = integer_limits(bits, self.signed, self.narrow)
        rounded = self.rounding(
            np.clip(scaled, low.astype(scaled.dtype), high.astype(scaled.dtype))
        )
        if self.signed and np.any(bits == 1):
            rounded = np.where(bits == 1, np.where(scaled >= 0, 1, -1), rounded).astype(
                scaled.dtype
            )
        return np.asarray(rounded - zero_point.astype(scaled.dtype))

    def offset(self, inputs: Sequence[Array]) -> Array:
        return _unless_whole(inputs[2])


class BipolarQuant(Quantiser):
    """Inputs: value, scale. Zero counts as positive."""

    op_types = ("BipolarQuant",)
    traits = GIVES_LEVELS
    min_inputs = 2

    def levels(self, inputs: Sequence[Array]) -> Array:
        return np.asarray((inputs[0] >= 0).astype(inputs[0].dtype) * 2 - 1, dtype=inputs[0].dtype)


class Trunc(Quantiser):
    """Drops low bits of a value that is already on a grid.

    Version 1 has the inputs value, scale, zero point, input bits and output bits. Version 2 has
    the output scale before the last, and saturates. Files often import the wrong version, so the
    number of inputs decides.
    """

    op_types = ("Trunc",)
    traits = GIVES_LEVELS
    min_inputs = 5
    signed = Attribute("signed", bool, 1)
    narrow = Attribute("narrow", bool, 0)
    rounding = Attribute("rounding_mode", rounding_function, "FLOOR")

    def levels(self, inputs: Sequence[Array]) -> Array:
        value, scale, zero_point = inputs[:3]
        whole = np.rint(value / scale + zero_point)
        if len(inputs) == 5:
            return np.asarray(self.rounding(whole / 2.0 ** (inputs[3] - inputs[4])) - zero_point)
        dropped = 2 ** np.rint(np.log2(inputs[4] / scale))
        low, high = integer_limits(inputs[5], self.signed, self.narrow)
        kept = np.clip(whole / dropped, low.astype(value.dtype), high.astype(value.dtype))
        return np.asarray(self.rounding(kept) - zero_point / dropped)

    def step(self, inputs: Sequence[Array]) -> Array:
        return inputs[1] if len(inputs) == 5 else inputs[4]

    def offset(self, inputs: Sequence[Array]) -> Array:
        return _unless_whole(inputs[2] / 2 ** np.rint(np.log2(self.step(inputs) / inputs[1])))


def _unless_whole(zero_point: Array) -> Array:
    return np.asarray(zero_point if np.any(zero_point % 1) else 0, np.float32)
