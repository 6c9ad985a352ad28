"""Telling the faults that a change brought from those that it mended, and those it left alone."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from leeboard.diagnostics.finding import Finding
from leeboard.lint.records import Answer, Evidence, Graph, Sighting, fault_kind
from leeboard.search.judge.judge import REPEAT_RULES

Sightings = Mapping[Graph, Sighting]


@dataclass(frozen=True)
class Comparison:
    """`changed` holds the graphs, smallest first, on which the two results differ.

    `unlocated` holds new faults that only the comparison found, and that lack a line as yet.
    """

    new: tuple[Evidence, ...] = ()
    unlocated: tuple[Evidence, ...] = ()
    existing: tuple[Evidence, ...] = ()
    mended: tuple[Evidence, ...] = ()
    notes: tuple[Evidence, ...] = ()
    changed: tuple[Graph, ...] = ()
    compared: int = 0


def without_base(answer: Answer) -> Comparison:
    notes = tuple(fault for fault in answer.faults if fault.finding.severity == "note")
    return Comparison(new=tuple(_grave(answer)), notes=notes)


def compare(new: Answer, old: Answer) -> Comparison:
    """Each answer's sightings cover the other's graphs too."""
    shared = sorted(
        (graph for graph in new.sightings if graph in old.sightings),
        key=lambda graph: new.sightings[graph].nodes,
    )
    changed = [g for g in shared if new.sightings[g].result != old.sightings[g].result]
    existing = [fault for fault in _grave(new) if _also_has(old, fault, new)]
    fresh = [_witnessed(fault, shared, old) for fault in _grave(new) if fault not in existing]
    return Comparison(
        new=tuple(fresh),
        unlocated=tuple(_hidden(shared, new.sightings, old.sightings, fresh)),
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
        return not any(each.outcome == "fired" for each in other.sightings.values())
    found_too = any(fault_kind(each.finding) == kind for each in other.faults)
    if fault.before is None or fault.before not in other.sightings:
        return found_too
    # Chance decides whether this shows on any one graph.
    if finding.rule == "not-deterministic" and found_too:
        return True
    mine = own.sightings.get(fault.before)
    return other.sightings[fault.before].kinds[kind] >= max(mine.kinds[kind] if mine else 1, 1)


def _is_mended(fault: Evidence, old: Answer, new: Answer) -> bool:
    """A graph on which the pass now fails in another way is not mended."""
    seen = None if fault.before is None else new.sightings.get(fault.before)
    if seen is None:
        return fault.finding.rule == "never-fired" and new.fired > 0
    return not _also_has(new, fault, old) and not any(f.severity == "error" for f in seen.findings)


def _witnessed(fault: Evidence, shared: list[Graph], old: Answer) -> Evidence:
    """A pass that has stopped firing is shown a graph that it used to change."""
    if fault.finding.rule != "never-fired":
        return fault
    graph = next((each for each in shared if old.sightings[each].outcome == "fired"), None)
    finding = replace(fault.finding, severity="error", why="the base changes graphs", fix=None)
    return Evidence(finding, graph)


def _hidden(
    shared: list[Graph], new: Sightings, old: Sightings, known: list[Evidence]
) -> Iterator[Evidence]:
    """A search tells each kind of fault once, so an old one can hide a new one of its kind."""
    told = {fault_kind(fault.finding) for fault in known}
    for graph in shared:
        gained = new[graph].kinds - old[graph].kinds
        # A graph that already went wrong may only have changed how.
        for finding in () if _errors(old[graph]) else new[graph].findings:
            kind = fault_kind(finding)
            if kind in gained and kind not in told and finding.rule not in REPEAT_RULES:
                told.add(kind)
                yield Evidence(finding, graph, new[graph].after)


def _errors(sighting: Sighting) -> list[Finding]:
    return [finding for finding in sighting.findings if finding.severity == "error"]
