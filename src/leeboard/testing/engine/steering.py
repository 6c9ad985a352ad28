"""Drawing recipes, more and more of them near the graphs that the pass has changed."""

import random
from collections.abc import Hashable, Sequence
from dataclasses import replace

from leeboard.errors import LeeboardError
from leeboard.graph.frozen import FrozenModel, FrozenNode
from leeboard.ops.registry import base_op_type
from leeboard.testing.engine.hints import Hints
from leeboard.testing.generate.assemble import Built, build
from leeboard.testing.generate.catalog import idioms_of, known_makers, makers_of
from leeboard.testing.generate.makers.schema import maker_from_schema
from leeboard.testing.generate.makers.structure import ECHO
from leeboard.testing.generate.space import TRAITS, Dialect, Maker, Recipe, Space, Step
from leeboard.testing.generate.tape import TAPE_LENGTH

_DTYPE_WEIGHTS = {"float32": 56, "float16": 11, "float64": 9, "int64": 12, "int32": 5, "uint8": 4}
# Words in a pass's code that make a trait likelier.
_TRAIT_WORDS = {
    "datatypes": r"(?i)datatype|annotation|is_integer",
    "layouts": r"(?i)layout",
    "subgraphs": r"^(If|Loop|GRAPHS?|then_branch)$",
    "dynamic-dims": r"dim_param|(?i:batch_?size)",
    "constant-nodes": r"^Constant$",
    "forks": r"(?i)fork|consumers|successors",
}
_HARDWARE_WORDS = r"fpgadataflow|^(PE|SIMD|HARDWARE_DOMAIN|HardwareOp|\w+_streams)$|stream_width"
_MOST_STEPS = 8
_ATTEMPTS = 300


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
            trait: max(odds, 0.6 * hints.mentions(_TRAIT_WORDS.get(trait, "^$^")))
            for trait, odds in TRAITS.items()
            if trait in space.traits
        }
        # One recipe for each kind of change that the pass has made.
        self._seeds: dict[Hashable, tuple[Recipe, Built]] = {}

    def draw(self) -> tuple[Recipe, Built]:
        for _ in range(_ATTEMPTS if self._pools else 0):
            vary = self._seeds and self._rng.random() < 0.55
            recipe = self._vary() if vary else self._fresh()
            if built := build(self.space, recipe):
                return recipe, built
        raise LeeboardError(
            "no graph can be made of the ops, types and ranks that were asked for", "allow more"
        )

    def learn(self, recipe: Recipe, built: Built, after: FrozenModel) -> None:
        """The pass changed this graph into `after`."""
        old, new = built.model.graph.nodes, after.graph.nodes
        gone, come = _missing(old, new), _missing(new, old)
        effect = (gone, come, len(new) > len(old))
        if effect not in self._seeds or self._rng.random() < 0.3:
            self._seeds[effect] = recipe, built
        if len(gone) <= 3 and len(gone) < len({node.op_type for node in old}):
            for op_type in gone & self._interest.keys():
                self._interest[op_type] = min(self._interest[op_type] + 0.1, 2.0)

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
        for _ in range(rng.choice((1, 2, 2, 3, 3, 4, 5))):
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
        if before and kind < 0.18:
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
        recipe, built = self._rng.choice(list(self._seeds.values()))
        steps = [(step, used) for step, used in zip(recipe.steps, built.used) if used]
        for _ in range(self._rng.choice((1, 2, 2, 3))):
            recipe = self._vary_whole(recipe)
            self._vary_steps(steps)
        return replace(recipe, steps=tuple(step for step, _ in steps))

    def _vary_whole(self, recipe: Recipe) -> Recipe:
        kind = self._rng.random()
        if kind < 0.15:
            return replace(recipe, dtype=self._dtype())
        if kind < 0.5 and self._odds:
            toggled = self._rng.choices(list(self._odds), list(self._odds.values()))
            return replace(recipe, traits=recipe.traits ^ {*toggled}, tape=self._tape())
        return recipe

    def _vary_steps(self, steps: list[tuple[Step, int]]) -> None:
        rng = self._rng
        kind, place = rng.random(), rng.randrange(len(steps))
        (maker, tape), used = steps[place]
        if kind < 0.35:
            edited = bytearray(tape)
            for _ in range(1 + used // 8):
                edited[rng.randrange(min(used, len(tape)))] = rng.randrange(256)
            steps[place] = Step(maker, bytes(edited)), used
        elif kind < 0.55:
            steps[place] = Step(maker, self._tape()), used
        elif kind < 0.65 and len(steps) > 1:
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


def _missing(nodes: Sequence[FrozenNode], others: Sequence[FrozenNode]) -> frozenset[str]:
    """The op types of those `nodes` that `others` lacks, whatever the nodes are named."""
    present = {(node.op_type, node.domain, node.inputs, node.outputs) for node in others}
    return frozenset(
        base_op_type(node.op_type)
        for node in nodes
        if (node.op_type, node.domain, node.inputs, node.outputs) not in present
    )
