"""Cutting a part out of a graph, and putting it back."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from leeboard.graph.frozen import UNKNOWN, Declaration, FrozenGraph, FrozenModel, FrozenNode

PARTITION_OP = "StreamingDataflowPartition"
# The host's graph, among the checkpoints of a build.
PARENT_FILE = "dataflow_parent.onnx"


def subgraph(
    graph: FrozenGraph, nodes: Iterable[FrozenNode], inputs: list[str], outputs: list[str]
) -> FrozenGraph:
    """A graph of these nodes, with the declarations, constants and annotations that they use."""
    nodes = tuple(nodes)
    touched = (name for node in nodes for name in (*node.reads, *node.outputs))
    used = dict.fromkeys((*inputs, *touched, *outputs))

    def declarations(names: Iterable[str]) -> tuple[Declaration, ...]:
        return tuple(Declaration(name, graph.declared.get(name, UNKNOWN)) for name in names)

    ports = {*inputs, *outputs}
    return FrozenGraph(
        nodes,
        declarations(inputs),
        declarations(outputs),
        declarations(name for name in used if name in graph.declared and name not in ports),
        tuple((name, graph.constants[name]) for name in used if name in graph.constants),
        {name: graph.annotations[name] for name in used if name in graph.annotations},
        graph.name,
    )


def partition_calls(parent: FrozenGraph) -> list[FrozenNode]:
    return [node for node in parent.nodes if node.op_type == PARTITION_OP]


def streamed_inputs(parent: FrozenGraph, call: FrozenNode, partition: FrozenGraph) -> list[str]:
    """The call's inputs, without constants that the partition has as initializers."""
    fed = dict(partition.fed_inputs)
    return [name for name in call.inputs if name in fed or name not in parent.constants]


def joined(
    parent: FrozenModel, call: FrozenNode, partition: FrozenModel, *, inner_names: bool = False
) -> FrozenModel:
    """The parent, with the partition's nodes in the place of `call`.

    The parent's tensors keep their names; with `inner_names`, the partition's do.
    """
    outer, inner = parent.graph, partition.graph
    place = outer.nodes.index(call)
    shared = inner.defined & outer.defined
    outside = (*streamed_inputs(outer, call, inner), *call.outputs)
    inside = [name for name, _ in (*inner.fed_inputs, *inner.outputs)]
    if inner_names:
        outer = renamed(outer, {n: f"host/{n}" for n in shared} | dict(zip(outside, inside)))
    else:
        names = {name: f"{name} in the partition" for name in shared}
        inner = renamed(inner, names | dict(zip(inside, outside)))
    declared = (Declaration(*each) for each in inner.declared.items())
    annotations = {
        name: {**outer.annotations.get(name, {}), **inner.annotations.get(name, {})}
        for name in (*inner.annotations, *outer.annotations)
    }
    graph = replace(
        outer,
        nodes=(*outer.nodes[:place], *inner.nodes, *outer.nodes[place + 1 :]),
        value_info=(*outer.value_info, *(d for d in declared if d.name not in outer.declared)),
        initializers=(*outer.initializers, *inner.initializers),
        annotations=annotations,
    )
    return replace(parent, graph=graph, opsets={**partition.opsets, **parent.opsets})


def renamed(graph: FrozenGraph, names: Mapping[str, str]) -> FrozenGraph:
    """The graph with other names for these tensors, in its subgraphs too."""

    def new(name: str) -> str:
        return names.get(name, name)

    def declared(entries: tuple[Declaration, ...]) -> tuple[Declaration, ...]:
        return tuple(Declaration(new(name), found) for name, found in entries)

    def attribute(value: Any) -> Any:
        return renamed(value, names) if isinstance(value, FrozenGraph) else value

    nodes = tuple(
        node._replace(
            inputs=tuple(map(new, node.inputs)),
            outputs=tuple(map(new, node.outputs)),
            attrs={key: attribute(value) for key, value in node.attrs.items()},
        )
        for node in graph.nodes
    )
    return replace(
        graph,
        nodes=nodes,
        inputs=declared(graph.inputs),
        outputs=declared(graph.outputs),
        value_info=declared(graph.value_info),
        initializers=tuple((new(name), value) for name, value in graph.initializers),
        annotations={new(name): entries for name, entries in graph.annotations.items()},
    )
