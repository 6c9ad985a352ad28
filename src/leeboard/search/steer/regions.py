"""The parts of a user's model that are small enough to vary."""

from collections.abc import Iterator, Sequence

from leeboard.graph.frozen import Declaration, FrozenGraph, FrozenModel, FrozenNode
from leeboard.graph.traversal import breadth_first
from leeboard.invariants.snapshot import Snapshot
from leeboard.search.reduce.cuts import with_graph, without_nodes

_MOST_NODES, _REGION_NODES = 10, 6
_MOST_ELEMENTS = 400_000
_MOST_REGIONS = 6


def regions_of(model: FrozenModel, centres: Sequence[FrozenNode]) -> Iterator[FrozenModel]:
    """The model if it is small; else a few neighbourhoods of `centres`, each with other ops."""
    if not centres:
        return
    snapshot = Snapshot(model)
    graph = model.graph
    if len(graph.nodes) <= _MOST_NODES:
        regions = [model]
    else:
        around: dict[tuple[str, ...], list[int]] = {}
        for centre in centres:
            near = _nearest(graph, centre)
            around.setdefault(tuple(graph.nodes[place].op_type for place in near[:3]), near)
        rests = [set(range(len(graph.nodes))).difference(near) for near in around.values()]
        regions = list(filter(None, (without_nodes(snapshot, n) for n in rests[:_MOST_REGIONS])))
    for region in regions:
        declared = _declared(region, snapshot)
        if sum(found.size or 0 for found in declared.graph.declared.values()) <= _MOST_ELEMENTS:
            yield declared


def _nearest(graph: FrozenGraph, centre: FrozenNode) -> list[int]:
    places = {id(node): place for place, node in enumerate(graph.nodes)}

    def neighbours(place: int) -> list[int]:
        node = graph.nodes[place]
        sources = [graph.producers[name] for name in node.inputs if name in graph.producers]
        readers = [each for name in node.outputs for each in graph.consumers.get(name, ())]
        return [places[id(each)] for each in (*readers, *sources)]

    return breadth_first([places[id(centre)]], neighbours)[:_REGION_NODES]


def _declared(model: FrozenModel, snapshot: Snapshot) -> FrozenModel:
    """With the derived type of each tensor that has none declared."""
    graph = model.graph
    names = [name for name in graph.producers if name not in graph.declared]
    more = [Declaration(name, snapshot.types[name]) for name in names if name in snapshot.types]
    return with_graph(model, value_info=(*graph.value_info, *more)) if more else model
