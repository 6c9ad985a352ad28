"""The matrix-vector and vector-vector units, and the thresholding that can be fused into them."""

from collections.abc import Sequence

import numpy as np

from leeboard.graph.datatypes import Datatype
from leeboard.graph.dtypes import Array
from leeboard.ops.arithmetic import count_thresholds, exact_matmul
from leeboard.ops.base import Attribute, datatype_attribute, pair, positive
from leeboard.ops.finn.base import Fold, HardwareOp, Stream


def activate(values: Array, thresholds: Array, bias: int, out: Datatype) -> Array:
    """`bias` plus the number of thresholds reached; a bipolar output is -1 or +1 instead."""
    counts = count_thresholds(values, thresholds)
    return 2 * counts - 1 if out.is_bipolar else counts + bias


class Thresholding(HardwareOp):
    """Inputs: the stream (integers or FLOAT32), and thresholds [1 or channels, steps]."""

    op_types = ("Thresholding", "Thresholding_Batch")
    min_inputs = 2
    channels = Attribute("NumChannels", positive)
    steps = Attribute("numSteps", positive, 1)
    bias = Attribute("ActVal", int, 0)
    in_type = datatype_attribute("inputDataType")
    threshold_type = datatype_attribute("weightDataType")
    out_type = datatype_attribute("outputDataType")

    @property
    def in_streams(self) -> tuple[Stream, ...]:
        return (Stream(self.in_type, (*self.vectors, self.channels), self.pe),)

    @property
    def out_streams(self) -> tuple[Stream, ...]:
        return (Stream(self.out_type, (*self.vectors, self.channels), self.pe),)

    @property
    def folds(self) -> tuple[Fold, ...]:
        return (Fold("PE", self.pe, "NumChannels", self.channels),)

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        return [activate(inputs[0], inputs[1], self.bias, self.out_type)]


class DotProductOp(HardwareOp):
    """Inputs: the stream, weights and, if `has_thresholds`, thresholds [1 or outputs, steps].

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
    _xnor_mode = Attribute("binaryXnorMode", bool, 0)
    _no_activation = Attribute("noActivation", bool, 0)

    @property
    def has_thresholds(self) -> bool:
        return not self._no_activation

    @property
    def counts_matches(self) -> bool:
        return self._xnor_mode or (self.in_type.is_bipolar and self.weight_type.is_bipolar)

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
            sums = (self.dot(*signs) + len(matrix)) / 2
        else:
            sums = self.dot(values, matrix)
        return [
            activate(sums, inputs[2], self.bias, self.out_type) if self.has_thresholds else sums
        ]


class MVAU(DotProductOp):
    """Weights are [MW, MH]. Each cycle, PE outputs each take SIMD terms."""

    op_types = ("MVAU", "MatrixVectorActivation", "StreamingFCLayer_Batch")
    width = Attribute("MW", positive)
    height = Attribute("MH", positive)

    @property
    def in_streams(self) -> tuple[Stream, ...]:
        return (Stream(self.in_type, (*self.vectors, self.width), self.simd),)

    @property
    def out_streams(self) -> tuple[Stream, ...]:
        return (Stream(self.out_type, (*self.vectors, self.height), self.pe),)

    @property
    def folds(self) -> tuple[Fold, ...]:
        return Fold("PE", self.pe, "MH", self.height), Fold("SIMD", self.simd, "MW", self.width)

    @property
    def cycles(self) -> int:
        return self.in_streams[0].beats * (self.height // self.pe)

    def dot(self, values: Array, matrix: Array) -> Array:
        largest = 2.0 ** (self.in_type.bits + self.weight_type.bits)
        return exact_matmul(values.reshape(-1, self.width), matrix, largest)


class VVAU(DotProductOp):
    """A depthwise convolution. Weights are [channels, 1, KH, KW]; PE channels run at once."""

    op_types = ("VVAU", "VectorVectorActivation", "Vector_Vector_Activate_Batch")
    channels = Attribute("Channels", positive)
    kernel = Attribute("Kernel", pair)
    image = Attribute("Dim", pair)

    @property
    def taps(self) -> int:
        return self.kernel[0] * self.kernel[1]

    @property
    def in_streams(self) -> tuple[Stream, ...]:
        shape = (1, *self.image, self.taps * self.channels)
        return (Stream(self.in_type, shape, self.pe * self.simd, self.taps // self.simd or 1),)

    @property
    def out_streams(self) -> tuple[Stream, ...]:
        return (Stream(self.out_type, (1, *self.image, self.channels), self.pe),)

    @property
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
