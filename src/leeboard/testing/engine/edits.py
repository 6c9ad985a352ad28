"""Smaller versions of a graph: each has a node, an output or an annotation less."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from leeboard.graph.dtypes import is_float
from leeboard.graph.frozen import Declaration, FrozenGraph, FrozenModel, FrozenNode, TensorType
from leeboard.invariants.snapshot import Snapshot

# The operand at which each of these ops needs certain values, which a new input would not have.
_GUARDED = {"Sqrt": 0, "Log": 0, "Reciprocal": 0, "Pow": 0, "Div": 1}


def smaller_models(model: FrozenModel) -> Iterator[FrozenModel]:
    """The boldest edits come first. The caller checks that the result is still valid."""
    graph, types = model.graph, Snapshot(model).types
    for edited in _edits(graph, types):
        if edited is not None and edited.nodes and edited.outputs:
            used = {node.domain for each in edited.walk() for node in each.nodes} | {""}
            opsets = {domain: n for domain, n in model.opsets.items() if domain in used}
            yield replace(model, graph=_tidied(edited, graph), opsets=opsets)


def _edits(graph: FrozenGraph, types: Mapping[str, TensorType]) -> Iterator[FrozenGraph | None]:
    for output in graph.outputs if len(graph.outputs) > 1 else ():
        fewer = replace(graph, outputs=tuple(each for each in graph.outputs if each != output))
        yield _pruned(fewer)
    for node in reversed(graph.nodes):
        yield _without_end(graph, node, types)
    for node in reversed(graph.nodes):
        yield _cut(graph, node, types)
    for node in graph.nodes:
        yield _bypassed(graph, node, types)
    if graph.annotations:
        yield replace(graph, annotations={})


def _without_end(
    graph: FrozenGraph, node: FrozenNode, types: Mapping[str, TensorType]
) -> FrozenGraph | None:
    """Drop a node that nothing reads; what it read becomes an output, if it gave one."""
    if any(name in graph.consumers for name in node.outputs):
        return None
    outputs = [each for each in graph.outputs if each.name not in node.outputs]
    if len(outputs) < len(graph.outputs):
        for name in dict.fromkeys(node.reads):
            unread = all(reader is node for reader in graph.consumers[name])
            if name in graph.producers and (unread or not outputs) and name in types:
                outputs.append(Declaration(name, types[name]))
    return replace(graph, nodes=_others(graph, node), outputs=tuple(dict.fromkeys(outputs)))


def _cut(
    graph: FrozenGraph, node: FrozenNode, types: Mapping[str, TensorType]
) -> FrozenGraph | None:
    """Make inputs of a node's outputs, and drop what only it needed."""
    read = [name for name in node.outputs if name in graph.consumers]
    if not read or not all(name in types and _is_free(graph, name, types) for name in read):
        return None
    return _pruned(
        replace(
            graph,
            nodes=_others(graph, node),
            inputs=(*graph.inputs, *(Declaration(name, types[name]) for name in read)),
            outputs=tuple(each for each in graph.outputs if each.name not in node.outputs),
        )
    )


def _bypassed(
    graph: FrozenGraph, node: FrozenNode, types: Mapping[str, TensorType]
) -> FrozenGraph | None:
    """Let the readers of a node read its operand, where that has the same type."""
    name = node.outputs[0]
    sources = [each for each in node.inputs if each and types.get(each) == types.get(name)]
    readers = graph.consumers.get(name, [])
    if not sources or not readers or len(node.outputs) > 1 or not _is_free(graph, name, types):
        return None
    if any(reader.subgraphs for reader in readers) or name in dict(graph.outputs):
        return None
    nodes = tuple(
        each._replace(inputs=tuple(sources[0] if read == name else read for read in each.inputs))
        for each in _others(graph, node)
    )
    return replace(graph, nodes=nodes)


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


def _others(graph: FrozenGraph, node: FrozenNode) -> tuple[FrozenNode, ...]:
    return tuple(each for each in graph.nodes if each is not node)


def _pruned(graph: FrozenGraph) -> FrozenGraph:
    needed = {name for name, _ in graph.outputs}
    kept = []
    for node in reversed(graph.nodes):
        if not needed.isdisjoint(node.outputs):
            needed.update(node.reads)
            kept.append(node)
    return replace(graph, nodes=tuple(reversed(kept)))


def _tidied(graph: FrozenGraph, original: FrozenGraph) -> FrozenGraph:
    """Drop what the edit left unused, and declare what it moved off the interface."""
    orphans = original.consumers.keys() - graph.consumers.keys() - dict(graph.outputs).keys()
    graph = replace(
        graph,
        inputs=tuple(each for each in graph.inputs if each.name not in orphans),
        initializers=tuple(each for each in graph.initializers if each[0] not in orphans),
    )
    inner = graph.defined - {name for name, _ in (*graph.inputs, *graph.outputs)}
    return replace(
        graph,
        value_info=tuple(e for e in (*graph.value_info, *original.outputs) if e.name in inner),
        annotations={k: v for k, v in graph.annotations.items() if k in graph.defined},
    )
