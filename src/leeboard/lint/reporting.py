"""From a pass's results to findings: each with a line in the working tree, and a reproducer."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from leeboard.diagnostics.codes.checks import NotChecked
from leeboard.diagnostics.codes.lint import (
    FaultMended,
    LinesNotReached,
    ResultChanged,
    SearchCutShort,
)
from leeboard.diagnostics.finding import Finding
from leeboard.invariants.contract import Contract
from leeboard.isolation.frames import is_installed
from leeboard.lint.comparison import Result
from leeboard.lint.merging import merged
from leeboard.lint.probes import frozen_graph
from leeboard.lint.records import Evidence, Subject
from leeboard.lint.smells import source_findings
from leeboard.lint.trees import Tree
from leeboard.search import Fault, Tested, save_fault


def faults_of(results: Sequence[Result], old: Tree | None, folder: Path) -> list[Fault]:
    """The passes' faults and smells, each once, with reproducers under `folder`."""
    found: list[tuple[Tested, Fault]] = []
    for result in results:
        subject = result.subject
        tested = Tested(subject.name, subject.spec, Contract(result.answer.contract))
        for evidence in _told(result):
            graphs = (frozen_graph(g) if g else None for g in (evidence.before, evidence.after))
            found.append((tested, Fault(evidence.finding, *graphs)))
        rules = {fault.finding.rule for fault in result.new}
        smells = source_findings(subject.code, rules, old.counterpart if old else None)
        found += [(tested, Fault(smell)) for smell in smells]
    subjects = {result.subject.spec: result.subject for result in results}
    faults = []
    for tested, fault in merged(found):
        finding = _at_own_line(fault.finding, subjects[tested.spec])
        finding = replace(finding, pass_name=finding.pass_name or tested.name)
        faults.append(save_fault(tested, replace(fault, finding=finding), folder))
    return faults


def lines_not_reached(results: Sequence[Result]) -> list[Fault]:
    """For each file, the changed lines of these passes that no graph made any of them run."""
    reached = {line for result in results for line in result.answer.reached}
    by_file: dict[str, list[tuple[int, str]]] = {}
    for result in results:
        for file, line in result.changed_lines - reached:
            by_file.setdefault(file, []).append((line, result.subject.name))
    faults = []
    for file, missed in sorted(by_file.items()):
        lines = sorted({line for line, _ in missed})
        is_tested = any(
            line[0] == file for each in results for line in each.changed_lines & reached
        )
        finding = LinesNotReached.finding(
            f"no graph reached {_ranges(lines)} of {Path(file).name}, which the change touches",
            severity="note" if is_tested else "warning",
            pass_name=min(missed)[1],
            source=f"{file}:{lines[0]}",
        )
        faults.append(Fault(finding))
    return faults


def _ranges(lines: list[int]) -> str:
    runs = [[n for _, n in run] for _, run in groupby(enumerate(lines), lambda e: e[1] - e[0])]
    spelt = [str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs]
    return f"{'line' if len(lines) == 1 else 'lines'} {', '.join(spelt)}"


def _at_own_line(finding: Finding, subject: Subject) -> Finding:
    """A line of an installed library is none that a review of the pass can show."""
    if finding.source is None or subject.source is None:
        return replace(finding, source=finding.source or subject.source)
    if is_installed(finding.source) and not is_installed(subject.source):
        effects = (*finding.effects, f"it comes about at {finding.source}")
        return replace(finding, source=subject.source, effects=effects)
    return finding


def _told(result: Result) -> Iterator[Evidence]:
    name = result.subject.name
    for fault in result.new:
        # Whoever lists a whole module has not claimed that generated graphs reach all of it.
        is_untested = fault.finding.rule == "never-fired" and fault.before is None
        if is_untested and not result.subject.is_named:
            fault = replace(fault, finding=replace(fault.finding, severity="warning"))
        yield fault
    for fault in result.existing:
        if fault.finding.rule == "never-fired":
            # That the base is as idle does not make the change any more tested.
            yield replace(fault, finding=replace(fault.finding, severity="warning"))
            continue
        message = f"{fault.finding.message} (the base has this {fault.finding.severity} too)"
        yield replace(fault, finding=replace(fault.finding, severity="note", message=message))
    for fault in result.mended:
        message = f"a {fault.finding.rule} fault of the base is mended: {fault.finding.message}"
        yield Evidence(FaultMended.finding(message, before=fault.finding.rule))
    if result.changed:
        message = (
            f"{name} and its base give different results on {len(result.changed)} of "
            f"{result.compared} graphs"
        )
        yield Evidence(ResultChanged.finding(message), result.changed[0])
    if result.answer.cut_short:
        message = f"a time limit cut the search for {name} short, so another run may differ"
        yield Evidence(SearchCutShort.finding(message))
    if result.no_base:
        message = f"{name} has no base to compare with, so each of its faults counts as new"
        yield Evidence(NotChecked.finding(message, why=result.no_base))
    yield from (fault for fault in result.answer.faults if fault.finding.severity == "note")


def placed(finding: Finding, tree: Tree, start: Path) -> Finding:
    """With a `source` that names the real file in the working tree, relative to `start`."""
    file, _, line = (finding.source or "").rpartition(":")
    if not file or not line.isdecimal():
        return finding
    path = Path(file).resolve()
    if tree.exported and path.is_relative_to(tree.exported):
        path = tree.root / path.relative_to(tree.exported)
    shown = path.relative_to(start) if path.is_relative_to(start) else path
    return replace(finding, source=f"{shown}:{line}")
