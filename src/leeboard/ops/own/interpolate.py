"""Linear interpolation along one axis, in whole numbers."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import TensorType
from leeboard.ops.base import Attribute, Op, datatype_attribute, ints, positive
from leeboard.ops.finn.base import Fold, HardwareOp, Stream


class InterpolatingOp(Op):
    """Output `n` of `size` along `axis` lies at `(start + n * step) / denominator` of the input, or
    at its nearer end. It is the straight line's value there, times the denominator.
    """

    axis = Attribute("axis", int)
    size = Attribute("size", positive)
    start = Attribute("start", int)
    step = Attribute("step", positive)
    denominator = Attribute("denominator", positive)

    def neighbours(self, length: int) -> tuple[Array, Array]:
        """For each output the two inputs that it lies between, and their weights, as [2, size]."""
        whole = self.denominator
        places = np.clip(self.start + np.arange(self.size) * self.step, 0, (length - 1) * whole)
        later = -(-places // whole)
        behind = later * whole - places
        return np.stack([np.maximum(later - 1, 0), later]), np.stack([behind, whole - behind])

    def interpolate(self, values: Array) -> Array:
        lines = np.moveaxis(values, self.axis, -1)
        sources, weights = self.neighbours(lines.shape[-1])
        sums: Array = (lines[..., sources] * weights.astype(float)).sum(-2)
        return np.moveaxis(sums, -1, self.axis)

    def resized(self, shape: Sequence[int]) -> tuple[int, ...]:
        if not 0 <= self.axis < len(shape):
            raise self.invalid(f"it works along axis {self.axis} of {list(shape)}")
        return (*shape[: self.axis], self.size, *shape[self.axis + 1 :])


class Interpolate(InterpolatingOp):
    op_types = ("Interpolate",)

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        shape = inputs[0].static_shape
        return [inputs[0]._replace(shape=shape and self.resized(shape))]

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        return [self.interpolate(inputs[0]).astype(inputs[0].dtype)]


class StreamingInterpolate(HardwareOp, InterpolatingOp):
    op_types = ("StreamingInterpolate",)
    in_shape = Attribute("in_shape", ints)
    in_type = datatype_attribute("inputDataType")
    out_type = datatype_attribute("outputDataType")

    @cached_property
    def in_streams(self) -> tuple[Stream, ...]:
        return (Stream(self.in_type, self.in_shape, self.simd),)

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        return (Stream(self.out_type, self.resized(self.in_shape), self.simd),)

    @cached_property
    def folds(self) -> tuple[Fold, ...]:
        channels = self.in_shape[self.axis + 1 :][-1:] or (1,)
        return (Fold("SIMD", self.simd, "the channels", channels[0]),)

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        return [self.interpolate(inputs[0].reshape(-1, *self.in_shape[1:]))]
