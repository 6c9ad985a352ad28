"""One run of `leeboard lint`."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from leeboard.diagnostics.finding import SEVERITIES
from leeboard.isolation.failures import as_pass_finding
from leeboard.lint.campaign import Campaign
from leeboard.lint.changes import changed_lines
from leeboard.lint.comparison import Result
from leeboard.lint.git import Repository
from leeboard.lint.project import Project
from leeboard.lint.reporting import faults_of, lines_not_reached, placed
from leeboard.lint.selection import (
    Shard,
    find_passes,
    needs_arguments,
    touched,
    with_moves,
    with_shares,
)
from leeboard.lint.trees import Tree
from leeboard.search import Fault
from leeboard.support.errors import LeeboardError


@dataclass(frozen=True)
class LintReport:
    """A run's faults, gravest first. `untouched` lists the passes that the change misses."""

    faults: tuple[Fault, ...]
    passes: tuple[Result, ...]
    untouched: tuple[str, ...]
    base: str | None


@contextmanager
def checked_out(project: Project, repository: Repository, commit: str) -> Iterator[Tree]:
    with tempfile.TemporaryDirectory(prefix="leeboard-") as scratch:
        folder = Path(scratch).resolve() / "tree"
        repository.export(commit, folder)
        yield project.tree(folder)


def lint(
    project: Project,
    entries: Sequence[str],
    campaign: Campaign,
    *,
    base: str | None,
    shard: Shard,
    save_to: Path,
) -> LintReport:
    """With no `entries`, those of the project file. Sources are relative to the current folder."""
    entries = list(dict.fromkeys(entries or project.listed_passes()))
    new, old, commit = project.tree(), None, None
    changed: frozenset[Path] = frozenset()
    with ExitStack() as stack:
        if base is not None:
            repository = Repository.around(project.here)
            commit = repository.fork_point(base)
        if commit is not None:
            old = stack.enter_context(checked_out(project, repository, commit))
            changed = repository.changed_files(commit, old.counterpart(project.root))
        found, failures = find_passes(campaign, entries, new, old)
        chosen, needy, changes = found.subjects, found.needy, {}
        if old is not None:
            # Only a change that adds or removes a file, or edits the list, can have moved a pass.
            if project.file in changed or any(_comes_or_goes(file, old) for file in changed):
                former = [*entries, *_listed_at(project, old)]
                chosen = with_moves(campaign, chosen, list(dict.fromkeys(former)), old)
            former_files = {file: old.counterpart(file) for file in changed}
            chosen, needy = (touched(each, former_files) for each in (chosen, needy))
            changes = {
                file: changed_lines(file, former_files[file])
                for file in changed
                if file.suffix == ".py" and chosen
            }
            chosen = with_shares(chosen, changes)
        results = campaign.run(shard.of(chosen), new, old, changes)
        faults = faults_of(results, old, save_to) + lines_not_reached(results)
    if shard.index == 1:
        faults += map(Fault, [*failures, *map(needs_arguments, needy)])
    faults = [
        replace(each, finding=as_pass_finding(placed(each.finding, new, project.here)))
        for each in faults
    ]
    faults.sort(key=lambda fault: SEVERITIES.index(fault.finding.severity))
    return LintReport(
        tuple(faults),
        tuple(results),
        tuple(sorted({each.spec for each in found.subjects} - {each.spec for each in chosen})),
        commit,
    )


def _comes_or_goes(file: Path, old: Tree) -> bool:
    return file.suffix == ".py" and file.exists() != old.counterpart(file).exists()


def _listed_at(project: Project, old: Tree) -> list[str]:
    file = project.file and old.counterpart(project.file)
    try:
        return replace(project, file=file).listed_passes() if file and file.is_file() else []
    except LeeboardError:
        return []
