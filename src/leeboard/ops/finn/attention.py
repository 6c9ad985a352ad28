"""finn-plus's layers for transformers: attention, its heads, and adding or picking a token."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from leeboard.graph.datatypes import named_datatype
from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import TensorType
from leeboard.ops.arithmetic import count_thresholds
from leeboard.ops.base import Attribute, datatype_attribute, positive
from leeboard.ops.finn.base import Dims, Fold, HardwareOp, MovingOp, PixelOp, Stream
from leeboard.ops.finn.normalising import softmax

_STAGES = ("QKMatMul", "ASoftmax", "AVMatMul")


class Attention(HardwareOp):
    """Inputs: queries, keys, values, a mask if it has one, and thresholds for each stage with any.

    The output has an axis for the heads only if the queries have one.
    """

    op_types = ("ScaledDotProductAttention",)
    min_inputs = 3
    heads = Attribute("Heads", positive, 1)
    queries = Attribute("QLen", positive)
    keys = Attribute("KVLen", positive)
    key_size = Attribute("QKDim", positive)
    value_size = Attribute("VDim", positive)
    embedding_fold = Attribute("EmbFold", positive)
    sequence_fold = Attribute("SeqFold", positive)
    scale = Attribute("DequantSoftmax", float, 1.0)
    mask_mode = Attribute("mask_mode", str)

    def _stream(self, name: str, rows: int, columns: int) -> Stream:
        element, lanes = (
            datatype_attribute(f"{name}Type").read(self),
            columns // self.embedding_fold,
        )
        return Stream(element, (self.heads, rows, columns), lanes or 1)

    @cached_property
    def in_streams(self) -> tuple[Stream, ...]:
        streams = (
            self._stream("Q", self.queries, self.key_size),
            self._stream("K", self.keys, self.key_size),
            self._stream("V", self.keys, self.value_size),
        )
        if self.mask_mode != "input":
            return streams
        element, lanes = datatype_attribute("MType").read(self), self.keys // self.sequence_fold
        return (*streams, Stream(element, (self.queries, self.keys), lanes or 1))

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        return (self._stream("O", self.queries, self.value_size),)

    @cached_property
    def folds(self) -> tuple[Fold, ...]:
        common = math.gcd(self.key_size, self.value_size)
        return (
            Fold("EmbFold", self.embedding_fold, "QKDim and VDim", common),
            Fold("SeqFold", self.sequence_fold, "KVLen", self.keys),
        )

    @property
    def cycles(self) -> int:
        return self.heads * self.embedding_fold * max(self.keys, self.queries * self.sequence_fold)

    @property
    def _thresholded(self) -> list[str]:
        return [name for name in _STAGES if self.node.attrs.get(f"Act{name}") == "thresholds"]

    def _out_shape(self, rank: int) -> Dims:
        shape = self.out_streams[0].shape
        return shape[1:] if rank == 2 and self.heads == 1 else shape

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        needed = 3 + (self.mask_mode in ("input", "const")) + len(self._thresholded)
        if len(inputs) < needed:
            raise self.invalid(f"it needs {needed} inputs, and has {len(inputs)}")
        (output,), queries = super().infer(inputs), inputs[0].shape
        return [output._replace(shape=queries and self._out_shape(len(queries)))]

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        return [super().execute(inputs)[0].reshape(self._out_shape(inputs[0].ndim))]

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        queries, keys, values, *rest = (array.astype(np.float64) for array in inputs)
        hidden: Array = np.triu(np.full((self.queries, self.keys), self.mask_mode == "causal"), 1)
        if self.mask_mode in ("input", "const"):
            hidden = rest.pop(0)
        tables = dict(zip(self._thresholded, rest))

        def activate(stage: str, sums: Array) -> Array:
            bias = Attribute(f"BiasAct{stage}", float, 0.0).read(self)
            return count_thresholds(sums, tables[stage]) + bias if stage in tables else sums

        scores = self.scale * activate("QKMatMul", queries @ keys.swapaxes(-1, -2))
        weights = activate("ASoftmax", softmax(np.where(hidden, -np.inf, scores)))
        return [activate("AVMatMul", weights @ values)]


class _Heads(MovingOp):
    """A whole vector a beat. If `packed`, the heads are the first axis of one tensor."""

    heads = Attribute("heads", positive)
    packed = Attribute("packed", bool)
    channels = Attribute("num_elems", positive)
    in_type = datatype_attribute("dtype")

    def _streams(self, *shape: int) -> tuple[Stream, ...]:
        return (Stream(self.in_type, shape, shape[-1]),)

    def _each_head(self, stream: tuple[Stream, ...], given: int) -> tuple[Stream, ...]:
        if self.heads != given:
            raise self.invalid(f"heads is {self.heads}, but it has tensors for {given}")
        return stream * given


class SplitHeads(_Heads):
    op_types = ("SplitMultiHeads",)

    @cached_property
    def in_streams(self) -> tuple[Stream, ...]:
        return self._streams(*self.vectors, self.channels)

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        if self.channels % self.heads:
            raise self.invalid(f"{self.heads} heads do not divide {self.channels} channels")
        shape = math.prod(self.vectors), self.channels // self.heads
        if self.packed:
            return self._streams(self.heads, *shape)
        batch = (1,) * (len(self.vectors) > 1)
        return self._each_head(self._streams(*batch, *shape), len(self.node.outputs))

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        heads = np.split(inputs[0], self.heads, axis=-1)
        return [np.stack(heads)] if self.packed else heads


class MergeHeads(_Heads):
    op_types = ("MergeMultiHeads",)
    squeezed = Attribute("squeezed", bool)

    @cached_property
    def in_streams(self) -> tuple[Stream, ...]:
        stream = self._streams(*self.vectors, self.channels)
        return stream if self.packed else self._each_head(stream, len(self.node.inputs))

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        batch = () if self.squeezed else (1,)
        return self._streams(*self.vectors[self.packed :], *batch, self.heads * self.channels)

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        return [np.concatenate(list(inputs[0]) if self.packed else inputs, axis=-1)]


class _Tokens(PixelOp):
    """A layer that reads one sequence [1, tokens, channels]."""

    tokens = Attribute("NumTokens", positive)
    _out_type = Attribute("outputDataType", str, "")

    @cached_property
    def in_streams(self) -> tuple[Stream, ...]:
        return self.streams(self.in_type, 1, self.tokens)

    def _sent(self, *tokens: int) -> tuple[Stream, ...]:
        element = named_datatype(self._out_type or self.in_type.name)
        return self.streams(element, 1, *tokens)


class PadTokens(_Tokens):
    """Inputs: the sequence, and the tokens to put before and after it; a lone one is repeated."""

    op_types = ("Pad1D",)
    left = Attribute("PadLeft", int, 0)
    right = Attribute("PadRight", int, 0)

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        return self._sent(self.left + self.tokens + self.right)

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        before, after = (
            np.broadcast_to(inputs[slot] if count else 0, (1, count, self.channels))
            for slot, count in ((1, self.left), (2, self.right))
        )
        return [np.concatenate([before, inputs[0], after], axis=1)]


class SelectToken(_Tokens):
    op_types = ("SelectToken",)
    index = Attribute("TokenIndex", int)

    @cached_property
    def out_streams(self) -> tuple[Stream, ...]:
        if not -self.tokens <= self.index < self.tokens:
            raise self.invalid(f"TokenIndex is {self.index}, but it has {self.tokens} tokens")
        return self._sent()

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        return [inputs[0][:, self.index]]
