"""Handing out the work on a list of passes, for one version of their code or for two."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from leeboard.isolation.failures import death_finding, is_our_death
from leeboard.isolation.own_code import Line
from leeboard.isolation.workers import Death, Pool
from leeboard.lint.changes import FileChange
from leeboard.lint.comparison import Result, compare
from leeboard.lint.discovery import discover
from leeboard.lint.probes import probe
from leeboard.lint.records import (
    Answer,
    Evidence,
    Graph,
    Listing,
    Order,
    Subject,
    Unloadable,
    graphs_of,
)
from leeboard.lint.trees import Tree
from leeboard.search import Budget

# The base is searched for what was mended, and for graphs that take the branches it has lost.
_BASE_SHARE = 0.3

Task = tuple[Tree, Order]


@dataclass(frozen=True)
class Settings:
    """The search's options. `seconds` of CPU time are for all passes; None is the default each."""

    allow: tuple[str, ...] = ()
    models: tuple[Path, ...] = ()
    seed: int = 0
    examples: int | None = None
    seconds: float | None = None
    strict: bool = False


@dataclass(frozen=True)
class Campaign:
    pool: Pool
    settings: Settings
    progress: Callable[[str], None] = lambda _line: None

    def listings(self, tree: Tree, entries: Sequence[str]) -> list[Listing | Death]:
        return self.pool.map([tree.call(discover, entry) for entry in entries])

    def run(
        self,
        subjects: Sequence[Subject],
        new: Tree,
        old: Tree | None = None,
        changes: Mapping[Path, FileChange] | None = None,
    ) -> list[Result]:
        """`changes` holds the lines that differ in each file of the working tree."""
        searches = [self._search(subject, len(subjects)) for subject in subjects]
        if old is None:
            found = self.answers([(new, order) for order in searches], announce=True)
            return list(map(compare, subjects, found))
        files = (changes or {}).items()
        ours = frozenset((str(file), n) for file, each in files for n in each.new | each.near_new)
        theirs = frozenset(
            (str(old.counterpart(file).resolve()), n)
            for file, each in files
            for n in each.old | each.near_old
        )
        tasks = [(new, _share(order, 1 - _BASE_SHARE, 1, ours)) for order in searches]
        for subject, order in zip(subjects, searches):
            brief = _share(order, _BASE_SHARE, _BASE_SHARE, theirs)
            tasks.append((old, replace(brief, spec=subject.base_spec)))
        found = self.answers(tasks, announce=True)
        pairs = list(zip(found, found[len(subjects) :]))
        results = self._crossed(subjects, pairs, new, old, ours)
        changed = {(str(file), line) for file, each in files for line in each.new}
        return [
            replace(self._located(result, new), changed_lines=result.answer.own_lines & changed)
            for result in results
        ]

    def replay(self, spec: str, graphs: Sequence[Graph] = (), locates: bool = False) -> Order:
        settings, megabytes = self.settings, self.pool.megabytes
        order = Order(spec, settings.allow, megabytes, strict=settings.strict)
        return replace(order, graphs=tuple(graphs), locates=locates)

    def answers(self, tasks: Sequence[Task], announce: bool = False) -> list[Answer]:
        """A task whose worker dies on a graph is done again, with a process for each graph."""
        first: dict[int, Answer | Death] = {}
        for index, found in self.pool.as_completed([t.call(probe, order) for t, order in tasks]):
            first[index] = found
            if announce:
                side = " at the base" if tasks[index][0].exported and len(tasks) > 1 else ""
                self.progress(f"[{len(first)}/{len(tasks)}] {tasks[index][1].spec}{side}")
        deaths = {index: found for index, found in first.items() if isinstance(found, Death)}
        retries = {
            index: tasks[index][0].call(probe, replace(tasks[index][1], fatal=death.note))
            for index, death in deaths.items()
            if death.note
        }
        final = first | dict(zip(retries, self.pool.map(list(retries.values()))))
        return [_settled(order, final[n], deaths.get(n)) for n, (_, order) in enumerate(tasks)]

    def _search(self, subject: Subject, count: int) -> Order:
        settings = self.settings
        seconds = Budget.seconds if settings.seconds is None else settings.seconds / count
        # A recording has a folder for each pass, and what the pass itself was given comes first.
        models = sorted(settings.models, key=lambda file: file.parent.name != subject.name)
        return replace(
            self.replay(subject.spec),
            seed=settings.seed,
            budget=Budget(settings.examples, seconds, work=Budget.work * subject.share),
            models=tuple(models),
        )

    def _crossed(
        self,
        subjects: Sequence[Subject],
        pairs: list[tuple[Answer, Answer]],
        new: Tree,
        old: Tree,
        focus: frozenset[Line],
    ) -> list[Result]:
        """Run the new version on the base's graphs, and then the base on all of the new one's."""
        both = [place for place, (_, theirs) in enumerate(pairs) if not theirs.failure]
        orders = [self.replay(subjects[n].spec, _unseen(pairs[n][1], pairs[n][0])) for n in both]
        replays = self.answers([(new, replace(order, focus=focus)) for order in orders])
        for place, replay in zip(both, replays):
            pairs[place] = _extended(pairs[place][0], replay), pairs[place][1]
        orders = [_for_base(self.replay(subjects[n].base_spec), *pairs[n]) for n in both]
        for place, replay in zip(both, self.answers([(old, order) for order in orders])):
            pairs[place] = pairs[place][0], _extended(pairs[place][1], replay)
        return [compare(subject, *pair) for subject, pair in zip(subjects, pairs)]

    def _located(self, result: Result, tree: Tree) -> Result:
        if not result.unlocated:
            return result
        order = self.replay(result.subject.spec, graphs_of(result.unlocated), locates=True)
        (answer,) = self.answers([(tree, order)])
        more = tuple(_with_line(fault, answer) for fault in result.unlocated)
        return replace(result, new=result.new + more, unlocated=())


def _share(order: Order, of_seconds: float, of_work: float, focus: frozenset[Line]) -> Order:
    assert order.budget is not None
    examples, seconds = order.budget.examples, order.budget.seconds * of_seconds
    budget = replace(order.budget, seconds=seconds, work=order.budget.work * of_work)
    budget = replace(budget, examples=examples and max(round(examples * of_work), 1))
    return replace(order, budget=budget, keeps_observations=True, focus=focus)


def _for_base(order: Order, ours: Answer, theirs: Answer) -> Order:
    """The base is checked in full wherever the new version failed; elsewhere its result will do."""
    failed = [graph for graph, seen in ours.observations.items() if seen.has_failed]
    checked = [*graphs_of(ours.faults), *failed]
    others = [graph for graph in ours.observations if graph not in theirs.observations]
    return replace(order, graphs=(*checked, *others), unchecked=frozenset(others) - {*checked})


def _settled(order: Order, found: Answer | Death, death: Death | None) -> Answer:
    """A death that no single graph brings back, such as a slow leak, is a finding all the same."""
    name = order.spec.partition("(")[0].rpartition(":")[2]
    if isinstance(found, Death) and not (death and death.note):
        if is_our_death(found):
            unchecked = death_finding(found, name)
            return Answer((Evidence(unchecked),), failure=unchecked.message)
        return Answer.failed(Unloadable(order.spec, f"testing {order.spec} {found.detail}"))
    answer = found if isinstance(found, Answer) else Answer()
    if death is None or answer.failure:
        return answer
    finding = death_finding(death, name)
    if any(fault.finding.rule == finding.rule for fault in answer.faults):
        return answer
    return replace(answer, faults=(Evidence(finding, death.note), *answer.faults))


def _unseen(source: Answer, other: Answer) -> list[Graph]:
    unseen = [graph for graph in source.observations if graph not in other.observations]
    return graphs_of(source.faults) + unseen


def _extended(answer: Answer, replay: Answer) -> Answer:
    observations = dict(answer.observations)
    for graph, seen in replay.observations.items():
        known = observations.get(graph)
        observations[graph] = replace(seen, needs=known.needs) if known else seen
    seconds, reached = answer.seconds + replay.seconds, answer.reached | replay.reached
    cut_short = answer.cut_short or replay.cut_short
    return replace(
        answer, observations=observations, seconds=seconds, reached=reached, cut_short=cut_short
    )


def _with_line(fault: Evidence, replay: Answer) -> Evidence:
    seen = replay.observations.get(fault.before or b"")
    if seen is None:
        return fault
    own = seen.own(fault.finding)
    placed = replace(fault.finding, source=own.source, pass_name=own.pass_name, effects=own.effects)
    return replace(fault, finding=placed)
