"""From a pass's results to findings: each with a line in the working tree, and a reproducer."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from leeboard.diagnostics.codes.checks import NotChecked
from leeboard.diagnostics.codes.lint import FaultMended, ResultChanged
from leeboard.diagnostics.finding import Finding
from leeboard.invariants.contract import Contract
from leeboard.isolation.frames import is_installed
from leeboard.lint.comparison import Result
from leeboard.lint.probes import frozen_graph
from leeboard.lint.records import Evidence, Subject
from leeboard.lint.smells import source_findings
from leeboard.lint.trees import Tree
from leeboard.search import Fault, Tested, save_fault


def faults_of(result: Result, old: Tree | None, folder: Path) -> list[Fault]:
    """A pass's faults and smells, with reproducers under `folder`."""
    subject, answer = result.subject, result.answer
    tested = Tested(subject.name, subject.spec, Contract(answer.contract))
    faults = []
    for evidence in _told(result):
        finding = replace(_at_own_line(evidence.finding, subject), pass_name=subject.name)
        graphs = (frozen_graph(g) if g else None for g in (evidence.before, evidence.after))
        faults.append(save_fault(tested, Fault(finding, *graphs), folder))
    rules = {fault.finding.rule for fault in result.new}
    smells = source_findings(subject.code, rules, old.counterpart if old else None)
    return faults + [Fault(replace(smell, pass_name=subject.name)) for smell in smells]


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
