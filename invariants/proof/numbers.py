"""Value numbers: elements of either graph share a number once they are shown to be one value.

An element is `scale * value + offset` of its number's value, so that a sign, a scale or an offset
may differ between the graphs. Number 0 is the constant zero.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.invariants.proof.blocks import Block, Form
from leeboard.invariants.proof.grouping import distinct_rows, grouped

# What float64 arithmetic in the prover itself may be off by.
NOISE = 2.0**-46


class Facts(NamedTuple):
    """What is known of elements. Their values lie `step` apart from `low` on; anywhere if it is 0.

    Rounding moves a value `x` by at most `|x| * relative + slack`.
    """

    scale: Array
    offset: Array
    low: Array
    high: Array
    step: Array
    relative: Array
    slack: Array

    @classmethod
    def fresh(cls, low: Array, high: Array, step: Array, relative: Array | float = 0.0) -> "Facts":
        """Of elements that are their number's value."""
        return cls(*np.broadcast_arrays(1.0, 0.0, low, high, step * (low < high), relative, 0.0))

    def take(self, which: Any) -> "Facts":
        return Facts(*(column[which] for column in self))

    def covers(self, other: "Facts") -> Array:
        """Whether the others stand to their numbers as these do, and take no other values."""
        alike = (self.scale == other.scale) & (self.offset == other.offset)
        steps = (other.low - self.low) / self.step
        on_grid = (self.step == other.step) & ((self.step == 0) | (steps == np.rint(steps)))
        return np.asarray(alike & on_grid & (self.low <= other.low) & (other.high <= self.high))

    def relation_to(self, other: "Facts") -> tuple[Array, Array]:
        """`a` and `b` such that these elements are `a * other + b`, if they share their numbers."""
        scale = np.where(other.scale * self.scale != 0, self.scale / other.scale, 1)
        return scale, self.offset - scale * other.offset


class FactTable:
    """Facts by kind. Elements that are alike in all of them, as in a channel, share a kind."""

    def __init__(self) -> None:
        self._columns, self._count = np.zeros((len(Facts._fields), 1024)), 0

    @property
    def all(self) -> Facts:
        return Facts(*self._columns[:, : self._count])

    def __getitem__(self, kinds: Array) -> Facts:
        return Facts(*self._columns.take(kinds, axis=1))

    def add(self, facts: Facts, merge: bool = False) -> Array:
        """The kind of each entry. With `merge`, equal entries get one kind."""
        columns = np.array(np.broadcast_arrays(*facts))
        which = np.arange(columns.shape[1])
        if merge:
            kept, which = distinct_rows(columns.T + 0.0)
            columns = columns[:, kept]
        start, self._count = self._count, self._count + columns.shape[1]
        if self._count > self._columns.shape[1]:
            self._columns = np.pad(self._columns, ((0, 0), (0, self._count)))
        self._columns[:, start : self._count] = columns
        return (which + start).astype(np.int32)


class Side:
    """The numbers of one graph's elements. Those that it brings in start at `base`.

    `partner` is the element of the earlier graph that each was shown equal to, or 0.
    """

    def __init__(self, form: Form, base: int, table: FactTable) -> None:
        self.form, self.base, self.table = form, base, table
        self.number, self.kind, self.partner = (np.zeros(form.size, np.int32) for _ in range(3))
        self.numbered: set[Block] = set()

    def facts(self, elements: Array) -> Facts:
        return self.table[self.kind[elements]]

    def start(self, block: Block, kinds: Array) -> None:
        """Give each element of the block a number of its own."""
        self.number[block.span], self.kind[block.span] = self._own(block), kinds

    def unmatched(self, block: Block) -> Array:
        """Whether each element of the block still has a number of its own."""
        return np.asarray(self.number[block.span] == self._own(block))

    def _own(self, block: Block) -> Array:
        first = block.start + self.base
        return np.arange(first, first + block.size, dtype=np.int32)

    def equate(
        self,
        elements: Array | slice,
        other: "Side",
        theirs: Array | slice,
        group: Array,
        relation: tuple[Array, Array],
        narrow: bool = False,
    ) -> None:
        """Record that each element is `a * theirs + b`, with `a` and `b` given for each group.

        With `narrow`, their range holds for these elements too.
        """
        if not group.size:
            return
        own_kinds, their_kinds = self.kind[elements], other.kind[theirs]
        members, which = grouped(group, own_kinds, their_kinds)
        own, known = self.table[own_kinds[members]], self.table[their_kinds[members]]
        a, b = (each[group[members]] for each in relation)
        facts = own._replace(scale=a * known.scale, offset=a * known.offset + b)
        if narrow:
            low, high = np.sort([a * known.low + b, a * known.high + b], axis=0)
            low, high = np.clip(low, own.low, own.high), np.clip(high, own.low, own.high)
            on_grid = (own.step > 0) & ((low - own.low) % own.step + (high - low) % own.step == 0)
            facts = facts._replace(
                low=np.where(on_grid, low, own.low), high=np.where(on_grid, high, own.high)
            )
        self.kind[elements] = self.table.add(facts, narrow).take(which)
        self.number[elements] = other.number[theirs]
        if self.base:
            ids = (
                np.arange(theirs.start, theirs.stop, dtype=np.int32)
                if isinstance(theirs, slice)
                else theirs
            )
            self.partner[elements] = self.partner[theirs] if other is self else ids

    def fold_constants(self, block: Block) -> None:
        """Give number 0 to the block's unmatched elements that have one value only."""
        known, kinds = self.table.all, self.kind[block.span]
        first = int(kinds.min())
        fixed = (known.low[first:] == known.high[first:]) & (known.scale[first:] != 0)
        if (
            fixed.any()
            and (elements := block.ids[fixed.take(kinds - first) & self.unmatched(block)]).size
        ):
            self.fix(elements, known.low[self.kind[elements]])

    def fix(self, elements: Array, values: Array) -> None:
        """Record that the elements are these constants."""
        members, which = grouped(self.kind[elements], np.unique(values, return_inverse=True)[1])
        facts, own = self.facts(elements[members]), values[members]
        facts = facts._replace(scale=0 * own, offset=own, low=own, high=own, step=0 * own)
        self.kind[elements], self.number[elements] = self.table.add(facts, True)[which], 0


def tolerances(first: Facts, second: Facts, scale: Array | float = 1.0) -> tuple[Array, Array]:
    """How far rounding lets two elements' scales differ, as a ratio, and their offsets.

    The first is about `scale` times the second.
    """
    relative = 2 * (first.relative + second.relative) + NOISE
    # An offset may be what is left of terms that cancel, each as large as a step.
    steps = np.maximum(first.step, np.abs(scale) * second.step)
    offsets = np.abs(first.offset) + np.abs(scale * second.offset) + steps
    size = np.minimum(
        np.maximum(np.abs(first.low), np.abs(first.high)), 2**20 * np.abs(first.scale)
    )
    slack = 2 * (first.slack + np.abs(scale) * second.slack) + NOISE * size
    return relative, slack + relative * offsets


def are_equal(first: Facts, second: Facts) -> Array:
    """Whether elements that share their numbers have the same values, up to rounding."""
    relative, slack = tolerances(first, second)
    scales = np.abs(first.scale - second.scale) <= relative * np.abs(first.scale)
    return np.asarray(scales & (np.abs(first.offset - second.offset) <= slack))


def extent(numbers: Iterable[Array]) -> tuple[int, int]:
    """The least and the greatest of these numbers, 0 aside."""
    ends = [((each - 1).view(np.uint32).min() + 1, each.max()) for each in numbers if each.any()]
    return (int(min(e[0] for e in ends)), int(max(e[1] for e in ends))) if ends else (1, 0)


def overlap(first: tuple[int, int], second: tuple[int, int]) -> bool:
    return max(first[0], second[0]) <= min(first[1], second[1])
