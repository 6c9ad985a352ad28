"""The graphs that are worth varying: each took a branch, or was changed in a way, that was new."""

import random
from collections import Counter
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field
from itertools import accumulate

from leeboard.isolation.own_code import Arc, Line
from leeboard.search.generate.assemble import Built
from leeboard.search.generate.space import Recipe
from leeboard.search.steer.coverage import Profile

# How many times as often a graph is varied if the pass changed it, if it reached a line in focus,
# if it is a user's own, and if the pass went wrong on it: near that lies mostly the same fault.
_FIRED, _IN_FOCUS, _GIVEN, _FAILED = 12.0, 6.0, 2.0, 0.12
_REWEIGHED_EVERY = 16


@dataclass
class Draw:
    """A graph to judge. The other fields are filled in from the verdict.

    `sites` are the first results of the nodes that the pass changed, or else is likely to.
    """

    recipe: Recipe
    built: Built
    marks: frozenset[str]
    profiles: list[Profile]
    sites: list[str] = field(default_factory=list)
    arcs: frozenset[Arc] = frozenset()
    fired: bool = False
    failed: bool = False
    is_unusual: bool = False
    picked: int = 0


class Corpus:
    """For each branch of the pass, and each facet of a node that it changed, one graph with it.

    `focus` holds the lines that matter most, such as those that a change touches.
    """

    def __init__(self, rng: random.Random, focus: Collection[Line] = ()) -> None:
        self._rng, self._focus = rng, frozenset(focus)
        self._holders: dict[Hashable, Draw] = {}
        self._hits: Counter[Arc] = Counter()
        self._entries: list[Draw] = []
        self._totals: list[float] = []
        self._picks = 0
        self.has_fired = False

    def __bool__(self) -> bool:
        return bool(self._holders)

    def is_new(self, drawn: Draw) -> bool:
        return any(arc not in self._holders for arc in drawn.arcs)

    def count(self, arcs: Collection[Arc]) -> None:
        self._hits.update(arcs)

    def offer(self, drawn: Draw, features: Collection[Hashable]) -> None:
        self.has_fired |= drawn.fired
        rank = _rank(drawn)
        # Sorted, as the order of a set differs from one process to the next.
        for key in (*sorted(drawn.arcs), *features):
            holder = self._holders.get(key)
            if holder is None or rank < _rank(holder):
                self._holders[key] = drawn
                if holder is None:
                    self._picks = 0

    def pick(self) -> Draw:
        if self._picks % _REWEIGHED_EVERY == 0:
            self._entries = list({id(each): each for each in self._holders.values()}.values())
            self._totals = list(accumulate(map(self._weight, self._entries)))
        self._picks += 1
        (drawn,) = self._rng.choices(self._entries, cum_weights=self._totals)
        drawn.picked += 1
        return drawn

    def _weight(self, drawn: Draw) -> float:
        """Higher for a graph that takes a rare branch, is small, and has been varied little."""
        rarest = min(map(self._hits.__getitem__, drawn.arcs), default=1)
        weight = rarest ** (-0.3 if drawn.fired else -0.7) / (1 + drawn.picked / 8) ** 0.5
        weight /= max(len(drawn.built.model.graph.nodes), 3) ** 1.5
        if self._focus and any((file, line) in self._focus for file, _, line in drawn.arcs):
            weight *= _IN_FOCUS
        factors = (_FIRED, drawn.fired), (_FAILED, drawn.failed or drawn.is_unusual)
        for factor, applies in (*factors, (_GIVEN, drawn.recipe.start is not None)):
            weight *= factor if applies else 1
        return float(weight)


def _rank(drawn: Draw) -> tuple[bool, bool, bool, int]:
    """Of two graphs with one feature, the one of the lower rank is kept."""
    return drawn.is_unusual, drawn.failed, not drawn.fired, len(drawn.built.model.graph.nodes)
