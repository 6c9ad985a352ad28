"""The matrix-vector and vector-vector units, and the thresholding that can be fused into them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from leeboard.graph.datatypes import Datatype
from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import UNKNOWN, TensorType
from leeboard.ops.arithmetic import count_thresholds, exact_matmul
from leeboard.ops.base import Attribute, datatype_attribute, pair, positive
from leeboard.ops.finn.base import Fold, HardwareOp, PointwiseOp, Stream
from leeboard.ops.own.requantise import RequantisingLayer
from leeboard.ops.traits import ROUNDS_TO_GRID, Trait


def activate(values: Array, thresholds: Array, bias: int, out: Datatype) -> Array:
    """`bias` plus the number of thresholds reached; a bipolar output is -1 or +1 instead."""
    counts = count_thresholds(values, thresholds)
    exact = np.float32 if out.bits < 24 else np.float64
    return np.asarray(2 * counts - 1 if out.is_bipolar else np.add(counts, bias, dtype=exact))


def _check_thresholds(op: HardwareOp, thresholds: TensorType, channels: int) -> None:
    shape = thresholds.static_shape
    if shape is not None and (len(shape) != 2 or shape[0] not in (1, channels)):
        raise op.invalid(f"it has {channels} channels, but its thresholds are {thresholds}")


class Thresholding(PointwiseOp):
    """Inputs: the stream (integers or FLOAT32), and thresholds [1 or channels, steps]."""

    op_types = ("Thresholding", "Thresholding_Batch")
    traits = ROUNDS_TO_GRID | Trait.COMPARES
    min_inputs = 2
    steps = Attribute("numSteps", positive, 1)
    bias = Attribute("ActVal", int, 0)
    threshold_type = datatype_attribute("weightDataType", older="inputDataType")

    @cached_property
    def parameter_types(self) -> dict[int, Datatype]:
        return {1: self.threshold_type}

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        _check_thresholds(self, inputs[1], self.channels)
        shape = inputs[1].static_shape
        if shape and "numSteps" in self.node.attrs and shape[1] != self.steps:
            raise self.invalid(f"numSteps is {self.steps}, but its thresholds are {inputs[1]}")
        return super().infer(inputs)

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        return [activate(inputs[0], inputs[1], self.bias, self.out_type)]


class DotProductOp(HardwareOp, RequantisingLayer):
    """Inputs: the stream, weights and, if `has_thresholds`, thresholds [1 or outputs, steps].
    If it `requantises`, which FINN's cannot, the four constants of a Requant take their place.

    If `counts_matches`, the accumulator is the number of positions at which input and weight
    agree (XNOR and popcount), and not their dot product.
    """

    min_inputs = 2
    bias = Attribute("ActVal", int, 0)
    in_type = datatype_attribute("inputDataType")
    weight_type = datatype_attribute("weightDataType")
    acc_type = datatype_attribute("accDataType", "INT32")
    out_type = datatype_attribute("outputDataType")
    res_type = Attribute("resType", str, "auto")
    requantises = Attribute("requantises", bool, 0)
    _xnor_mode = Attribute("binaryXnorMode", bool, 0)
    _no_activation = Attribute("noActivation", bool, 0)

    @property
    def has_activation(self) -> bool:
        return not self._no_activation

    @property
    def has_thresholds(self) -> bool:
        return self.has_activation and not self.requantises

    @property
    def counts_matches(self) -> bool:
        return self._xnor_mode or (self.in_type.is_bipolar and self.weight_type.is_bipolar)

    @cached_property
    def parameter_types(self) -> dict[int, Datatype]:
        return {} if 1 in self.in_slots else {1: self.weight_type}

    @property
    def terms(self) -> int:
        """The length of one dot product."""
        raise NotImplementedError

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        outputs = self.out_streams[0].shape[-1]
        if self.parameter_types and inputs[1].size not in (None, self.terms * outputs):
            raise self.invalid(f"it needs {self.terms} x {outputs} weights, but has {inputs[1]}")
        if self.has_thresholds:
            if len(inputs) < 3:
                raise self.invalid("noActivation is 0, but it has no thresholds")
            _check_thresholds(self, inputs[2], outputs)
        elif self.has_activation:
            if len(inputs) != 6:
                raise self.invalid("it requantises, and needs a scale, a bias and two limits")
            self.check_constants(inputs[2:], outputs)
        return super().infer(inputs)

    def matrix(self, weights: Array) -> Array:
        """The weights as [terms of one dot product, outputs]."""
        return weights

    def dot(self, values: Array, matrix: Array) -> Array:
        raise NotImplementedError

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        values, matrix = inputs[0], self.matrix(inputs[1])
        if self.counts_matches:
            signs = [
                np.where(array > 0, np.float32(1), np.float32(-1)) for array in (values, matrix)
            ]
            sums = (self.dot(*signs) + self.terms) / 2
        else:
            sums = self.dot(values, matrix)
        return [self.activate(sums, inputs[2:])]

    def activate(self, sums: Array, constants: Sequence[Array]) -> Array:
        """What it sends for these sums, channels last, given the inputs after the weights."""
        if self.has_thresholds:
            return activate(sums, constants[0], self.bias, self.out_type)
        return self.requantiser(constants)(sums) if self.has_activation else sums


class MVAU(DotProductOp):
    """Weights are [MW, MH]. Each cycle, PE outputs each take SIMD terms."""

    op_types = ("MVAU", "MatrixVectorActivation", "StreamingFCLayer_Batch")
    traits = Trait.PRODUCT
    width = Attribute("MW", positive)
    height = Attribute("MH", positive)
    _dynamic_input = Attribute("dynamic_input", bool, 0)
    _memory = Attribute("mem_mode", str, "internal_decoupled")

    @property
    def streams_weights(self) -> bool:
        """FINN says so with `dynamic_input`, and finn-plus with `mem_mode`."""
        return self._dynamic_input or self._memory == "dynamic"

    @property
    def terms(self) -> int:
        return self.width

    @cached_property
    def in_streams(self) -> tuple[Stream, ...]:
        data = Stream(self.in_type, (*self.vectors, self.width), self.simd)
        if not self.streams_weights:
            return (data,)
        shape = (*self.vectors[:-1], self.width, self.height)
        return data, Stream(self.weight_type, shape, self.pe)

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        return (Stream(self.out_type, (*self.vectors, self.height), self.pe),)

    @cached_property
    def folds(self) -> tuple[Fold, ...]:
        return Fold("PE", self.pe, "MH", self.height), Fold("SIMD", self.simd, "MW", self.width)

    @property
    def cycles(self) -> int:
        return self.in_streams[0].beats * (self.height // self.pe)

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        if self.streams_weights and inputs[1].size == self.width * self.height:
            inputs = [inputs[0], UNKNOWN, *inputs[2:]]  # one matrix serves every vector
        return super().infer(inputs)

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        if self.streams_weights:
            inputs = [inputs[0], np.resize(inputs[1], self.in_streams[1].shape), *inputs[2:]]
        return super().execute(inputs)

    def dot(self, values: Array, matrix: Array) -> Array:
        largest = 2.0 ** (self.in_type.bits + self.weight_type.bits)
        rows = values if matrix.ndim > 2 else values.reshape(-1, self.width)
        return exact_matmul(rows, matrix, largest)


class VVAU(DotProductOp):
    """A depthwise convolution. Weights are [channels, 1, KH, KW]; PE channels take SIMD taps."""

    op_types = ("VVAU", "VectorVectorActivation", "Vector_Vector_Activate_Batch")
    traits = Trait.PRODUCT
    channels = Attribute("Channels", positive)
    kernel = Attribute("Kernel", pair)
    image = Attribute("Dim", pair)

    @property
    def taps(self) -> int:
        return self.kernel[0] * self.kernel[1]

    @property
    def terms(self) -> int:
        return self.taps

    @cached_property
    def in_streams(self) -> tuple[Stream, ...]:
        shape = (1, *self.image, self.taps * self.channels)
        group = self.pe if self.simd > 1 else 0
        return (Stream(self.in_type, shape, self.pe * self.simd, self.taps, group),)

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        return (Stream(self.out_type, (1, *self.image, self.channels), self.pe),)

    @cached_property
    def folds(self) -> tuple[Fold, ...]:
        return (
            Fold("PE", self.pe, "Channels", self.channels),
            Fold("SIMD", self.simd, "Kernel", self.taps),
        )

    def matrix(self, weights: Array) -> Array:
        return weights.reshape(self.channels, self.taps).T

    def dot(self, values: Array, matrix: Array) -> Array:
        windows = values.reshape(-1, self.taps, self.channels)
        return np.asarray(np.einsum("ptc,tc->pc", windows, matrix, dtype=np.float64))
