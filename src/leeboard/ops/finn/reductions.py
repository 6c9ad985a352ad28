"""Layers that reduce many elements to few: pooling and label selection."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np

from leeboard.graph.datatypes import Datatype, named_datatype, smallest_datatype
from leeboard.graph.dtypes import Array
from leeboard.ops.base import Attribute, UnsupportedOpError, datatype_attribute, pair, positive
from leeboard.ops.finn.base import ChannelOp, Fold, HardwareOp, Stream
from leeboard.ops.traits import Trait


class Pool(ChannelOp):
    """Reduces depthwise windows: `MaxPool`, or `QuantAvgPool`, the sum shifted right by `Size`.

    finn-plus also has `AccPool`, the sum, and `AvgPool`, the mean.
    """

    op_types = ("Pool", "Pool_Batch")
    folding = ("PE", "Channels")
    traits = Trait.CHANNELS_LAST
    channels = Attribute("Channels", positive)
    kernel = Attribute("KernelSize", pair)
    image = Attribute("OutImgDims", pair, older="OutImgDim")
    function = Attribute("Function", str)
    shift = Attribute("Size", int, 1)
    batch = Attribute("BatchSize", positive, 1)
    in_type = datatype_attribute("InputDataType")
    out_type = datatype_attribute("OutputDataType")

    @property
    def taps(self) -> int:
        return self.kernel[0] * self.kernel[1]

    @cached_property
    def in_streams(self) -> tuple[Stream, ...]:
        shape = (self.batch, *self.image, self.taps * self.channels)
        return (Stream(self.in_type, shape, self.pe, self.taps),)

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        return (Stream(self.out_type, (self.batch, *self.image, self.channels), self.pe),)

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        windows = inputs[0].reshape(-1, self.taps, self.channels)
        if self.function == "MaxPool":
            return [windows.max(axis=1)]
        if self.function in ("AccPool", "AvgPool"):
            terms = self.taps if self.function == "AvgPool" else 1
            return [windows.sum(axis=1, dtype=np.float64) / terms]
        if self.function != "QuantAvgPool":
            raise UnsupportedOpError(self.node, f"function {self.function} is not modelled")
        return [windows.astype(np.int64).sum(axis=1) >> self.shift]


class GlobalAccPool(ChannelOp):
    """The sum of each channel over the whole image."""

    op_types: ClassVar[tuple[str, ...]] = ("GlobalAccPool", "GlobalAccPool_Batch")

    @property
    def pixels(self) -> int:
        return int(np.prod(self.vectors[1:]))

    @property
    def out_type(self) -> Datatype:
        return smallest_datatype(self.in_type.min * self.pixels, self.in_type.max * self.pixels)

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        return self.streams(self.out_type, self.vectors[0], *(1 for _ in self.vectors[1:]))

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        return [inputs[0].reshape(-1, self.pixels, self.channels).sum(axis=1, dtype=np.float64)]


class LabelSelect(HardwareOp):
    """The indices of the K largest of each vector, largest first, lowest index first on a tie."""

    op_types = ("LabelSelect", "LabelSelect_Batch")
    traits = Trait.RANKS
    labels = Attribute("Labels", positive)
    k = Attribute("K", positive)
    in_type = datatype_attribute("inputDataType")
    _out_type = Attribute("outputDataType", str, "")

    @property
    def out_type(self) -> Datatype:
        return (
            named_datatype(self._out_type)
            if self._out_type
            else smallest_datatype(0, self.labels - 1)
        )

    @cached_property
    def in_streams(self) -> tuple[Stream, ...]:
        return (Stream(self.in_type, (*self.vectors, self.labels), self.pe),)

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        return (Stream(self.out_type, (*self.vectors, self.k), 1),)

    @cached_property
    def folds(self) -> tuple[Fold, ...]:
        return (Fold("PE", self.pe, "Labels", self.labels),)

    def out_dtype(self, first_input: str | None) -> str | None:
        return "int64"

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        return [np.argsort(-inputs[0].astype(np.float64), axis=-1, kind="stable")[..., : self.k]]
