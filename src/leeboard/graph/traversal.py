"""Walks over graphs: of any kind of node, and along a model's tensors."""

from collections.abc import Callable, Collection, Hashable, Iterable
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

from leeboard.graph.frozen import FrozenGraph, FrozenNode

T = TypeVar("T", bound=Hashable)


def breadth_first(start: Iterable[T], neighbours: Callable[[T], Iterable[T]]) -> list[T]:
    """`start`, and all that can be reached from it, nearest first."""
    found = list(dict.fromkeys(start))
    seen = set(found)
    for item in found:
        for other in neighbours(item):
            if other not in seen:
                seen.add(other)
                found.append(other)
    return found


def reachable(start: Iterable[T], neighbours: Callable[[T], Iterable[T]]) -> set[T]:
    """`start`, and all that can be reached from it."""
    return set(breadth_first(start, neighbours))


def upstream(graph: FrozenGraph, starts: Iterable[str], stops: Collection[str] = ()) -> list[str]:
    """The computed tensors among `starts` and behind them, short of `stops`; nearest first."""
    makers = graph.producers
    return breadth_first(
        (name for name in starts if name in makers),
        lambda name: (read for read in makers[name].reads if read in makers and read not in stops),
    )


def downstream(graph: FrozenGraph, starts: Iterable[str]) -> set[str]:
    """`starts`, and the tensors that depend on them."""
    readers = graph.consumers
    return reachable(
        starts, lambda name: (n for node in readers.get(name, ()) for n in node.outputs if n)
    )


def sorted_nodes(graph: FrozenGraph) -> list[FrozenNode]:
    """The nodes in topological order. Those on or behind a cycle come last."""
    places = {
        name: place for place, node in enumerate(graph.nodes) for name in node.outputs if name
    }
    sorter: TopologicalSorter[int] = TopologicalSorter(dict.fromkeys(range(len(graph.nodes)), ()))
    for place, node in enumerate(graph.nodes):
        sorter.add(place, *(places[name] for name in node.reads if name in places))
    with suppress(CycleError):
        sorter.prepare()
    order: list[int] = []
    while ready := sorter.get_ready():
        order += ready
        sorter.done(*ready)
    return [graph.nodes[place] for place in dict.fromkeys((*order, *range(len(graph.nodes))))]
