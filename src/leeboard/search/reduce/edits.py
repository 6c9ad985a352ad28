"""Smaller versions of a graph: each has a node, an output or an annotation less."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from leeboard.graph.dtypes import is_float
from leeboard.graph.frozen import FrozenGraph, FrozenModel, FrozenNode, TensorType
from leeboard.invariants.snapshot import Snapshot
from leeboard.search.reduce.cuts import bypassing, without_nodes, without_output

# The operand at which each of these ops needs certain values, which a new input would not have.
_GUARDED = {"Sqrt": 0, "Log": 0, "Reciprocal": 0, "Pow": 0, "Div": 1}


def smaller_models(model: FrozenModel) -> Iterator[FrozenModel]:
    """The boldest edits come first. The caller checks that the result is still valid."""
    for edited in filter(None, _edits(Snapshot(model))):
        used = {node.domain for graph in edited.graph.walk() for node in graph.nodes} | {""}
        opsets = {domain: n for domain, n in model.opsets.items() if domain in used}
        yield replace(edited, opsets=opsets)


def _edits(snapshot: Snapshot) -> Iterator[FrozenModel | None]:
    model, graph, types = snapshot.model, snapshot.graph, snapshot.types
    outputs = {name for name, _ in graph.outputs}
    for name, _ in graph.outputs if len(outputs) > 1 else ():
        if name in graph.consumers:
            yield without_output(model, name)
        else:
            yield without_nodes(snapshot, _unneeded(graph, outputs - {name}))
    backwards = list(enumerate(graph.nodes))[::-1]
    read = {place: graph.consumers.keys() & node.outputs for place, node in backwards}
    for place, _ in backwards:
        if not read[place]:
            yield without_nodes(snapshot, [place])
    # These nodes' results can become inputs, or be replaced by their operands.
    free = [
        (place, node)
        for place, node in backwards
        if read[place] and all(n in types and _is_free(graph, n, types) for n in read[place])
    ]
    for _, node in free:
        yield without_nodes(snapshot, _unneeded(graph, outputs, given=node))
    for place, _ in reversed(free):
        yield from bypassing(snapshot, place, same_type=True)
    if graph.annotations:
        yield replace(model, graph=replace(graph, annotations={}))


def _unneeded(graph: FrozenGraph, outputs: set[str], given: FrozenNode | None = None) -> set[int]:
    """The places of the nodes that `outputs` do not need, once the results of one are `given`."""
    needed, places = set(outputs), set()
    for place, node in reversed(list(enumerate(graph.nodes))):
        if node is given or needed.isdisjoint(node.outputs):
            places.add(place)
        else:
            needed.update(node.reads)
    return places


def _is_free(graph: FrozenGraph, name: str, types: Mapping[str, TensorType]) -> bool:
    """Whether any values would do for a tensor: it is no shape, index, scale or divisor."""
    for reader in graph.consumers[name]:
        for place in (n for n, each in enumerate(reader.inputs) if each == name):
            is_parameter = place > 0 and (reader.domain or not is_float(types[name].dtype))
            plain = reader.op_type in ("Add", "Sub", "Mul", "Concat", "Min", "Max")
            if (is_parameter and not plain) or place > 2 or _GUARDED.get(reader.op_type) == place:
                return False
            if any(_GUARDED.get(far.op_type) is not None for far in _readers(graph, reader)):
                return False
    return True


def _readers(graph: FrozenGraph, node: FrozenNode) -> Sequence[FrozenNode]:
    """Abs, then Add, is what makes an operand positive."""
    readers = [each for name in node.outputs for each in graph.consumers.get(name, ())]
    source = graph.producers.get(node.inputs[0]) if node.op_type == "Add" else None
    return readers if source and source.op_type == "Abs" else ()
