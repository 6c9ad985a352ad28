"""A tensor of a graph that is being made, and what is known for sure about its values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leeboard.graph.datatypes import (
    Datatype,
    common_datatype,
    datatype_of,
    named_datatype,
    parse_datatype,
    smallest_datatype,
)
from leeboard.graph.dtypes import EXACT_INTEGERS, Array
from leeboard.graph.frozen import FrozenNode, Shape, TensorType
from leeboard.ops.catalogue import has, kind
from leeboard.ops.qonnx.quantisers import integer_limits
from leeboard.ops.traits import Trait

BATCH = "N"
NCHW, NHWC = tuple("NCHW"), tuple("NHWC")
_KEEPS_LAYOUT = (
    Trait.ELEMENTWISE | Trait.PADS | Trait.CHANNELS_FIRST | Trait.CHANNELS_LAST | Trait.RESIZES
)
_FACTORS = ("alpha", "beta")


@dataclass(eq=False)
class Tensor:
    """A tensor whose `datatype` holds every value; `lanes` is set on a hardware stream.

    A tensor that is not `data` is a parameter, such as a shape, and never a first operand.
    """

    name: str
    dtype: str
    shape: Shape
    value: Array | None = None
    data: bool = True
    datatype: Datatype | None = None
    layout: tuple[str, ...] | None = None
    sparsity: str | None = None
    lanes: int | None = None
    # Whether it is never an output, as the values beside a classifier's labels.
    is_spare: bool = False

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def dims(self) -> tuple[int, ...]:
        """The shape with 1 for each dynamic dim: what a constant that broadcasts to it may have."""
        return tuple(dim if isinstance(dim, int) else 1 for dim in self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.dims)

    @property
    def is_static(self) -> bool:
        return self.dims == self.shape

    @property
    def type(self) -> TensorType:
        return TensorType(self.dtype, self.shape)


def constant_datatype(array: Array) -> Datatype | None:
    """The narrowest integer type of a float constant, if its values are small and whole."""
    if array.dtype.kind != "f" or not array.size or not (array == np.rint(array)).all():
        return None
    found = datatype_of(array) if np.isfinite(array).all() else None
    return found if found and found.bits < 12 else None


def derive_datatype(
    node: FrozenNode, inputs: Sequence[Tensor], dtype: str, *, wide: bool = False
) -> Datatype | None:
    """An integer type that holds the node's first output, if plain interval rules give one.

    With `wide`, sums and products get 32 bits, as qonnx's InferDataTypes gives them.
    """
    if node.domain and (own := _own_datatype(node, inputs)):
        return own
    if not inputs or (first := inputs[0].datatype) is None:
        return None
    is_nearest = has(node, Trait.RESIZES) and node.attrs.get("mode", "nearest") == "nearest"
    if has(node, Trait.SELECTS | Trait.MAXIMUM) or is_nearest:
        return first
    if kind(node) == "Im2Col":
        return None if first.is_bipolar and any(node.attrs.get("pad_amount", ())) else first
    known = [each.datatype for each in inputs if each.datatype and each.datatype.is_integer]
    if len(known) != len(inputs):
        return None
    if kind(node) == "Concat":
        return common_datatype(known)
    if wide and dtype == "float32" and has(node, Trait.PRODUCT | Trait.ARITHMETIC):
        is_whole = kind(node) != "Div" and not any(node.attrs.get(k, 1) != 1 for k in _FACTORS)
        signed = kind(node) == "Sub" or any(each.signed for each in known)
        return named_datatype("INT32" if signed else "UINT32") if is_whole else None
    ends = _interval(node.op_type, [(each.min, each.max) for each in known], inputs)
    if not ends or max(map(abs, ends)) > EXACT_INTEGERS.get(dtype, 0) / 2:
        return None
    return smallest_datatype(min(ends), max(ends))


def _own_datatype(node: FrozenNode, inputs: Sequence[Tensor]) -> Datatype | None:
    """That of a custom op whose results are whole whatever it reads."""
    attrs = node.attrs
    if kind(node) == "MultiThreshold":
        found = parse_datatype(attrs.get("out_dtype", ""))
        return found if found and found.step else None
    if kind(node) == "XnorPopcountMatMul":
        return named_datatype("UINT32")
    if kind(node) == "QuantAvgPool2d":
        return named_datatype(f"{'' if attrs.get('signed') else 'U'}INT{attrs['obits']}")
    values = [each.value for each in inputs[1:] if each.value is not None]
    if kind(node) not in ("Quant", "BipolarQuant") or len(values) != len(inputs) - 1:
        return None
    # qonnx ignores any further inputs of a BipolarQuant, and its own tests give it some.
    is_bipolar, signed = kind(node) == "BipolarQuant", bool(attrs.get("signed", 1))
    if (values[0] != 1).any() or (not is_bipolar and values[1].any()):
        return None
    if is_bipolar or (signed and values[2].max() == 1):
        return named_datatype("BIPOLAR")
    low, high = integer_limits(np.array(values[2].max()), signed, bool(attrs.get("narrow")))
    return smallest_datatype(float(low), float(high))


def derive_layout(node: FrozenNode, inputs: Sequence[Tensor], rank: int) -> tuple[str, ...] | None:
    layout = inputs[0].layout if inputs else None
    if layout is None or len(layout) != rank:
        return None
    if node.op_type == "Transpose":
        moved = tuple(layout[axis] for axis in node.attrs.get("perm", range(rank)[::-1]))
        return moved if moved in (NCHW, NHWC) else None
    keeps = has(node, _KEEPS_LAYOUT | Trait.PRODUCT) or kind(node) in ("Concat", "Split")
    return layout if keeps else None


def _interval(
    op_type: str, ranges: Sequence[tuple[float, float]], inputs: Sequence[Tensor]
) -> list[float]:
    first = ranges[0]
    if op_type == "Relu":
        return [0, max(first[1], 0)]
    if op_type == "Neg":
        return [-first[1], -first[0]]
    if op_type == "Abs":
        return [0, max(map(abs, first))]
    if len(ranges) != 2:
        return []
    if op_type in ("Add", "Sub"):
        sign = 1 if op_type == "Add" else -1
        return [left + sign * right for left in first for right in ranges[1]]
    products = [left * right for left in first for right in ranges[1]]
    if op_type == "Mul":
        return products
    if op_type in ("MatMul", "Conv"):
        terms = inputs[0].dims[-1] if op_type == "MatMul" else int(np.prod(inputs[1].dims[1:]))
        return [0, *(terms * product for product in products)]
    return []
