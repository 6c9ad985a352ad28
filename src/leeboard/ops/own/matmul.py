"""The product of two streams of matrices."""

from collections.abc import Sequence
from functools import cached_property

from leeboard.graph.dtypes import Array
from leeboard.ops.arithmetic import exact_matmul
from leeboard.ops.base import Attribute, datatype_attribute, positive
from leeboard.ops.finn.base import Fold, HardwareOp, Stream
from leeboard.ops.traits import Trait


class StreamingMatMul(HardwareOp):
    """`[batches, rows, heads, MW]` times `[batches, MW, heads, MH]`, for each batch and head, to
    `[batches, rows, heads, MH]`. If `transposed`, the second is `[batches, MH, heads, MW]`.

    The heads lie within a row, as they do in a stream of tokens, so attention reorders nothing.
    """

    op_types = ("StreamingMatMul",)
    traits = Trait.PRODUCT
    min_inputs = 2
    batches = Attribute("Batches", positive, 1)
    rows = Attribute("Rows", positive)
    heads = Attribute("Heads", positive, 1)
    width = Attribute("MW", positive)
    height = Attribute("MH", positive)
    transposed = Attribute("transposed", bool, 0)
    in_type = datatype_attribute("inputDataType")
    weight_type = datatype_attribute("weightDataType")
    out_type = datatype_attribute("outputDataType")
    res_type = Attribute("resType", str, "auto")

    @cached_property
    def in_streams(self) -> tuple[Stream, ...]:
        left = Stream(self.in_type, (self.batches, self.rows, self.heads, self.width), self.simd)
        outer, inner, lanes = self.width, self.height, self.pe
        if self.transposed:
            outer, inner, lanes = self.height, self.width, self.simd
        return left, Stream(self.weight_type, (self.batches, outer, self.heads, inner), lanes)

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        shape = self.batches, self.rows, self.heads, self.height
        return (Stream(self.out_type, shape, self.pe),)

    @cached_property
    def folds(self) -> tuple[Fold, ...]:
        return Fold("PE", self.pe, "MH", self.height), Fold("SIMD", self.simd, "MW", self.width)

    @property
    def cycles(self) -> int:
        left, right = self.in_streams
        return max(left.beats * (self.height // self.pe), right.beats)

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        left, right = (each.swapaxes(1, 2) for each in inputs)
        right = right.swapaxes(2, 3) if self.transposed else right
        largest = 2.0 ** (self.in_type.bits + self.weight_type.bits)
        return [exact_matmul(left, right, largest).swapaxes(1, 2)]
