"""The plain graphs that every search tries: each op that the pass names, in each small pattern.

Chance alone seldom gives such a graph without some oddity that makes the pass refuse it, or that
shows another fault first. A slow pass is tried on too few graphs to wait for that.
"""

import random
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain as chained
from itertools import product, zip_longest

from leeboard.graph.frozen import FrozenGraph
from leeboard.search.generate.catalog import idioms_of, networks_of
from leeboard.search.generate.makers.structure import ECHO, TWIN
from leeboard.search.generate.space import Dialect, Maker

Chain = tuple[Maker, ...]

# The interest of an op that the pass names, or that something it calls does.
_NAMED = 0.3
_MOST_RETURNS = 5
_MOST_PAIRS, _MOST_JOINS, _MOST_TRIPLES, _MOST_ECHOES = 80, 30, 30, 24
_REVISITS_A_CHAIN = 12
# A chain's weight fades with each revisit, and grows once the pass has changed a graph of it.
_FADING, _FIRED_WEIGHT = 0.88, 4


class PlainGraphs:
    """The chains of ops that are still to be tried: single ops, idioms, networks, and the pairs,
    joins and triples of the named ops. A pass of a flow that names no op gets every network,
    and any other such pass gets the commonest ops, each beside a node like it.

    `dialects` are those that the pass may act on, the likeliest first.
    """

    def __init__(
        self,
        makers: Sequence[Maker],
        interest: Mapping[str, float],
        rng: random.Random,
        is_flow: bool,
        dialects: Sequence[Dialect],
    ) -> None:
        def named(run: Chain) -> float:
            return sum(interest.get(each.op_type, 0) > _NAMED for each in run) / len(run)

        self._rng = rng
        commonest = sorted(makers, key=lambda each: -each.weight)
        own = [each for each in commonest if interest[each.op_type] == 1]
        singles = [(each,) for each in own if not each.name.endswith("/pair")]
        idioms = [run for run in idioms_of(list(makers)) if named(run) > 0.5]
        rng.shuffle(idioms)
        least = 0.5 if not is_flow else 0 if own else -1
        parts = [each for each in (*makers, TWIN) if each.dialect in dialects]
        networks = [
            run
            for run in networks_of(parts)
            if named(run) > least or run[0].dialect == dialects[0] == "hardware"
        ]
        kinds = [sorted(runs, key=named, reverse=True) for runs in (idioms, networks)]
        standard = [each for each in commonest if each.dialect == "onnx"]
        echoes: list[Chain] = [(each, ECHO) for each in standard[:_MOST_ECHOES]]
        turns = zip_longest(*kinds, *self._patterns(own), [] if own or is_flow else echoes)
        self._chains: deque[Chain] = deque([*singles, *filter(None, chained(*turns))])
        self._unseen: set[Chain] = set(singles)
        self._weights = dict.fromkeys(self._chains, 1.0)
        self._revisits_left = _REVISITS_A_CHAIN * len(self._weights)
        self.fired: set[Chain] = set()

    def _patterns(self, own: list[Maker]) -> Iterator[list[Chain]]:
        ways: dict[str, list[Maker]] = {}
        for each in own:
            if each.dialect != "hardware" and not each.name.endswith("/pair"):
                ways.setdefault(each.op_type, []).append(each)
        joins = [each for each in own if each.name.endswith("/pair")]

        def made(op_types: Sequence[str]) -> Chain:
            options = [ways[op_type] for op_type in op_types]
            return tuple(self._rng.choices(o, [each.weight for each in o])[0] for o in options)

        def some(runs: list[Chain], most: int) -> list[Chain]:
            runs = list(dict.fromkeys(runs))
            return self._rng.sample(runs, min(len(runs), most))

        few = list(ways)[:12]
        yield some([made(ops) for ops in product(few, repeat=2) for _ in range(3)], _MOST_PAIRS)
        branches = [made([op]) for op in few for _ in range(3)]
        yield some([(*first, TWIN, join) for first in branches for join in joins], _MOST_JOINS)
        triples = [ops for ops in product(few[:5], repeat=3) if len(set(ops)) == min(len(few), 3)]
        yield some(list(map(made, triples * 4)), _MOST_TRIPLES)

    def next_chain(self) -> Chain | None:
        return self._chains.popleft() if self._chains else None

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
            self._chains.extend([chain] * min(len(graph.nodes[-1].attrs), _MOST_RETURNS))
