"""Making a failing graph as small as it can be while it fails in the same way."""

import time
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace

from leeboard.diagnostics.finding import Finding, at_least
from leeboard.graph.frozen import FrozenModel
from leeboard.graph.likeness import fingerprint
from leeboard.invariants.engine import inspect
from leeboard.invariants.snapshot import Snapshot
from leeboard.search.generate.assemble import build
from leeboard.search.generate.catalog import known_makers
from leeboard.search.generate.space import Recipe, Space, Step
from leeboard.search.judge.judge import REPEAT_RULES, Judge
from leeboard.search.reduce.edits import smaller_models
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
        return kind_of(self.finding)

    @property
    def size(self) -> tuple[int, ...]:
        return _size(self.before)


def kind_of(finding: Finding) -> Hashable:
    """Crashes at different lines, or with different exceptions, are different faults."""
    raised = finding.message.partition(":")[0]
    crash = finding.rule == "pass-crashed" and (finding.source, raised)
    return finding.rule, finding.severity, crash


class Shrinker:
    """It stops trying at `deadline`, in `time.process_time()`'s seconds."""

    def __init__(self, judge: Judge, space: Space, deadline: float) -> None:
        self._judge, self._space, self.deadline = judge, space, deadline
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
                for start in range(0, self._used(case, index), length):
                    assert case.recipe is not None
                    zeroed = _zeroed(case.recipe, index, start, length)
                    case = self._first(case, iter([zeroed])) or case
        return self.by_steps(case)

    def by_nodes(self, case: Case) -> Case:
        """Edit the graph itself, which also works for one that has no recipe."""
        flaws = _flaws(case.before)
        while True:
            for model in smaller_models(case.before):
                if time.process_time() > self.deadline:
                    return case
                found = self._fails(case, model) if _size(model) < case.size else None
                if found and _flaws(model) <= flaws:
                    case = found
                    break
            else:
                return case

    def _used(self, case: Case, index: int) -> int:
        built = build(self._space, case.recipe) if case.recipe else None
        return built.used[index] if built else 0

    def _first(self, case: Case, recipes: Iterator[Recipe]) -> Case | None:
        for recipe in recipes:
            if time.process_time() > self.deadline:
                break
            built = build(self._space, recipe) if recipe != case.recipe else None
            if built and built.model == case.before:
                return replace(case, recipe=recipe)
            if (
                built
                and _size(built.model) <= case.size
                and (found := self._fails(case, built.model))
            ):
                return replace(found, recipe=recipe)
        return None

    def _fails(self, case: Case, model: FrozenModel) -> Case | None:
        # With a structure that the case lacks, it could be another fault of the same rule.
        if new_structure(model, case.before):
            return None
        key = case.kind, fingerprint(model)
        if key not in self._tried:
            verdict = self._judge.judge(model, repeat=case.finding.rule in REPEAT_RULES)
            same = [each for each in verdict.findings if kind_of(each) == case.kind]
            self._tried[key] = Case(same[0], model, verdict.after) if same else None
        return self._tried[key]


def _fewer(recipe: Recipe) -> Iterator[Recipe]:
    steps = recipe.steps
    for index in reversed(range(len(steps))):
        yield replace(recipe, steps=steps[:index] + steps[index + 1 :])
    yield replace(recipe, traits=frozenset())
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


def _flaws(model: FrozenModel) -> set[str]:
    return {each.rule for each in at_least(inspect(Snapshot(model)), "warning")}
