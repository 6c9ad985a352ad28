"""Drawing graphs, more and more of them near those that reach furthest into the pass."""

import random
from collections import Counter, deque
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from leeboard.diagnostics.finding import at_least
from leeboard.graph.frozen import FrozenModel, FrozenNode
from leeboard.isolation.own_code import Line
from leeboard.ops.registry import base_op_type
from leeboard.search.generate.assemble import Built, build
from leeboard.search.generate.space import UNTIDY, NoGraphError, Recipe, Space
from leeboard.search.judge.judge import Verdict
from leeboard.search.judge.unusual import unusual_traits
from leeboard.search.steer.corpus import Corpus, Draw
from leeboard.search.steer.coverage import Coverage
from leeboard.search.steer.hints import Hints
from leeboard.search.steer.marks import FailureRates, structure_of
from leeboard.search.steer.plain_graphs import Chain, PlainGraphs
from leeboard.search.steer.recipes import RecipeWriter
from leeboard.search.steer.regions import regions_of
from leeboard.search.steer.sites import changed_nodes, gone_nodes, sites_of
from leeboard.search.steer.varying import Varier

_ATTEMPTS = 300
# Several new graphs are made for each that is judged, and the most promising is taken.
_CANDIDATES, _MANY_CANDIDATES = 2, 5
# Of the graphs that are not plain, the shares that are edits of a known one, and that are its
# recipe with other choices. The rest are new.
_EDITED, _REWRITTEN = 0.62, 0.2
# The share of the graphs that may have what the pass's kind of flow never produces.
_UNUSUAL = 0.25
# The first few graphs that the pass changes soundly, and as many that it changes wrongly, are each
# tried in these element types too.
_RETYPED_GRAPHS, _OTHER_DTYPES = 3, ("float16", "float64", "int64")


class Sampler:
    """The source of a search's graphs. The same seed, hints and verdicts give the same ones.

    Most graphs have none of the `unusual` traits. Those that reach the lines in `focus` are varied
    most.
    """

    def __init__(
        self,
        space: Space,
        hints: Hints,
        seed: int,
        unusual: frozenset[str] = frozenset(),
        focus: Collection[Line] = (),
    ) -> None:
        self._rng = random.Random(seed)
        self._writer = RecipeWriter(space, hints, self._rng, unusual)
        self.space, self.named_ops = self._writer.space, self._writer.named_ops
        self._interest, self._unusual = self._writer.interest, unusual
        self._coverage, self._failures = Coverage(self._interest), FailureRates()
        self._corpus, self._varier = Corpus(self._rng, focus), Varier(self.space, self._rng)
        self._plain = PlainGraphs(
            self._writer.makers,
            self._interest,
            self._rng,
            space.is_flow,
            self._writer.dialects or space.dialects,
        )
        self._edits_nodes = False
        self._draws = 0
        self._retyped: deque[Recipe] = deque()
        self._retyped_by_failure: Counter[bool] = Counter()

    def draw(self) -> Draw:
        """The next graph: a plain one at every second or third turn while new ones last, and then
        at every sixth.
        """
        while self._retyped:
            if drawn := self._made(self._retyped.popleft()):
                return drawn
        self._draws += 1
        chain = (
            self._plain.next_chain() if self._draws % (2 + self._corpus.has_fired) == 1 else None
        )
        if chain is None and self._draws % (6 if self._corpus.has_fired else 3) == 1:
            chain = self._plain.next_revisit()
        return (chain and self._from_chain(chain)) or self._at_random()

    def given(self, model: FrozenModel, verdict: Verdict) -> None:
        """Learn from a user's model. One that is too large to vary gives its changed regions."""
        after = verdict.after if verdict.outcome == "fired" else None
        changed = changed_nodes(model.graph, after.graph) if after else []
        named = [n for n in model.graph.nodes if self._interest.get(base_op_type(n.op_type)) == 1]
        for region in regions_of(model, changed or named or (model.graph.nodes if after else [])):
            self.learn(self._drawn(Recipe((), start=region), Built(region, ())), verdict)

    def _from_chain(self, chain: Chain) -> Draw | None:
        # A pass that names many ops has few turns for each, and choosing well is worth its cost.
        count = _MANY_CANDIDATES if self._writer.is_broad else 1 if chain[1:] else _CANDIDATES
        made = (self._made(self._writer.plain(chain)) for _ in range(4 + count))
        whole = (each for each in made if each and all(each.built.used))
        fed = (each for each in whole if each.built.model.graph.fed_inputs)
        drawn = max(islice(fed, count), key=self._score, default=None)
        if drawn:
            self._plain.visited(chain, drawn.built.model.graph)
        return drawn

    def _at_random(self) -> Draw:
        kind = self._rng.random() if self._corpus else 1.0
        # Until the pass fires, a graph that nearly matches is worth less than a new one.
        kind *= 1 if self._corpus.has_fired else 1.6
        is_ordinary = self._rng.random() > _UNUSUAL
        seed = self._corpus.pick() if kind < _EDITED + _REWRITTEN else None
        if seed and (kind < _EDITED or seed.recipe.start):
            barred = self._unusual if is_ordinary else frozenset()
            tries = (self._varier.varied(seed, barred) for _ in range(1 + self._draws % 2))
            if edits := [self._drawn(*each) for each in tries if each]:
                return max(edits, key=self._score) if edits[1:] else edits[0]
        # Untidy graphs look new, and would win every time; so all candidates are equally tidy.
        untidy = set() if is_ordinary and self._unusual else self._writer.untidy_traits()
        inherited = UNTIDY if seed and self._rng.random() < 0.25 else frozenset()
        recipes = (
            replace(each, traits=each.traits - (UNTIDY - inherited) | untidy)
            for each in islice(self._recipes(seed), _ATTEMPTS)
        )
        made = map(self._made, map(self._writer.ordinary, recipes) if is_ordinary else recipes)
        candidates = list(islice(filter(None, made), 1 if self.space.is_flow else _CANDIDATES))
        if not candidates:
            raise NoGraphError
        return max(candidates, key=self._score) if candidates[1:] else candidates[0]

    def _recipes(self, seed: Draw | None) -> Iterator[Recipe]:
        for _ in range(20) if seed and any(seed.built.used) else ():
            assert seed is not None
            sites = map(seed.built.model.graph.producers.get, seed.sites)
            op_types = [base_op_type(node.op_type) for node in sites if node] or [""]
            yield self._writer.varied(seed.recipe, seed.built, self._rng.choice(op_types))
        while True:
            yield self._writer.fresh()

    def learn(self, drawn: Draw, verdict: Verdict) -> None:
        refused, model = verdict.outcome == "refused", drawn.built.model
        failed = drawn.failed = refused or bool(at_least(verdict.findings, "error"))
        drawn.arcs, drawn.fired = verdict.arcs, verdict.outcome == "fired"
        self._failures.record(drawn.marks, failed)
        if verdict.outcome in ("fired", "crashed"):
            self._plain.fired.add(tuple(step.maker for step in drawn.recipe.steps))
        if drawn.fired and self._retyped_by_failure[failed] < _RETYPED_GRAPHS:
            self._retyped_by_failure[failed] += self._retype(drawn.recipe)
        old, after = model.graph.nodes, verdict.after if drawn.fired else None
        changed = changed_nodes(model.graph, after.graph) if after else []
        named = [node for node in old if self._interest.get(base_op_type(node.op_type), 0) > 0.5]
        drawn.sites = [node.outputs[0] for node in named if node.outputs]
        if after and changed:
            drawn.sites = sites_of(after.graph, changed, drawn.sites)
        self._edits_nodes |= bool(changed)
        # A failure does not count as a success: more of the same would hide what lies behind it.
        succeeded = () if failed or not after else changed if self._edits_nodes else old
        self._coverage.record(drawn.profiles, succeeded, refused=refused)
        features: list[Hashable] = []
        if after:
            # Where a pass names most ops, it names the neighbours that it only rewires too.
            if self._writer.is_broad and succeeded and (gone := gone_nodes(changed, after.graph)):
                succeeded = gone
            kinds = [_op_types(nodes) for nodes in (old, after.graph.nodes, changed)]
            features = [tuple(sorted(kinds[2])[:3])]
            touched = [each for each in drawn.profiles if any(each.node is n for n in succeeded)]
            features += [facet for each in touched if each.node in named for facet in each.facets]
            self._raise_interest(sorted(kinds[0] - kinds[1]) or sorted(kinds[2]), len(kinds[0]))
        if self._corpus.is_new(drawn) or drawn.fired:
            drawn.is_unusual = self._is_unusual(drawn)
            self._corpus.offer(drawn, features)
        self._corpus.count(drawn.arcs)

    def _retype(self, recipe: Recipe) -> bool:
        """Queue the recipe in each other element type that its ops take; False if there is none.

        Left to chance, another type mostly comes with an oddity on which the pass fails first.
        """
        if recipe.start or recipe.dtype != "float32":
            return False
        dtypes = [
            dtype
            for dtype in _OTHER_DTYPES
            if dtype in self.space.dtypes and all(dtype in s.maker.dtypes for s in recipe.steps)
        ]
        self._retyped.extend(replace(recipe, dtype=dtype) for dtype in dtypes)
        return bool(dtypes)

    def _is_unusual(self, drawn: Draw) -> bool:
        if drawn.recipe.start or not self._unusual:
            return bool(drawn.recipe.traits & UNTIDY)
        is_untidy = drawn.recipe.traits & {*UNTIDY, "dynamic-dims"}
        return bool(is_untidy or unusual_traits(drawn.built.model) & self._unusual)

    def _raise_interest(self, touched: list[str], among: int) -> None:
        if len(touched) <= 3 and len(touched) < among:
            for op_type in self._interest.keys() & touched:
                self._interest[op_type] = min(self._interest[op_type] + 0.1, 1.0)

    def _made(self, recipe: Recipe) -> Draw | None:
        built = build(self.space, recipe)
        return built and self._drawn(recipe, built)

    def _drawn(self, recipe: Recipe, built: Built) -> Draw:
        marks = structure_of(built.model) | recipe.traits & {"omitted-defaults", "other-opsets"}
        return Draw(recipe, built, marks, self._coverage.profile(built.model.graph))

    def _score(self, drawn: Draw) -> float:
        score = self._coverage.score(drawn.profiles)
        return 0.2 * score if self._failures.would_repeat(drawn.marks) else score


def _op_types(nodes: Sequence[FrozenNode]) -> Counter[str]:
    return Counter(base_op_type(node.op_type) for node in nodes)
