"""Inputs of a layer that put a disputed element at the edge of a step, where a difference shows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.invariants.proof.blocks import Mapped, Rows, Scaled, Sums
from leeboard.invariants.proof.evaluation import Variables
from leeboard.invariants.proof.numbering import Dispute, Numbering
from leeboard.invariants.proof.numbers import Side
from leeboard.invariants.proof.reach import aimed, terms_of
from leeboard.invariants.proof.rows import misranked
from leeboard.invariants.proof.staircases import Curves, compare_functions

# The most terms of a sum that may be sums themselves.
_MOST_NESTED = 256


class Line(NamedTuple):
    """An element as `weights @ point + constant`."""

    weights: Array
    constant: float

    def minus(self, other: "Line") -> "Line":
        return Line(self.weights - other.weights, self.constant - other.constant)


class Aim:
    """Makes points of `variables` for a dispute. With nothing to aim at, they are random."""

    def __init__(self, numbering: Numbering, dispute: Dispute, variables: Variables) -> None:
        self._sides = numbering.before, numbering.after
        self._dispute, self._variables = dispute, variables
        self._random = np.random.default_rng(0)
        # For each disputed element that was aimed at, the ends of where its two curves differ.
        self._ends: dict[int, Array] = {}

    def points(self) -> Iterator[Array]:
        """There is no end to them."""
        turn = 0
        while True:
            turn += 1
            start = self._variables.random(turn // 2, self._random)
            found = self._aimed(start, turn) if turn % 8 != 1 else None
            yield start if found is None else found

    def _aimed(self, start: Array, turn: int) -> Array | None:
        dispute = self._dispute
        choices = self._random.integers(0, len(dispute.after), 1 + 8 * (turn % 2))
        elements = [int(each[choices[0]]) for each in (dispute.before, dispute.after)]
        blocks = [side.form.block_of(each) for side, each in zip(self._sides, elements)]
        if isinstance(blocks[0], Rows) and isinstance(blocks[1], Rows) and not dispute.tensors:
            rows = [
                b.sources[(e - b.start) // b.width]
                for b, e in zip((blocks[0], blocks[1]), elements)
            ]
            return self._at_equal_scores(rows[0], rows[1])
        if not (isinstance(blocks[0], Mapped) and isinstance(blocks[1], Mapped)) or dispute.tensors:
            return None
        # At a border a sum has fewer terms, and may not reach the step.
        facts = self._sides[1].facts(blocks[1].sources[dispute.after[choices] - blocks[1].start])
        chosen = choices[np.argmax(facts.high - facts.low)]
        curves, roots = [], []
        for side, block, each in zip(
            self._sides, (blocks[0], blocks[1]), (dispute.before, dispute.after)
        ):
            local = each[[chosen]] - block.start
            roots.append(int(block.sources[local[0]]))
            curves.append(
                Curves(block.function.take(block.channel[local]), side.facts(block.sources[local]))
            )
        return self._at_step(start, int(chosen), roots, curves, turn)

    def _at_step(
        self, start: Array, chosen: int, roots: list[int], curves: list[Curves], turn: int
    ) -> Array | None:
        lead = int(curves[1].roots.step[0] > 0 or curves[0].roots.step[0] == 0)
        known = curves[lead].roots
        if self._sides[0].number[roots[0]] == self._sides[1].number[roots[1]]:
            if chosen not in self._ends:
                relation = np.array([self._dispute.scale]), np.array([self._dispute.offset])
                compared = compare_functions(curves[0], curves[1], relation)
                self._ends[chosen] = compared.disputes[:, 1:]
            ends = self._ends[chosen]
            targets = np.append(ends, ends.mean(axis=1) if not known.step[0] else [])
            if not lead:
                a, b = known.relation_to(curves[1].roots)
                targets = targets * a + b
        else:
            steps = curves[lead].function.steps(known.low[:, None], known.high[:, None])
            targets = np.zeros(0) if steps is None else steps[np.isfinite(steps)]
            if step := known.step[0]:
                targets = known.low + (np.ceil((targets - known.low) / step) - turn // 2 % 2) * step
            targets = targets[(targets >= known.low) & (targets <= known.high)]
        lines = self._members(roots, lead)
        if not targets.size or lines is None:
            return None
        own, other, rivals = lines
        if rivals is not None:
            lowest = np.where(rivals > 0, 0, self._variables.counts)
            start = np.where(
                (own.weights == 0) & (rivals != 0) & ~self._variables.is_real, lowest, start
            )
        # Targets near the natural value of the sum are the likeliest to be reached.
        drawn = self._random.choice(targets, 1 + turn % 3)
        target = drawn[np.abs(drawn - own.weights @ start - own.constant).argmin()]
        return self._solved(own, other if turn % 5 else None, start, target)

    def _members(
        self, roots: list[int], lead: int
    ) -> tuple[Line, Line | None, Array | None] | None:
        """The leading root's line and the other's. Of a maximum, those of one member.

        Then the weights of the members that have to stay below it.
        """
        side, block = self._sides[lead], self._sides[lead].form.block_of(roots[lead])
        other, rivals = self._sides[1 - lead].form.block_of(roots[1 - lead]), None
        roots = list(roots)
        if isinstance(block, Rows) and block.sign is not None:
            members = block.sources[roots[lead] - block.start]
            place = int(self._random.integers(len(members)))
            lines = [self._line(side, each) for each in np.setdiff1d(members, members[place])[:16]]
            rivals = sum(
                (each.weights for each in lines if each), np.zeros(len(self._variables.numbers))
            )
            rivals = rivals * block.sign[roots[lead] - block.start]
            roots[lead] = int(members[place])
            if isinstance(other, Rows) and other.sign is not None:
                theirs = other.sources[roots[1 - lead] - other.start]
                roots[1 - lead] = int(theirs[place % len(theirs)])
        own = self._line(side, roots[lead])
        return own and (own, self._line(self._sides[1 - lead], roots[1 - lead]), rivals)

    def _at_equal_scores(self, before: Array, after: Array) -> Array | None:
        """Two scores as high as they can be, and all but equal."""
        old, new = self._sides
        if len(before) != len(after) or len(after) < 2:
            return None
        unequal = np.flatnonzero(old.number[before] != new.number[after])
        pair = self._random.choice(len(after), 2, replace=False)
        if unequal.size:
            pair[0] = self._random.choice(unequal)
        else:
            facts = new.facts(after), old.facts(before)
            scales = facts[0].relation_to(facts[1])[0]
            odd = np.flatnonzero(np.abs(scales / np.median(scales) - 1) > 1e-5)
            pairs = misranked(*facts, float(np.median(scales)))
            pair = pairs[self._random.integers(len(pairs))] if len(pairs) else pair
            pair[0] = self._random.choice(odd) if odd.size else pair[0]
        lead = int(new.facts(after).step.any() or not old.facts(before).step.any())
        lines = [
            [self._line(side, row[at]) for at in pair]
            for side, row in zip(self._sides, (before, after))
        ]
        (first, second), others = lines[lead], lines[1 - lead]
        if first is None or second is None:
            return None
        start = np.where(first.weights + second.weights > 0, self._variables.counts, 0)
        own, other = first.minus(second), others[0] and others[1] and others[0].minus(others[1])
        step = np.abs(own.weights[own.weights != 0]).min(initial=np.inf)
        return self._solved(
            own, other, start, self._random.choice([0, 0, -1, 1]) * np.nan_to_num(step, posinf=0)
        )

    def _solved(self, line: Line, other: Line | None, start: Array, target: float) -> Array:
        """A point at which the line is `target`, and as far as can be from the other line."""
        variables, weights, start = self._variables, line.weights.copy(), start.copy()
        target -= line.constant
        if other is not None and (both := (weights != 0) & (other.weights != 0)).any():
            gap = weights - np.median(weights[both] / other.weights[both]) * other.weights
            differs = np.abs(gap) > 1e-5 * np.abs(weights).max()
            if differs.sum() <= both.sum() / 2:
                high = gap * self._random.choice([-1, 1]) > 0
                far = np.where(variables.is_real, np.where(high, 4, -4), high * variables.counts)
                start[differs] = far[differs]
                target -= weights[differs] @ start[differs]
                weights[differs] = 0
        if (free := weights * variables.is_real).any():
            start = np.where(free, 0, start) if np.count_nonzero(free) == 1 else start
            return np.asarray(
                (start + free * (target - weights @ start) / (free @ free)).astype(np.float32),
                float,
            )
        used = np.flatnonzero(weights)
        start[used] = aimed(
            weights[used], start[used], variables.counts[used], target, self._random
        )
        return start

    def _line(self, side: Side, element: int) -> Line | None:
        return self._sum_of(side, np.array([element]), np.ones(1))

    def _sum_of(self, side: Side, elements: Array, weights: Array) -> Line | None:
        variables, facts, numbers = self._variables, side.facts(elements), side.number[elements]
        places = variables.find(numbers)
        free, nested = places >= 0, (places < 0) & (numbers > 0) & (weights != 0)
        scaled = (weights * facts.scale)[free]
        total = np.bincount(
            places[free], scaled * variables.step[places[free]], len(variables.numbers)
        )
        constant = scaled @ variables.low[places[free]] + (weights * facts.offset)[~nested].sum()
        if nested.sum() > _MOST_NESTED:
            return None
        for element, weight in zip(elements[nested].tolist(), weights[nested].tolist()):
            block = side.form.block_of(element)
            local = element - block.start
            if isinstance(block, Scaled):
                channel = block.channel[local]
                constant += weight * block.function.bias[channel]
                terms = block.sources[[local]], block.function.scale[[channel]]
            elif isinstance(block, Sums):
                terms = terms_of(block, local)
            else:
                return None
            if (inner := self._sum_of(side, terms[0], weight * terms[1])) is None:
                return None
            total, constant = total + inner.weights, constant + inner.constant
        return Line(total.astype(np.float64), float(constant))
