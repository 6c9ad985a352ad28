"""Layers that carry, copy, join and split streams without changing a value."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from leeboard.graph.datatypes import Datatype, common_datatype, named_datatype
from leeboard.graph.dtypes import Array
from leeboard.ops.base import Attribute, datatype_attribute, ints, positive
from leeboard.ops.finn.base import ChannelOp, Dims, Fold, MovingOp, Stream, WireOp
from leeboard.ops.traits import PASSES_ON

# Far beyond any real fork; it keeps a wrong attribute from using up the memory.
_MOST_COPIES = 1024


class Fifo(WireOp):
    op_types = ("StreamingFIFO",)
    traits = PASSES_ON
    depth = Attribute("depth", int)
    folded_shape = Attribute("folded_shape", ints)
    _normal_shape = Attribute("normal_shape", ints, ())
    in_type = datatype_attribute("dataType")

    @cached_property
    def in_streams(self) -> tuple[Stream, ...]:
        *outer, folds, lanes = 1, 1, *self.folded_shape
        shape = self._normal_shape or (*outer[2:], folds * lanes)
        return (Stream(self.in_type, shape, lanes),)


class WidthConverter(WireOp):
    """Regroups the same elements into beats of another width; neither need divide the other."""

    op_types = ("StreamingDataWidthConverter", "StreamingDataWidthConverter_Batch")
    traits = PASSES_ON
    shape = Attribute("shape", ints, older="inShape")
    # finn-plus gives the output the shape that its reader has, as after a dropped flatten.
    out_shape = Attribute("outShape", ints, older="shape")
    in_width = Attribute("inWidth", positive)
    out_width = Attribute("outWidth", positive)
    in_type = datatype_attribute("dataType")

    def _stream(self, shape: Dims, width: int) -> tuple[Stream, ...]:
        if width % self.in_type.bits:
            raise self.invalid(f"{width} bits are no whole number of {self.in_type} elements")
        return (Stream(self.in_type, shape, width // self.in_type.bits),)

    @cached_property
    def in_streams(self) -> tuple[Stream, ...]:
        return self._stream(self.shape, self.in_width)

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        if math.prod(self.shape) != math.prod(self.out_shape):
            raise self.invalid(f"it cannot turn {list(self.shape)} into {list(self.out_shape)}")
        return self._stream(self.out_shape, self.out_width)


# These come in after the other layers, and every link must then fit.
PLUMBING = (Fifo, WidthConverter)


class Duplicate(ChannelOp, WireOp):
    op_types = ("DuplicateStreams", "DuplicateStreams_Batch", "ReplicateStream")
    traits = PASSES_ON
    channels = Attribute("NumChannels", positive, older="num_elems")
    copies = Attribute("NumOutputStreams", positive, 2, older="num")
    in_type = datatype_attribute("inputDataType", older="dtype")

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        if self.copies > max(len(self.node.outputs), _MOST_COPIES):
            raise self.invalid(f"NumOutputStreams cannot be {self.copies}")
        return self.in_streams * self.copies


class _Partitioned(MovingOp):
    """One stream whose channels are those of several others, side by side."""

    parts = Attribute("ChannelsPerStream", ints, older="ElemsPerStream")

    def _stream(self, element: Datatype, channels: int) -> Stream:
        # Earlier releases do not fold: each stream carries a whole vector a beat.
        lanes = channels if "ElemsPerStream" in self.node.attrs else self.simd
        return Stream(element, (*self.vectors, channels), lanes)

    @cached_property
    def folds(self) -> tuple[Fold, ...]:
        return (Fold("SIMD", self.simd, "ChannelsPerStream", int(np.gcd.reduce(self.parts))),)


class Concat(_Partitioned):
    """Inputs of differing datatypes are widened to the narrowest type that holds them all."""

    op_types = ("StreamingConcat",)
    _listed_types = Attribute("inputDataTypes", lambda names: tuple(map(named_datatype, names)))
    _shared_type = datatype_attribute("inputDataType")

    @property
    def in_types(self) -> tuple[Datatype, ...]:
        if "inputDataType" in self.node.attrs and "inputDataTypes" not in self.node.attrs:
            return (self._shared_type,) * len(self.parts)
        return self._listed_types

    @property
    def out_type(self) -> Datatype:
        return common_datatype(self.in_types)

    @cached_property
    def in_streams(self) -> tuple[Stream, ...]:
        return tuple(self._stream(*entry) for entry in zip(self.in_types, self.parts))

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        return (self._stream(self.out_type, sum(self.parts)),)

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        return [np.concatenate(inputs, axis=-1)]


class Split(_Partitioned):
    op_types = ("StreamingSplit",)
    in_type = datatype_attribute("inputDataType")

    @cached_property
    def in_streams(self) -> tuple[Stream, ...]:
        return (self._stream(self.in_type, sum(self.parts)),)

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        return tuple(self._stream(self.in_type, channels) for channels in self.parts)

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        return np.split(inputs[0], np.cumsum(self.parts)[:-1], axis=-1)
