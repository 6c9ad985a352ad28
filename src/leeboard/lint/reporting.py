"""From a pass's results to findings: each with a line in the working tree, and a reproducer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from leeboard.diagnostics.codes.checks import NotChecked
from leeboard.diagnostics.codes.lint import FaultMended, ResultChanged
from leeboard.diagnostics.finding import Finding
from leeboard.invariants.contract import Contract
from leeboard.isolation.frames import is_installed
from leeboard.lint.campaign import Result
from leeboard.lint.probes import frozen_graph
from leeboard.lint.records import Evidence, Subject
from leeboard.lint.smells import source_findings
from leeboard.lint.trees import Tree
from leeboard.search import Fault, Tested, save_fault

_COUNTS = (
    "{pass}: fired on {fired} of {graphs} graphs, refused {refused}, "
    "crashed on {crashed} ({seconds:.1f} CPU s)"
)
_AGAINST = (
    "\n  faults: {new} new, {mended} mended, {existing} in the base too; "
    "results differ on {changed} of {compared} graphs"
)


@dataclass(frozen=True)
class PassSummary:
    """The counts for one pass. Those against a base are None where there is none."""

    result: Result
    has_base: bool

    def to_json(self) -> dict[str, Any]:
        answer, found = self.result.answer, self.result.comparison
        counts = {key: getattr(answer, key) for key in ("graphs", "fired", "refused", "crashed")}
        against = {
            key: len(getattr(found, key)) for key in ("new", "existing", "mended", "changed")
        }
        against["compared"] = found.compared
        known = against if self.has_base and not self.result.no_base else dict.fromkeys(against)
        return {
            "pass": self.result.subject.spec,
            **counts,
            "seconds": round(answer.seconds, 2),
            **known,
        }

    def __str__(self) -> str:
        counts = self.to_json()
        return (_COUNTS if counts["compared"] is None else _COUNTS + _AGAINST).format(**counts)


def faults_of(result: Result, old: Tree | None, folder: Path) -> list[Fault]:
    """Reproducers go under `folder`."""
    subject, answer = result.subject, result.answer
    tested = Tested(subject.name, subject.spec, Contract(answer.contract))
    faults = []
    for evidence in _told(result):
        finding = replace(_at_own_line(evidence.finding, subject), pass_name=subject.name)
        graphs = (frozen_graph(g) if g else None for g in (evidence.before, evidence.after))
        faults.append(save_fault(tested, Fault(finding, *graphs), folder))
    rules = {fault.finding.rule for fault in result.comparison.new}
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
    found, name = result.comparison, result.subject.name
    for fault in found.new:
        # Whoever lists a whole module has not claimed that generated graphs reach all of it.
        is_untested = fault.finding.rule == "never-fired" and fault.before is None
        if is_untested and not result.subject.is_named:
            fault = replace(fault, finding=replace(fault.finding, severity="warning"))
        yield fault
    for fault in found.existing:
        message = f"{fault.finding.message} (the base has this {fault.finding.severity} too)"
        yield replace(fault, finding=replace(fault.finding, severity="note", message=message))
    for fault in found.mended:
        message = f"a {fault.finding.rule} fault of the base is mended: {fault.finding.message}"
        yield Evidence(FaultMended.finding(message, before=fault.finding.rule))
    if found.changed:
        message = (
            f"{name} and its base give different results on {len(found.changed)} of "
            f"{found.compared} graphs"
        )
        yield Evidence(ResultChanged.finding(message), found.changed[0])
    if result.no_base:
        message = f"{name} has no base to compare with, so each of its faults counts as new"
        yield Evidence(NotChecked.finding(message, why=result.no_base.cause))
    yield from found.notes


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
