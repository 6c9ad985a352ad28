"""Telling the faults that a change brought from those that it mended, and those it left alone."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from leeboard.diagnostics.finding import at_least
from leeboard.isolation.failures import fault_kind
from leeboard.lint.records import Answer, Evidence, Graph, Subject
from leeboard.search.judge.judge import REPEAT_RULES

_COUNTS = (
    "{pass}: fired on {fired} of {graphs} graphs, refused {refused}, "
    "crashed on {crashed} ({seconds:.1f} CPU s)"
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

    def to_json(self) -> dict[str, Any]:
        sizes = {key: len(getattr(self, key)) for key in ("new", "existing", "mended", "changed")}
        return {
            "pass": self.subject.spec,
            **self.answer.counts,
            "seconds": round(self.answer.seconds, 2),
            **(dict.fromkeys(sizes) if self.compared is None else sizes),
            "compared": self.compared,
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
    return Result(
        subject,
        new,
        new=tuple(fresh),
        unlocated=tuple(_hidden(shared, new, old, fresh)),
        existing=tuple(existing),
        mended=tuple(fault for fault in _grave(old) if _is_mended(fault, old, new)),
        changed=tuple(changed),
        compared=len(shared),
    )


def _grave(answer: Answer) -> list[Evidence]:
    return [fault for fault in answer.faults if fault.finding.severity != "note"]


def _also_has(other: Answer, fault: Evidence, own: Answer) -> bool:
    finding, kind = fault.finding, fault_kind(fault.finding)
    if finding.rule == "never-fired":
        return not any(each.outcome == "fired" for each in other.observations.values())
    found_too = any(fault_kind(each.finding) == kind for each in other.faults)
    if fault.before is None or fault.before not in other.observations:
        return found_too
    # Chance decides whether this shows on any one graph.
    if finding.rule == "not-deterministic" and found_too:
        return True
    mine = own.observations.get(fault.before)
    return other.observations[fault.before].kinds[kind] >= max(mine.kinds[kind] if mine else 1, 1)


def _is_mended(fault: Evidence, old: Answer, new: Answer) -> bool:
    """A graph on which the pass now fails in another way is not mended."""
    seen = None if fault.before is None else new.observations.get(fault.before)
    if seen is None:
        return fault.finding.rule == "never-fired" and new.counts["fired"] > 0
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
    told = {fault_kind(fault.finding) for fault in known}
    for graph in shared:
        ours, theirs = new.observations[graph], old.observations[graph]
        gained = ours.kinds - theirs.kinds
        # A graph that already went wrong may only have changed how.
        for finding in () if at_least(theirs.findings, "error") else ours.findings:
            kind = fault_kind(finding)
            if kind in gained and kind not in told and finding.rule not in REPEAT_RULES:
                told.add(kind)
                yield Evidence(finding, graph, ours.after)
