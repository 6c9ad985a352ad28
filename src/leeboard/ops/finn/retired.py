"""Layers of earlier FINN releases that later ones express with other ops."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np

from leeboard.graph.datatypes import Datatype, smallest_datatype
from leeboard.graph.dtypes import Array
from leeboard.ops.arithmetic import sliding_windows
from leeboard.ops.base import Attribute, datatype_attribute, pair, positive
from leeboard.ops.finn.base import (
    ChannelOp,
    Fold,
    HardwareOp,
    PixelOp,
    PointwiseOp,
    Stream,
)
from leeboard.ops.finn.elementwise import BinaryOp
from leeboard.ops.traits import Trait


class StreamingEltwise(ChannelOp, BinaryOp):
    """Two streams. AddStreams is the case of a sum."""

    op_types = ("StreamingEltwise", "AddStreams", "AddStreams_Batch")
    _function = Attribute("eltwiseOp", str, "Add")

    @property
    def function(self) -> str:
        return self._function

    @cached_property
    def in_streams(self) -> tuple[Stream, ...]:
        attrs = self.node.attrs
        listed = attrs.get("inputDataTypes") or (attrs.get("inputDataType"),) * 2
        types = (datatype_attribute(f"inputDataType{n}", name) for n, name in enumerate(listed))
        return tuple(self.streams(each.read(self), *self.vectors)[0] for each in types)

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        left, right = (stream.datatype for stream in self.in_streams)
        if not (left.step and right.step):
            return self.streams(right if left.step else left, *self.vectors)
        gap = max(left.max - right.min, right.max - left.min)
        limits = {"Sub": (-gap, gap - 1), "AbsDiff": (0, gap)}
        low, high = limits.get(self.function, (left.min + right.min, left.max + right.max))
        return self.streams(smallest_datatype(low, high), *self.vectors)


class ChannelwiseOp(PointwiseOp, BinaryOp):
    """A stream, and one constant for each channel."""

    op_types = ("ChannelwiseOp", "ChannelwiseOp_Batch")
    # The kernel puts the parameter on the left of a comparison.
    _FUNCTIONS: ClassVar = {
        "add": "Add",
        "mul": "Mul",
        "cmp_le": "GreaterOrEqual",
        "cmp_ge": "LessOrEqual",
    }
    _function = Attribute("Func", str, "cmp_le")
    parameter_type = datatype_attribute("paramDataType")

    @property
    def function(self) -> str:
        return self._FUNCTIONS.get(self._function, self._function)

    @cached_property
    def parameter_types(self) -> dict[int, Datatype]:
        return {1: self.parameter_type}

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        return super().compute([inputs[0], inputs[1].reshape(-1)])


class StreamingMaxPool(HardwareOp):
    """Windows that do not overlap. Only the 1-D form folds its channels."""

    op_types = ("StreamingMaxPool", "StreamingMaxPool_Batch")
    traits = Trait.CHANNELS_LAST
    image = Attribute("ImgDim", pair)
    kernel = Attribute("PoolDim", pair)
    channels = Attribute("NumChannels", positive)
    ceil_mode = Attribute("CeilMode", bool, 0)
    in_type = datatype_attribute("dataType")
    _pe = Attribute("PE", int, 0)

    @property
    def _is_1d(self) -> bool:
        return (1, 1) in zip(self.image, self.kernel)

    @property
    def _lanes(self) -> int:
        return self._pe if self._is_1d and self._pe > 0 else self.channels

    @property
    def out_image(self) -> tuple[int, ...]:
        return tuple(
            (size + (kernel - 1) * self.ceil_mode) // kernel
            for size, kernel in zip(self.image, self.kernel)
        )

    @cached_property
    def in_streams(self) -> tuple[Stream, ...]:
        return (Stream(self.in_type, (1, *self.image, self.channels), self._lanes),)

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        return (Stream(self.in_type, (1, *self.out_image, self.channels), self._lanes),)

    @cached_property
    def folds(self) -> tuple[Fold, ...]:
        return (Fold("PE", self._lanes, "NumChannels", self.channels),) if self._is_1d else ()

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        below, right = (
            max(count * kernel - size, 0)
            for count, kernel, size in zip(self.out_image, self.kernel, self.image)
        )
        image = np.pad(inputs[0], ((0, 0), (0, below), (0, right), (0, 0)), mode="edge")
        windows = sliding_windows(image, self.kernel, self.kernel, (1, 1))
        return [windows.reshape(*windows.shape[:3], -1, self.channels).max(axis=3)]


class DownSampler(PixelOp):
    """Keeps every `Stride`-th pixel of a square image, or of a line."""

    op_types = ("DownSampler",)
    size = Attribute("ImgDim", positive)
    stride = Attribute("Stride", positive, 2)
    _is_1d = Attribute("is1D", bool, 0)
    _is_column = Attribute("is1D_unitx", bool, 1)

    def _streams(self, size: int) -> tuple[Stream, ...]:
        line = (size, 1) if self._is_column else (1, size)
        image = line if self._is_1d else (size, size)
        return self.streams(self.in_type, *self.vectors, *image)

    @cached_property
    def in_streams(self) -> tuple[Stream, ...]:
        return self._streams(self.size)

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        return self._streams((self.size - 1) // self.stride + 1)

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        return [inputs[0][:, :: self.stride, :: self.stride]]
