"""The product of a vector and a constant matrix, as a network of adders that the columns share.

Each weight is written in canonical signed digits, so a column is a sum of shifted inputs. The pair
of terms whose sharing saves the most bits of adders becomes a node of its own, again and again.
What is left of each column is then added up, the smallest terms first.

Terms at depths d can be summed within a depth D exactly if the sum of 2**d is at most 2**D. No
step breaks that, so the network's depth is known before it is built.
"""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

# The search compares each term with the others of its column. A large matrix is cut into blocks of
# rows, so that it makes about this many comparisons, with this many terms in a block's column.
_COMPARISONS = 2_000_000
_FEWEST_TERMS, _MOST_TERMS = 16, 256


class Term(NamedTuple):
    """`sign * node << shift`. The first nodes are the inputs, and the rest the adders."""

    node: int
    shift: int
    sign: int


class Adder(NamedTuple):
    """`low + sign * (high << shift)`, of two earlier nodes."""

    low: int
    high: int
    shift: int
    sign: int


@dataclass(frozen=True)
class AdderNetwork:
    """`outputs` has a term for each column, or None for a column of zeros."""

    adders: tuple[Adder, ...]
    outputs: tuple[Term | None, ...]


def signed_digits(number: int) -> Iterator[tuple[int, int]]:
    """The places and signs of the fewest powers of two that add up to a number."""
    place = 0
    while number:
        if number & 1:
            sign = 2 - (number & 3)
            number -= sign
            yield place, sign
        number, place = number >> 1, place + 1


def least_depth(terms: int) -> int:
    return max(terms - 1, 0).bit_length()


def block_terms(terms: int) -> int:
    """How many terms of a column are compared with each other, in a matrix of so many in all."""
    return min(max(_COMPARISONS // max(terms, 1), _FEWEST_TERMS), _MOST_TERMS)


def adder_network(matrix: Sequence[Sequence[int]], input_bits: int, depth: int) -> AdderNetwork:
    """`depth` is at least the `least_depth` of the column with the most digits."""
    rows = [
        [(column, *digit) for column, weight in enumerate(row) for digit in signed_digits(weight)]
        for row in matrix
    ]
    builder = _Builder(rows, len(matrix[0]), input_bits, depth)
    total = sum(map(len, rows))
    blocks = max(-(-total // (len(matrix[0]) * block_terms(total))), 1)
    size = -(-len(rows) // blocks)
    for first in range(0, len(rows), size):
        builder.share(range(first, min(first + size, len(rows))))
    outputs = tuple(map(builder.add_up, range(len(matrix[0]))))
    return AdderNetwork(tuple(builder.adders), outputs)


class _Builder:
    """While a block is searched, its terms are held twice: by column, and as two masks for each
    node, with a bit for each column and shift at which the node is added, or subtracted.
    """

    def __init__(
        self, rows: list[list[tuple[int, int, int]]], columns: int, input_bits: int, depth: int
    ) -> None:
        self.rows, self.adders = rows, list[Adder]()
        self.spans, self.depths = [(1 << input_bits) - 1] * len(rows), [0] * len(rows)
        counts = Counter(column for row in rows for column, _, _ in row)
        self.slack = [2**depth - counts[column] for column in range(columns)]
        # Wide enough that no shift of a mask carries a bit into the next column.
        self.stride = 2 * max((shift for row in rows for _, shift, _ in row), default=0) + 1
        self.masks: dict[int, dict[int, int]] = {}
        self.columns: list[set[Term]] = [set() for _ in range(columns)]
        self.finished: list[list[Term]] = [[] for _ in range(columns)]
        self.candidates: list[tuple[int, Adder]] = []

    def share(self, block: range) -> None:
        """A candidate's gain only falls, so it is worked out again only when it is the best."""
        for node in block:
            self._enter(node, self.rows[node])
        while self.candidates:
            expected, adder = heapq.heappop(self.candidates)
            uses = self._uses(adder)
            if len(uses) < 2:
                continue
            if (gain := self._gain(adder, len(uses))) < -expected:
                heapq.heappush(self.candidates, (-gain, adder))
                continue
            for column, shift, sign in uses:
                self._toggle(column, Term(adder.low, shift, sign))
                self._toggle(column, Term(adder.high, shift + adder.shift, sign * adder.sign))
                self.slack[column] -= self._deepening(adder.low, adder.high)
            self._enter(self._node(adder), uses)
        for finished, terms in zip(self.finished, self.columns):
            finished += terms
            terms.clear()

    def _enter(self, node: int, uses: Sequence[tuple[int, int, int]]) -> None:
        """Adds a node's terms, and offers each pair that they make more than once."""
        self.masks[node] = {1: 0, -1: 0}
        pairs: Counter[tuple[int, int, int]] = Counter()
        for column, shift, sign in uses:
            pairs.update([(n, at - shift, way * sign) for n, at, way in self.columns[column]])
            self._toggle(column, Term(node, shift, sign))
        for (other, shift, sign), count in pairs.items():
            if count > 1:
                low, high = (node, other) if shift > 0 else (other, node)
                adder = Adder(low, high, abs(shift), sign)
                if (gain := self._gain(adder, count)) > 0:
                    heapq.heappush(self.candidates, (-gain, adder))

    def _toggle(self, column: int, term: Term) -> None:
        self.columns[column] ^= {term}
        self.masks[term.node][term.sign] ^= 1 << column * self.stride + term.shift

    def _uses(self, adder: Adder) -> list[tuple[int, int, int]]:
        """The column, shift and sign of each pair of terms that the adder can replace."""
        low, high, uses = self.masks[adder.low], self.masks[adder.high], []
        deepening, spent = self._deepening(adder.low, adder.high), dict[int, int]()
        found = {sign: low[sign] & high[sign * adder.sign] >> adder.shift for sign in (1, -1)}
        left = found[1] | found[-1]
        while left:
            bit = left & -left
            left ^= bit
            column, shift = divmod(bit.bit_length() - 1, self.stride)
            if (needed := spent.get(column, 0) + deepening) <= self.slack[column]:
                spent[column] = needed
                uses.append((column, shift, 1 if found[1] & bit else -1))
                if adder.low == adder.high:
                    left &= ~(bit << adder.shift)
        return uses

    def _gain(self, adder: Adder, uses: int) -> int:
        """An adder takes a LUT for each place at which both its operands have a bit."""
        low, high = self.spans[adder.low].bit_length(), self.spans[adder.high].bit_length()
        return (uses - 1) * min(low - adder.shift, high)

    def _deepening(self, left: int, right: int) -> int:
        return abs((1 << self.depths[left]) - (1 << self.depths[right]))

    def _node(self, adder: Adder) -> int:
        self.adders.append(adder)
        self.spans.append(self.spans[adder.low] + (self.spans[adder.high] << adder.shift))
        self.depths.append(max(self.depths[adder.low], self.depths[adder.high]) + 1)
        return len(self.spans) - 1

    def add_up(self, column: int) -> Term | None:
        """Terms of like size give the narrowest sums. Each depth has a heap of them."""
        heaps: dict[int, list[tuple[int, Term]]] = {}

        def push(term: Term) -> None:
            entry = self.spans[term.node] << term.shift, term
            heapq.heappush(heaps.setdefault(self.depths[term.node], []), entry)

        for term in self.finished[column]:
            push(term)
        for _ in self.finished[column][1:]:
            smallest = sorted((each, depth) for depth, heap in heaps.items() for each in heap[:3])
            # The two shallowest terms always fit, so there is a pair.
            pair = min(
                (second[0], first[0], at, other)
                for n, (first, at) in enumerate(smallest)
                for second, other in smallest[n + 1 :]
                if abs((1 << at) - (1 << other)) <= self.slack[column]
            )
            terms = (heapq.heappop(heaps[depth])[1] for depth in pair[2:])
            low, high = sorted(terms, key=lambda term: term.shift)
            self.slack[column] -= self._deepening(low.node, high.node)
            adder = Adder(low.node, high.node, high.shift - low.shift, low.sign * high.sign)
            push(Term(self._node(adder), low.shift, low.sign))
        return next((heap[0][1] for heap in heaps.values() if heap), None)
