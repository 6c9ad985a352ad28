"""QuantAvgPool2d: the sum of each window, shifted right until it fits the output's bits."""

from collections.abc import Sequence

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import TensorType
from leeboard.ops.arithmetic import sliding_windows
from leeboard.ops.base import Attribute, Op, positive
from leeboard.ops.traits import Trait
from leeboard.ops.windows import window_count


class QuantAvgPool2d(Op):
    op_types = ("QuantAvgPool2d",)
    traits = Trait.QUANTISER | Trait.STEPPED
    kernel = Attribute("kernel", positive)
    stride = Attribute("stride", positive)
    in_bits = Attribute("ibits", positive)
    out_bits = Attribute("obits", positive)
    layout = Attribute("data_layout", str, "NCHW")

    @property
    def shift(self) -> int:
        largest_sum = ((1 << self.in_bits) - 1) * self.kernel * self.kernel
        return max(largest_sum.bit_length() - self.out_bits, 0)

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        dtype, shape, _ = inputs[0]
        if shape is None:
            return [TensorType(dtype)]
        if len(shape) != 4:
            raise self.invalid(f"it needs an image of rank 4, but reads {inputs[0]}")
        dims = list(shape)
        for axis in (1, 2) if self.layout == "NHWC" else (2, 3):
            size = shape[axis]
            known = isinstance(size, int)
            dims[axis] = window_count(int(size or 0), self.kernel, self.stride) if known else None
        return [TensorType(dtype, tuple(dims))]

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        image = inputs[0] if self.layout == "NHWC" else inputs[0].transpose(0, 2, 3, 1)
        windows = sliding_windows(image, (self.kernel,) * 2, (self.stride,) * 2, (1, 1))
        taps = windows.reshape(*windows.shape[:3], -1, image.shape[-1])
        sums = np.rint(taps.sum(axis=3, dtype=np.float64)).astype(np.int64)
        result = (sums >> self.shift).astype(image.dtype)
        return [result if self.layout == "NHWC" else result.transpose(0, 3, 1, 2)]
