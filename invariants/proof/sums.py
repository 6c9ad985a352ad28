"""Numbering dot products. Two are one value if their coefficients are in one ratio throughout.

Every coefficient is read and compared. That is cheap, since the places of a convolution share
their filters, and line up with the other graph's terms in only a few ways.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.invariants.proof.blocks import Sums
from leeboard.invariants.proof.functions import LARGEST
from leeboard.invariants.proof.grouping import (
    MOST_PARTNERS,
    chunks,
    distinct_rows,
    grouped,
    partners,
    scrambled,
)
from leeboard.invariants.proof.numbers import NOISE, Facts, Side, extent, overlap
from leeboard.invariants.proof.reach import terms_of

# How many terms may be compared while looking for the ways in which two blocks line up.
_MOST_WORK = 2**28
# The stride of a sum mostly shows in its first terms.
_FIRST_TERMS = 32
_MOST_CANCELLED = 1024
# In a larger block, sums in the same place are compared only if their hashes agree.
_MOST_UNSCREENED = 4096


class NumberedSums:
    """A block of sums whose terms have numbers.

    A pattern is a row of the terms' kinds. A pattern and a filter make one kind of sum.
    """

    def __init__(self, side: Side, block: Sums) -> None:
        self.side, self.block = side, block
        groups, places, count = block.sources.shape
        self.outputs = block.filters.shape[1]
        self._sources, self._filters = (
            each.reshape(-1, count) for each in (block.sources, block.filters)
        )
        heads, pattern = distinct_rows(self._sources, side.kind)
        members, self._pattern = grouped(pattern, np.repeat(np.arange(groups), places))
        self._patterns = side.kind.take(self._sources[heads[pattern[members]]])
        self._group = members // places
        self.extent = extent(side.number[each.span] for each in block.reads)
        added = side.table.add(self._ranges()).reshape(-1, self.outputs)
        side.start(block, added.take(self._pattern, axis=0).ravel())

    def match(self, earlier: Sequence["NumberedSums"], thorough: bool) -> None:
        """Equate each sum with an earlier one. Unless `thorough`, only that in its own place."""
        side, block = self.side, self.block
        near = [each for each in earlier if overlap(each.extent, self.extent)]
        for other in near:
            if self._equate_whole(other):
                return
            if other.block.size == block.size:
                is_open = side.unmatched(block)
                if block.size > _MOST_UNSCREENED:
                    is_open &= self._signs == other._signs
                pending = np.flatnonzero(is_open)
                self._equate(pending, other, pending)
        for other in near if thorough else ():
            self._search(other)
        side.fold_constants(block)
        if thorough:
            self._fold_cancelled()
            if not np.diff(np.sort(self._signs[side.unmatched(block)])).all():
                self._search(self)

    def _search(self, other: "NumberedSums") -> None:
        side, block = self.side, self.block
        for keys in ("_signs", "_proportions"):
            if not (pending := np.flatnonzero(side.unmatched(block))).size:
                return
            rounds = 0
            for mine, theirs in partners(getattr(self, keys)[pending], getattr(other, keys)):
                mine, rounds = pending[mine], rounds + 1
                open_ = side.unmatched(block)[mine] & ((other is not self) | (theirs < mine))
                self._equate(mine[open_], other, theirs[open_])
            if rounds < MOST_PARTNERS:
                return

    def _fold_cancelled(self) -> None:
        """A sum such as `x - x` is a constant, whatever the ranges of its terms."""
        side, block = self.side, self.block
        for local in np.flatnonzero((self._signs == 0) & side.unmatched(block))[:_MOST_CANCELLED]:
            sources, weights = terms_of(block, local)
            facts, slots = (
                side.facts(sources),
                np.unique(side.number[sources], return_inverse=True)[1],
            )
            sums, sizes = (
                np.bincount(slots, f(weights * facts.scale)) for f in (np.positive, np.abs)
            )
            if np.all(np.abs(sums) <= (block.relative + NOISE) * sizes):
                side.fix(np.array([local + block.start]), np.array([weights @ facts.offset]))

    @cached_property
    def _signs(self) -> Array:
        """A hash of which numbers each sum adds, and which it subtracts, up to one sign."""
        side, marks = self.side, np.zeros(self.side.form.size)
        for read in self.block.reads:
            signs = np.sign(side.table.all.scale.take(side.kind[read.span]))
            marks[read.span] = signs * (scrambled(side.number[read.span]) >> np.uint64(28))
        sums = marks.take(self.block.sources) @ np.sign(self.block.filters).swapaxes(1, 2).astype(
            float
        )
        return np.asarray(np.abs(sums).ravel())

    @cached_property
    def _proportions(self) -> Array:
        """A finer hash for short sums, whose signs are often alike. Rounding may alter it."""
        side, block, marks = self.side, self.block, np.zeros((2, self.side.form.size))
        for read in block.reads:
            scales = side.table.all.scale.take(side.kind[read.span])
            marks[:, read.span] = (
                scales * scrambled(side.number[read.span], 1) / 2**64,
                np.abs(scales),
            )
        filters = block.filters.swapaxes(1, 2).astype(float)
        sums, sizes = (e.take(block.sources) @ w for e, w in zip(marks, (filters, np.abs(filters))))
        return np.asarray(self._signs + np.rint(np.nan_to_num(np.abs(sums / sizes)).ravel() * 4099))

    def _ranges(self) -> Facts:
        """For each kind: its least and greatest sum, and the distance between its sums."""
        block, known = self.block, self.side.table.all
        ends = np.zeros((2, len(self._patterns), self.outputs))
        for some in chunks(
            len(self._patterns),
            self._filters.shape[1] * (self.outputs if len(block.filters) > 1 else 1),
        ):
            low, high = (
                each.take(self._patterns[some])[:, None] for each in (known.low, known.high)
            )
            weights = block.filters[self._group[some]] if len(block.filters) > 1 else block.filters
            for part in chunks(self.outputs, weights.shape[2]):
                filters = weights[:, part].astype(np.float64).swapaxes(1, 2)
                plus, minus = np.maximum(filters, 0), np.minimum(filters, 0)
                ends[0, some, part] = (low @ plus + high @ minus)[:, 0]
                ends[1, some, part] = (high @ plus + low @ minus)[:, 0]
        low, high = np.clip(ends.reshape(2, -1), -LARGEST, LARGEST)
        return Facts.fresh(
            low, high, 0 * low if block.relative else self._strides(), block.relative
        )

    def _strides(self) -> Array:
        known, every = self.side.table.all, np.arange(len(self._patterns) * self.outputs)
        steps = (known.step * (known.low < known.high)).take(self._patterns)
        pattern, row = self._pattern_and_filter(every)
        grid = self.block.limits.grid[row]

        def stride(kinds: Array, terms: slice) -> Array:
            sizes = (
                self._filters[row[kinds], terms] * steps[pattern[kinds], terms] / grid[kinds, None]
            )
            return np.asarray(np.gcd.reduce(sizes.astype(np.int64), axis=1))

        found = stride(every, slice(_FIRST_TERMS))
        coarse = every[found != 1] if steps.shape[1] > _FIRST_TERMS else every[:0]
        for some in chunks(len(coarse), steps.shape[1]):
            found[coarse[some]] = stride(coarse[some], slice(None))
        return np.asarray(found * grid)

    def _pattern_and_filter(self, kinds: Array) -> tuple[Array, Array]:
        pattern, output = np.divmod(kinds, self.outputs)
        return pattern, self._group[pattern] * self.outputs + output

    def _kinds(self, elements: Array) -> Array:
        kinds = self._pattern[:, None] * self.outputs + np.arange(self.outputs)
        return np.asarray(kinds.take(elements))

    def _equate_whole(self, other: "NumberedSums") -> bool:
        """Equate all sums with those in their own places, if all line up alike and are equal."""
        pair, block = (self, other), self.block
        if (block.size, self.outputs) != (other.block.size, other.outputs):
            return False

        def numbers(some: slice) -> list[Array]:
            return [each.side.number.take(each._sources[some]) for each in pair]

        count = self._sources.shape[1]
        sampled = numbers(slice(None, None, len(self._sources) // 61 | 1))
        if np.array_equal(sampled[0], sampled[1]):
            # This also holds where terms repeat, as the zeros of dead channels do.
            order = np.arange(count)
            slots = np.tile(order, 2)
        else:
            leaders, slots = _slots(np.concatenate(sampled, axis=1))
            order = leaders[slots[count:]]
            if np.any(leaders[slots[:count]] != np.arange(count)) or order.max() >= count:
                return False
        is_plain = np.array_equal(order, np.arange(count))
        for own, theirs in map(numbers, chunks(len(self._sources), count)):
            if not np.array_equal(own if is_plain else own.take(order, axis=1), theirs):
                return False
        members, group = grouped(self._pattern, other._pattern)
        outputs = np.arange(self.outputs)
        kinds = [(each._pattern[members, None] * self.outputs + outputs).ravel() for each in pair]
        equal, scale, offset = self._relations(kinds[0], other, kinds[1], slots)
        if not (equal.all() and self.side.unmatched(block).all()):
            return False
        group = (group[:, None] * self.outputs + outputs).ravel()
        self.side.equate(block.span, other.side, other.block.span, group, (scale, offset))
        return True

    def _relations(
        self, kinds: Array, other: "NumberedSums", their_kinds: Array, slots: Array
    ) -> tuple[Array, Array, Array]:
        found = [
            self._relation(kinds[some], other, their_kinds[some], slots)
            for some in chunks(len(kinds), len(slots) // 8)
        ]
        equal, scale, offset = map(np.concatenate, zip(*found))
        return equal, scale, offset

    def _equate(self, mine: Array, other: "NumberedSums", theirs: Array) -> None:
        if not mine.size:
            return
        own_kinds, their_kinds = self._kinds(mine), other._kinds(theirs)
        for which, slots in self._alignments(mine // self.outputs, other, theirs // other.outputs):
            members, group = grouped(own_kinds[which], their_kinds[which])
            pairs = own_kinds[which][members], their_kinds[which][members]
            equal, *relation = self._relations(pairs[0], other, pairs[1], slots)
            kept = slice(None) if equal.all() else equal.take(group)
            own, others = (
                mine[which][kept] + self.block.start,
                theirs[which][kept] + other.block.start,
            )
            self.side.equate(own, other.side, others, group[kept], (relation[0], relation[1]))

    def _alignments(
        self, places: Array, other: "NumberedSums", their_places: Array
    ) -> Iterator[tuple[Array | slice, Array]]:
        """Pairs of sums, and a slot for each term of both: terms in one slot have one number."""
        members, pair = grouped(places, their_places)
        rows = np.concatenate(
            [
                each.side.number.take(each._sources.take(at[members], axis=0))
                for each, at in ((self, places), (other, their_places))
            ],
            axis=1,
        )
        pending, work = np.arange(len(rows)), 0
        while pending.size and work < _MOST_WORK:
            leaders, slots = _slots(rows[:: len(rows) // 4093 | 1])
            unequal = rows != rows.take(leaders[slots], axis=1)
            if not unequal.any() and len(pending) == len(members):
                yield slice(None), slots
                return
            fits, chosen = ~unequal.any(axis=1), np.zeros(len(members), bool)
            chosen[pending[fits]] = True
            yield np.flatnonzero(chosen[pair]), slots
            work += rows.size + len(pair) + 2**16
            pending, rows = pending[~fits], rows[~fits]

    def _relation(
        self, kinds: Array, other: "NumberedSums", their_kinds: Array, slots: Array
    ) -> tuple[Array, Array, Array]:
        """For pairs of kinds: whether this one is `a * the other + b`, then `a` and `b`."""
        count, width = self._filters.shape[1], int(slots.max()) + 1
        own, sizes, bias, zeros = self._coefficients(kinds, slots[:count], width)
        theirs, their_sizes, their_bias, _ = other._coefficients(their_kinds, slots[count:], width)
        at = np.arange(len(own)), np.abs(theirs).argmax(axis=1)
        scale = np.where(theirs[at] != 0, own[at] / theirs[at], 1)
        residue = own - scale[:, None] * theirs
        relative = self.block.relative + other.block.relative + NOISE
        allowed = (
            np.abs(own)
            if sizes is their_sizes is None
            else np.maximum(
                np.abs(own) if sizes is None else sizes,
                np.abs(scale[:, None] * (theirs if their_sizes is None else their_sizes)),
            )
        )
        equal = (np.abs(residue) <= 2 * relative * allowed).all(axis=1) & (scale != 0)
        offset = bias - scale * their_bias
        if zeros is not None and relative > NOISE:
            # Where the terms are zero, the rounding of the coefficients adds nothing.
            offset += (residue[:, slots[:count]] * zeros).sum(axis=1)
        return equal, scale, offset

    def _coefficients(
        self, kinds: Array, slots: Array, width: int
    ) -> tuple[Array, Array | None, Array, Array | None]:
        """The coefficient of each slot's number, and the sum of the sizes that make it, if several.

        Then the constant part of each sum, and for each term the value that makes it zero.
        """
        known, (patterns, row) = self.side.table.all, self._pattern_and_filter(kinds)
        used, pattern = np.unique(patterns, return_inverse=True)
        table = self._patterns[used]
        scales, offsets, weights = (
            known.scale.take(table),
            known.offset.take(table),
            self._filters[row],
        )
        shares = np.bincount(slots, minlength=width)
        bias, zeros = np.zeros(len(kinds)), None
        if offsets.any():
            bias = (weights * offsets[pattern]).sum(axis=1)
            zeros = (np.where(scales, -offsets / scales, 0) / shares[slots])[pattern]
        terms = weights * (scales if len(used) == 1 else scales[pattern])
        order = np.argsort(slots, kind="stable")
        if shares.min() == shares.max() == 1:
            return terms.take(order, axis=1), None, bias, zeros
        merged, starts = np.zeros((2, len(kinds), width)), (np.cumsum(shares) - shares)[shares > 0]
        terms = terms.take(order, axis=1)
        merged[:, :, shares > 0] = np.add.reduceat([terms, np.abs(terms)], starts, axis=2)
        return merged[0], merged[1], bias, zeros


def _slots(rows: Array) -> tuple[Array, Array]:
    """By the row with the least padding: each slot's first term, and each term's slot."""
    lead = rows[np.count_nonzero(rows, axis=1).argmax()]
    return np.unique(lead, return_index=True, return_inverse=True)[1:]
