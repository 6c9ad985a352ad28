"""XnorPopcountMatMul: for rows and columns of 0s and 1s, the number of places where they agree."""

from collections.abc import Sequence

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import TensorType
from leeboard.ops.base import Op


class XnorPopcountMatMul(Op):
    op_types = ("XnorPopcountMatMul",)
    min_inputs = 2

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        left, right = inputs[0].shape, inputs[1].shape
        if not left or right is None or len(right) != 2:
            return [TensorType(inputs[0].dtype)]
        if isinstance(left[-1], int) and isinstance(right[0], int) and left[-1] != right[0]:
            raise self.invalid(f"it cannot multiply {inputs[0]} by {inputs[1]}")
        return [TensorType(inputs[0].dtype, (*left[:-1], right[1]))]

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        left, right = inputs
        signed_sum = (2.0 * left - 1) @ (2.0 * right - 1)
        return [np.asarray((signed_sum + left.shape[-1]) / 2, dtype=left.dtype)]
