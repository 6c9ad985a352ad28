"""Numbering maxima, products, rankings and opaque ops: by their structure, over equal operands."""

from collections.abc import Sequence

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.invariants.proof.blocks import Rows, grid_of
from leeboard.invariants.proof.functions import LARGEST
from leeboard.invariants.proof.grouping import distinct_rows, grouped, partners, scrambled
from leeboard.invariants.proof.numbers import Facts, Side, are_equal, tolerances
from leeboard.numerics.rounding import FLOAT32_EPSILON, ROUNDINGS

_MOST_RANKED = 4096


class NumberedRows:
    """A block of rows whose members have numbers. A pattern is a row of their kinds."""

    def __init__(self, side: Side, block: Rows) -> None:
        self.side, self.block = side, block
        self.members = _in_order(side, block)
        self.numbers, kinds = side.number.take(self.members), side.kind.take(self.members)
        places = np.arange(self.numbers.shape[1]) * (block.operation != "maximum")
        marks = scrambled(self.numbers) * (scrambled(places, 1) | np.uint64(1))
        repeats = np.diff(self.members, axis=1, prepend=-1) == 0
        self._hashes = np.where(repeats & (block.operation == "maximum"), 0, marks).sum(axis=1)
        sign = np.ones(len(kinds)) if block.sign is None else block.sign
        heads, self.pattern = distinct_rows(np.column_stack([kinds, sign.astype(np.int32)]))
        self.facts, self._sign = side.table[kinds[heads]], sign[heads]
        limits = block.limits.take(block.channel[heads * block.width])
        side.start(
            block, side.table.add(self._ranges(*limits)).take(self.pattern).repeat(block.width)
        )

    def match(self, earlier: Sequence["NumberedRows"], thorough: bool) -> None:
        block, side = self.block, self.side
        alike = (block.operation, block.width, block.key)
        for other in (*earlier, self) if thorough else earlier:
            pending = np.flatnonzero(side.unmatched(block)[:: block.width])
            if (
                not pending.size
                or (other.block.operation, other.block.width, other.block.key) != alike
            ):
                continue
            if len(other.pattern) == len(self.pattern) and other is not self:
                same = pending[self._hashes[pending] == other._hashes[pending]]
                self._equate(same, other, same)
                pending = pending[side.unmatched(block)[pending * block.width]]
            for mine, theirs in (
                partners(self._hashes[pending], other._hashes) if pending.size else ()
            ):
                mine = pending[mine]
                open_ = side.unmatched(block)[mine * block.width] & (
                    (other is not self) | (theirs < mine)
                )
                self._equate(mine[open_], other, theirs[open_])
        side.fold_constants(block)

    def _ranges(self, low: Array, high: Array, grid: Array) -> Facts:
        facts, sign = self.facts, self._sign[:, None]
        relative = facts.relative.max(axis=1) + (grid == 0) * FLOAT32_EPSILON
        if self.block.operation == "maximum":
            low, high = (
                np.max(sign * each, axis=1) * self._sign for each in (facts.low, facts.high)
            )
            spacing = np.column_stack([facts.step, facts.low - facts.low[:, :1]]) / grid[:, None]
            step = (
                np.gcd.reduce(np.where(grid[:, None], spacing, 0).astype(np.int64), axis=1) * grid
            )
            return Facts.fresh(low, high, step, relative)._replace(slack=facts.slack.max(axis=1))
        if self.block.operation == "product":
            corners = [x[:, 0] * y[:, 1] for x in facts[2:4] for y in facts[2:4]]
            low, high = np.clip(
                [np.min(corners, axis=0), np.max(corners, axis=0)], -LARGEST, LARGEST
            )
            return Facts.fresh(low, high, grid, 2 * relative)
        return Facts.fresh(low, high, grid)

    def _equate(self, mine: Array, other: "NumberedRows", theirs: Array) -> None:
        width = min(self.numbers.shape[1], other.numbers.shape[1])
        if not mine.size or (
            self.numbers.shape[1] != other.numbers.shape[1] and self.block.sign is None
        ):
            return
        same = (self.numbers[mine, :width] == other.numbers[theirs, :width]).all(axis=1)
        # A maximum's row ends in repeats of its last member.
        for each, rows in ((self, mine), (other, theirs)):
            same &= each.members[rows, width - 1] == each.members[rows, -1]
        mine, theirs = mine[same], theirs[same]
        members, group = grouped(self.pattern[mine], other.pattern[theirs])
        patterns = self.pattern[mine[members]], other.pattern[theirs[members]]
        own, others = (
            Facts(*(c[at, :width] for c in each.facts)) for each, at in zip((self, other), patterns)
        )
        equal, *relation = self._relation(
            own, others, self._sign[patterns[0]] * other._sign[patterns[1]]
        )
        kept, places = equal[group], np.arange(self.block.width)
        elements = [
            (rows[kept, None] * len(places) + places + block.start).ravel()
            for rows, block in ((mine, self.block), (theirs, other.block))
        ]
        group = group[kept].repeat(len(places))
        self.side.equate(elements[0], other.side, elements[1], group, (relation[0], relation[1]))

    def _relation(self, own: Facts, theirs: Facts, sign: Array) -> tuple[Array, Array, Array]:
        """For pairs of patterns: whether this result is `a * theirs + b`, then `a` and `b`."""
        operation, ones = self.block.operation, np.ones(len(sign))
        if operation == "opaque":
            return np.asarray(are_equal(own, theirs).all(axis=1)), ones, 0 * ones
        if operation == "product":
            scales = np.where(
                theirs.scale != 0,
                own.scale / theirs.scale,
                np.nan_to_num(own.offset / theirs.offset, nan=1, posinf=0, neginf=0),
            )
            slack = tolerances(own, theirs, scales)[1]
            equal = (np.abs(own.offset - scales * theirs.offset) <= slack) & (scales != 0)
            return equal.all(axis=1), scales.prod(axis=1), 0 * ones
        at = np.arange(len(sign)), np.abs(theirs.scale).argmax(axis=1)
        scale = ones if operation == "centred" else own.take(at).relation_to(theirs.take(at))[0]
        relative, slack = tolerances(own, theirs, scale[:, None])
        apart = np.abs(own.scale - scale[:, None] * theirs.scale) > relative * np.abs(own.scale)
        offsets = own.offset - scale[:, None] * theirs.offset
        uniform = (offsets - slack).max(axis=1) <= (offsets + slack).min(axis=1)
        equal = ~apart.any(axis=1) & (scale * sign > 0)
        if operation == "maximum":
            return equal & uniform, scale, offsets[at]
        for pair in np.flatnonzero(equal & ~uniform) if operation == "ranks" else ():
            uniform[pair] = not len(misranked(own.take(pair), theirs.take(pair), scale[pair]))
        return equal & uniform, ones, 0 * ones


def misranked(first: Facts, second: Facts, scale: float) -> Array:
    """The pairs of places whose scores two rankings can put in different orders, ties aside.

    Each of the `first` scores is `scale` times the `second`, plus an offset of its own.
    """
    if second.relative.any() or not second.step.any():
        first, second, scale = second, first, 1 / scale
    if len(first.low) > _MOST_RANKED:
        return np.array([[0, 1]])
    earlier, later = np.triu_indices(len(first.low), 1)
    offsets = first.offset / scale - second.offset
    # The earlier place wins from a difference of 0 on in the second, and of `turn` in the first.
    turn = offsets[later] - offsets[earlier]
    doubt = [
        ROUNDINGS * (each[earlier] + each[later]) for each in (second.slack, first.slack / scale)
    ]
    doubt[1] = doubt[1] + (first.relative * np.abs(first.offset) / scale).max()
    low = np.where(turn > 0, doubt[0], turn + doubt[1])
    high = np.where(turn > 0, turn - doubt[1], -doubt[0])
    unit = grid_of(second.step).min() if not second.relative.any() else second.step.max()
    steps = second.step / unit
    if np.any(steps % 1) or not second.step[second.low < second.high].all():
        steps = np.zeros(len(steps))
    step = np.gcd(*(steps.astype(np.int64)[each] for each in (earlier, later))) * unit
    noise = 1e-9 * np.maximum(step, np.abs(turn))
    low = np.maximum(low - noise, second.low[earlier] - second.high[later])
    high = np.minimum(high - noise, second.high[earlier] - second.low[later])
    origin = second.low[earlier] - second.low[later]
    low = np.where(step, origin + np.ceil((low - origin) / step) * step, low)
    return np.asarray(np.column_stack([earlier, later])[(low <= high) & (turn != 0)])


def _in_order(side: Side, block: Rows) -> Array:
    """The rows' members: by their numbers where the order does not matter."""
    members = block.sources
    if block.operation not in ("maximum", "product"):
        return members
    if block.sign is not None and not side.number.take(members).all():
        # A constant, such as padding, that another member is never below has no effect.
        facts, sign = side.facts(members), block.sign[:, None]
        least = np.minimum(facts.low * sign, facts.high * sign)
        best = np.take_along_axis(
            members, (least - 1e-9 * (facts.scale == 0)).argmax(axis=1)[:, None], 1
        )
        members = np.where(facts.scale == 0, best, members)
    keys = side.number.take(members).astype(np.int64) << 32 | side.kind.take(members)
    order = np.argsort(keys, axis=1)
    members, keys = (np.take_along_axis(each, order, axis=1) for each in (members, keys))
    repeats = np.diff(keys, axis=1, prepend=-1) == 0
    if block.operation == "product" or not repeats.any():
        return members
    members = np.take_along_axis(members, np.argsort(repeats, axis=1, kind="stable"), axis=1)
    count = members.shape[1] - repeats.sum(axis=1, keepdims=True)
    return np.take_along_axis(members, np.minimum(np.arange(count.max()), count - 1), axis=1)
