"""From many failing graphs to a few distinct faults, each with its smallest graph."""

import time
from collections.abc import Hashable, Iterable, Sequence

from leeboard.graph.frozen import FrozenModel
from leeboard.invariants.finding import SEVERITIES
from leeboard.ops.registry import base_op_type
from leeboard.testing.engine.shrinking import Case, Shrinker

_MOST_OF_A_KIND = 4
_MOST_REPEATS = 3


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
            if known[kind] and time.process_time() > shrinker.deadline:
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
            queue[:] = [
                c for c in queue if not _is_explained(_marks(c.before, named_ops), known[kind])
            ]
            is_full = len(known[kind]) >= _MOST_OF_A_KIND or repeats[kind] >= _MOST_REPEATS
            if not queue or is_full or small.finding.rule in ("pass-crashed", "never-settles"):
                del pending[kind]
    polished = [
        min(shrinker.by_nodes(shrinker.by_choices(rough)), small, key=lambda case: case.size)
        for rough, small in found
    ]
    return list({(c.kind, _needs(c.before, named_ops)): c for c in reversed(polished)}.values())[
        ::-1
    ]


def _needs(model: FrozenModel, named_ops: frozenset[str]) -> frozenset[str]:
    """A fault that needs a certain structure is the same fault with other ops."""
    return _marks(model, frozenset()) or _marks(model, named_ops)


def _marks(model: FrozenModel, named_ops: frozenset[str]) -> frozenset[str]:
    """What a graph has that a pass could trip over, with those of its ops that the pass names."""
    graph = model.graph
    forked = {name for name, readers in graph.consumers.items() if len(readers) > 1}
    ports = [found for _, found in graph.fed_inputs]
    holds = {
        "a repeated input": any(len(set(n.reads)) < len(n.reads) for n in graph.nodes),
        "a shared constant": any(name in graph.constants for name in forked),
        "a fork": any(name not in graph.constants for name in forked),
        "an output that is read": any(name in graph.consumers for name, _ in graph.outputs),
        "a subgraph": any(node.subgraphs for node in graph.nodes),
        "a dynamic dim": any(found.static_shape is None for found in ports),
        "annotations": bool(graph.annotations),
        "another type": any(found.dtype != "float32" for found in ports),
    }
    ops = {base_op_type(node.op_type) for node in graph.nodes} & named_ops
    return frozenset(ops | {mark for mark, present in holds.items() if present})


def _is_explained(present: frozenset[str], known: Iterable[frozenset[str]]) -> bool:
    return any(needs <= present for needs in known)
