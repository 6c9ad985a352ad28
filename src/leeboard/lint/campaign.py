"""Handing out the work on a list of passes, for one version of their code or for two."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from leeboard.isolation.failures import death_finding
from leeboard.isolation.workers import Death, Pool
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

# The base is searched only to learn what was mended, so it gets this share of a pass's time.
_BASE_SHARE = 0.25

Task = tuple[Tree, Order]


@dataclass(frozen=True)
class Settings:
    """The search's options. `seconds` of CPU time are for all passes; None is the default each."""

    allow: tuple[str, ...] = ()
    models: tuple[Path, ...] = ()
    seed: int = 0
    examples: int | None = None
    seconds: float | None = None


@dataclass(frozen=True)
class Campaign:
    pool: Pool
    settings: Settings
    progress: Callable[[str], None] = lambda _line: None

    def listings(self, tree: Tree, entries: Sequence[str]) -> list[Listing | Death]:
        return self.pool.map([tree.call(discover, entry) for entry in entries])

    def run(self, subjects: Sequence[Subject], new: Tree, old: Tree | None = None) -> list[Result]:
        searches = [self._search(subject, len(subjects)) for subject in subjects]
        if old is None:
            found = self.answers([(new, order) for order in searches], announce=True)
            return list(map(compare, subjects, found))
        tasks = [(new, _share(order, 1 - _BASE_SHARE, of_examples=1)) for order in searches]
        for subject, order in zip(subjects, searches):
            brief = _share(order, _BASE_SHARE, of_examples=_BASE_SHARE)
            tasks.append((old, replace(brief, spec=subject.base_spec)))
        found = self.answers(tasks, announce=True)
        pairs = list(zip(found, found[len(subjects) :]))
        return [self._located(result, new) for result in self._crossed(subjects, pairs, new, old)]

    def replay(self, spec: str, graphs: Sequence[Graph] = (), locates: bool = False) -> Order:
        allow, megabytes = self.settings.allow, self.pool.megabytes
        return Order(spec, allow, megabytes, graphs=tuple(graphs), locates=locates)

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
        return replace(
            self.replay(subject.spec),
            seed=settings.seed,
            examples=Budget.examples if settings.examples is None else settings.examples,
            seconds=Budget.seconds if settings.seconds is None else settings.seconds / count,
            models=settings.models,
        )

    def _crossed(
        self, subjects: Sequence[Subject], pairs: list[tuple[Answer, Answer]], new: Tree, old: Tree
    ) -> list[Result]:
        """Run each version on the graphs that the other's search kept."""
        tasks: list[Task] = []
        for subject, (ours, theirs) in zip(subjects, pairs):
            if not theirs.failure:
                tasks.append((new, self.replay(subject.spec, _unseen(theirs, ours))))
                tasks.append((old, self.replay(subject.base_spec, _unseen(ours, theirs))))
        replays = iter(self.answers(tasks))
        results = []
        for subject, (ours, theirs) in zip(subjects, pairs):
            if not theirs.failure:
                ours, theirs = _extended(ours, next(replays)), _extended(theirs, next(replays))
            results.append(compare(subject, ours, theirs))
        return results

    def _located(self, result: Result, tree: Tree) -> Result:
        if not result.unlocated:
            return result
        order = self.replay(result.subject.spec, graphs_of(result.unlocated), locates=True)
        (answer,) = self.answers([(tree, order)])
        more = tuple(_with_line(fault, answer) for fault in result.unlocated)
        return replace(result, new=result.new + more, unlocated=())


def _share(order: Order, of_seconds: float, of_examples: float) -> Order:
    examples = round(order.examples * of_examples) or min(order.examples, 1)
    seconds = order.seconds * of_seconds
    return replace(order, seconds=seconds, examples=examples, keeps_observations=True)


def _settled(order: Order, found: Answer | Death, death: Death | None) -> Answer:
    """A death that no single graph brings back, such as a slow leak, is a finding all the same."""
    if isinstance(found, Death) and not (death and death.note):
        return Answer.failed(Unloadable(order.spec, f"testing {order.spec} {found.detail}"))
    answer = found if isinstance(found, Answer) else Answer()
    if death is None or answer.failure:
        return answer
    finding = death_finding(death, order.spec.partition("(")[0].rpartition(":")[2])
    if any(fault.finding.rule == finding.rule for fault in answer.faults):
        return answer
    return replace(answer, faults=(Evidence(finding, death.note), *answer.faults))


def _unseen(source: Answer, other: Answer) -> list[Graph]:
    unseen = [graph for graph in source.observations if graph not in other.observations]
    return graphs_of(source.faults) + unseen


def _extended(answer: Answer, replay: Answer) -> Answer:
    observations = {**answer.observations, **replay.observations}
    return replace(answer, observations=observations, seconds=answer.seconds + replay.seconds)


def _with_line(fault: Evidence, replay: Answer) -> Evidence:
    seen = replay.observations.get(fault.before or b"")
    return replace(fault, finding=seen.own(fault.finding)) if seen else fault
