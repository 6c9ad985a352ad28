"""What a transfer function sees of a node, and the table in which it is found."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from leeboard.graph.constant import Constant
from leeboard.graph.dtypes import NUMBER_DTYPES, Array
from leeboard.graph.frozen import UNKNOWN, FrozenNode, TensorType
from leeboard.ops.base import Op
from leeboard.ops.ranges.interval import UNBOUNDED, Range, Reach, between, exactly, is_whole
from leeboard.support.cache import Cache

# A tensor of up to this many elements may have an interval for each.
SMALL = 1 << 12
_shared = Cache[Any](4096)
T = TypeVar("T")


class Summary(NamedTuple):
    """What one pass over a constant tells; enough to test it against any integer type."""

    low: float
    high: float
    whole: bool
    has_zero: bool


def is_numeric(constant: Constant) -> bool:
    return constant.size > 0 and constant.dtype in NUMBER_DTYPES


def summary(constant: Constant) -> Summary:
    return by_content(constant, "summary", _summarise)


def by_content(constant: Constant, key: Hashable, compute: Callable[[Array], T]) -> T:
    """`Constant.memo`, shared with equal constants, such as those of a build's other files."""
    if constant.is_external:
        return constant.memo(key, compute)
    shared = (key, constant.digest, constant.dtype, constant.shape)
    result: T = _shared.get(shared, lambda: compute(constant.read()))
    return result


def _summarise(values: Array) -> Summary:
    low, high = values.min().item(), values.max().item()
    return Summary(low, high, is_whole(values), low <= 0 <= high and bool((values == 0).any()))


class Operand(NamedTuple):
    """One input of a node: a range, or else a constant, which is read only if it is asked for."""

    type: TensorType = UNKNOWN
    known: Range = UNBOUNDED
    constant: Constant | None = None

    @property
    def range(self) -> Range:
        constant = self.constant
        if constant is None or not is_numeric(constant):
            return self.known
        if constant.size <= SMALL:
            return constant.memo("range", exactly)
        low, high, whole, _ = summary(constant)
        return between(low, high, whole, Reach.SOME)

    @property
    def fixed(self) -> Constant | None:
        """The constant that it is, or that it was found to equal."""
        if self.constant is not None:
            return self.constant if is_numeric(self.constant) else None
        shape = self.type.static_shape
        if shape is None or not self.known.is_exact or not 0 < (self.type.size or 0) <= SMALL:
            return None
        return Constant(np.broadcast_to(self.known.low, shape))

    @property
    def values(self) -> Array:
        """Raises `NoRangeError` unless it is fixed."""
        if (constant := self.fixed) is None:
            raise NoRangeError
        return constant.read()

    @property
    def shape(self) -> tuple[int, ...]:
        """Raises `NoRangeError` unless it is static; a dynamic first axis counts as 1."""
        shape = self.type.shape
        if shape and not isinstance(shape[0], int):
            shape = (1, *shape[1:])
        if (static := TensorType(None, shape).static_shape) is None:
            raise NoRangeError
        return static

    @property
    def rank(self) -> int:
        if self.type.shape is None:
            raise NoRangeError
        return len(self.type.shape)


class NoRangeError(Exception):
    """Something that the transfer function needs is not known, so the outputs are unbounded."""


@dataclass(frozen=True)
class Site:
    """`independent` says that no two operands were computed from the same free tensor."""

    node: FrozenNode
    operands: Sequence[Operand]
    outputs: Sequence[TensorType]
    independent: bool

    @property
    def data(self) -> Range:
        return self.operands[0].range

    def attr(self, name: str, default: Any) -> Any:
        return self.node.attrs.get(name, default)

    def optional(self, slot: int) -> Operand | None:
        given = slot < len(self.node.inputs) and self.node.inputs[slot]
        return self.operands[slot] if given else None

    def axis(self, default: int) -> int:
        """The node's `axis`, counted from the end."""
        axis = int(self.attr("axis", default))
        return axis if axis < 0 else axis - self.operands[0].rank


Result = Range | list[Range]
Transfer = TypeVar("Transfer", bound=Callable[..., Result])

TRANSFERS: dict[str | type[Op], Callable[..., Result]] = {}


def transfer(*ops: str | type[Op]) -> Callable[[Transfer], Transfer]:
    """Registers `function(site)` for standard ops by name, or `function(site, op)` for classes
    of custom ops and their subclasses.
    """

    def register(function: Transfer) -> Transfer:
        TRANSFERS.update(dict.fromkeys(ops, function))
        return function

    return register
