"""The plain graphs that every search tries: each op that the pass names, and short runs of them.

Chance alone seldom gives such a graph without some oddity that makes the pass refuse it, or that
shows another fault first. A slow pass is tried on too few graphs to wait for that.
"""

import random
from collections import deque
from collections.abc import Mapping, Sequence
from itertools import cycle, islice, product

from leeboard.graph.frozen import FrozenGraph
from leeboard.search.generate.catalog import idioms_of
from leeboard.search.generate.space import Maker

Stop = tuple[Maker, ...]

# The interest of an op that the pass names, or that something it calls does.
_NAMED = 0.3
_MOST_RETURNS = 5
_PAIRED_OPS, _MOST_DETOURS = 3, 50
_REVISITS_A_STOP = 12
# A stop's weight fades with each revisit, and grows once the pass has changed a graph of it.
_FADING, _FIRED_WEIGHT = 0.88, 4


class Tour:
    """`interest` is by op type. The tour of a pass that names no op is empty."""

    def __init__(
        self, makers: Sequence[Maker], interest: Mapping[str, float], rng: random.Random
    ) -> None:
        def named(run: Stop) -> float:
            return sum(interest[each.op_type] > _NAMED for each in run) / len(run)

        self._rng = rng
        commonest = sorted(makers, key=lambda each: -each.weight)
        singles = [(each,) for each in commonest if interest[each.op_type] == 1]
        idioms = [run for run in idioms_of(list(makers)) if named(run) > 0.5]
        rng.shuffle(idioms)
        self._stops: deque[Stop] = deque([*singles, *sorted(idioms, key=named, reverse=True)])
        self._unseen: set[Stop] = set(singles)
        first = {each.op_type: each for (each,) in reversed(singles)}
        paired = sorted(first.values(), key=lambda each: -each.weight)[:_PAIRED_OPS]
        pairs = list(product(paired, repeat=2))
        self._detours = islice(cycle(pairs), _MOST_DETOURS)
        # A pass that names only a few ops is likely to match them side by side.
        revisited = [*self._stops, *(pairs if len(first) <= _PAIRED_OPS else ())]
        self._weights = dict.fromkeys(revisited, 1.0)
        self._revisits_left = _REVISITS_A_STOP * len(revisited)
        self._fired: set[Stop] = set()

    def next_stop(self, has_fired: bool) -> Stop | None:
        """A pass that is still idle at the end gets its commonest ops in pairs."""
        if self._stops:
            return self._stops.popleft()
        return None if has_fired else next(self._detours, None)

    def next_revisit(self) -> Stop | None:
        if not self._revisits_left:
            return None
        self._revisits_left -= 1
        weights = [w * _FIRED_WEIGHT ** (stop in self._fired) for stop, w in self._weights.items()]
        (stop,) = self._rng.choices(list(self._weights), weights)
        self._weights[stop] *= _FADING
        return stop

    def visited(self, stop: Stop, graph: FrozenGraph) -> None:
        """An op is tried once more for each of its attributes."""
        if stop in self._unseen:
            self._unseen.remove(stop)
            self._stops.extendleft([stop] * min(len(graph.nodes[-1].attrs), _MOST_RETURNS))

    def fired_on(self, stop: Stop) -> None:
        self._fired.add(stop)
