"""MultiThreshold: `out_scale * (thresholds reached) + out_bias`, channel by channel."""

from collections.abc import Sequence

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import TensorType
from leeboard.ops.arithmetic import count_thresholds
from leeboard.ops.base import Attribute, Op
from leeboard.ops.traits import GIVES_LEVELS, Trait


class MultiThreshold(Op):
    op_types = ("MultiThreshold",)
    traits = GIVES_LEVELS | Trait.COMPARES
    min_inputs = 2
    out_scale = Attribute("out_scale", float, 1.0)
    out_bias = Attribute("out_bias", float, 0.0)
    layout = Attribute("data_layout", str, "")

    def channel_axis(self, rank: int) -> int:
        """With no layout given, qonnx takes NC, NWC and NCHW by rank."""
        if "C" in self.layout:
            return min(self.layout.index("C"), rank - 1)
        return 2 if rank == 3 and not self.layout else min(1, rank - 1)

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        data, table = inputs[0].shape, inputs[1].static_shape
        if table is not None and len(table) != 2:
            raise self.invalid(f"its thresholds must be [channels, steps], and are {inputs[1]}")
        if data and table and table[0] != 1:
            channels = data[self.channel_axis(len(data))]
            # With no layout given, earlier releases of qonnx took axis 1 at every rank.
            by_old_default = not self.layout and data[1:2] == table[:1]
            if isinstance(channels, int) and channels != table[0] and not by_old_default:
                raise self.invalid(
                    f"it has {table[0]} rows of thresholds, but its input {inputs[0]} has "
                    f"{channels} channels in layout {self.layout or 'NCHW'}"
                )
        return [inputs[0]]

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        values, thresholds = inputs
        axis = self.channel_axis(values.ndim)
        counts = count_thresholds(np.moveaxis(values, axis, -1), thresholds)
        result = np.moveaxis(counts, -1, axis).astype(values.dtype)
        return [np.asarray(result * self.out_scale + self.out_bias, dtype=values.dtype)]
