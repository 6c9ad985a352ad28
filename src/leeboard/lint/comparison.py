"""Telling the faults that a change brought from those that it mended, and those it left alone."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from leeboard.diagnostics.finding import at_least
from leeboard.isolation.failures import fault_kind
from leeboard.lint.records import Answer, Evidence, Graph, Observation
from leeboard.search.judge.judge import REPEAT_RULES

Observations = Mapping[Graph, Observation]


@dataclass(frozen=True)
class BaseComparison:
    """A pass's faults, sorted by whether its base has them too.

    `changed` holds the graphs, smallest first, on which the two results differ.
    `unlocated` holds new faults that only the comparison found, and that lack a line as yet.
    """

    new: tuple[Evidence, ...] = ()
    unlocated: tuple[Evidence, ...] = ()
    existing: tuple[Evidence, ...] = ()
    mended: tuple[Evidence, ...] = ()
    notes: tuple[Evidence, ...] = ()
    changed: tuple[Graph, ...] = ()
    compared: int = 0


def without_base(answer: Answer) -> BaseComparison:
    notes = tuple(fault for fault in answer.faults if fault.finding.severity == "note")
    return BaseComparison(new=tuple(_grave(answer)), notes=notes)


def compare(new: Answer, old: Answer) -> BaseComparison:
    """Each answer's observations cover the other's graphs too."""
    shared = sorted(
        (graph for graph in new.observations if graph in old.observations),
        key=lambda graph: new.observations[graph].nodes,
    )
    changed = [g for g in shared if new.observations[g].result != old.observations[g].result]
    existing = [fault for fault in _grave(new) if _also_has(old, fault, new)]
    fresh = [_witnessed(fault, shared, old) for fault in _grave(new) if fault not in existing]
    return BaseComparison(
        new=tuple(fresh),
        unlocated=tuple(_hidden(shared, new.observations, old.observations, fresh)),
        existing=tuple(existing),
        mended=tuple(fault for fault in _grave(old) if _is_mended(fault, old, new)),
        notes=without_base(new).notes,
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
        return fault.finding.rule == "never-fired" and new.fired > 0
    return not _also_has(new, fault, old) and not at_least(seen.findings, "error")


def _witnessed(fault: Evidence, shared: list[Graph], old: Answer) -> Evidence:
    """A pass that has stopped firing is shown a graph that it used to change."""
    if fault.finding.rule != "never-fired":
        return fault
    graph = next((each for each in shared if old.observations[each].outcome == "fired"), None)
    finding = replace(fault.finding, severity="error", why="the base changes graphs", fix=None)
    return Evidence(finding, graph)


def _hidden(
    shared: list[Graph], new: Observations, old: Observations, known: list[Evidence]
) -> Iterator[Evidence]:
    """A search tells each kind of fault once, so an old one can hide a new one of its kind."""
    told = {fault_kind(fault.finding) for fault in known}
    for graph in shared:
        gained = new[graph].kinds - old[graph].kinds
        # A graph that already went wrong may only have changed how.
        for finding in () if at_least(old[graph].findings, "error") else new[graph].findings:
            kind = fault_kind(finding)
            if kind in gained and kind not in told and finding.rule not in REPEAT_RULES:
                told.add(kind)
                yield Evidence(finding, graph, new[graph].after)
