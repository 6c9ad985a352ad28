"""MultiThreshold: `out_scale * (thresholds reached) + out_bias`, channel by channel."""

from collections.abc import Sequence

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.ops.arithmetic import count_thresholds
from leeboard.ops.base import Attribute, Op, datatype_attribute


class MultiThreshold(Op):
    op_types = ("MultiThreshold",)
    min_inputs = 2
    out_datatype = datatype_attribute("out_dtype")
    out_scale = Attribute("out_scale", float, 1.0)
    out_bias = Attribute("out_bias", float, 0.0)
    layout = Attribute("data_layout", str, "")

    def channel_axis(self, rank: int) -> int:
        """With no layout given, qonnx takes NC, NWC and NCHW by rank."""
        if "C" in self.layout:
            return min(self.layout.index("C"), rank - 1)
        return 2 if rank == 3 and not self.layout else min(1, rank - 1)

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        values, thresholds = inputs
        axis = self.channel_axis(values.ndim)
        counts = count_thresholds(np.moveaxis(values, axis, -1), thresholds)
        result = np.moveaxis(counts, -1, axis).astype(values.dtype)
        return [np.asarray(result * self.out_scale + self.out_bias, dtype=values.dtype)]
