"""What all hardware ops have: streams, folding, and a number of cycles a frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from leeboard.graph.datatypes import Datatype
from leeboard.graph.dtypes import Array, numpy_dtype
from leeboard.graph.frozen import TensorType
from leeboard.ops.base import (
    Attribute,
    Op,
    UnsupportedOpError,
    datatype_attribute,
    ints,
    pair,
    positive,
)
from leeboard.support.errors import LeeboardError

Dims = tuple[int, ...]


@dataclass(frozen=True)
class Stream:
    """A tensor as it crosses a link: row-major, `lanes` elements a beat.

    A depthwise window is the exception. Its last axis is `taps` kernel positions by channels,
    and it is sent one group of channels at a time, with all the taps of that group. A group has
    `lanes` channels, unless `group` gives another number.
    """

    datatype: Datatype
    shape: tuple[int, ...]
    lanes: int
    taps: int = 1
    group: int = 0

    def __str__(self) -> str:
        order = f", {self.taps} taps at a time" if self.taps > 1 else ""
        return f"{self.datatype}{list(self.shape)}, {self.lanes} a beat{order}"

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def width(self) -> int:
        return self.lanes * self.datatype.bits

    @property
    def beat_bytes(self) -> int:
        """At the accelerator's ports a beat is padded to whole bytes."""
        return -(-self.width // 8)

    @property
    def beats(self) -> int:
        return self.size // self.lanes

    @property
    def order(self) -> int:
        """0 if it is row-major, and else the channels of a group. No width converter changes it."""
        group = self.group or self.lanes
        return 0 if self.taps == 1 or self.taps * group == self.shape[-1] else group

    def to_beats(self, frames: Array) -> Array:
        """Any whole number of frames, as [beats, lanes] in the order they are sent."""
        if group := self.order:
            groups = self.shape[-1] // (self.taps * group)
            frames = frames.reshape(-1, self.taps, groups, group).swapaxes(1, 2)
        return frames.reshape(-1, self.lanes)

    def from_beats(self, beats: Array) -> Array:
        """The inverse of `to_beats`: [frames, *shape]."""
        if group := self.order:
            groups = self.shape[-1] // (self.taps * group)
            beats = beats.reshape(-1, groups, self.taps, group).swapaxes(1, 2)
        return beats.reshape(-1, *self.shape)


@dataclass(frozen=True)
class Fold:
    """A parallelism attribute (PE or SIMD), and the size that it has to divide.

    If `among` is given, only those divisors are legal.
    """

    attribute: str
    value: int
    size_name: str
    size: int
    among: tuple[int, ...] = ()

    @property
    def legal(self) -> list[int]:
        small = [n for n in range(1, math.isqrt(self.size) + 1) if self.size % n == 0]
        return sorted(self.among or {*small, *(self.size // n for n in small)})

    def require_legal(self, layer: str, place: str = "") -> None:
        if self.value < 1 or self.size % self.value:
            problem = f"does not divide {self.size_name} = {self.size} of {layer}"
        elif self.among and self.value not in self.among:
            problem = f"cuts across the axes that {layer} moves"
        else:
            return
        raise LeeboardError(
            f"{place}{self.attribute} = {self.value} {problem}",
            f"choose {self.attribute} from {', '.join(map(str, self.legal))}",
        )


class HardwareOp(Op):
    """A layer. Its streamed inputs come first among the node's inputs, then its constants,
    unless `in_slots` says otherwise.

    A layer reads a tensor by its elements, so one of another shape and the same size fits.
    """

    pe = Attribute("PE", positive, 1)
    simd = Attribute("SIMD", positive, 1)
    vectors = Attribute("numInputVectors", ints, (1,), older="num_inputs")
    ram_style = Attribute("ram_style", str, "auto")
    # Our additions to FINN's attributes. Float32 cannot hold every integer beyond 2**24.
    container = Attribute("outputContainer", str, "float32")
    # The period that it is built for, or 0 if none was given, and the depth of its pipelines.
    clock_ns = Attribute("clock_ns", float, 0.0)
    pipelining = Attribute("pipelining", str, "standard")
    # The DSP that it packs products into, if any.
    dsp_block = Attribute("dsp_block", str, "")

    @cached_property
    def in_streams(self) -> tuple[Stream, ...]:
        raise NotImplementedError

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        raise NotImplementedError

    @cached_property
    def in_slots(self) -> tuple[int, ...]:
        """Where each of `in_streams` is among the node's inputs."""
        return tuple(range(len(self.in_streams)))

    @cached_property
    def parameter_types(self) -> dict[int, Datatype]:
        """The datatype in which each constant is stored, by its place among the node's inputs."""
        return {}

    @cached_property
    def folds(self) -> tuple[Fold, ...]:
        return ()

    @property
    def cycles(self) -> int:
        """Cycles a frame when nothing stalls."""
        return max(stream.beats for stream in (*self.in_streams, *self.out_streams))

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        """The outputs' elements in row-major order, from inputs that have their streams' shapes."""
        raise UnsupportedOpError(self.node, "its values are not modelled")

    def out_dtype(self, first_input: str | None) -> str | None:
        return self.container

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        streams = self.in_streams
        if len(inputs) < len(streams):
            raise self.invalid(f"it needs {len(streams)} inputs, and has {len(inputs)}")
        for slot, stream in zip(self.in_slots, streams):
            declared = inputs[slot]
            if declared.size not in (None, stream.size):
                raise self.invalid(
                    f"its attributes describe an input of shape {list(stream.shape)}, "
                    f"but it reads {declared}"
                )
        dtype = self.out_dtype(inputs[0].dtype)
        return [TensorType(dtype, stream.shape) for stream in self.out_streams]

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        arrays, (reads, writes, dtype) = list(inputs), self._ports
        for slot, shape in reads:
            arrays[slot] = arrays[slot].reshape(shape)
        return [
            result.reshape(shape).astype(dtype or inputs[0].dtype, copy=False)
            for result, shape in zip(self.compute(arrays), writes)
        ]

    @cached_property
    def _ports(self) -> tuple[list[tuple[int, Dims]], list[Dims], np.dtype[Any] | None]:
        """The slots and shapes of the inputs, and the shapes and own container of the outputs."""
        reads = [(slot, stream.shape) for slot, stream in zip(self.in_slots, self.in_streams)]
        dtype = self.out_dtype(None)
        return reads, [s.shape for s in self.out_streams], numpy_dtype(dtype) if dtype else None


class MovingOp(HardwareOp):
    """A layer that only moves elements, so its outputs have the container of its first input.

    One that joins it to wider inputs names its own.
    """

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        return self.in_streams

    def out_dtype(self, first_input: str | None) -> str | None:
        return self.container if "outputContainer" in self.node.attrs else first_input


class WireOp(MovingOp):
    """A layer whose every output has the elements of its input, in their order."""

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        return [inputs[0]] * len(self.out_streams)


class ChannelOp(HardwareOp):
    """A layer that folds its channels. `folding` names that fold's attribute, and its size's."""

    folding: ClassVar[tuple[str, str]] = ("PE", "NumChannels")
    channels = Attribute("NumChannels", positive)
    in_type = datatype_attribute("inputDataType")

    @property
    def lanes(self) -> int:
        return self.pe if self.folding[0] == "PE" else self.simd

    def streams(self, datatype: Datatype, *outer: int) -> tuple[Stream, ...]:
        """One stream whose axes are `outer`, and then the channels."""
        return (Stream(datatype, (*outer, self.channels), self.lanes),)

    @cached_property
    def in_streams(self) -> tuple[Stream, ...]:
        return self.streams(self.in_type, *self.vectors)

    @cached_property
    def folds(self) -> tuple[Fold, ...]:
        return (Fold(self.folding[0], self.lanes, self.folding[1], self.channels),)


class PixelOp(ChannelOp, MovingOp):
    """A layer that moves whole pixels or tokens, SIMD channels a beat."""

    folding = ("SIMD", "NumChannels")


class ImageOp(PixelOp):
    """A layer that makes one image of another."""

    image = Attribute("ImgDim", pair)

    @property
    def out_image(self) -> Dims:
        raise NotImplementedError

    @cached_property
    def in_streams(self) -> tuple[Stream, ...]:
        return self.streams(self.in_type, 1, *self.image)

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        return self.streams(self.in_type, 1, *self.out_image)


class PointwiseOp(ChannelOp):
    """A layer that maps each element on its own."""

    out_type = datatype_attribute("outputDataType")

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        return self.streams(self.out_type, *self.vectors)
