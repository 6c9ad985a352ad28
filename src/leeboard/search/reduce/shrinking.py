"""Making a failing graph as small as it can be while it fails in the same way."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace

from leeboard.diagnostics.codes.checks import NotEquivalent
from leeboard.diagnostics.finding import Finding
from leeboard.graph.dtypes import is_float
from leeboard.graph.frozen import UNKNOWN, FrozenModel, FrozenNode
from leeboard.graph.likeness import fingerprint
from leeboard.invariants.snapshot import Snapshot
from leeboard.isolation.failures import fault_kind
from leeboard.ops.catalogue import has, kind
from leeboard.ops.traits import Trait
from leeboard.search.budget import Meter
from leeboard.search.generate.assemble import build
from leeboard.search.generate.catalog import known_makers
from leeboard.search.generate.space import Recipe, Space, Step
from leeboard.search.judge.judge import REPEAT_RULES, Judge, Verdict
from leeboard.search.reduce import edits
from leeboard.search.reduce.reducer import Failure, Reducer
from leeboard.search.steer.marks import new_structure


@dataclass(frozen=True)
class Case:
    """A graph on which the pass gave `finding`. One that was not generated has no recipe."""

    finding: Finding
    before: FrozenModel
    after: FrozenModel | None
    recipe: Recipe | None = None

    @property
    def kind(self) -> Hashable:
        return fault_kind(self.finding, with_line=True)

    @property
    def size(self) -> tuple[int, ...]:
        return _size(self.before)

    def among(self, model: FrozenModel, verdict: Verdict) -> "Case | None":
        """The same fault on another graph, if the verdict on that has it."""
        cases = (Case(finding, model, verdict.after) for finding in verdict.findings)
        return next((case for case in cases if case.kind == self.kind), None)


class Shrinker:
    """Shrinks cases by their recipes, and with the reducer, for as long as the `meter` allows.

    No graph is taken that `needs` a further unusual trait.
    """

    def __init__(
        self,
        judge: Judge,
        space: Space,
        meter: Meter,
        needs: Callable[[FrozenModel], frozenset[str]],
    ) -> None:
        self._judge, self._space, self._meter, self.needs = judge, space, meter, needs
        self._tried: dict[Hashable, Case | None] = {}

    def by_steps(self, case: Case) -> Case:
        """Drop steps and traits from the recipe."""
        while case.recipe and (smaller := self._first(case, _fewer(case.recipe))):
            case = smaller
        return case

    def by_choices(self, case: Case) -> Case:
        """Make sizes, attributes and values plain, by zeroing runs of each step's tape."""
        for length in (64, 4, 1):
            for index in range(len(case.recipe.steps) if case.recipe else 0):
                built = case.recipe and build(self._space, case.recipe)
                for start in range(0, built.used[index] if built else 0, length):
                    assert case.recipe is not None
                    zeroed = _zeroed(case.recipe, index, start, length)
                    case = self._first(case, [zeroed]) or case
        return self.by_steps(case)

    def by_nodes(self, case: Case) -> Case:
        """Edit the graph itself, which also works for one that has no recipe."""

        def failures(model: FrozenModel, failure: Failure) -> list[Failure]:
            return [failure] if self._fails(case, model) else []

        start = Snapshot(case.before)
        reducer = Reducer(start, Failure(case.kind, ""), failures, self.is_late, _is_faithful)
        reducer.run(edits.FOR_SEARCH)
        return case if reducer.best is start else self._fails(case, reducer.best.model) or case

    def is_late(self) -> bool:
        return not self._meter.may_shrink()

    def _first(self, case: Case, recipes: Iterable[Recipe]) -> Case | None:
        for recipe in recipes:
            if self.is_late():
                break
            built = build(self._space, recipe) if recipe != case.recipe else None
            self._meter.spend_on_drawing()
            if built is None:
                continue
            if built.model == case.before:
                return replace(case, recipe=recipe)
            # With a structure that the case lacks, it could be another fault of the same rule.
            fits = _size(built.model) <= case.size and not new_structure(built.model, case.before)
            if fits and (found := self._fails(case, built.model)):
                return replace(found, recipe=recipe)
        return None

    def _fails(self, case: Case, model: FrozenModel) -> Case | None:
        key = case.kind, fingerprint(model)
        if not self.needs(model) <= self.needs(case.before):
            return None
        if key not in self._tried:
            rule = case.finding.rule
            verdict = self._judge.judge(
                model, repeat=rule in REPEAT_RULES, prove=rule == NotEquivalent.name
            )
            self._meter.spend(verdict.work)
            self._tried[key] = case.among(model, verdict)
        return self._tried[key]


def _fewer(recipe: Recipe) -> Iterator[Recipe]:
    steps, changes = recipe.steps, recipe.edits
    for index in reversed(range(len(changes))):
        yield replace(recipe, edits=changes[:index] + changes[index + 1 :])
    if recipe.start:
        return
    for index in reversed(range(len(steps))):
        yield replace(recipe, steps=steps[:index] + steps[index + 1 :])
    yield replace(recipe, traits=recipe.traits & {"layouts"})
    for trait in sorted(recipe.traits):
        yield replace(recipe, traits=recipe.traits - {trait})
    yield replace(recipe, dtype="float32")
    yield replace(recipe, tape=b"")
    plain = Step(known_makers()["Relu"], b"")
    for index in range(len(steps)):
        yield replace(recipe, steps=(*steps[:index], plain, *steps[index + 1 :]))


def _zeroed(recipe: Recipe, index: int, start: int, length: int) -> Recipe:
    maker, tape = recipe.steps[index]
    step = Step(maker, (tape[:start] + bytes(length) + tape[start + length :])[: len(tape)])
    return replace(recipe, steps=(*recipe.steps[:index], step, *recipe.steps[index + 1 :]))


def _size(model: FrozenModel) -> tuple[int, ...]:
    graph = model.graph
    nodes = sum(len(each.nodes) for each in graph.walk())
    elements = sum(found.size or 8 for found in graph.declared.values())
    # Sizes count only roughly, so that a plainer choice is kept even where it adds a few elements.
    return nodes, len(graph.outputs), bool(graph.annotations), max(elements, 32).bit_length()


def _is_faithful(edited: FrozenModel, best: Snapshot) -> bool:
    """Whether an edit adds no structure, and swaps only free operands, for ones of their type."""
    old = {node.outputs: node for node in best.graph.nodes}
    new = edited.graph
    for node in new.nodes:
        for was, name in zip(old[node.outputs].reads, node.reads):
            is_cut = was in best.graph.producers and was not in new.producers
            if is_cut and was not in new.constants and not _is_free(best, was):
                return False
            if best.types.get(was) != best.types.get(name):
                return False
    return not new_structure(edited, best.model)


def _is_free(snapshot: Snapshot, name: str) -> bool:
    """Whether any values would do for a tensor: it is no shape, index, scale or divisor."""
    graph = snapshot.graph
    for reader in graph.consumers[name]:
        is_plain = has(reader, Trait.EITHER_SIDE) or kind(reader) == "Concat"
        has_parameters = reader.domain or not is_float(snapshot.types.get(name, UNKNOWN).dtype)
        # Abs, then Add, is what makes an operand positive.
        shifts = kind(reader) == "Add" and kind(graph.producers.get(reader.inputs[0])) == "Abs"
        further = graph.consumers.get(reader.outputs[0], ()) if shifts else ()
        for place in (n for n, each in enumerate(reader.inputs) if each == name):
            if (place > 0 and has_parameters and not is_plain) or place > 2:
                return False
            if place == _guarded(reader) or any(_guarded(far) is not None for far in further):
                return False
    return name in snapshot.types


def _guarded(node: FrozenNode) -> int | None:
    """The operand that needs certain values, which a new input would not have."""
    return 0 if has(node, Trait.PARTIAL) else 1 if kind(node) == "Div" else None
