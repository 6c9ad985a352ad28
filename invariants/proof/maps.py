"""Numbering functions of one element, such as quantisers."""

from collections.abc import Sequence

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.invariants.proof.blocks import Mapped
from leeboard.invariants.proof.functions import LARGEST, ROOT, Affine, Clamp, Function, Mode
from leeboard.invariants.proof.grouping import grouped, partners, partners_in_turn
from leeboard.invariants.proof.numbers import Facts, Side, extent, overlap
from leeboard.invariants.proof.reach import can_reach
from leeboard.invariants.proof.staircases import (
    Agreement,
    Curves,
    compare_channels,
    compare_functions,
)
from leeboard.numerics.rounding import FLOAT32_EPSILON, ROUNDINGS

# After this many pairs of functions differ on a value that occurs, the rest get no second look.
_MOST_DIFFERING = 8


class NumberedMaps:
    """A mapped block whose roots have numbers. A function and a kind of root make one curve."""

    def __init__(self, side: Side, block: Mapped) -> None:
        self.side, self.block = side, block
        self.roots, kinds = side.number.take(block.sources), side.kind.take(block.sources)
        self.extent = extent([self.roots])
        members, curve = grouped(kinds, block.channel)
        self.curve, self.channel = curve.astype(np.int32), block.channel[members]
        self.curves = Curves(block.function.take(self.channel), side.table[kinds[members]])
        self._facts = self._ranges(self.channel)
        side.start(block, side.table.add(self._facts, merge=True).take(curve))

    def match(self, earlier: Sequence["NumberedMaps"], thorough: bool) -> None:
        """Equate each element with an earlier one of the same root, or else with that root."""
        side, block = self.side, self.block
        near = [each for each in earlier if overlap(each.extent, self.extent)]
        for other in near:
            if other.block.size == block.size:
                same = np.flatnonzero((self.roots == other.roots) & side.unmatched(block))
                self._equate(same, other, same)
        if near and not side.unmatched(block).any():
            return
        for other in near:
            # A change of layout keeps the order of the channels that read one value.
            mine, theirs = partners_in_turn(self.roots, other.roots)
            open_ = side.unmatched(block)[mine] & (self.roots[mine] > 0)
            open_ &= (mine != theirs) | (other.block.size != block.size)
            self._equate(mine[open_], other, theirs[open_])
            if thorough:
                self._search(other)
        side.fold_constants(block)
        self._equate_with_roots()
        if thorough and not np.diff(np.sort(self.roots[self.roots > 0])).all():
            self._search(self)

    def _search(self, other: "NumberedMaps") -> None:
        pending = np.flatnonzero(self.side.unmatched(self.block) & (self.roots > 0))
        for mine, theirs in partners(self.roots[pending], other.roots) if pending.size else ():
            mine = pending[mine]
            tried = mine == theirs if other.block.size == self.block.size else False
            open_ = self.side.unmatched(self.block)[mine] & (
                theirs < mine if other is self else ~np.asarray(tried)
            )
            self._equate(mine[open_], other, theirs[open_])

    def _ranges(self, channel: Array) -> Facts:
        """Each curve gets the range of its whole channel, so that borders make no further kinds."""
        (function, roots), grid = self.curves, self.block.limits.grid[channel]
        ends = roots.low[:, None], roots.high[:, None]
        low, high = (each[:, 0] for each in function.bounds(*ends, Mode.RANGE))
        low, high = np.nan_to_num(low, nan=-LARGEST), np.nan_to_num(high, nan=LARGEST)
        low, high = np.clip([low, high], -LARGEST, LARGEST)
        if (fixed := (roots.low == roots.high) & (grid == 0) & (high - low < 1e-3)).any():
            real = function.bounds(ends[0], ends[0], Mode.REAL)[0][:, 0]
            low, high = np.where(fixed, real, low), np.where(fixed, real, high)
        least, most = np.full((2, len(self.block.members)), [[np.inf], [-np.inf]])
        np.minimum.at(least, channel, low)
        np.maximum.at(most, channel, high)
        low, high = (np.where(low < high, hull[channel], low) for hull in (least, most))
        return Facts.fresh(low, high, grid, (grid == 0) * ROUNDINGS * FLOAT32_EPSILON)

    def _equate(self, mine: Array, other: "NumberedMaps", theirs: Array) -> None:
        if not mine.size:
            return
        is_whole = len(mine) == self.block.size == other.block.size and mine is theirs
        own, others = (
            (self.curve, other.curve) if is_whole else (self.curve[mine], other.curve[theirs])
        )
        members, group = grouped(own, others)
        found = compare_channels(
            other.curves.take(others[members]),
            self.curves.take(own[members]),
            grouped(other.channel[others[members]], self.channel[own[members]])[1],
        )
        equal = found.equal | self._out_of_reach(found, mine[members], other, theirs[members])
        relation = found.scale, found.offset
        if is_whole and equal.all():
            self.side.equate(self.block.span, other.side, other.block.span, group, relation, True)
            return
        kept = equal.take(group)
        elements = mine[kept] + self.block.start, theirs[kept] + other.block.start
        self.side.equate(elements[0], other.side, elements[1], group[kept], relation, narrow=True)

    def _out_of_reach(
        self, found: Agreement, mine: Array, other: "NumberedMaps", theirs: Array
    ) -> Array:
        """The pairs that differ only on values which no terms add up to."""
        cleared, differing = np.zeros(len(mine), bool), 0
        for pair in np.flatnonzero(found.complete & ~found.equal).tolist():
            roots = self.block.sources[mine[pair]], other.block.sources[theirs[pair]]
            a, b = other.side.facts(roots[1]).relation_to(self.side.facts(roots[0]))
            margin = np.array([-1e-3, 1e-3]) * other.side.facts(roots[1]).step
            spans = np.unique(found.disputes[found.disputes[:, 0] == pair, 1:], axis=0)
            cleared[pair] = not any(
                can_reach(self.side, roots[0], *ends)
                and can_reach(other.side, roots[1], *np.sort(a * ends + b) + margin)
                # The widest is the likeliest to be reached, and the quickest to settle.
                for ends in spans[np.argsort(spans[:, 0] - spans[:, 1])]
            )
            if (differing := differing + (not cleared[pair])) > _MOST_DIFFERING:
                break
        return cleared

    def _equate_with_roots(self) -> None:
        """A quantiser that loses nothing, or a clamp that is never met, only scales its root."""
        side, block, (function, roots) = self.side, self.block, self.curves
        inner = function.argument if type(function) is Clamp else None
        if (
            isinstance(function, Clamp)
            and isinstance(inner, Affine)
            and type(inner.argument) is Function
        ):
            low, high = (
                each[:, 0]
                for each in inner.bounds(roots.low[:, None], roots.high[:, None], Mode.REAL)
            )
            equal, scale, offset = (
                (function.least <= low) & (high <= function.most),
                inner.scale,
                inner.bias,
            )
        else:
            values, facts = (roots.high - roots.low) / roots.step, self._facts
            few = np.flatnonzero(
                (roots.step > 0)
                & ((values == 1) | (values <= (facts.high - facts.low) / facts.step))
            )
            equal, (scale, offset) = np.zeros(len(values), bool), np.zeros((2, len(values)))
            if few.size and side.unmatched(block).any():
                found = compare_functions(Curves(ROOT, roots.take(few)), self.curves.take(few))
                equal[few], scale[few], offset[few] = found[:3]
        if equal.any():
            local = np.flatnonzero(equal.take(self.curve) & side.unmatched(block))
            side.equate(
                local + block.start, side, block.sources[local], self.curve[local], (scale, offset)
            )
            side.partner[local + block.start] = 0
