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

Chain = tuple[Maker, ...]

# The interest of an op that the pass names, or that something it calls does.
_NAMED = 0.3
_MOST_RETURNS = 5
_PAIRED_OPS, _MOST_PAIRS = 3, 50
_REVISITS_A_CHAIN = 12
# A chain's weight fades with each revisit, and grows once the pass has changed a graph of it.
_FADING, _FIRED_WEIGHT = 0.88, 4


class PlainGraphs:
    """The chains of ops that are still to be tried; none for a pass that names no op."""

    def __init__(
        self, makers: Sequence[Maker], interest: Mapping[str, float], rng: random.Random
    ) -> None:
        def named(run: Chain) -> float:
            return sum(interest[each.op_type] > _NAMED for each in run) / len(run)

        self._rng = rng
        commonest = sorted(makers, key=lambda each: -each.weight)
        singles = [(each,) for each in commonest if interest[each.op_type] == 1]
        idioms = [run for run in idioms_of(list(makers)) if named(run) > 0.5]
        rng.shuffle(idioms)
        self._chains: deque[Chain] = deque([*singles, *sorted(idioms, key=named, reverse=True)])
        self._unseen: set[Chain] = set(singles)
        first = {each.op_type: each for (each,) in reversed(singles)}
        paired = sorted(first.values(), key=lambda each: -each.weight)[:_PAIRED_OPS]
        pairs = list(product(paired, repeat=2))
        self._pairs = islice(cycle(pairs), _MOST_PAIRS)
        # A pass that names only a few ops is likely to match them side by side.
        revisited = [*self._chains, *(pairs if len(first) <= _PAIRED_OPS else ())]
        self._weights = dict.fromkeys(revisited, 1.0)
        self._revisits_left = _REVISITS_A_CHAIN * len(revisited)
        self.fired: set[Chain] = set()

    def next_chain(self, has_fired: bool) -> Chain | None:
        """The next new chain. A pass that is still idle gets its commonest ops in pairs."""
        if self._chains:
            return self._chains.popleft()
        return None if has_fired else next(self._pairs, None)

    def next_revisit(self) -> Chain | None:
        if not self._revisits_left:
            return None
        self._revisits_left -= 1
        weights = [w * _FIRED_WEIGHT if c in self.fired else w for c, w in self._weights.items()]
        (chain,) = self._rng.choices(list(self._weights), weights)
        self._weights[chain] *= _FADING
        return chain

    def visited(self, chain: Chain, graph: FrozenGraph) -> None:
        """Queue a single op once more for each of its attributes."""
        if chain in self._unseen:
            self._unseen.remove(chain)
            self._chains.extendleft([chain] * min(len(graph.nodes[-1].attrs), _MOST_RETURNS))
