"""Custom ops that are a standard op on data whose channels come last."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenNode, TensorType
from leeboard.ops.base import InvalidNodeError, Op
from leeboard.ops.infer import infer_node
from leeboard.ops.runtime import run_standard
from leeboard.ops.traits import Trait

T = TypeVar("T")
_OPSETS = {"": 15}


def channels_first(dims: tuple[T, ...]) -> tuple[T, ...]:
    return (dims[0], dims[-1], *dims[1:-1]) if len(dims) > 2 else dims


def channels_last(dims: tuple[T, ...]) -> tuple[T, ...]:
    return (dims[0], *dims[2:], dims[1]) if len(dims) > 2 else dims


class ChannelsLast(Op):
    """MaxPoolNHWC, and Conv, MaxPool and BatchNormalization of the `channels_last` domain.

    The weights of such a Conv have their input channels last too.
    """

    op_types = ("MaxPoolNHWC",)

    @classmethod
    def kind_of(cls, op_type: str) -> str:
        return op_type.removesuffix("NHWC") + "NHWC"

    @classmethod
    def traits_of(cls, kind: str) -> Trait:
        own = {"ConvNHWC": Trait.PRODUCT, "MaxPoolNHWC": Trait.POOL | Trait.MAXIMUM | Trait.EXACT}
        return own.get(kind, Trait.NORMALISES) | Trait.CHANNELS_LAST

    @property
    def standard(self) -> FrozenNode:
        """The same node on channels-first data, reading its inputs by position."""
        node = self.node
        attrs = {key: value for key, value in node.attrs.items() if key != "spatial"}
        inputs = tuple(f"in{place}" for place, name in enumerate(node.inputs) if name)
        return FrozenNode(node.op_type.removesuffix("NHWC"), inputs, ("out",), attrs)

    @property
    def permuted(self) -> int:
        """How many of its inputs have their channels last."""
        return 2 if self.node.op_type == "Conv" else 1

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        types = [
            TensorType(dtype, shape and (channels_first(shape) if at < self.permuted else shape))
            for at, (dtype, shape, _) in enumerate(inputs)
        ]
        node = self.standard
        try:
            dtype, shape, _ = infer_node(node, dict(zip(node.inputs, types)), {}, _OPSETS)[0]
        except InvalidNodeError as error:
            raise self.invalid(error.problem) from error
        return [TensorType(dtype, shape and channels_last(shape))]

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        order = tuple(range(inputs[0].ndim))
        arrays = [
            np.transpose(array, channels_first(order)) if at < self.permuted else array
            for at, array in enumerate(inputs)
        ]
        node = self.standard
        try:
            result = run_standard(node, dict(zip(node.inputs, arrays)), _OPSETS)[0]
        except InvalidNodeError as error:
            raise self.invalid(error.problem) from error
        return [result.transpose(channels_last(order))]
