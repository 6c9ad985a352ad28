"""Drawing recipes, more and more of them near the graphs that the pass has changed."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from leeboard.diagnostics.finding import at_least
from leeboard.graph.frozen import FrozenNode
from leeboard.ops.registry import base_op_type
from leeboard.search.generate.assemble import Built, build
from leeboard.search.generate.space import (
    UNTIDY,
    NoGraphError,
    Recipe,
    Space,
)
from leeboard.search.judge.judge import Verdict
from leeboard.search.steer.coverage import Coverage, Profile
from leeboard.search.steer.hints import Hints
from leeboard.search.steer.marks import Fatigue, structure_of
from leeboard.search.steer.plain_graphs import Stop, Tour
from leeboard.search.steer.recipes import RecipeWriter

_ATTEMPTS = 300


class Draw(NamedTuple):
    recipe: Recipe
    built: Built
    marks: frozenset[str]
    profiles: list[Profile]


class _Seed(NamedTuple):
    recipe: Recipe
    built: Built
    failed: bool


class Sampler:
    """The same seed, hints and lessons give the same recipes."""

    def __init__(self, space: Space, hints: Hints, seed: int) -> None:
        self._rng = random.Random(seed)
        self._writer = RecipeWriter(space, hints, self._rng)
        self.space, self.named_ops = self._writer.space, self._writer.named_ops
        self._interest = self._writer.interest
        self._coverage, self._fatigue = Coverage(self._interest), Fatigue()
        self._edits_nodes = False
        # A pass with much code is slow to run, so more choosing pays.
        self._candidates = min(4 + len(hints.words) // 60, 12)
        # For each op that the pass has removed or changed, a recipe in which it did.
        self._seeds: dict[str, _Seed] = {}
        self._tour = Tour(self._writer.makers, self._interest, self._rng)
        self._draws = 0

    def draw(self) -> Draw:
        """Every other graph is from the tour while that lasts, and every fourth after that."""
        self._draws += 1
        stop = self._tour.next_stop(has_fired=bool(self._seeds)) if self._draws % 2 else None
        if stop is None and self._draws % 4 == 1:
            stop = self._tour.next_revisit()
        return (stop and self._toured(stop)) or self._roamed()

    def _toured(self, stop: Stop) -> Draw | None:
        recipes = (self._writer.plain(stop) for _ in range(self._candidates))
        whole = [each for each in map(self._made, recipes) if each and all(each.built.used)]
        fed = [each for each in whole if each.built.model.graph.fed_inputs]
        drawn = max(fed or whole, key=self._promise, default=None)
        if drawn:
            self._tour.visited(stop, drawn.built.model.graph)
        return drawn

    def _roamed(self) -> Draw:
        """The most promising of a few graphs: all new, or all near one that the pass changed."""
        vary = self._seeds and self._rng.random() < 0.5
        # Untidy graphs look new, and would win every time; so all candidates are equally tidy.
        untidy = self._writer.untidy_traits()
        inherited = UNTIDY if vary and self._rng.random() < 0.25 else frozenset()
        recipes = (self._varied() if vary else self._writer.fresh() for _ in range(_ATTEMPTS))
        made = (
            self._made(replace(each, traits=each.traits - (UNTIDY - inherited) | untidy))
            for each in recipes
        )
        candidates = list(islice(filter(None, made), self._candidates))
        if not candidates:
            raise NoGraphError
        return max(candidates, key=self._promise)

    def _varied(self) -> Recipe:
        # An op that is changed only because its neighbour was is of less interest.
        weights = [max(self._interest.get(op, 0), 0.05) for op in self._seeds]
        op_type = self._rng.choices(list(self._seeds), weights)[0]
        recipe, built, _ = self._seeds[op_type]
        return self._writer.varied(recipe, built, op_type)

    def learn(self, drawn: Draw, verdict: Verdict) -> None:
        refused = verdict.outcome == "refused"
        failed = refused or bool(at_least(verdict.findings, "error"))
        self._fatigue.record(drawn.marks, failed)
        if verdict.outcome in ("fired", "crashed"):
            self._tour.fired_on(tuple(step.maker for step in drawn.recipe.steps))
        old, after = drawn.built.model.graph.nodes, verdict.after
        if after is None or verdict.outcome != "fired":
            self._coverage.record(drawn.profiles, (), refused=refused)
            return
        changed = _missing(old, after.graph.nodes)
        self._edits_nodes |= bool(changed)
        # A failure does not count as a success: more of the same would hide what lies behind it.
        succeeded = () if failed else changed if self._edits_nodes else old
        self._coverage.record(drawn.profiles, succeeded)
        kinds = [_op_types(nodes) for nodes in (old, after.graph.nodes, changed)]
        touched = sorted(kinds[0] - kinds[1]) or sorted(kinds[2])
        seed = _Seed(drawn.recipe, drawn.built, failed)
        for op_type in touched or [""]:
            known = self._seeds.get(op_type)
            if known is None or self._replaces(seed, known):
                self._seeds[op_type] = seed
        if len(touched) <= 3 and len(touched) < len(kinds[0]):
            for op_type in self._interest.keys() & touched:
                self._interest[op_type] = min(self._interest[op_type] + 0.1, 1.0)

    def _replaces(self, new: _Seed, old: _Seed) -> bool:
        """Near a graph that failed lies mostly the same fault, so one that did not is better.

        So is a small one: in a large one, few changes fall on the nodes that the pass matches.
        """
        if new.failed != old.failed:
            return old.failed
        ratio = len(old.built.model.graph.nodes) / len(new.built.model.graph.nodes)
        return self._rng.random() < 0.5 * ratio**3

    def _made(self, recipe: Recipe) -> Draw | None:
        if (built := build(self.space, recipe)) is None:
            return None
        marks = structure_of(built.model) | recipe.traits & {"omitted-defaults", "other-opsets"}
        return Draw(recipe, built, marks, self._coverage.profile(built.model.graph))

    def _promise(self, drawn: Draw) -> float:
        return self._coverage.score(drawn.profiles) * (
            0.2 if self._fatigue.is_worn(drawn.marks) else 1
        )


def _missing(nodes: Sequence[FrozenNode], others: Sequence[FrozenNode]) -> list[FrozenNode]:
    """Those of `nodes` that `others` lacks, whatever the nodes are named."""
    present = {(node.op_type, node.domain, node.inputs, node.outputs) for node in others}
    return [n for n in nodes if (n.op_type, n.domain, n.inputs, n.outputs) not in present]


def _op_types(nodes: Sequence[FrozenNode]) -> Counter[str]:
    return Counter(base_op_type(node.op_type) for node in nodes)
