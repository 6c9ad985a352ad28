"""Layers that crop, spread, transpose and look up: they choose elements, and change none."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from leeboard.graph.datatypes import Datatype
from leeboard.graph.dtypes import Array
from leeboard.graph.transposition import Transposition
from leeboard.ops.base import Attribute, datatype_attribute, ints, pair, positive
from leeboard.ops.finn.base import (
    Dims,
    Fold,
    HardwareOp,
    ImageOp,
    MovingOp,
    PixelOp,
    Stream,
    WireOp,
)
from leeboard.ops.traits import Trait


class Crop(PixelOp):
    """A height of 0 means that the data has no such axis."""

    op_types = ("Crop",)
    image = Attribute("ImgDim", ints)
    north = Attribute("CropNorth", int)
    south = Attribute("CropSouth", int)
    west = Attribute("CropWest", int)
    east = Attribute("CropEast", int)
    in_type = datatype_attribute("DataType")
    vectors = Attribute("numInputVectors", ints, ())

    def _streams(self, height: int, width: int) -> tuple[Stream, ...]:
        shape = tuple(size for size in (*self.vectors, height, width, self.channels) if size)
        return (Stream(self.in_type, shape, self.simd),)

    @cached_property
    def in_streams(self) -> tuple[Stream, ...]:
        if len(self.image) != 2:
            raise self.invalid("ImgDim needs two numbers")
        return self._streams(*self.image)

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        height, width = self.image[0], self.image[-1]
        return self._streams(height - self.north - self.south, width - self.west - self.east)

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        height, width = self.image[0] or 1, self.image[1]
        image = inputs[0].reshape(-1, height, width, self.channels)
        return [image[:, self.north : height - self.south, self.west : width - self.east]]


class PixelPadding(ImageOp):
    """Puts zeros between the pixels, as a transposed convolution needs."""

    op_types = ("FMPadding_Pixel",)
    traits = Trait.PADS
    stride = Attribute("Stride", pair)

    @property
    def out_image(self) -> Dims:
        return tuple((size - 1) * stride + 1 for size, stride in zip(self.image, self.stride))

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        spread = np.zeros(self.out_streams[0].shape, dtype=inputs[0].dtype)
        spread[:, :: self.stride[0], :: self.stride[1]] = inputs[0]
        return [spread]


class Transposing(MovingOp):
    """A layer that transposes a reshaped input."""

    in_shape = Attribute("in_shape", ints)
    in_type = datatype_attribute("data_type")

    @cached_property
    @abstractmethod
    def transposition(self) -> Transposition: ...

    @cached_property
    def in_streams(self) -> tuple[Stream, ...]:
        return (Stream(self.in_type, self.in_shape, self.simd),)


class Shuffle(Transposing):
    """Reshape, transpose, reshape."""

    op_types = ("OuterShuffle", "Shuffle")
    out_shape = Attribute("out_shape", ints)
    transposed_shape = Attribute("transpose_in_shape", ints)
    order = Attribute("perm", ints)

    @cached_property
    def transposition(self) -> Transposition:
        shape, order = self.transposed_shape, self.order
        sizes = {math.prod(each) for each in (shape, self.in_shape, self.out_shape)}
        if sorted(order) != list(range(len(shape))) or len(sizes) > 1:
            raise self.invalid(
                f"its shapes do not fit a transpose of {list(shape)} by {list(order)}"
            )
        return Transposition.of(shape, order)

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        return (Stream(self.in_type, self.out_shape, self.simd),)

    @cached_property
    def folds(self) -> tuple[Fold, ...]:
        common = int(np.gcd.reduce(self.in_shape[-1:] + self.out_shape[-1:]))
        return (Fold("SIMD", self.simd, "both last axes", common),)

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        frames = inputs[0].reshape(-1, *self.transposed_shape)
        return [frames.transpose(0, *(axis + 1 for axis in self.order))]


class InnerShuffle(Transposing):
    """Reshapes, and swaps the last two axes."""

    op_types = ("InnerShuffle",)
    transposed_shape = Attribute("transpose_in_shape", ints, older="in_shape")

    @cached_property
    def transposition(self) -> Transposition:
        rank = len(self.out_streams[0].shape)
        return Transposition.of(self.transposed_shape, (*range(rank - 2), rank - 1, rank - 2))

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        if len(self.transposed_shape) < 2:
            raise self.invalid("in_shape needs at least two axes")
        *outer, rows, columns = self.transposed_shape
        return (Stream(self.in_type, (*outer, columns, rows), self.simd),)

    @cached_property
    def folds(self) -> tuple[Fold, ...]:
        return (Fold("SIMD", self.simd, "the output's last axis", self.out_streams[0].shape[-1]),)

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        return [inputs[0].reshape(-1, *self.transposed_shape).swapaxes(-1, -2)]


class Reshape(WireOp):
    """The same elements in another shape."""

    op_types = ("Reshape", "Squeeze", "Unsqueeze")
    in_shape = Attribute("inp_shape", ints)
    out_shape = Attribute("out_shape", ints)
    in_type = datatype_attribute("dtype", older="inp_dtype")
    out_type = datatype_attribute("dtype", older="out_dtype")

    @classmethod
    def kind_of(cls, op_type: str) -> str:
        """These layers have the op types of standard ops, and other inputs."""
        return f"HW{op_type}"

    @cached_property
    def in_streams(self) -> tuple[Stream, ...]:
        return (Stream(self.in_type, self.in_shape, self.pe),)

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        if math.prod(self.in_shape) != math.prod(self.out_shape):
            raise self.invalid(f"it cannot turn {list(self.in_shape)} into {list(self.out_shape)}")
        return (Stream(self.out_type, self.out_shape, self.pe),)

    @cached_property
    def folds(self) -> tuple[Fold, ...]:
        common = math.gcd(*self.in_shape[-1:], *self.out_shape[-1:])
        return (Fold("PE", self.pe, "both last axes", common),)


class Lookup(HardwareOp):
    """Inputs: a stream of indices, and the table [NumEmbeddings, EmbeddingDim]."""

    op_types = ("Lookup",)
    min_inputs = 2
    row_size = Attribute("EmbeddingDim", positive)
    in_shape = Attribute("InputShape", ints, (1,))
    in_type = datatype_attribute("InputType")
    out_type = datatype_attribute("EmbeddingType")
    _memory = Attribute("mem_mode", str, "internal_embedded")
    _bus_width = Attribute("ext_mem_width", positive, 32)

    @cached_property
    def in_streams(self) -> tuple[Stream, ...]:
        return (Stream(self.in_type, self.in_shape, 1),)

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        per_word = max(self._bus_width // self.out_type.bits, 1)
        lanes = per_word if self._memory == "external" else self.row_size
        return (Stream(self.out_type, (*self.in_shape, self.row_size), lanes),)

    @cached_property
    def parameter_types(self) -> dict[int, Datatype]:
        return {1: self.out_type}

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        return [inputs[1][inputs[0].astype(np.int64)]]
