"""From many failing graphs to a few distinct faults, each with its smallest graph.

One rule can stand for several faults. They are told apart by what their graphs need: a graph that
has all that a known fault needs is taken to show that fault.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import zip_longest

from leeboard.diagnostics.finding import SEVERITIES
from leeboard.graph.frozen import FrozenModel
from leeboard.ops.registry import base_op_type
from leeboard.search.reduce.shrinking import Case, Shrinker
from leeboard.search.steer.facets import facets_of
from leeboard.search.steer.marks import ops_of, structure_of

Marks = frozenset[Hashable]

_MOST_OF_A_KIND = 6
_MOST_REPEATS = 3
# These show wherever a wrong value has got to.
_OF_RESULTS = ("value-change", "not-equivalent")
# A graph this small is worth reporting even when no time is left to shrink it.
_FEW_NODES = 5
# A fault needs a mark if that is this many times commoner in failing graphs than in sound ones,
# with at least this many of each to go by.
_LIFT, _LEAST_GRAPHS = 5, 3


class Triage:
    """Sorts failing cases into faults. `sound` holds graphs that the pass changed with no error."""

    def __init__(
        self, shrinker: Shrinker, named_ops: frozenset[str], sound: Sequence[FrozenModel]
    ) -> None:
        self._shrinker, self._named_ops, self._sound = shrinker, named_ops, sound

    def distinct_faults(self, cases: Sequence[Case]) -> list[Case]:
        """One case for each fault. The kinds take turns, so that each has one in time."""
        by_kind: dict[Hashable, list[Case]] = {}
        for case in sorted(cases, key=self._order):
            by_kind.setdefault(case.kind, []).append(case)
        turns = [self._faults_among(alike) for alike in by_kind.values()]
        found = [fault for turn in zip_longest(*turns) for fault in turn if fault]
        return [self._polished(*fault) for fault in found]

    def _order(self, case: Case) -> tuple[object, ...]:
        """The gravest first, and those on ordinary graphs: they explain the others."""
        needs = self._shrinker.needs(case.before)
        return SEVERITIES.index(case.finding.severity), len(needs), case.size

    def _faults_among(self, cases: Sequence[Case]) -> Iterator[tuple[Case, Case, Marks]]:
        """Each fault with fewer steps, then with fewer nodes too, and what it needs."""
        marked = [(case, self._marks(case.before) | _made(case)) for case in cases]
        known: list[Marks] = []
        repeats = 0
        for case, marks in marked:
            if _is_explained(marks, known):
                continue
            if known and self._shrinker.is_late() and case.size[0] > _FEW_NODES:
                return
            rough = self._shrinker.by_steps(case)
            small = self._shrinker.by_nodes(rough)
            if _is_explained(self._marks(small.before) | _made(small), known):
                repeats += 1
            else:
                open_cases = [each for _, each in marked if not _is_explained(each, known)]
                known.append(self._needs(small, open_cases) | _made(small))
                yield rough, small, known[-1]
            is_full = len(known) >= _MOST_OF_A_KIND or repeats >= _MOST_REPEATS
            if is_full or case.finding.rule in ("pass-crashed", "never-settles"):
                return

    def _polished(self, rough: Case, small: Case, needs: Marks) -> Case:
        """With plainer choices, unless those turn it into another fault."""
        plain = self._shrinker.by_nodes(self._shrinker.by_choices(rough))
        facets = {need for need in needs if isinstance(need, tuple)}
        is_same = facets <= self._marks(plain.before)
        return plain if is_same and plain.size <= small.size else small

    def _needs(self, case: Case, failing: Sequence[Marks]) -> Marks:
        """Its structure or else its ops, and one more mark if sound graphs have those too.

        A fault that needs a certain structure is the same fault with other ops beside the pass's.
        """
        structure, ops = structure_of(case.before), ops_of(case.before)
        named = ops & self._named_ops
        needs: Marks
        others: Marks
        if structure - {"annotations"}:
            needs, others = structure, frozenset() if named else ops
        else:
            needs, others = structure | named, self._marks(case.before) - structure - named
        if case.finding.severity != "error" or not others:
            return needs
        return needs | _telling(
            others,
            [each for each in failing if needs <= each],
            [each for each in self._sound_marks if needs <= each],
        )

    @cached_property
    def _sound_marks(self) -> list[Marks]:
        return [self._marks(model) for model in self._sound]

    def _marks(self, model: FrozenModel) -> Marks:
        facets = {
            (base_op_type(node.op_type), facet)
            for node in model.graph.nodes
            for facet in facets_of(model.graph, node, self._named_ops)
        }
        return structure_of(model) | ops_of(model) | facets


def _made(case: Case) -> Marks:
    """The op of the node at fault, if the pass brought it in: other lines made the others."""
    node = case.after.graph.producers.get(case.finding.tensor or "") if case.after else None
    if node is None or case.finding.rule in _OF_RESULTS:
        return frozenset()
    return frozenset(f"a new {op}" for op in {base_op_type(node.op_type)} - ops_of(case.before))


def _telling(marks: Marks, failing: Sequence[Marks], sound: Sequence[Marks]) -> Marks:
    """The mark that best tells failing graphs from sound ones, if any does."""
    if len(sound) < _LEAST_GRAPHS:
        return frozenset()
    gains = {}
    for mark in sorted(marks, key=repr):
        fails, passes = (sum(mark in each for each in side) for side in (failing, sound))
        if fails >= _LEAST_GRAPHS and fails / len(failing) >= _LIFT * passes / len(sound):
            gains[mark] = fails / len(failing) - passes / len(sound)
    return frozenset([max(gains, key=gains.__getitem__)] if gains else [])


def _is_explained(present: Marks, known: Iterable[Marks]) -> bool:
    return any(needs <= present for needs in known)
