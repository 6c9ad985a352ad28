"""Layers that move the pixels of an NHWC image: windows, padding and upsampling."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenNode, TensorType
from leeboard.ops.arithmetic import sliding_windows
from leeboard.ops.base import Attribute, datatype_attribute, ints, pair, positive
from leeboard.ops.finn.base import ImageOp, PixelOp, Stream
from leeboard.ops.traits import Trait
from leeboard.ops.windows import window_count


class SlidingWindow(PixelOp):
    """Sends each window with its channels innermost or, if `depthwise`, as `Stream.taps` says."""

    op_types = ("ConvolutionInputGenerator", "ConvolutionInputGenerator1D")
    folding = ("SIMD", "IFMChannels")
    traits = Trait.CHANNELS_LAST
    kernel = Attribute("ConvKernelDim", pair)
    stride = Attribute("Stride", pair, (1, 1))
    dilation = Attribute("Dilation", pair, (1, 1))
    image = Attribute("IFMDim", pair)
    out_image = Attribute("OFMDim", pair)
    channels = Attribute("IFMChannels", positive)
    depthwise = Attribute("depthwise", bool, 0)
    parallel_window = Attribute("parallel_window", bool, 0)
    out_type = datatype_attribute("outputDataType")

    @property
    def taps(self) -> int:
        return self.kernel[0] * self.kernel[1]

    @cached_property
    def in_streams(self) -> tuple[Stream, ...]:
        return self.streams(self.in_type, 1, *self.image)

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        shape = (1, *self.out_image, self.taps * self.channels)
        taps = self.taps if self.depthwise else 1
        if self.parallel_window:
            return (Stream(self.out_type, shape, self.simd * self.taps, taps, self.simd),)
        return (Stream(self.out_type, shape, self.simd, taps),)

    @property
    def least_parallel_simd(self) -> int:
        """A whole window with its channels innermost needs them all at once."""
        return 1 if self.depthwise or self.taps == 1 else self.channels

    def require_fitting_windows(self) -> None:
        fitting = tuple(map(window_count, self.image, self.kernel, self.stride, self.dilation))
        if fitting != self.out_image:
            raise self.invalid(f"OFMDim is {list(self.out_image)}, but {list(fitting)} windows fit")

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        self.require_fitting_windows()
        return super().infer(inputs)

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        return [sliding_windows(inputs[0], self.kernel, self.stride, self.dilation)]


def _sides(value: object) -> tuple[int, ...]:
    """The oldest files give one total for each axis, whose larger half comes first."""
    pads = ints(value)
    return pads if len(pads) != 1 else ((pads[0] + 1) // 2,) * 2 + (pads[0] // 2,) * 2


class Padding(ImageOp):
    """Surrounds the image with zeros."""

    op_types = ("FMPadding", "FMPadding_Batch")
    traits = Trait.PADS | Trait.CHANNELS_LAST
    pads = Attribute("Padding", _sides)  # top, left, bottom, right

    @property
    def out_image(self) -> tuple[int, int]:
        if len(self.pads) != 4:
            raise self.invalid("Padding needs four numbers")
        top, left, bottom, right = self.pads
        return self.image[0] + top + bottom, self.image[1] + left + right

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        top, left, bottom, right = self.pads
        return [np.pad(inputs[0], ((0, 0), (top, bottom), (left, right), (0, 0)))]


class Upsample(PixelOp):
    """Repeats each pixel. The layers that we build have whole factors."""

    op_types = ("UpsampleNearestNeighbour", "UpsampleNearestNeighbour_Batch")
    in_height = Attribute("HI", positive)
    in_width = Attribute("WI", positive)
    out_height = Attribute("HO", positive)
    out_width = Attribute("WO", positive)
    batch = Attribute("batchSize", lambda size: positive(ints(size)[0]), 1, older="numInputVectors")

    def __init__(self, node: FrozenNode) -> None:
        attrs = node.attrs
        if "IFMDim" in attrs and "HI" not in attrs:
            # Earlier releases take a square or a column, a whole pixel each beat.
            before, after = attrs["IFMDim"], attrs.get("OFMDim")
            widths = (1, 1) if attrs.get("DimMode") else (before, after)
            sizes = {"HI": before, "HO": after, "WI": widths[0], "WO": widths[1]}
            node = node._replace(attrs={**attrs, **sizes, "SIMD": attrs.get("NumChannels")})
        super().__init__(node)

    @cached_property
    def in_streams(self) -> tuple[Stream, ...]:
        return self.streams(self.in_type, self.batch, self.in_height, self.in_width)

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        return self.streams(self.in_type, self.batch, self.out_height, self.out_width)

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        rows = np.arange(self.out_height) * self.in_height // self.out_height
        columns = np.arange(self.out_width) * self.in_width // self.out_width
        return [inputs[0][:, rows][:, :, columns]]
