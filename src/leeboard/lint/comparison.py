"""Telling the faults that a change brought from those that it mended, and those it left alone."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from leeboard.diagnostics.finding import SEVERITIES, Finding, at_least
from leeboard.isolation.failures import fault_kind
from leeboard.isolation.own_code import Line
from leeboard.lint.records import Answer, Evidence, Graph, Observation, Subject
from leeboard.search.judge.excuses import with_needs
from leeboard.search.judge.judge import REPEAT_RULES

# After one of these nothing more is known of a graph: another fault there may be the same one.
_FATAL = frozenset(
    {
        "pass-crashed",
        "never-settles",
        "dangling-tensor",
        "graph-cycle",
        "invalid-node",
        "cannot-run",
    }
)
_COUNTS = (
    "{pass}: fired on {fired} of {graphs} graphs, refused {refused}, "
    "crashed on {crashed} ({seconds:.1f} CPU s); reached {lines_reached} of {lines} lines"
)
_AGAINST = (
    "\n  faults: {new} new, {mended} mended, {existing} in the base too; "
    "results differ on {changed} of {compared} graphs"
)


@dataclass(frozen=True)
class Result:
    """A pass's faults, sorted by whether its base has them too.

    `unlocated` holds new faults that only the comparison found, and that lack a line as yet.
    `changed` holds the graphs, smallest first, on which the two results differ.
    `compared` is None without a base; `no_base` says why the base's version could not be run.
    `changed_lines` are those of its own lines that differ from the base's.
    """

    subject: Subject
    answer: Answer
    new: tuple[Evidence, ...]
    unlocated: tuple[Evidence, ...] = ()
    existing: tuple[Evidence, ...] = ()
    mended: tuple[Evidence, ...] = ()
    changed: tuple[Graph, ...] = ()
    compared: int | None = None
    no_base: str | None = None
    changed_lines: frozenset[Line] = frozenset()

    def to_json(self) -> dict[str, Any]:
        sizes = {key: len(getattr(self, key)) for key in ("new", "existing", "mended", "changed")}
        return {
            "pass": self.subject.spec,
            **self.answer.counts,
            "lines": len(self.answer.own_lines),
            "lines_reached": len(self.answer.own_lines & self.answer.reached),
            "cut_short": self.answer.cut_short,
            "seconds": round(self.answer.seconds, 2),
            **(dict.fromkeys(sizes) if self.compared is None else sizes),
            "compared": self.compared,
            "changed_lines_not_reached": [
                f"{os.path.relpath(file)}:{line}"
                for file, line in sorted(self.changed_lines - self.answer.reached)
            ],
        }

    def __str__(self) -> str:
        return (_COUNTS if self.compared is None else _COUNTS + _AGAINST).format(**self.to_json())


def compare(subject: Subject, new: Answer, old: Answer | None = None) -> Result:
    """Sort a pass's faults. Each answer's observations cover the other's graphs too."""
    if old is None or old.failure:
        return Result(subject, new, tuple(_grave(new)), no_base=old.failure if old else None)
    shared = sorted(
        (graph for graph in new.observations if graph in old.observations),
        key=lambda graph: new.observations[graph].nodes,
    )
    changed = [g for g in shared if new.observations[g].result != old.observations[g].result]
    existing = [fault for fault in _grave(new) if _also_has(old, fault, new)]
    fresh = [_witnessed(fault, shared, old) for fault in _grave(new) if fault not in existing]
    hidden = list(_hidden(shared, new, old, fresh))
    outdone = {fault_kind(each.finding) for each in hidden}
    return Result(
        subject,
        replace(new, cut_short=new.cut_short or old.cut_short),
        new=tuple(each for each in fresh if fault_kind(each.finding) not in outdone),
        unlocated=tuple(hidden),
        existing=tuple(existing),
        mended=tuple(fault for fault in _grave(old) if _is_mended(fault, old, new)),
        changed=tuple(changed),
        compared=len(shared),
    )


def _grave(answer: Answer) -> list[Evidence]:
    """A pass that was idle in its own search may have fired on the other version's graphs."""
    faults = [fault for fault in answer.faults if fault.finding.severity != "note"]
    return [f for f in faults if f.finding.rule != "never-fired" or not _has_fired(answer)]


def _has_fired(answer: Answer) -> bool:
    return any(each.outcome == "fired" for each in answer.observations.values())


def _also_has(other: Answer, fault: Evidence, own: Answer) -> bool:
    finding, kind = fault.finding, fault_kind(fault.finding)
    if finding.rule == "never-fired":
        return not _has_fired(other)
    found_too = any(fault_kind(each.finding) == kind for each in other.faults)
    if fault.before is None or fault.before not in other.observations:
        return found_too
    # Chance decides whether this shows on any one graph.
    if finding.rule == "not-deterministic" and found_too:
        return True
    mine = own.observations.get(fault.before)
    if (
        mine
        and _is_alike(mine, other.observations[fault.before])
        and finding.rule not in REPEAT_RULES
    ):
        return True
    return other.observations[fault.before].kinds[kind] >= max(mine.kinds[kind] if mine else 1, 1)


def _is_alike(ours: Observation, theirs: Observation) -> bool:
    """Whether both made the same graph, apart from names, and no fault may lie in those."""
    of_names = {"duplicate-node-name", "io-renamed", "duplicate-tensor", "interface-changed"}
    rules = {finding.rule for each in (ours, theirs) for finding in each.findings}
    return ours.outcome == "fired" and ours.result == theirs.result and rules.isdisjoint(of_names)


def _is_mended(fault: Evidence, old: Answer, new: Answer) -> bool:
    """A graph on which the pass now fails in another way is not mended."""
    seen = None if fault.before is None else new.observations.get(fault.before)
    if seen is None:
        return fault.finding.rule == "never-fired" and _has_fired(new)
    return not _also_has(new, fault, old) and not at_least(seen.findings, "error")


def _witnessed(fault: Evidence, shared: list[Graph], old: Answer) -> Evidence:
    """A pass that has stopped firing is shown a graph that it used to change."""
    if fault.finding.rule != "never-fired":
        return fault
    graph = next((each for each in shared if old.observations[each].outcome == "fired"), None)
    finding = replace(fault.finding, severity="error", why="the base changes graphs", fix=None)
    return Evidence(finding, graph)


def _hidden(
    shared: list[Graph], new: Answer, old: Answer, known: list[Evidence]
) -> Iterator[Evidence]:
    """A search tells each kind of fault once, so an old one can hide a new one of its kind."""
    told = {fault_kind(each.finding): SEVERITIES.index(each.finding.severity) for each in known}

    def needs(graph: Graph) -> frozenset[str]:
        sides = (each.observations[graph].needs for each in (new, old))
        return next((each for each in sides if each is not None), frozenset())

    for graph in sorted(shared, key=lambda each: len(needs(each))):
        ours = new.observations[graph]
        for finding in _gained(ours, old.observations[graph]):
            graded, kind = with_needs(finding, needs(graph), new.excuses), fault_kind(finding)
            if SEVERITIES.index(graded.severity) < told.get(kind, len(SEVERITIES)):
                told[kind] = -1
                yield Evidence(graded, graph, ours.after)


def _gained(ours: Observation, theirs: Observation) -> list[Finding]:
    """The faults that the new version has on a graph, and that the base has not."""
    errors = {finding.rule for finding in at_least(theirs.findings, "error")}
    if ours.refusal and not errors and theirs.outcome in ("idle", "fired"):
        did = "changes this graph, soundly" if theirs.outcome == "fired" else "leaves it alone"
        return [replace(ours.refusal, why=f"the base does not raise: it {did}", fix=None)]
    # A graph that was already broken may only have changed how.
    if errors & _FATAL or _is_alike(ours, theirs):
        return []
    gained = ours.kinds - theirs.kinds
    found = [f for f in ours.findings if fault_kind(f) in gained and f.rule not in REPEAT_RULES]
    return [f for f in found if "value-change" not in errors or f.rule not in _FATAL]
