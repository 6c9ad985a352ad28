"""The maximum of each channel, with no window to hold the pixels."""

from collections.abc import Sequence

from leeboard.graph.datatypes import Datatype
from leeboard.graph.dtypes import Array
from leeboard.ops.finn import reductions


class StreamingMaximum(reductions.GlobalAccPool):
    """As FINN's GlobalAccPool, with the maximum for the sum."""

    op_types = ("StreamingMaximum",)

    @property
    def out_type(self) -> Datatype:
        return self.in_type

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        return [inputs[0].reshape(-1, self.pixels, self.channels).max(axis=1)]
