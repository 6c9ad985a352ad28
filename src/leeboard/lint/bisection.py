"""Finding the first commit at which a pass goes wrong."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from leeboard.diagnostics.finding import Finding, Severity, at_least
from leeboard.lint.campaign import Campaign
from leeboard.lint.comparison import Result
from leeboard.lint.git import Repository
from leeboard.lint.project import Project
from leeboard.lint.records import Answer, Evidence, graphs_of
from leeboard.lint.reporting import faults_of, placed
from leeboard.lint.selection import find_passes
from leeboard.lint.session import checked_out
from leeboard.support.errors import LeeboardError

Mark = Literal["good", "bad", "skipped"]


@dataclass(frozen=True)
class Bisection:
    """The result of a bisection. `first_bad` is None if the pass is sound at the bad commit.

    `suspects` are the skipped commits just before it, of which any may be the true first.
    The lines of `findings` are those of the first bad commit.
    """

    first_bad: str | None = None
    subject: str | None = None
    suspects: tuple[str, ...] = ()
    marks: tuple[tuple[str, Mark], ...] = ()
    findings: tuple[Finding, ...] = ()


def narrow(history: Mapping[str, Sequence[str]], test: Callable[[str], Mark]) -> list[str]:
    """The commits that may be the first bad one, oldest first; only the last is known to be bad.

    `history` gives each commit's parents, parents first, and ends with a bad commit. Sets of
    commits are bit masks, since each commit needs the set of its ancestors.
    """
    commits = list(history)
    reach: dict[str, int] = {}
    for place, commit in enumerate(commits):
        reach[commit] = 1 << place
        for parent in history[commit]:
            reach[commit] |= reach.get(parent, 0)
    left, tested = reach[commits[-1]], {commits[-1]}
    while True:
        suspects = [commit for place, commit in enumerate(commits) if left >> place & 1]
        distances = {
            commit: abs(2 * (reach[commit] & left).bit_count() - len(suspects))
            for commit in suspects
            if commit not in tested
        }
        if not distances:
            return suspects
        middle = min(distances, key=distances.__getitem__)
        tested.add(middle)
        if (mark := test(middle)) != "skipped":
            left &= reach[middle] if mark == "bad" else ~reach[middle]


@dataclass
class Bisector:
    """Searches once, at the bad commit; each other commit only replays the graphs that failed."""

    project: Project
    campaign: Campaign
    fail_on: Severity
    save_to: Path

    def __post_init__(self) -> None:
        self._repository = Repository.around(self.project.here)

    def run(self, spec: str, good: str, bad: str) -> Bisection:
        start, end = self._repository.commit(good), self._repository.commit(bad)
        history = self._repository.history(start, end)
        if not history:
            raise LeeboardError(
                f"--bad {bad} has no commit that --good {good} lacks",
                "name the older one as --good",
            )
        result = self._compared(spec, start, end)
        faults = [f for f in result.new if at_least([f.finding], self.fail_on)]
        if not faults:
            for finding in at_least((f.finding for f in result.existing), self.fail_on):
                raise LeeboardError(
                    f"--good {good} already has each fault of the bad commit: {finding.message}",
                    "name an older commit",
                )
            return Bisection()
        witnesses = [fault for fault in faults if fault.before is not None]
        if not witnesses:
            raise LeeboardError(
                f"there is no graph to bisect with: {faults[0].finding.message}",
                "give --models on which the pass goes wrong",
            )
        marks: dict[str, Mark] = {}

        def test(commit: str) -> Mark:
            shown = self._shown(result, witnesses, commit)
            mark: Mark = "skipped" if shown is None else "bad" if shown else "good"
            self.campaign.progress(f"{commit[:12]}  {mark:<7}  {self._repository.subject(commit)}")
            marks[commit] = mark
            return mark

        *suspects, first = narrow(history, test)
        shown = self._shown(result, witnesses, first, locates=True) or []
        # The definition's lines are those of the bad commit, and do not hold at another.
        told = Result(
            replace(result.subject, code=()), Answer(contract=result.answer.contract), tuple(shown)
        )
        findings = tuple(fault.finding for fault in faults_of([told], None, self.save_to))
        return Bisection(
            first, self._repository.subject(first), tuple(suspects), tuple(marks.items()), findings
        )

    def _compared(self, spec: str, good: str, bad: str) -> Result:
        with (
            checked_out(self.project, self._repository, bad) as new,
            checked_out(self.project, self._repository, good) as old,
        ):
            found, failures = find_passes(self.campaign, [spec], new)
            if len(found.subjects) != 1:
                cause = f"{spec} names {len(found.subjects)} passes at the bad commit"
                raise LeeboardError(
                    failures[0].message if failures else cause, "name one pass, as module:name"
                )
            (result,) = self.campaign.run(found.subjects, new, old)
        if result.no_base:
            self.campaign.progress(f"taken to be good: {good[:12]}, {result.no_base}")
        return result

    def _shown(
        self, result: Result, witnesses: Sequence[Evidence], commit: str, locates: bool = False
    ) -> list[Evidence] | None:
        """The faults as a commit has them; None if its pass does not load, or only crashes."""
        graphs = graphs_of(witnesses)
        order = self.campaign.replay(result.subject.spec, graphs, locates)
        with checked_out(self.project, self._repository, commit) as tree:
            (answer,) = self.campaign.answers([(tree, order)])
            shown, crashes = [], 0
            for fault, graph in zip(witnesses, graphs):
                seen = answer.observations.get(graph)
                if seen and seen.shows(fault.finding):
                    own = seen.own(fault.finding)
                    shown.append(Evidence(placed(own, tree, self.project.here), graph, seen.after))
                crashes += seen is None or seen.outcome == "crashed"
        # A commit that crashes before it could show the fault says nothing about it.
        return None if not shown and crashes == len(graphs) else shown
