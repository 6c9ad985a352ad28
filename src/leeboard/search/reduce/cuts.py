"""Edits that take nodes out of a graph."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import Any

from leeboard.graph.frozen import UNKNOWN, Declaration, FrozenGraph, FrozenModel, TensorType
from leeboard.invariants.snapshot import Snapshot
from leeboard.ops.infer import merge_types


def without_nodes(snapshot: Snapshot, places: Collection[int]) -> FrozenModel | None:
    """The model without some nodes: their results become inputs, and their operands outputs."""
    graph = snapshot.graph
    kept = tuple(node for place, node in enumerate(graph.nodes) if place not in places)
    rest = replace(graph, nodes=kept)
    old_outputs = dict(graph.outputs)
    cut = [
        name for name in rest.consumers if name in graph.producers and name not in rest.producers
    ]
    loose = [name for name in rest.producers if name not in rest.consumers]
    exposed = [name for name in loose if name in graph.consumers and name not in old_outputs]
    known = {name: snapshot.main.constants[name] for name in cut if name in snapshot.main.constants}
    fed = [name for name in cut if name not in known]
    types = {
        name: merge_types(graph.declared.get(name, UNKNOWN), snapshot.types.get(name, UNKNOWN))
        for name in (*fed, *exposed)
    }
    if any(found.dtype is None and found.other is None for found in types.values()):
        return None
    edited = replace(
        rest,
        inputs=(*graph.inputs, *(Declaration(name, types[name]) for name in fed)),
        outputs=(
            *(entry for entry in graph.outputs if entry.name in rest.producers),
            *(Declaration(name, types[name]) for name in exposed),
        ),
        initializers=(*graph.initializers, *known.items()),
    )
    return _swept(snapshot.model, edited)


def bypassing(snapshot: Snapshot, place: int) -> Iterator[FrozenModel]:
    """The models in which a node's readers read one of its operands instead."""
    graph = snapshot.graph
    node = graph.nodes[place]
    result = node.outputs[0] if node.outputs else ""
    readers = graph.consumers.get(result, ())
    if not readers or any(reader.subgraphs for reader in readers) or result in dict(graph.outputs):
        return
    others = [each for each in graph.nodes if each is not node]
    for source in dict.fromkeys(name for name in node.inputs if name):
        if source in graph.constants and not graph.constants.keys() >= set(node.reads):
            continue
        same = snapshot.types.get(source) == snapshot.types.get(result)
        nodes = tuple(
            each._replace(inputs=tuple(source if name == result else name for name in each.inputs))
            for each in others
        )
        if edited := _swept(snapshot.model, replace(graph, nodes=nodes)):
            yield edited if same else with_derived_shapes(edited)


def without_output(model: FrozenModel, name: str) -> FrozenModel | None:
    graph = model.graph
    outputs = tuple(entry for entry in graph.outputs if entry.name != name)
    declared = (*graph.value_info, *(entry for entry in graph.outputs if entry.name == name))
    return _swept(model, replace(graph, outputs=outputs, value_info=tuple(dict.fromkeys(declared))))


def with_derived_shapes(model: FrozenModel) -> FrozenModel:
    """Declare each tensor with the shape that its producer now gives it, where that is known.

    Element types stay as declared: a wrong one may be the very failure.
    """

    def retyped(change: Callable[[str, TensorType], TensorType]) -> FrozenModel:
        inner, ends = (
            tuple(Declaration(name, change(name, declared)) for name, declared in side)
            for side in (model.graph.value_info, model.graph.outputs)
        )
        return with_graph(model, value_info=inner, outputs=ends)

    def shaped(name: str, declared: TensorType) -> TensorType:
        shape, old = derived.get(name, UNKNOWN).shape, declared.shape
        if shape is None or old is None:
            return declared
        if len(shape) == len(old):
            shape = tuple(new if isinstance(new, int) else dim for new, dim in zip(shape, old))
        return declared._replace(shape=shape)

    derived = Snapshot(retyped(lambda _, declared: declared._replace(shape=None))).main.derived
    return retyped(shaped)


def with_graph(model: FrozenModel, **fields: Any) -> FrozenModel:
    return replace(model, graph=replace(model.graph, **fields))


def _swept(model: FrozenModel, graph: FrozenGraph) -> FrozenModel | None:
    """Drop what nothing uses any more. Each tensor that stays keeps its annotations."""
    if not graph.nodes or not graph.outputs:
        return None
    used = {*graph.consumers, *graph.producers, *dict(graph.outputs)}
    was_port = dict((*model.graph.inputs, *model.graph.outputs))
    new_ports = dict((*graph.inputs, *graph.outputs)).keys() - was_port.keys()
    swept = replace(
        graph,
        inputs=tuple(entry for entry in graph.inputs if entry.name in used),
        initializers=tuple(entry for entry in graph.initializers if entry[0] in used),
        value_info=tuple(e for e in graph.value_info if e.name in used and e.name not in new_ports),
        annotations={name: notes for name, notes in graph.annotations.items() if name in used},
    )
    return replace(model, graph=swept)
