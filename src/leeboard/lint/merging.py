"""One finding for one faulty line, however many passes, subclasses or element types show it."""

from collections.abc import Sequence
from dataclasses import replace

from leeboard.diagnostics.finding import SEVERITIES
from leeboard.graph.frozen import FrozenModel
from leeboard.isolation.failures import as_pass_finding
from leeboard.lint.smells import SOURCE_RULES
from leeboard.search import Fault, Tested
from leeboard.search.steer.marks import ops_of, settings_of, structure_of

# A check that a pass lacks has no line, so these are placed where it rewires the graph. One such
# line can stand for several faults.
_OF_MISSING_CHECKS = frozenset(
    {
        "value-change",
        "not-equivalent",
        "dangling-tensor",
        "shape-drift",
        "invalid-node",
        "cannot-run",
    }
)
# What a false datatype leads to on some graphs. `annotation-unsound` names the slip itself.
_OF_FALSE_DATATYPES = frozenset({"accumulator-too-narrow", "stream-datatype", "runtime-mismatch"})
# The rules of a family are ways in which one slip can show.
_FAMILIES = (
    _OF_MISSING_CHECKS,
    _OF_FALSE_DATATYPES | {"annotation-unsound"},
    frozenset({"dtype-drift", "initializer-dtype"}),
)
_NOT_STRUCTURE = frozenset({"annotations", "another type"})
_READ_OUTPUT = "an output that is read"
_MOST_NAMED = 6


def merged(faults: Sequence[tuple[Tested, Fault]]) -> list[tuple[Tested, Fault]]:
    """The faults, gravest and plainest first. Each names the other passes that show it."""
    kept: list[tuple[Tested, Fault]] = []
    sharing: dict[int, list[str]] = {}
    for tested, fault in sorted(faults, key=lambda each: _order(*each)):
        place = next((n for n, known in enumerate(kept) if _is_same(known, (tested, fault))), None)
        if place is None:
            kept.append((tested, fault))
        elif tested.name not in (kept[place][0].name, *sharing.get(place, ())):
            sharing.setdefault(place, []).append(tested.name)
    for place, names in sharing.items():
        tested, fault = kept[place]
        rest = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        effects = (
            *fault.finding.effects,
            f"it also shows in {', '.join(names[:_MOST_NAMED])}{rest}",
        )
        kept[place] = tested, replace(fault, finding=replace(fault.finding, effects=effects))
    return kept


def _order(tested: Tested, fault: Fault) -> tuple[int, ...]:
    finding = as_pass_finding(fault.finding)
    is_rare = fault.before is not None and _READ_OUTPUT in structure_of(fault.before)
    gravity = SEVERITIES.index(finding.severity), len(finding.needs)
    is_effect = finding.rule in _OF_FALSE_DATATYPES
    return *gravity, not finding.source, finding.pass_name != tested.name, is_rare, is_effect


def _is_same(first: tuple[Tested, Fault], second: tuple[Tested, Fault]) -> bool:
    (one, ours), (other, theirs) = first, second
    family, source = _family(ours.finding.rule), ours.finding.source
    # Where its line was not found, a fault may still be one that the pass is known to have.
    is_unplaced = not theirs.finding.source and one == other and family == _OF_MISSING_CHECKS
    is_there = is_unplaced or (source and source == theirs.finding.source)
    if family != _family(theirs.finding.rule) or not is_there:
        return False
    if ours.finding.rule in SOURCE_RULES:
        return True
    if ours.before is None or theirs.before is None or ours.finding.rule == "result-changed":
        return False
    if family != _OF_MISSING_CHECKS:
        return True
    if _structure(ours.before) != _structure(theirs.before):
        return False
    is_apart = ops_of(ours.before).isdisjoint(ops_of(theirs.before))
    if is_apart and ours.finding.rule != theirs.finding.rule:
        return False
    is_alike = one == other and ops_of(ours.before) == ops_of(theirs.before)
    return not is_alike or settings_of(ours.before) == settings_of(theirs.before)


def _family(rule: str) -> frozenset[str]:
    return next((each for each in _FAMILIES if rule in each), frozenset([rule]))


def _structure(model: FrozenModel) -> frozenset[str]:
    """An output that is read has a second user, as a fork has."""
    marks = structure_of(model) - _NOT_STRUCTURE
    return marks - {_READ_OUTPUT} | {"a fork"} if _READ_OUTPUT in marks else marks
