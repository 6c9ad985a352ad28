"""A tensor of a graph that is being made, and what is known for sure about its values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leeboard.graph.datatypes import Datatype, smallest_datatype
from leeboard.graph.dtypes import EXACT_INTEGERS, Array
from leeboard.graph.frozen import FrozenNode, Shape, TensorType
from leeboard.ops.catalogue import has
from leeboard.ops.traits import Trait

BATCH = "N"
NCHW, NHWC = tuple("NCHW"), tuple("NHWC")
_KEEPS_LAYOUT = Trait.ELEMENTWISE | Trait.PADS | Trait.CHANNELS_FIRST | Trait.CHANNELS_LAST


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


def derive_datatype(node: FrozenNode, inputs: Sequence[Tensor], dtype: str) -> Datatype | None:
    """An integer type that holds the node's first output, if plain interval rules give one."""
    if not inputs or inputs[0].datatype is None:
        return None
    if has(node, Trait.SELECTS | Trait.MAXIMUM):
        return inputs[0].datatype
    known = [each.datatype for each in inputs if each.datatype and each.datatype.is_integer]
    if len(known) != len(inputs):
        return None
    ends = _interval(node.op_type, [(each.min, each.max) for each in known], inputs)
    if not ends or max(map(abs, ends)) > EXACT_INTEGERS.get(dtype, 0) / 2:
        return None
    return smallest_datatype(min(ends), max(ends))


def derive_layout(node: FrozenNode, inputs: Sequence[Tensor], rank: int) -> tuple[str, ...] | None:
    layout = inputs[0].layout if inputs else None
    if layout is None or len(layout) != rank:
        return None
    if node.op_type == "Transpose":
        moved = tuple(layout[axis] for axis in node.attrs.get("perm", range(rank)[::-1]))
        return moved if moved in (NCHW, NHWC) else None
    return layout if has(node, _KEEPS_LAYOUT) else None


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
