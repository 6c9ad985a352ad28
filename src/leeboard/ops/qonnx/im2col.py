"""Im2Col: the windows of an NHWC image, each laid out along the last axis."""

from collections.abc import Sequence

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import TensorType
from leeboard.ops.arithmetic import sliding_windows
from leeboard.ops.base import Attribute, Op, ints, pair
from leeboard.ops.traits import Trait
from leeboard.ops.windows import window_count


class Im2Col(Op):
    op_types = ("Im2Col",)
    traits = Trait.PADS | Trait.EXACT | Trait.CHANNELS_LAST
    kernel = Attribute("kernel_size", pair)
    stride = Attribute("stride", pair)
    dilation = Attribute("dilations", pair, (1, 1))
    pads = Attribute("pad_amount", ints, (0, 0, 0, 0))  # top, left, bottom, right
    pad_value = Attribute("pad_value", int, 0)

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        dtype, shape, _ = inputs[0]
        if shape is None:
            return [TensorType(dtype)]
        if len(shape) != 4 or len(self.pads) != 4:
            raise self.invalid("it needs an NHWC input and four pads")
        counts = [
            window_count(size + self.pads[axis] + self.pads[axis + 2], *window)
            if isinstance(size, int)
            else None
            for axis, (size, *window) in enumerate(
                zip(shape[1:3], self.kernel, self.stride, self.dilation)
            )
        ]
        depth = shape[3] * self.kernel[0] * self.kernel[1] if isinstance(shape[3], int) else None
        return [TensorType(dtype, (shape[0], *counts, depth))]

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        top, left, bottom, right = self.pads
        widths = ((0, 0), (top, bottom), (left, right), (0, 0))
        image = np.pad(inputs[0], widths, constant_values=self.pad_value)
        return [sliding_windows(image, self.kernel, self.stride, self.dilation)]
