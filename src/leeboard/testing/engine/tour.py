"""The plain graphs that every search tries: each op that the pass names, and each idiom of them.

Chance alone seldom gives such a graph without some oddity that makes the pass refuse it, or that
shows another fault first. A slow pass is tried on too few graphs to wait for that.
"""

import random
from collections import deque
from collections.abc import Mapping, Sequence

from leeboard.graph.frozen import FrozenGraph
from leeboard.testing.generate.catalog import idioms_of
from leeboard.testing.generate.space import Maker

Stop = tuple[Maker, ...]

# The interest of an op that the pass names, or that something it calls does.
_NAMED = 0.3
_MOST_RETURNS = 5


class Tour:
    """`interest` is by op type. The tour of a pass that names no op is empty."""

    def __init__(
        self, makers: Sequence[Maker], interest: Mapping[str, float], rng: random.Random
    ) -> None:
        def named(run: Stop) -> float:
            return sum(interest[each.op_type] > _NAMED for each in run) / len(run)

        commonest = sorted(makers, key=lambda each: -each.weight)
        singles = [(each,) for each in commonest if interest[each.op_type] == 1]
        idioms = [run for run in idioms_of(list(makers)) if named(run) > 0.5]
        rng.shuffle(idioms)
        self._stops: deque[Stop] = deque([*singles, *sorted(idioms, key=named, reverse=True)])
        self._unseen: set[Stop] = set(singles)

    def next_stop(self) -> Stop | None:
        return self._stops.popleft() if self._stops else None

    def visited(self, stop: Stop, graph: FrozenGraph) -> None:
        """An op is tried once more for each of its attributes."""
        if stop in self._unseen:
            self._unseen.remove(stop)
            self._stops.extendleft([stop] * min(len(graph.nodes[-1].attrs), _MOST_RETURNS))
