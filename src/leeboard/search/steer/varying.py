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
# Irrational, so that no two of the sequences fall into step.
_STRIDES = (0.6180340, 0.4142136, 0.7320508)
# How many times as often an attribute is varied if the pass's code names it: for its first few
# values, and after that.
_FIRST_VALUES, _NEWLY_NAMED, _NAMED = 3, 12, 2
# The share of edits at a node that the pass neither changed nor names.
_ELSEWHERE = 0.15


class Varier:
    """Learns which variations fit which ops, and prefers those that have been tried least."""

    def __init__(self, space: Space, rng: random.Random) -> None:
        self._space, self._rng = space, rng
        self._variations = [v for v in known_variations() if space.traits.issuperset(v.traits)]
        self._fitted: Counter[tuple[str, str]] = Counter()
        self._unfit: Counter[tuple[str, str]] = Counter()
        self._starts: dict[tuple[str, str], list[float]] = {}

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
            edit = Edit(variation, node.outputs[0], self._tape(variation, op_type))
            result = edited(self._space, model, edit)
            (self._fitted if result else self._unfit)[variation.name, op_type] += 1
            if result:
                model = result
                edits.append(edit)
        if model is seed.built.model:
            return None
        return replace(seed.recipe, edits=tuple(edits)), seed.built._replace(model=model)

    def _tape(self, variation: Variation, op_type: str) -> bytes:
        """Bytes whose first few step evenly through their range, so that each of a variation's
        choices comes up within a few tries, as it would not by chance.
        """
        key = variation.name, op_type
        if key not in self._starts:
            self._starts[key] = [self._rng.random() for _ in _STRIDES]
        tries = self._fitted[key] + self._unfit[key]
        even = [int((start + tries * n) % 1 * 256) for start, n in zip(self._starts[key], _STRIDES)]
        return bytes(even) + self._rng.randbytes(_TAPE_LENGTH - len(even))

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
            boost = _NEWLY_NAMED if fitted < _FIRST_VALUES else _NAMED
            share = variation.weight * (boost if variation.attribute in self._space.favoured else 1)
            return float(share * fits / (1 + fitted / share))

        return self._rng.choices(options, cum_weights=list(accumulate(map(weight, options))))[0]
