"""Drawing recipes, more and more of them near the graphs that the pass has changed."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

from leeboard.diagnostics.finding import at_least
from leeboard.graph.frozen import FrozenNode
from leeboard.ops.registry import base_op_type
from leeboard.search.generate.assemble import Built, build
from leeboard.search.generate.space import UNTIDY, NoGraphError, Recipe, Space
from leeboard.search.judge.judge import Verdict
from leeboard.search.steer.coverage import Coverage, Profile
from leeboard.search.steer.hints import Hints
from leeboard.search.steer.marks import FailureRates, structure_of
from leeboard.search.steer.plain_graphs import Chain, PlainGraphs
from leeboard.search.steer.recipes import RecipeWriter

_ATTEMPTS = 300


@dataclass
class Draw:
    """A generated graph. `failed` is set once the pass has refused it, or erred on it."""

    recipe: Recipe
    built: Built
    marks: frozenset[str]
    profiles: list[Profile]
    failed: bool = False


class Sampler:
    """The source of a search's graphs. The same seed, hints and verdicts give the same ones."""

    def __init__(self, space: Space, hints: Hints, seed: int) -> None:
        self._rng = random.Random(seed)
        self._writer = RecipeWriter(space, hints, self._rng)
        self.space, self.named_ops = self._writer.space, self._writer.named_ops
        self._interest = self._writer.interest
        self._coverage, self._failures = Coverage(self._interest), FailureRates()
        self._edits_nodes = False
        # A pass with much code is slow to run, so more choosing pays.
        self._candidates = min(4 + len(hints.words) // 60, 12)
        # For each op that the pass has removed or changed, a graph in which it did.
        self._seeds: dict[str, Draw] = {}
        self._plain = PlainGraphs(self._writer.makers, self._interest, self._rng)
        self._draws = 0

    def draw(self) -> Draw:
        """The next graph: every other one is plain while new ones last, and then every fourth."""
        self._draws += 1
        chain = self._plain.next_chain(has_fired=bool(self._seeds)) if self._draws % 2 else None
        if chain is None and self._draws % 4 == 1:
            chain = self._plain.next_revisit()
        return (chain and self._from_chain(chain)) or self._at_random()

    def _from_chain(self, chain: Chain) -> Draw | None:
        recipes = (self._writer.plain(chain) for _ in range(self._candidates))
        whole = [each for each in map(self._made, recipes) if each and all(each.built.used)]
        fed = [each for each in whole if each.built.model.graph.fed_inputs]
        drawn = max(fed or whole, key=self._score, default=None)
        if drawn:
            self._plain.visited(chain, drawn.built.model.graph)
        return drawn

    def _at_random(self) -> Draw:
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
        return max(candidates, key=self._score)

    def _varied(self) -> Recipe:
        # An op that is changed only because its neighbour was is of less interest.
        weights = [max(self._interest.get(op, 0), 0.05) for op in self._seeds]
        op_type = self._rng.choices(list(self._seeds), weights)[0]
        seed = self._seeds[op_type]
        return self._writer.varied(seed.recipe, seed.built, op_type)

    def learn(self, drawn: Draw, verdict: Verdict) -> None:
        refused = verdict.outcome == "refused"
        failed = drawn.failed = refused or bool(at_least(verdict.findings, "error"))
        self._failures.record(drawn.marks, failed)
        if verdict.outcome in ("fired", "crashed"):
            self._plain.fired.add(tuple(step.maker for step in drawn.recipe.steps))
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
        for op_type in touched or [""]:
            known = self._seeds.get(op_type)
            if known is None or self._replaces(drawn, known):
                self._seeds[op_type] = drawn
        if len(touched) <= 3 and len(touched) < len(kinds[0]):
            for op_type in self._interest.keys() & touched:
                self._interest[op_type] = min(self._interest[op_type] + 0.1, 1.0)

    def _replaces(self, new: Draw, old: Draw) -> bool:
        """Whether to vary `new` from now on. A graph that did not fail is better, as near one that
        did lies mostly the same fault; so is a small one, as more changes fall on its match.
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

    def _score(self, drawn: Draw) -> float:
        score = self._coverage.score(drawn.profiles)
        return 0.2 * score if self._failures.would_repeat(drawn.marks) else score


def _missing(nodes: Sequence[FrozenNode], others: Sequence[FrozenNode]) -> list[FrozenNode]:
    """Those of `nodes` that `others` lacks, whatever the nodes are named."""
    present = {(node.op_type, node.domain, node.inputs, node.outputs) for node in others}
    return [n for n in nodes if (n.op_type, n.domain, n.inputs, n.outputs) not in present]


def _op_types(nodes: Sequence[FrozenNode]) -> Counter[str]:
    return Counter(base_op_type(node.op_type) for node in nodes)
