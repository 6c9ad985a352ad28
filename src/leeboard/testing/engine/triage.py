"""From many failing graphs to a few distinct faults, each with its smallest graph."""

import time
from collections.abc import Hashable, Iterable, Sequence

from leeboard.graph.frozen import FrozenModel
from leeboard.invariants.finding import SEVERITIES
from leeboard.testing.engine.marks import ops_of, structure_of
from leeboard.testing.engine.shrinking import Case, Shrinker

_MOST_OF_A_KIND = 6
_MOST_REPEATS = 3
# A graph this small is worth reporting even when no time is left to shrink it.
_FEW_NODES = 3


def distinct_faults(
    cases: Sequence[Case], shrinker: Shrinker, named_ops: frozenset[str]
) -> list[Case]:
    """One rule can stand for several faults. They are told apart by what their graphs need.

    A graph that has all that a known fault needs is taken to show that fault.
    """
    pending: dict[Hashable, list[Case]] = {}
    for case in sorted(cases, key=lambda c: (SEVERITIES.index(c.finding.severity), c.size)):
        pending.setdefault(case.kind, []).append(case)
    known: dict[Hashable, list[frozenset[str]]] = {kind: [] for kind in pending}
    repeats = dict.fromkeys(pending, 0)
    found: list[tuple[Case, Case]] = []
    while pending:
        for kind, queue in list(pending.items()):
            is_late = known[kind] and time.process_time() > shrinker.deadline
            if is_late and queue[0].size[0] > _FEW_NODES:
                del pending[kind]
                continue
            rough = shrinker.by_steps(queue.pop(0))
            small = shrinker.by_nodes(rough)
            needs = _needs(small.before, named_ops)
            if _is_explained(needs, known[kind]):
                repeats[kind] += 1
            else:
                known[kind].append(needs)
                found.append((rough, small))
            queue[:] = [c for c in queue if not _is_explained(_marks(c.before), known[kind])]
            is_full = len(known[kind]) >= _MOST_OF_A_KIND or repeats[kind] >= _MOST_REPEATS
            if not queue or is_full or small.finding.rule in ("pass-crashed", "never-settles"):
                del pending[kind]
    polished = [
        min(shrinker.by_nodes(shrinker.by_choices(rough)), small, key=lambda case: case.size)
        for rough, small in found
    ]
    distinct: dict[Hashable, Case] = {}
    for case in polished:
        distinct.setdefault((case.kind, _needs(case.before, named_ops)), case)
    return list(distinct.values())


def _needs(model: FrozenModel, named_ops: frozenset[str]) -> frozenset[str]:
    """A fault that needs a certain structure is the same fault with other ops."""
    structure = structure_of(model)
    return structure if structure - {"annotations"} else structure | ops_of(model) & named_ops


def _marks(model: FrozenModel) -> frozenset[str]:
    return structure_of(model) | ops_of(model)


def _is_explained(present: frozenset[str], known: Iterable[frozenset[str]]) -> bool:
    return any(needs <= present for needs in known)
