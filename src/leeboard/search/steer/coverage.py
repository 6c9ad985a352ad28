"""Scoring a graph by how much it would show that no graph so far has.

Most faults need two things of one node at once: a zero operand that also broadcasts, or a float16
input and a bias. Making a graph costs far less than judging one, so several are made, and the one
with the most untried pairs of such facets, on nodes that the pass is likely to touch, is judged.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping
from itertools import combinations
from typing import NamedTuple

from leeboard.graph.frozen import UNKNOWN, FrozenGraph, FrozenNode
from leeboard.ops.registry import base_op_type
from leeboard.search.steer.facets import facets_of

# The interest of an op that the pass does not name.
_BACKGROUND = 0.05
# What judging a graph costs apart from its nodes, in nodes.
_OVERHEAD = 4


class Profile(NamedTuple):
    """The facets of one node, and their pairs, each as a number that stands for its op type too."""

    node: FrozenNode
    op_type: str
    rank: int
    facets: list[int]
    pairs: list[tuple[int, int]]


class Coverage:
    """The facets tried so far. `interest` is by op type, and may change as the search goes on."""

    def __init__(self, interest: Mapping[str, float]) -> None:
        self._interest = interest
        self._named = frozenset(op for op, each in interest.items() if each > 0.1)
        self._numbers: dict[Hashable, int] = {}
        self._pairs: Counter[tuple[int, int]] = Counter()
        self._tried: Counter[int] = Counter()
        self._touched: Counter[int] = Counter()
        self._refused: Counter[int] = Counter()

    def profile(self, graph: FrozenGraph) -> list[Profile]:
        profiles, numbers = [], self._numbers
        for node in graph.nodes:
            op_type = base_op_type(node.op_type)
            found = facets_of(graph, node, self._named)
            facets = [numbers.setdefault((op_type, each), len(numbers)) for each in found]
            # What is learnt of a rank holds for other ops too.
            shape = graph.declared.get(node.outputs[0], UNKNOWN).shape
            rank = numbers.setdefault(len(shape or ()), len(numbers))
            pairs = list(combinations(sorted(facets), 2))
            profiles.append(Profile(node, op_type, rank, facets, pairs))
        return profiles

    def score(self, profiles: list[Profile]) -> float:
        total, pairs = 0.0, self._pairs
        for _, op_type, rank, facets, own in profiles:
            novelty = sum([0.4 ** pairs.get(pair, 0) for pair in own]) / len(own)
            # One facet with which the pass never acts is enough to stop it.
            odds = min(map(self._odds, facets)) * self._odds(rank) ** 0.5
            interest = max(self._interest.get(op_type, 0), _BACKGROUND) if self._named else 1
            total += interest * novelty * odds
        return total * self._acceptance(profiles) / (len(profiles) + _OVERHEAD)

    def record(
        self, profiles: list[Profile], touched: Collection[FrozenNode], *, refused: bool = False
    ) -> None:
        for node, _, rank, facets, pairs in profiles:
            self._pairs.update(pairs)
            self._tried.update((rank, *facets))
            if refused:
                self._refused.update(facets)
            elif any(node is each for each in touched):
                self._touched.update((rank, *facets))

    def _acceptance(self, profiles: list[Profile]) -> float:
        """The odds that the pass takes the graph: one facet that it refuses wastes all of it."""
        suspects = (facet for each in profiles for facet in each.facets if facet in self._refused)
        worst = max(
            (self._refused[facet] / (self._tried[facet] + 1) for facet in suspects), default=0
        )
        return (1 - worst) ** 2

    def _odds(self, facet: int) -> float:
        return (self._touched[facet] + 0.7) / (self._tried[facet] + 1)
