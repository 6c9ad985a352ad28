"""Numbering two forms, block by block. The graphs are equal if their outputs get the same numbers.

Where a quantiser of the later graph matches nothing, it is paired with its likely counterpart and
assumed equal to it. That is recorded as a dispute, and the layers after it are still proved.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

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
from leeboard.invariants.proof.grouping import grouped, partners
from leeboard.invariants.proof.maps import NumberedMaps
from leeboard.invariants.proof.numbers import Facts, FactTable, Side, are_equal
from leeboard.invariants.proof.rows import NumberedRows
from leeboard.invariants.proof.sums import NumberedSums

_NUMBERED: dict[type[Block], Any] = {Sums: NumberedSums, Mapped: NumberedMaps, Rows: NumberedRows}


@dataclass(frozen=True)
class Dispute:
    """Elements of the two forms that were not shown to be `after = scale * before + offset`.

    They lie in the two `tensors`, at the flat `places`, if those are given: then they are outputs.
    """

    before: Array
    after: Array
    scale: float = 1.0
    offset: float = 0.0
    tensors: tuple[str, str] | None = None
    places: tuple[Array, Array] | None = None


Calibrate = Callable[["Numbering", Dispute], Dispute]


def is_cut(block: Block) -> bool:
    """Whether the block's elements take few values, so that a layer may start or end there."""
    if isinstance(block, Mapped):
        return block.function.is_stepped and bool(block.limits.grid.all())
    return isinstance(block, Input) or (isinstance(block, Rows) and block.operation == "ranks")


class Numbering:
    """With no `calibrate`, it pairs only elements in the same places, and gives up at a dispute.

    `calibrate` corrects the scale and offset of a dispute in which no element has a match.
    """

    def __init__(self, before: Form, after: Form, calibrate: Calibrate | None) -> None:
        table = FactTable()
        self.before, self.after = Side(before, 0, table), Side(after, before.size, table)
        self.disputes: list[Dispute] = []
        self.details: dict[Block, Any] = {}
        # The earlier graph's cuts that the later one has too, each by the later one's.
        self.counterparts: dict[Block, Block] = {}
        # The blocks that the outputs lie in.
        self.outputs: set[Block] = set()
        self._calibrate, self._thorough = calibrate, calibrate is not None

    @property
    def rounds(self) -> bool:
        """Whether any value of either graph is rounded, so that there may be ties."""
        blocks = (*self.before.numbered, *self.after.numbered)
        return any(isinstance(each, Scaled | Mapped) and each.function.rounds for each in blocks)

    def is_wholesale(self, dispute: Dispute) -> bool:
        """Whether the dispute is over much of its block, and not over a few channels."""
        return 2 * len(dispute.after) > self.after.form.block_of(dispute.after[0]).size

    def run(self, outputs: Sequence[tuple[str, str]]) -> bool:
        """Number all that the outputs depend on. False if it gave up."""
        for side, names in zip((self.before, self.after), zip(*outputs)):
            tensors = side.form.tensors
            self.outputs.update(
                b for name in names if name in tensors for b in tensors[name].blocks
            )
        for block in self.before.form.behind([old for old, _ in outputs]):
            self.number(self.before, block)
        for block in self.after.form.behind([new for _, new in outputs]):
            self.number(self.after, block)
            if is_cut(block) and not isinstance(block, Input):
                if not self._thorough and self.after.unmatched(block).any():
                    return False
                if self._thorough:
                    self._pair(block)
        return True

    def unassuming(self) -> Side:
        """The later form numbered alone, so that nothing rests on what a dispute assumes."""
        alone = Numbering(self.after.form, self.after.form, self._calibrate)
        for block in self.after.form.blocks:
            if block in self.after.numbered:
                alone.number(alone.before, block)
        return alone.before

    def number(self, side: Side, block: Block) -> None:
        if block in side.numbered:
            return
        side.numbered.add(block)
        low, high, grid = block.limits
        if isinstance(block, Constants):
            facts = Facts.fresh(low, high, grid)._replace(scale=0 * low, offset=low)
            side.kind[block.span] = side.table.add(facts)
        elif isinstance(block, Input):
            side.number[block.span] = side.partner[block.span] = block.ids
            side.kind[block.span] = side.table.add(Facts.fresh(low, high, np.array(block.step)))
            self.counterparts[block] = self.before.form.block_of(block.start)
        elif isinstance(block, Scaled):
            _number_scaled(side, block)
        else:
            own = _NUMBERED[type(block)](side, block)
            own.match([e for e in self.details.values() if type(e) is type(own)], self._thorough)
            self.details[block] = own

    def differing(self, before: Array, after: Array) -> Array:
        """The flat places at which two arrays of elements are not shown equal."""
        old, new = before.ravel(), after.ravel()
        kinds = self.before.kind[old], self.after.kind[new]
        members, group = grouped(*kinds)
        equal = are_equal(*(self.before.table[each[members]] for each in kinds))[group]
        return np.flatnonzero(~equal | (self.before.number[old] != self.after.number[new]))

    def cuts_behind(self, side: Side, blocks: Sequence[Block]) -> set[Block]:
        """The nearest cuts that the blocks depend on and both graphs have, as the earlier one's."""
        shared = (
            self.counterparts if side.base else {each: each for each in self.counterparts.values()}
        )
        starts = [read for block in blocks for read in block.reads]
        behind = reachable(starts, lambda block: () if block in shared else block.reads)
        return {shared[block] for block in behind if block in shared}

    def _pair(self, block: Block) -> None:
        """Find the block's counterpart, and assume that its unmatched elements equal that one's."""
        side, partner = self.after, self.after.partner[block.span]
        matched = partner > 0
        if matched.any():
            other: Block | None = self.before.form.block_of(int(np.median(partner[matched]) + 0.5))
        else:
            other = self._counterpart(block) if side.unmatched(block).any() else None
        if other is None:
            return
        self.counterparts[block] = other
        if matched.all() or other.size != block.size:
            return
        mine, theirs = self._leftovers(block, other)
        numbers = side.number[mine], self.before.number[theirs]
        mine, theirs = mine[numbers[0] != numbers[1]], theirs[numbers[0] != numbers[1]]
        if mine.size:
            dispute = Dispute(theirs, mine, *self.likely_relation(block, other))
            if (
                self._calibrate
                and isinstance(block, Mapped)
                and not side.number[block.ids[matched]].any()
            ):
                dispute = self._calibrate(self, dispute)
            self.disputes.append(dispute)
            relation = np.array([dispute.scale]), np.array([dispute.offset])
            side.equate(mine, self.before, theirs, np.zeros(len(mine), np.intp), relation)

    def _counterpart(self, block: Block) -> Block | None:
        taken, cuts = set(self.counterparts.values()), self.cuts_behind(self.after, [block])
        found = [
            other
            for other in self.before.form.blocks
            if other in self.details and other not in taken and is_cut(other)
            if (type(other), other.size) == (type(block), block.size)
            if self.cuts_behind(self.before, [other]) == cuts
        ]

        def likeness(other: Block) -> tuple[float, bool, bool]:
            assert isinstance(other, Mapped | Rows) and isinstance(block, Mapped | Rows)
            shared = np.isin(self.before.number[other.sources], self.after.number[block.sources])
            named = bool(other.node and block.node and other.node.outputs == block.node.outputs)
            return float(shared.mean()), named, _terms(other) == _terms(block)

        return max(found, key=likeness, default=None)

    def _leftovers(self, block: Block, other: Block) -> tuple[Array, Array]:
        """The elements of both blocks that have no partner in the other, paired."""
        partner = self.after.partner[block.span] - other.start
        matched = self.after.partner[block.span] > 0
        places = np.arange(block.size)
        varying = matched & (self.after.number[block.span] > 0)
        if 2 * np.count_nonzero(partner[varying] == places[varying]) >= varying.sum():
            return block.ids[~matched], other.ids[~matched]
        mine, theirs = block.ids[~matched], np.setdiff1d(other.ids, partner + other.start)
        # Constants go last, and the twin of a matched element is as good as matched.
        theirs = theirs[~np.isin(self.before.number[theirs], self.after.number[block.ids[matched]])]
        mine, theirs = (
            ids[np.argsort(side.number[ids] == 0, kind="stable")]
            for side, ids in ((self.after, mine), (self.before, theirs))
        )
        pairs = [(mine[:0], theirs[:0])]
        if isinstance(block, Mapped) and isinstance(other, Mapped):
            roots = (
                self.details[block].roots[mine - block.start],
                self.details[other].roots[theirs - other.start],
            )
            own, others = next(partners(*roots), (places[:0], places[:0]))
            pairs.append((mine[own], theirs[others]))
            mine, theirs = np.delete(mine, own), np.delete(theirs, others)
        pairs.append((mine[: len(theirs)], theirs[: len(mine)]))
        own, others = map(np.concatenate, zip(*pairs))
        return own, others

    def likely_relation(self, block: Block, other: Block) -> tuple[float, float]:
        """How the levels relate: as those of most matched elements, or else by their limits."""
        partner = self.after.partner[block.span]
        known = np.flatnonzero((partner > 0) & (self.after.number[block.span] > 0))
        if known.size:
            known = known[:: len(known) // 1021 + 1]
            relations = self.after.facts(known + block.start).relation_to(
                self.before.facts(partner[known])
            )
            distinct, counts = np.unique(np.column_stack(relations), axis=0, return_counts=True)
            return tuple(distinct[counts.argmax()].tolist())  # type: ignore[return-value, unused-ignore]
        scale = float(block.limits.grid.min() / other.limits.grid.min())
        return scale, float(block.limits.low.min() - scale * other.limits.low.min())


def _number_scaled(side: Side, block: Scaled) -> None:
    kinds = side.kind.take(block.sources)
    members, which = grouped(kinds, block.channel)
    known, function = side.table[kinds[members]], block.function.take(block.channel[members])
    scale, bias = function.scale, function.bias
    low, high = np.sort([known.low * scale + bias, known.high * scale + bias], axis=0)
    facts = Facts(
        known.scale * scale,
        known.offset * scale + bias,
        low,
        high,
        known.step * np.abs(scale),
        known.relative + function.relative,
        known.slack * np.abs(scale) + function.slack,
    )
    side.kind[block.span] = side.table.add(facts).take(which)
    numbers = side.number.take(block.sources)
    side.number[block.span] = numbers if scale.all() else numbers * (scale != 0).take(which)


def _terms(block: Block) -> int:
    """How many terms the nearest sum before the block has."""
    while block.reads and not isinstance(block, Sums):
        block = block.reads[0]
    return block.sources.shape[2] if isinstance(block, Sums) else 0
