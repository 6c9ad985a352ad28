"""Writing recipes at random, with the odds that a pass's code suggests."""

import random
from collections.abc import Sequence
from dataclasses import replace

from leeboard.search.generate.assemble import Built
from leeboard.search.generate.catalog import idioms_of, known_makers, makers_of
from leeboard.search.generate.makers.schema import maker_from_schema
from leeboard.search.generate.makers.structure import ECHO, TWIN
from leeboard.search.generate.space import (
    TRAITS,
    UNTIDY,
    Dialect,
    Maker,
    NoGraphError,
    Recipe,
    Space,
    Step,
)
from leeboard.search.generate.tape import TAPE_LENGTH
from leeboard.search.steer.hints import Hints

_DTYPE_WEIGHTS = {"float32": 56, "float16": 11, "float64": 9, "int64": 12, "int32": 5, "uint8": 4}
# Words in a pass's code that make a trait likelier.
_TRAIT_WORDS = {
    "datatypes": r"(?i)datatype|annotation|integer_|_integer",
    "layouts": r"(?i)layout",
    "subgraphs": r"^(If|Loop|GRAPHS?|then_branch)$",
    "dynamic-dims": r"dim_param|(?i:batch_?size)",
    "constant-nodes": r"^Constant$",
    "old-domains": r"^onnx\.brevitas$",
    "unmatched-widths": r"(?i)stream_width|WidthConverter",
    "forks": r"(?i)fork|consumers|successors",
}
_HARDWARE_WORDS = (
    r"fpgadataflow|^(PE|SIMD|HARDWARE_DOMAIN|is_hardware|HardwareOp|\w+_streams)$|stream_width"
)
# Plain graphs have these, where they are likely for the pass, and no other trait.
_PLAIN_TRAITS = ("broadcasting", "datatypes", "layouts", "unmatched-widths")
_MOST_STEPS = 8
_FEW_OPS = 10
# In a flow, nearly every graph has these.
_FLOW_ODDS = {"datatypes": 0.8, "layouts": 0.9, "broadcasting": 0.9}
# The trait of a recipe that gives a graph an unusual trait of another name.
_MADE_BY = {
    "rank-0": "odd-ranks",
    "unfolded-constants": "constant-nodes",
    "batches": "dynamic-dims",
}


class RecipeWriter:
    """A source of recipes. `interest` is by op type, and may be raised as the search goes on."""

    def __init__(
        self, space: Space, hints: Hints, rng: random.Random, unusual: frozenset[str]
    ) -> None:
        self._rng = rng
        self._unusual = unusual | {_MADE_BY[each] for each in unusual & _MADE_BY.keys()}
        self.space = _widened(space, hints)
        self._pools = {
            each: pool for each in space.dialects if (pool := makers_of(self.space, each))
        }
        if not self._pools:
            raise NoGraphError
        self._idioms = {dialect: idioms_of(pool) for dialect, pool in self._pools.items()}
        self.makers = list({m.name: m for pool in self._pools.values() for m in pool}.values())
        self.interest = {op: hints.interest(op) for op in sorted(m.op_type for m in self.makers)}
        self.interest |= {each.op_type: 1.0 for each in space.extra}
        self.named_ops = frozenset(op for op, interest in self.interest.items() if interest)
        self.is_broad = sum(each == 1 for each in self.interest.values()) > _FEW_OPS
        self._dialect_weights = [self._dialect_weight(each, hints) for each in self._pools]
        likely = sorted(zip(self._dialect_weights, self._pools), reverse=True)
        self.dialects = [dialect for weight, dialect in likely if weight > 0.1]
        mentioned = {trait for trait, words in _TRAIT_WORDS.items() if hints.mentions(words)}
        self._odds = {
            trait: max(odds, 0.6) if trait in mentioned else odds
            for trait, odds in TRAITS.items()
            if trait in space.traits
        }
        if space.is_flow:
            self._odds |= {trait: n for trait, n in _FLOW_ODDS.items() if trait in self._odds}
        if "dynamic-dims" in self._odds and hints.interest("Shape") == 1:
            self._odds["dynamic-dims"] = 0.5

    def plain(self, makers: Sequence[Maker]) -> Recipe:
        traits = frozenset(each for each in _PLAIN_TRAITS if self._odds.get(each, 0) > 0.5)
        steps = tuple(Step(each, self._tape()) for each in makers)
        shapes = self._odds.keys() & {"batches", "odd-ranks", "odd-operands"}
        # An exporter reads a shape only where it is not static.
        if self.interest.get("Shape") == 1 and any(each.op_type == "Shape" for each in makers):
            shapes |= self._odds.keys() & {"dynamic-dims"}
        return self.ordinary(Recipe(steps, "float32", traits | shapes, self._tape()))

    def ordinary(self, recipe: Recipe) -> Recipe:
        """Without what is unusual for the pass."""
        if not self._unusual:
            return recipe
        dtype = "float32" if "float32" in self.space.dtypes else recipe.dtype
        layouts = self._odds.keys() & {"layouts"} if "missing-layouts" in self._unusual else set()
        return replace(recipe, dtype=dtype, traits=recipe.traits - self._unusual | layouts)

    def untidy_traits(self) -> set[str]:
        return {t for t, odds in self._odds.items() if t in UNTIDY and self._rng.random() < odds}

    def fresh(self) -> Recipe:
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
            return [before[-1] if kind < 0.1 else ECHO if kind < 0.19 else TWIN]
        focused = rng.random() < focus
        if kind > 0.75 and len(before) < 3 and (idioms := self._idioms[dialect]):
            scores = [sum(self.interest[each.op_type] for each in run) / len(run) for run in idioms]
            weights = [score**2 for score in scores] if focused and any(scores) else None
            return rng.choices(idioms, weights)[0]
        weights = [self.interest[each.op_type] * each.weight**0.5 for each in pool]
        return rng.choices(pool, weights if focused and any(weights) else [m.weight for m in pool])

    def varied(self, recipe: Recipe, built: Built, op_type: str) -> Recipe:
        """A recipe near one that gave `built`; the steps that make `op_type` change most."""
        steps = [(step, used) for step, used in zip(recipe.steps, built.used) if used]
        for _ in range(self._rng.choice((1, 2, 2, 3))):
            recipe = self._vary_whole(recipe)
            self._vary_steps(steps, op_type)
        edits = recipe.edits if self._rng.random() < 0.3 else ()
        return replace(recipe, steps=tuple(step for step, _ in steps), edits=edits)

    def _vary_whole(self, recipe: Recipe) -> Recipe:
        kind = self._rng.random()
        if kind < 0.15:
            return replace(recipe, dtype=self._dtype())
        if kind < 0.5 and self._odds:
            toggled = self._rng.choices(
                list(self._odds), [min(n, 1.1 - n) for n in self._odds.values()]
            )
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
        elif kind < (0.55 if self.named_ops and not self.is_broad else 0.4):
            steps[place] = Step(maker, self._tape()), used
        elif kind < 0.6 and maker.op_type and (self.is_broad or not self.named_ops):
            # A pass that names no op, or many, reacts to structure: that is tried with other ops.
            pool = self._pools.get(maker.dialect) or [maker]
            named = [each for each in pool if self.interest[each.op_type] == 1]
            other = rng.choice(named) if named else rng.choices(pool, [m.weight for m in pool])[0]
            # The first bytes choose the operand, whose rank and type the pass has taken.
            steps[place] = Step(other, tape), TAPE_LENGTH // 3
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

    def _dialect_weight(self, dialect: Dialect, hints: Hints) -> float:
        def named(wanted: Dialect) -> float:
            makers = [each for each in known_makers().values() if each.dialect == wanted]
            return max(hints.interest(each.op_type) for each in makers)

        hardware = max(named("hardware"), hints.mentions(_HARDWARE_WORDS))
        if dialect == "hardware":
            return 8 * hardware or (
                0.2
                if not self.named_ops
                else 0
                if self.space.is_flow and len(self._pools) > 1
                else 0.01
            )
        quantised = named("qonnx") + (0.5 if hints.mentions(_TRAIT_WORDS["datatypes"]) else 0)
        return 1.0 if dialect == "onnx" else 0.25 + quantised


def _widened(space: Space, hints: Hints) -> Space:
    """With the standard ops, the values and the tensor names that the pass mentions."""
    known = {each.op_type for each in (*known_makers().values(), *space.extra)}
    wanted = {*(word for word in hints.words if hints.interest(word) > 0.3), *(space.ops or ())}
    found = [maker_from_schema(word) for word in sorted(wanted - known) if word.isalnum()]
    return replace(
        space,
        extra=(*space.extra, *filter(None, found)),
        favoured=space.favoured | hints.favoured,
        names=tuple(word for word in hints.arguments[:4] if word not in known),
    )
