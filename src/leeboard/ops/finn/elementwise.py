"""Layers that combine a stream, element by element, with a constant or a second stream."""

from collections.abc import Callable, Sequence

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.ops.base import Attribute, datatype_attribute, ints
from leeboard.ops.finn.base import Fold, HardwareOp, Stream
from leeboard.ops.registry import base_op_type

_FUNCTIONS: dict[str, Callable[[Array, Array], Array]] = {
    "ElementwiseAdd": np.add,
    "ElementwiseMul": np.multiply,
}


class Elementwise(HardwareOp):
    """In the layers that we build, the left side is a stream with the output's shape, and the
    right side is another such stream, or a constant of shape [1] or [channels].
    """

    op_types = tuple(_FUNCTIONS)
    min_inputs = 2
    lhs_type = datatype_attribute("lhs_dtype")
    rhs_type = datatype_attribute("rhs_dtype")
    out_type = datatype_attribute("out_dtype")
    lhs_shape = Attribute("lhs_shape", ints)
    rhs_shape = Attribute("rhs_shape", ints)
    out_shape = Attribute("out_shape", ints)
    rhs_style = Attribute("rhs_style", str, "input")

    @property
    def function(self) -> str:
        """`Add`, `Mul` and so on."""
        return base_op_type(self.node.op_type).removeprefix("Elementwise")

    @property
    def in_streams(self) -> tuple[Stream, ...]:
        left = Stream(self.lhs_type, self.lhs_shape, self.pe)
        if self.rhs_style == "const":
            return (left,)
        return left, Stream(self.rhs_type, self.rhs_shape, self.pe)

    @property
    def out_streams(self) -> tuple[Stream, ...]:
        return (Stream(self.out_type, self.out_shape, self.pe),)

    @property
    def folds(self) -> tuple[Fold, ...]:
        return (Fold("PE", self.pe, "the last axis", self.out_shape[-1]),)

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        left, right = (array.astype(np.float64) for array in inputs)
        return [_FUNCTIONS[f"Elementwise{self.function}"](left, right)]
