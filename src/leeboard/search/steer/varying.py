"""Choosing the edits of a graph: each kind at each op in turn, where the pass looks."""

import random
from collections import Counter
from dataclasses import replace
from itertools import accumulate

from leeboard.graph.frozen import FrozenModel, FrozenNode
from leeboard.ops.registry import base_op_type
from leeboard.search.generate.assemble import Built
from leeboard.search.generate.catalog import known_variations
from leeboard.search.generate.draft import edited
from leeboard.search.generate.space import Edit, Recipe, Space, Variation
from leeboard.search.steer.corpus import Draw

_TRIES = 16
_MOST_EDITS = 10
_TAPE_LENGTH = 16
# The share of edits at a node that the pass neither changed nor names.
_ELSEWHERE = 0.15


class Varier:
    """Learns which variations fit which ops, and prefers those that have been tried least."""

    def __init__(self, space: Space, rng: random.Random) -> None:
        self._space, self._rng = space, rng
        self._variations = [v for v in known_variations() if space.traits.issuperset(v.traits)]
        self._fitted: Counter[tuple[str, str]] = Counter()
        self._unfit: Counter[tuple[str, str]] = Counter()

    def varied(self, seed: Draw, barred: frozenset[str]) -> tuple[Recipe, Built] | None:
        """The graph after one to three edits, none of which brings a `barred` trait."""
        model, edits = seed.built.model, list(seed.recipe.edits)
        wanted = min(len(edits) + self._rng.choice((1, 1, 1, 2, 2, 3)), _MOST_EDITS)
        for _ in range(_TRIES):
            if len(edits) >= wanted:
                break
            node = self._site(model, seed.sites)
            op_type = base_op_type(node.op_type)
            variation = self._variation(node, op_type, barred)
            edit = Edit(variation, node.outputs[0], self._rng.randbytes(_TAPE_LENGTH))
            result = edited(self._space, model, edit)
            (self._fitted if result else self._unfit)[variation.name, op_type] += 1
            if result:
                model = result
                edits.append(edit)
        if model is seed.built.model:
            return None
        return replace(seed.recipe, edits=tuple(edits)), seed.built._replace(model=model)

    def _site(self, model: FrozenModel, sites: list[str]) -> FrozenNode:
        producers = model.graph.producers
        near = [producers[name] for name in sites if name in producers]
        anywhere = not near or self._rng.random() < _ELSEWHERE
        return self._rng.choice(model.graph.nodes if anywhere else near)

    def _variation(self, node: FrozenNode, op_type: str, barred: frozenset[str]) -> Variation:
        options = [
            each
            for each in self._variations
            if (each.attribute is None or each.attribute in node.attrs)
            and barred.isdisjoint(each.traits)
        ]

        def weight(variation: Variation) -> float:
            fitted, unfit = (
                n.get((variation.name, op_type), 0) for n in (self._fitted, self._unfit)
            )
            odds = (fitted + 1) / (fitted + unfit + 1)
            fits = odds**0.3 if fitted else odds**2.5
            return float(variation.weight * fits / (1 + fitted / variation.weight))

        return self._rng.choices(options, cum_weights=list(accumulate(map(weight, options))))[0]
