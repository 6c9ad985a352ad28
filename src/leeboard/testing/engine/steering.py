"""Drawing recipes, more and more of them near the graphs that the pass has changed."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from leeboard.errors import LeeboardError
from leeboard.graph.frozen import FrozenModel, FrozenNode
from leeboard.ops.registry import base_op_type
from leeboard.testing.engine.coverage import Coverage, Profile
from leeboard.testing.engine.hints import Hints
from leeboard.testing.engine.marks import Fatigue, structure_of
from leeboard.testing.engine.tour import Tour
from leeboard.testing.generate.assemble import Built, build
from leeboard.testing.generate.catalog import idioms_of, known_makers, makers_of
from leeboard.testing.generate.makers.schema import maker_from_schema
from leeboard.testing.generate.makers.structure import ECHO
from leeboard.testing.generate.space import TRAITS, UNTIDY, Dialect, Maker, Recipe, Space, Step
from leeboard.testing.generate.tape import TAPE_LENGTH

_DTYPE_WEIGHTS = {"float32": 56, "float16": 11, "float64": 9, "int64": 12, "int32": 5, "uint8": 4}
# Words in a pass's code that make a trait likelier.
_TRAIT_WORDS = {
    "datatypes": r"(?i)datatype|annotation|integer_|_integer",
    "layouts": r"(?i)layout",
    "subgraphs": r"^(If|Loop|GRAPHS?|then_branch)$",
    "dynamic-dims": r"dim_param|(?i:batch_?size)",
    "constant-nodes": r"^Constant$",
    "forks": r"(?i)fork|consumers|successors",
}
_HARDWARE_WORDS = r"fpgadataflow|^(PE|SIMD|HARDWARE_DOMAIN|HardwareOp|\w+_streams)$|stream_width"
# The tour's graphs have these, where they are likely for the pass, and no other trait.
_PLAIN_TRAITS = ("broadcasting", "datatypes", "layouts")
_MOST_STEPS = 8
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
        self._hints = hints
        known = {each.op_type for each in (*known_makers().values(), *space.extra)}
        unknown = sorted({*(w for w in hints.words if hints.interest(w) > 0.3), *(space.ops or ())})
        found = [
            maker_from_schema(word) for word in unknown if word not in known and word.isalnum()
        ]
        self.space = replace(
            space,
            extra=(*space.extra, *filter(None, found)),
            favoured=space.favoured | hints.favoured,
            names=tuple(word for word in hints.arguments[:4] if word not in known),
        )
        self._pools = {
            each: pool for each in space.dialects if (pool := makers_of(self.space, each))
        }
        self._idioms = {dialect: idioms_of(pool) for dialect, pool in self._pools.items()}
        ops = {each.op_type for pool in self._pools.values() for each in pool}
        self._interest = {op: hints.interest(op) for op in sorted(ops)}
        self._interest |= {each.op_type: 1.0 for each in space.extra}
        self.named_ops = frozenset(op for op, interest in self._interest.items() if interest)
        self._dialect_weights = [self._dialect_weight(dialect) for dialect in self._pools]
        self._odds = {
            trait: max(odds, 0.6 * (trait in _TRAIT_WORDS and hints.mentions(_TRAIT_WORDS[trait])))
            for trait, odds in TRAITS.items()
            if trait in space.traits
        }
        if "dynamic-dims" in self._odds and hints.interest("Shape") == 1:
            self._odds["dynamic-dims"] = 0.5
        self._coverage, self._fatigue = Coverage(self._interest), Fatigue()
        self._edits_nodes = False
        # A pass with much code is slow to run, so more choosing pays.
        self._candidates = min(4 + len(hints.words) // 60, 12)
        # For each op that the pass has removed or changed, a recipe in which it did.
        self._seeds: dict[str, _Seed] = {}
        makers = {each.name: each for pool in self._pools.values() for each in pool}
        self._tour = Tour(list(makers.values()), self._interest, self._rng)
        self._draws = 0

    def draw(self) -> Draw:
        """Every other graph is from the tour, while that lasts."""
        self._draws += 1
        return (self._toured() if self._draws % 2 else None) or self._roamed()

    def _toured(self) -> Draw | None:
        if (stop := self._tour.next_stop(has_fired=bool(self._seeds))) is None:
            return None
        traits = frozenset(each for each in _PLAIN_TRAITS if self._odds.get(each, 0) > 0.5)
        recipes = (
            Recipe(
                tuple(Step(each, self._tape()) for each in stop), "float32", traits, self._tape()
            )
            for _ in range(self._candidates)
        )
        whole = [each for each in map(self._made, recipes) if each and all(each.built.used)]
        drawn = max(whole, key=self._promise, default=None)
        if drawn:
            self._tour.visited(stop, drawn.built.model.graph)
        return drawn

    def _roamed(self) -> Draw:
        """The most promising of a few graphs: all new, or all near one that the pass changed."""
        vary = self._seeds and self._rng.random() < 0.5
        # Untidy graphs look new, and would win every time; so all candidates are equally tidy.
        untidy = {t for t, odds in self._odds.items() if t in UNTIDY and self._rng.random() < odds}
        inherited = UNTIDY if vary and self._rng.random() < 0.25 else frozenset()
        recipes = (self._vary() if vary else self._fresh() for _ in range(_ATTEMPTS))
        made = (
            self._made(replace(each, traits=each.traits - (UNTIDY - inherited) | untidy))
            for each in recipes
        )
        candidates = list(islice(filter(None, made), self._candidates)) if self._pools else []
        if not candidates:
            raise LeeboardError(
                "no graph can be made of the ops, types and ranks that were asked for", "allow more"
            )
        return max(candidates, key=self._promise)

    def learn(self, drawn: Draw, after: FrozenModel | None, failed: bool) -> None:
        """`after` is what the pass made of the graph, if it changed it."""
        self._fatigue.record(drawn.marks, failed)
        old = drawn.built.model.graph.nodes
        if after is None:
            self._coverage.record(drawn.profiles, ())
            return
        changed = _missing(old, after.graph.nodes)
        self._edits_nodes |= bool(changed)
        # A failure does not count as a success: more of the same would hide what lies behind it.
        succeeded = () if failed else changed if self._edits_nodes else old
        self._coverage.record(drawn.profiles, succeeded)
        kinds = [_op_types(nodes) for nodes in (old, after.graph.nodes, changed)]
        touched = sorted(kinds[0] - kinds[1]) or sorted(kinds[2])
        for op_type in touched or [""]:
            # Near a graph that failed lies mostly the same fault, so one that did not is better.
            known = self._seeds.get(op_type)
            if known is None or known.failed or (not failed and self._rng.random() < 0.4):
                self._seeds[op_type] = _Seed(drawn.recipe, drawn.built, failed)
        if len(touched) <= 3 and len(touched) < len(kinds[0]):
            for op_type in self._interest.keys() & touched:
                self._interest[op_type] = min(self._interest[op_type] + 0.1, 1.0)

    def _made(self, recipe: Recipe) -> Draw | None:
        if (built := build(self.space, recipe)) is None:
            return None
        marks = structure_of(built.model) | recipe.traits & {"omitted-defaults", "other-opsets"}
        return Draw(recipe, built, marks, self._coverage.profile(built.model.graph))

    def _promise(self, drawn: Draw) -> float:
        return self._coverage.score(drawn.profiles) * (
            0.2 if self._fatigue.is_worn(drawn.marks) else 1
        )

    def _dialect_weight(self, dialect: Dialect) -> float:
        def named(wanted: Dialect) -> float:
            makers = [each for each in known_makers().values() if each.dialect == wanted]
            return max(self._hints.interest(each.op_type) for each in makers)

        hardware = max(named("hardware"), self._hints.mentions(_HARDWARE_WORDS))
        if dialect == "hardware":
            return 8 * hardware or (0.01 if self.named_ops else 0.2)
        quantised = named("qonnx") + 0.5 * self._hints.mentions(_TRAIT_WORDS["datatypes"])
        return 1.0 if dialect == "onnx" else 0.25 + quantised

    def _fresh(self) -> Recipe:
        rng = self._rng
        dialect = rng.choices(list(self._pools), self._dialect_weights)[0]
        # Some passes act only on graphs that are made of their ops alone.
        focus = rng.choice((0.3, 0.6, 0.6, 0.95))
        traits = frozenset(trait for trait, odds in self._odds.items() if rng.random() < odds)
        makers: list[Maker] = []
        for _ in range(rng.choice((1, 1, 2, 2, 2, 3, 3, 4))):
            makers += self._next(dialect, makers, focus)
        flow = [each for each in self._pools[dialect] if each.op_type in ("If", "Loop")]
        if "subgraphs" in traits and flow:
            makers.append(rng.choices(flow, [each.weight for each in flow])[0])
        steps = tuple(Step(each, self._tape()) for each in makers[-_MOST_STEPS:])
        dtype = "float32" if dialect != "onnx" and rng.random() < 0.8 else self._dtype()
        return Recipe(steps, dtype, traits, self._tape())

    def _next(self, dialect: Dialect, before: Sequence[Maker], focus: float) -> Sequence[Maker]:
        rng, pool = self._rng, self._pools[dialect]
        kind = rng.random()
        if before and kind < 0.22:
            return [before[-1] if kind < 0.1 else ECHO]
        focused = rng.random() < focus
        if kind > 0.75 and len(before) < 3 and (idioms := self._idioms[dialect]):
            scores = [
                sum(self._interest[each.op_type] for each in run) / len(run) for run in idioms
            ]
            weights = [score**2 for score in scores] if focused and any(scores) else None
            return rng.choices(idioms, weights)[0]
        weights = [self._interest[each.op_type] * each.weight**0.5 for each in pool]
        return rng.choices(pool, weights if focused and any(weights) else [m.weight for m in pool])

    def _vary(self) -> Recipe:
        # An op that is changed only because its neighbour was is of less interest.
        weights = [max(self._interest.get(op, 0), 0.05) for op in self._seeds]
        op_type = self._rng.choices(list(self._seeds), weights)[0]
        recipe, built, _ = self._seeds[op_type]
        steps = [(step, used) for step, used in zip(recipe.steps, built.used) if used]
        for _ in range(self._rng.choice((1, 2, 2, 3))):
            recipe = self._vary_whole(recipe)
            self._vary_steps(steps, op_type)
        return replace(recipe, steps=tuple(step for step, _ in steps))

    def _vary_whole(self, recipe: Recipe) -> Recipe:
        kind = self._rng.random()
        if kind < 0.15:
            return replace(recipe, dtype=self._dtype())
        if kind < 0.5 and self._odds:
            toggled = self._rng.choices(list(self._odds), list(self._odds.values()))
            return replace(recipe, traits=recipe.traits ^ {*toggled}, tape=self._tape())
        return recipe

    def _vary_steps(self, steps: list[tuple[Step, int]], op_type: str) -> None:
        rng = self._rng
        weights = [3 if step.maker.op_type == op_type else 1 for step, _ in steps]
        kind, place = rng.random(), rng.choices(range(len(steps)), weights)[0]
        (maker, tape), used = steps[place]
        if kind < 0.35:
            edited = bytearray(tape)
            for _ in range(1 + used // 8):
                edited[rng.randrange(min(used, len(tape)))] = rng.randrange(256)
            steps[place] = Step(maker, bytes(edited)), used
        elif kind < (0.55 if self.named_ops else 0.4):
            steps[place] = Step(maker, self._tape()), used
        elif kind < 0.6 and maker.op_type and not self.named_ops:
            # A pass that names no op reacts to structure, which is then tried with other ops.
            pool = self._pools.get(maker.dialect) or [maker]
            other = rng.choices(pool, [each.weight for each in pool])[0]
            steps[place] = Step(other, self._tape()), TAPE_LENGTH // 3
        elif kind < 0.68 and len(steps) > 1:
            del steps[place]
        elif kind < 0.9 and len(steps) < _MOST_STEPS:
            present = {step.maker.dialect for step, _ in steps}
            dialects = [each for each in self._pools if each in present] or list(self._pools)
            place = rng.choice((place, place + 1, len(steps)))
            added = self._next(dialects[-1], [step.maker for step, _ in steps[:place]], 0.4)
            steps[place:place] = [(Step(each, self._tape()), TAPE_LENGTH // 3) for each in added]

    def _dtype(self) -> str:
        dtypes = self.space.dtypes
        liked = self.space.favoured - {"float32", "int64"}
        weights = [_DTYPE_WEIGHTS.get(each, 2) * (3 if each in liked else 1) for each in dtypes]
        return self._rng.choices(dtypes, weights)[0]

    def _tape(self) -> bytes:
        return self._rng.randbytes(TAPE_LENGTH)


def _missing(nodes: Sequence[FrozenNode], others: Sequence[FrozenNode]) -> list[FrozenNode]:
    """Those of `nodes` that `others` lacks, whatever the nodes are named."""
    present = {(node.op_type, node.domain, node.inputs, node.outputs) for node in others}
    return [n for n in nodes if (n.op_type, n.domain, n.inputs, n.outputs) not in present]


def _op_types(nodes: Sequence[FrozenNode]) -> Counter[str]:
    return Counter(base_op_type(node.op_type) for node in nodes)
