"""The prover's form of a graph: every element of every tensor, as one step from other elements.

An element is an integer id. A block is a run of ids that are computed alike. Data movement makes
no block: it only rearranges ids, so that a graph's form does not depend on its layouts.
"""

from bisect import bisect_right
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenNode
from leeboard.graph.traversal import reachable
from leeboard.invariants.proof.functions import Affine, Function

# The ids of two forms have to fit int32 together, and their tables the memory.
MOST_ELEMENTS = 2**29


class UnreadError(Exception):
    """The prover has no form for something. The message completes "the node ..."."""


class Limits(NamedTuple):
    """Rough limits of a block's values, for each channel. They decide only what can round.

    Values are whole multiples of `grid`, and computed exactly; a grid of 0 says that they are not.
    """

    low: Array
    high: Array
    grid: Array

    def take(self, channels: Array) -> "Limits":
        return Limits(*(each[channels] for each in self))

    @property
    def magnitude(self) -> Array:
        return np.asarray(np.maximum(np.abs(self.low), np.abs(self.high)))


@dataclass(eq=False)
class Block:
    """`channel` gives each element's channel, and `members` an element of each channel.

    `node` is the graph's node that made the block.
    """

    channel: Array
    members: Array
    limits: Limits
    node: FrozenNode | None = field(default=None, kw_only=True)
    start: int = field(default=0, kw_only=True)
    reads: tuple["Block", ...] = field(default=(), kw_only=True)

    @property
    def size(self) -> int:
        return len(self.channel)

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.size)

    @property
    def ids(self) -> Array:
        return np.arange(self.start, self.start + self.size, dtype=np.int32)


@dataclass(eq=False)
class Input(Block):
    """A graph's input. Its values are `step` apart, or any floats if that is 0."""

    step: float


@dataclass(eq=False)
class Constants(Block):
    """Each element is a channel, and its limits are its value."""


@dataclass(eq=False)
class Scaled(Block):
    """A scale and a bias on `sources`, which are of one block, and never a scaled one."""

    sources: Array
    function: Affine


@dataclass(eq=False)
class Mapped(Block):
    """Any other function of `sources`, which are of one block, and never a scaled or mapped one."""

    sources: Array
    function: Function


@dataclass(eq=False)
class Sums(Block):
    """Dot products of `sources` [groups, places, terms] with `filters` [groups, outputs, terms].

    Its elements are [groups, places, outputs]. Each term is within `relative` of its real value.
    """

    sources: Array
    filters: Array
    relative: float


@dataclass(eq=False)
class Rows(Block):
    """For each row of `sources`, some elements that depend on all of the row.

    `key` holds whatever else they depend on. A maximum is `sign * max(sign * row)`. A `centred`
    block does not change when a row is shifted, and of an `opaque` one nothing is known.
    """

    sources: Array
    operation: Literal["maximum", "product", "ranks", "centred", "opaque"]
    key: tuple[object, ...] = ()
    sign: Array | None = None

    @property
    def width(self) -> int:
        return self.size // len(self.sources)


class Tensor(NamedTuple):
    """The ids of a tensor's elements, and the blocks that they may lie in.

    It is `whole` if it is known to hold each element of its one block once.
    """

    ids: Array
    blocks: tuple[Block, ...]
    whole: bool = False

    def moved(self, ids: Array) -> "Tensor":
        """Any of its elements, in any arrangement."""
        return Tensor(ids, self.blocks)

    def reshape(self, *shape: int) -> "Tensor":
        return self._replace(ids=self.ids.reshape(shape))

    def transpose(self, *axes: int) -> "Tensor":
        return self._replace(ids=self.ids.transpose(axes))


class Form:
    """A graph's blocks, each after those that it reads. Element 0 is the constant zero."""

    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self.size = 0
        self.tensors: dict[str, Tensor] = {}
        self.constants: dict[str, Array] = {}
        # The nodes that are opaque or were not read, each by its first output, and why.
        self.unread: dict[str, str] = {}
        # Whether a function was moved past a maximum, and how many blocks of sums read another.
        self.commuted, self.nested = False, 0
        self._starts: list[int] = []

    def add(self, block: Block) -> Tensor:
        if self.size + block.size > MOST_ELEMENTS:
            raise UnreadError(f"brings the graph to more than {MOST_ELEMENTS:,} elements")
        block.start = self.size
        self.size += block.size
        self.blocks.append(block)
        self._starts.append(block.start)
        return Tensor(block.ids, (block,), True)

    def block_of(self, element: int) -> Block:
        return self.blocks[bisect_right(self._starts, element) - 1]

    def behind(self, names: list[str]) -> list[Block]:
        """The blocks that these tensors depend on, in order."""
        starts = [
            block for name in names if name in self.tensors for block in self.tensors[name].blocks
        ]
        needed = reachable([self.blocks[0], *starts], lambda block: block.reads)
        return [block for block in self.blocks if block in needed]


def grid_of(values: Array) -> Array:
    """For each value, the greatest power of two that divides it; for zero, a huge one."""
    mantissas, exponents = np.frexp(np.asarray(values, np.float64))
    whole = np.abs(mantissas * 2.0**53).astype(np.int64)
    return np.where(whole, np.ldexp((whole & -whole).astype(np.float64), exponents - 53), 2.0**100)


def exact_grid(grid: Array, magnitude: Array) -> Array:
    """The grid where float32 holds all its numbers up to `magnitude`, and else 0.

    Arithmetic on whole numbers counts as exact at any size, as it is in hardware.
    """
    return np.where((grid >= 1) | (magnitude < grid * 2.0**24), np.minimum(grid, 2.0**100), 0)


def unscaled(block: Block) -> Block:
    return block.reads[0] if isinstance(block, Scaled) else block


def roots_of(block: Block, local: Array) -> tuple[Block, Array]:
    """The elements that some of a block's are functions of, by their places in their own block."""
    if isinstance(block, Scaled | Mapped):
        return roots_of(block.reads[0], block.sources[local] - block.reads[0].start)
    return block, local
