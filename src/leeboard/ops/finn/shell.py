"""Nodes that join an accelerator to its surroundings, and those that hold other graphs."""

from collections.abc import Sequence
from functools import cached_property

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import TensorType
from leeboard.ops.base import Attribute, Op, UnsupportedOpError, datatype_attribute, ints, positive
from leeboard.ops.finn.base import MovingOp, Stream, WireOp
from leeboard.ops.traits import PASSES_ON


class IODMA(WireOp):
    """Both ends are given the stream's width, since the other one is memory."""

    op_types = ("IODMA",)
    channels = Attribute("NumChannels", positive)
    stream_width = Attribute("streamWidth", positive, 32)
    in_type = datatype_attribute("dataType")

    @cached_property
    def in_streams(self) -> tuple[Stream, ...]:
        lanes = max(self.stream_width // self.in_type.bits, 1)
        return (Stream(self.in_type, (*self.vectors, self.channels), lanes),)


class CheckSum(MovingOp):
    """Passes its stream on. Its second output is a register, not a stream."""

    op_types = ("CheckSum", "checksum")
    folded_shape = Attribute("folded_shape", ints)
    in_type = datatype_attribute("inputDataType")

    @cached_property
    def in_streams(self) -> tuple[Stream, ...]:
        *outer, folds, lanes = 1, 1, *self.folded_shape
        return (Stream(self.in_type, (*outer[2:], folds * lanes), lanes),)

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        if any(self.node.outputs[1:]):
            raise UnsupportedOpError(self.node, "the checksum's value is not modelled")
        return [inputs[0]]


class RemoveDataPath(MovingOp):
    """Passes on a stream's handshake without its data, for simulations that only count cycles."""

    op_types = ("RemoveDataPath",)
    shape = Attribute("normal_shape", ints)
    folded_shape = Attribute("folded_shape", ints)
    in_type = datatype_attribute("dataType")

    @cached_property
    def in_streams(self) -> tuple[Stream, ...]:
        return (Stream(self.in_type, self.shape, (1, *self.folded_shape)[-1]),)


class TLastMarker(Op):
    """Marks the last beat of a frame. It knows its stream's width, but not its type or shape."""

    op_types = ("TLastMarker",)
    traits = PASSES_ON

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        return [inputs[0]]


class Loop(Op):
    """Feeds its body's output back as its input, so the two have one type."""

    op_types = ("FINNLoop",)


class Container(Op):
    """Holds whole networks that share a device. Its outputs are as they are declared."""

    op_types = ("DNNContainer", "NodeContainer")
    min_inputs = 0

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return []
