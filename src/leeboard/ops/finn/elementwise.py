"""Layers that combine a stream, element by element, with a constant or a second stream."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from leeboard.graph.datatypes import Datatype, named_datatype
from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import TensorType
from leeboard.ops.base import Attribute, datatype_attribute, ints
from leeboard.ops.finn.base import Dims, Fold, HardwareOp, Stream
from leeboard.ops.registry import base_op_type

Binary = Callable[[Array, Array], Array]


def _on_bits(function: Binary) -> Binary:
    return lambda left, right: function(left.astype(np.int64), right.astype(np.int64))


_FUNCTIONS: dict[str, Binary] = {
    "Add": np.add,
    "Sub": np.subtract,
    "AbsDiff": lambda left, right: np.abs(left - right),
    "Mul": np.multiply,
    "Div": np.divide,
    "Max": np.maximum,
    "And": np.logical_and,
    "Or": np.logical_or,
    "Xor": np.logical_xor,
    "Equal": np.equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "BitwiseAnd": _on_bits(np.bitwise_and),
    "BitwiseOr": _on_bits(np.bitwise_or),
    "BitwiseXor": _on_bits(np.bitwise_xor),
}
_SHIFTS: dict[str, Binary] = {"LEFT": _on_bits(np.left_shift), "RIGHT": _on_bits(np.right_shift)}


class Replay(NamedTuple):
    """How a stream is broadcast: each element is held for `hold` results, and each run of `length`
    elements is gone through `repeats` times.
    """

    repeats: int
    length: int
    hold: int


def replay_of(shape: Dims, result: Dims) -> Replay | None:
    """None if the axes that broadcast, apart from the last ones, do not lie side by side."""
    sizes = [pair for pair in zip(result[::-1], (*shape[::-1], *[1] * len(result))) if pair[0] > 1]
    groups = groupby(sizes, key=lambda pair: pair[1] == 1)
    inward = [math.prod(size for size, _ in group) for _, group in groups]
    hold, length, repeats, *outer = [1] * (not sizes or sizes[0][1] > 1) + inward + [1, 1, 1]
    if math.prod(outer[1:]) > 1:
        return None
    return Replay(repeats, length if repeats > 1 else 1, hold)


class BinaryOp(HardwareOp):
    """A layer that applies one function to two operands, with broadcasting."""

    min_inputs = 2
    _direction = Attribute("direction", str)

    @property
    def function(self) -> str:
        """`Add`, `Mul` and so on."""
        return base_op_type(self.node.op_type).removeprefix("Elementwise")

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        name = self._direction if self.function == "BitShift" else self.function
        function = _FUNCTIONS.get(name) or _SHIFTS.get(name)
        if function is None:
            raise self.invalid(f"{name!r} is not a function that it can compute")
        left, right = (array.astype(np.float64) for array in inputs)
        return [function(left, right)]


class Elementwise(BinaryOp):
    """In the layers that we build, the left side is a stream with the output's shape, and the
    right side is a stream that has a `replay`, or a constant of shape [1] or [channels].

    In FINN's, either side may be a constant, and either may broadcast.
    """

    op_types = tuple(f"Elementwise{name}" for name in (*_FUNCTIONS, "BitShift"))
    is_family = True
    lhs_type = datatype_attribute("lhs_dtype")
    rhs_type = datatype_attribute("rhs_dtype")
    out_type = datatype_attribute("out_dtype")
    lhs_shape = Attribute("lhs_shape", ints)
    rhs_shape = Attribute("rhs_shape", ints)
    out_shape = Attribute("out_shape", ints)
    lhs_style = Attribute("lhs_style", str, "input")
    rhs_style = Attribute("rhs_style", str, "input")

    @cached_property
    def in_slots(self) -> tuple[int, ...]:
        styles = self.lhs_style, self.rhs_style
        return tuple(slot for slot, style in enumerate(styles) if style != "const")

    @cached_property
    def in_streams(self) -> tuple[Stream, ...]:
        sides = (self.lhs_type, self.lhs_shape), (self.rhs_type, self.rhs_shape)
        return tuple(
            Stream(element, shape, self.pe if (1, *shape)[-1] > 1 else 1)
            for element, shape in (sides[slot] for slot in self.in_slots)
        )

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        return (Stream(self.out_type, self.out_shape, self.pe),)

    @cached_property
    def parameter_types(self) -> dict[int, Datatype]:
        types = enumerate((self.lhs_type, self.rhs_type))
        return {slot: element for slot, element in types if slot not in self.in_slots}

    @cached_property
    def folds(self) -> tuple[Fold, ...]:
        return (Fold("PE", self.pe, "the last axis", (1, *self.out_shape)[-1]),)

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        try:
            joint = np.broadcast_shapes(self.lhs_shape, self.rhs_shape, self.out_shape)
        except ValueError:
            joint = (-1,)
        if np.prod(joint) != np.prod(self.out_shape):
            raise self.invalid(
                f"shapes {list(self.lhs_shape)} and {list(self.rhs_shape)} do not broadcast "
                f"to {list(self.out_shape)}"
            )
        return super().infer(inputs)


class Where(HardwareOp):
    """Inputs: a condition, and the values where it holds and where it does not. All broadcast."""

    op_types = ("HWWhere",)
    min_inputs = 3
    shape = Attribute("Shape", ints)
    condition_type = datatype_attribute("conditionDataType", "BINARY")
    in_type = datatype_attribute("inputDataType")
    _out_type = Attribute("outputDataType", str, "")

    def _stream(self, element: Datatype, shape: Dims) -> Stream:
        return Stream(element, shape, self.pe if (1, *shape)[-1] > 1 else 1)

    def _operand_shape(self, name: str) -> Dims:
        """With no shape of its own, an operand is a scalar if its rank says so."""
        shape = Attribute(f"{name}Shape", ints, ()).read(self)
        return shape if shape or self.node.attrs.get(f"{name}Rank") == 0 else self.shape

    @cached_property
    def in_streams(self) -> tuple[Stream, ...]:
        types = {"Cond": self.condition_type, "X": self.in_type, "Y": self.in_type}
        return tuple(self._stream(types[name], self._operand_shape(name)) for name in types)

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        return (self._stream(named_datatype(self._out_type or self.in_type.name), self.shape),)

    @cached_property
    def folds(self) -> tuple[Fold, ...]:
        return (Fold("PE", self.out_streams[0].lanes, "the last axis", (1, *self.shape)[-1]),)

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        return [np.where(*inputs[:3])]
