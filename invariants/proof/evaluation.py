"""Running a form on many inputs at once, in real arithmetic. It screens candidate witnesses."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.traversal import reachable
from leeboard.invariants.proof.blocks import (
    Block,
    Constants,
    Form,
    Input,
    Mapped,
    Rows,
    Scaled,
    Sums,
)
from leeboard.invariants.proof.functions import Mode
from leeboard.invariants.proof.numbers import Side


class Variables:
    """The free values behind some blocks of both graphs: one for each number in them.

    A point has a coordinate for each. That of a variable with a step is its place in `0..counts`,
    and that of a real one is its value.
    """

    def __init__(self, blocks: Sequence[tuple[Side, Block]]) -> None:
        self.blocks = blocks
        numbers = np.concatenate([side.number[block.span] for side, block in blocks])
        facts = blocks[0][0].table[np.concatenate([side.kind[b.span] for side, b in blocks])]
        facts, numbers = facts.take(numbers > 0), numbers[numbers > 0]
        self.numbers, which = np.unique(numbers, return_inverse=True)
        ends = np.sort((np.array([facts.low, facts.high]) - facts.offset) / facts.scale, axis=0)
        low, high, self.step = np.full((3, len(self.numbers)), [[-np.inf], [np.inf], [0]])
        np.maximum.at(low, which, ends[0])
        np.minimum.at(high, which, ends[1])
        np.maximum.at(self.step, which, facts.step / np.abs(facts.scale))
        self.is_real = (self.step == 0) & (low < high)
        self.counts = np.where(self.step, np.floor(np.maximum(high - low, 0) / self.step + 1e-6), 0)
        self.low, self.step = np.where(self.is_real, 0, low), np.where(self.is_real, 1, self.step)

    def find(self, numbers: Array) -> Array:
        """The variable of each number, or -1."""
        if not self.numbers.size:
            return np.full(np.shape(numbers), -1)
        places = np.searchsorted(self.numbers, numbers).clip(max=len(self.numbers) - 1)
        return np.where(self.numbers[places] == numbers, places, -1)

    def values(self, side: Side, elements: Array, points: Array) -> Array:
        """The elements at each point: [points, elements]."""
        facts, free = side.facts(elements), np.pad(self.low + points * self.step, ((0, 0), (0, 1)))
        return np.asarray(free[:, self.find(side.number[elements])] * facts.scale + facts.offset)

    def is_on_grids(self, point: Array) -> bool:
        """Elements of one number may have unlike steps, which not all its values fit."""
        for side, block in self.blocks:
            facts = side.facts(block.ids)
            steps = (self.values(side, block.ids, point[None])[0] - facts.low) / facts.step
            if np.any((np.abs(steps - np.rint(steps)) > 1e-3) & (facts.step > 0)):
                return False
        return True

    def given(self, side: Side, points: Array) -> dict[Block, Array]:
        return {b: self.values(side, b.ids, points) for owner, b in self.blocks if owner is side}

    @cached_property
    def _near_zero(self) -> Array:
        at_zero = np.rint(-self.low / np.where(self.step, self.step, 1))
        return np.asarray(np.clip(at_zero, 0, self.counts))

    def random(self, style: int, random: np.random.Generator) -> Array:
        """A point that is uniform, or mostly near zero, or at a corner, by turns."""
        size, style = len(self.numbers), style % 4
        uniform = np.floor(random.random(size) * (self.counts + 1))
        is_drawn = random.random(size) < (0.3 if style == 1 else 0.05)
        sparse = np.where(is_drawn, uniform, self._near_zero)
        whole = (uniform, sparse, random.integers(0, 2, size) * self.counts, sparse)[style]
        reals = (
            random.random(size)
            if style == 1
            else random.standard_normal(size) * (1, 0, 4, 32)[style]
        )
        return np.where(self.is_real, reals.astype(np.float32), whole)


def needed(form: Form, wanted: Iterable[Block], given: Iterable[Block]) -> list[Block] | None:
    """The blocks to compute, in order. None if one is opaque, or an input that is not given."""
    stops = set(given)
    own = set(form.blocks).intersection(wanted)
    behind = reachable(own, lambda block: () if block in stops else block.reads) - stops
    if any(isinstance(each, Rows) and each.operation in ("opaque", "centred") for each in behind):
        return None
    if any(isinstance(each, Input) for each in behind):
        return None
    return [block for block in form.blocks if block in behind]


def work_of(blocks: Iterable[Block]) -> int:
    """About how many multiplications one input costs, or their worth in other work."""
    sums = (each for each in blocks if isinstance(each, Sums))
    return sum(e.sources.size * (e.filters.shape[1] + 40) for e in sums) + sum(
        80 * e.size for e in blocks
    )


def evaluate(form: Form, blocks: Iterable[Block], given: Mapping[Block, Array]) -> Array:
    """The values of the form's elements, a row for each input. Only these blocks' are filled in."""
    values = np.zeros((len(next(iter(given.values()))), form.size))
    for block, own in given.items():
        values[:, block.span] = own
    for block in blocks:
        values[:, block.span] = _computed(block, values).reshape(-1, block.size)
    return values


def _computed(block: Block, values: Array) -> Array:
    if isinstance(block, Constants):
        return block.limits.low
    assert isinstance(block, Scaled | Mapped | Sums | Rows)
    read = values.take(block.sources, axis=1)
    if isinstance(block, Sums):
        filters = block.filters.swapaxes(1, 2).astype(np.float64)
        return np.asarray(
            read @ filters if read.shape[1:3] != (1, 1) else read[:, 0, 0] @ filters[0]
        )
    if not isinstance(block, Rows):
        roots = read.T
        return block.function.take(block.channel).bounds(roots, roots, Mode.REAL)[0].T
    if block.sign is not None:
        return np.asarray((read * block.sign[:, None]).max(axis=2) * block.sign)
    if block.operation == "product":
        return np.asarray(read.prod(axis=2))
    return np.argsort(-read, axis=2, kind="stable")[..., : block.width]
