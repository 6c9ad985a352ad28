"""Layers that compute in floating point: softmax, normalisation, activations, requantisation."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from leeboard.graph.datatypes import named_datatype
from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import TensorType
from leeboard.ops.base import Attribute, Op, datatype_attribute, ints
from leeboard.ops.finn.base import Fold, HardwareOp, PointwiseOp, Stream
from leeboard.ops.fixed_point import Requantiser
from leeboard.ops.own.requantise import RequantisingLayer
from leeboard.ops.traits import ROUNDS_TO_GRID


def softmax(values: Array) -> Array:
    powers = np.exp(values - values.max(axis=-1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))


class RowOp(HardwareOp):
    """A layer whose every output depends on the whole last axis."""

    shape = Attribute("ifm_dim", ints)
    in_type = datatype_attribute("inputDataType", older="input_data_type")

    @cached_property
    def in_streams(self) -> tuple[Stream, ...]:
        return (Stream(self.in_type, self.shape, self.simd),)

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        return (Stream(named_datatype("FLOAT32"), self.shape, self.simd),)

    @cached_property
    def folds(self) -> tuple[Fold, ...]:
        return (Fold("SIMD", self.simd, "the last axis", (1, *self.shape)[-1]),)


class Softmax(RowOp):
    op_types = ("HWSoftmax",)

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        return [softmax(inputs[0])]


class LayerNorm(RowOp):
    """Without a scale or a bias of its own."""

    op_types = ("LayerNorm",)
    epsilon = Attribute("epsilon", float, 1e-5)
    out_type = datatype_attribute("outputDataType", "FLOAT32")

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        return (Stream(self.out_type, self.shape, self.simd),)

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        centred = inputs[0] - inputs[0].mean(axis=-1, keepdims=True, dtype=np.float64)
        return [centred / np.sqrt((centred**2).mean(axis=-1, keepdims=True) + self.epsilon)]


class PiecewisePolynomial(PointwiseOp):
    """Approximates GELU, SiLU, a sigmoid or tanh. The node does not hold the coefficients."""

    op_types = ("PWPolyF",)


class PiecewisePolynomialFunction(Op):
    """The same approximation, before it becomes a layer."""

    op_types = ("PWPolyFunction",)


class Requant(PointwiseOp, RequantisingLayer):
    """Inputs: the stream, a scale and a bias. Halves round up, and the result saturates.

    We add a `rounding_mode`, an `ActVal`, and two more inputs for limits within the datatype's.
    """

    op_types = ("Requant",)
    traits = ROUNDS_TO_GRID
    min_inputs = 3
    narrow = Attribute("narrow", bool, 0)

    @property
    def limits(self) -> tuple[float, float]:
        out = self.out_type
        return (out.min + self.narrow, out.max) if out.signed else (0, out.max - self.narrow)

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        self.check_constants(inputs[1:], self.channels)
        return super().infer(inputs)

    def requantiser(self, constants: Sequence[Array]) -> Requantiser:
        return super().requantiser([*constants, *map(np.array, self.limits)][:4])

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        values, scale, bias = inputs[:3]
        if self.in_type.is_integer:
            return [self.requantiser(inputs[1:])(values)]
        scaled = values * scale.reshape(-1) + bias.reshape(-1)
        return [np.clip(np.floor(scaled + 0.5), *self.limits)]
