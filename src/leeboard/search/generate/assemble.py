"""From a recipe to a model: run its steps, then choose outputs, names and annotations."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leeboard.graph import annotations
from leeboard.graph.constant import Constant
from leeboard.graph.frozen import Declaration, FrozenGraph, FrozenModel, FrozenNode
from leeboard.graph.partitions import renamed
from leeboard.ops.catalogue import has, kind
from leeboard.ops.traits import Trait
from leeboard.search.generate.builder import Builder, opset_of
from leeboard.search.generate.draft import edited
from leeboard.search.generate.layouts import true_layouts
from leeboard.search.generate.space import Recipe, Space
from leeboard.search.generate.tensor import NCHW, Tensor

_UNUSED = np.ones(1, np.float32)


class Built(NamedTuple):
    """A model, and how many bytes of its tape each step read; none, if it added nothing."""

    model: FrozenModel
    used: tuple[int, ...]


def build(space: Space, recipe: Recipe) -> Built | None:
    """The model of a recipe; None if no step of it fits. An edit that does not fit is left out."""
    built = Built(recipe.start, ()) if recipe.start else _assembled(space, recipe)
    for edit in recipe.edits:
        built = built and built._replace(model=edited(space, built.model, edit) or built.model)
    return built


def _assembled(space: Space, recipe: Recipe) -> Built | None:
    builder = Builder(space, recipe)
    used = []
    for index in range(len(recipe.steps)):
        count = len(builder.nodes)
        builder.run(index)
        used.append(max(builder.position, 1) if len(builder.nodes) > count else 0)
    if not builder.nodes:
        return None
    builder.load(recipe.tape[8:])
    graph = _graph(builder)
    if "layouts" in builder.traits:
        graph = _with_layouts(graph, builder.tensors[0].layout)
    graph = renamed(graph, _final_names(builder, graph))
    opsets = {"": builder.opset}
    for node in graph.nodes:
        opsets[node.domain] = max(opsets.get(node.domain, 1), opset_of(node))
    return Built(FrozenModel(graph, opsets, 9 if builder.opset > 18 else 8), tuple(used))


def _graph(g: Builder) -> FrozenGraph:
    read = {name for node in g.nodes for name in node.reads}
    produced = [g.named(name) for node in g.nodes for name in node.outputs]
    outputs = _outputs(g, produced, read)
    sources = [tensor for tensor in g.tensors if tensor not in produced]
    kept = [tensor for tensor in sources if tensor.name in read]
    if g.may("dead-nodes", 0.4):
        kept.append(Tensor("unused", "float32", (1,), _UNUSED))
    constants = [tensor for tensor in kept if tensor.value is not None]
    inputs = [tensor for tensor in kept if tensor.value is None]
    inner = [tensor for tensor in produced if tensor not in outputs]
    declare_constants = g.chance(0.3) or g.space.is_flow
    if "initializer-inputs" in g.traits:
        inputs += constants
    elif declare_constants:
        inner += constants
    return FrozenGraph(
        nodes=tuple(_finished(g, node, index) for index, node in enumerate(g.nodes)),
        inputs=_declared(inputs),
        outputs=_declared(outputs),
        value_info=() if "undeclared-shapes" in g.traits else _declared(inner),
        initializers=tuple((t.name, Constant(t.value)) for t in constants if t.value is not None),
        annotations=_annotations(g, kept, produced),
    )


def _outputs(g: Builder, produced: list[Tensor], read: set[str]) -> list[Tensor]:
    ends = [tensor for tensor in produced if tensor.name not in read and not tensor.is_spare]
    dead, inner, place, reverse = g.byte(), g.byte(), g.byte(), g.chance(0.3)
    # Of a node's several outputs, such as TopK's values and indices, one is often not wanted.
    spare = [node.outputs[g.integer(0, 1)] for node in g.nodes if len(node.outputs) > 1]
    if g.chance(0.6):
        ends = [tensor for tensor in ends if tensor.lanes or tensor.name not in spare] or ends
    if "dead-nodes" in g.traits and not any(tensor.lanes for tensor in ends):
        ends = [end for n, end in enumerate(ends) if not dead >> n % 8 & 1] or ends[:1]
    # A hardware stream has one reader, so it cannot be an output as well.
    middles = [t for t in produced if t.name in read and t.data and not t.lanes]
    if "inner-outputs" in g.traits and middles:
        chosen = [tensor for n, tensor in enumerate(middles) if inner >> n % 8 & 1]
        ends += chosen[:2] or [middles[place % len(middles)]]
    return ends[::-1] if reverse else ends


def _declared(tensors: list[Tensor]) -> tuple[Declaration, ...]:
    return tuple(Declaration(tensor.name, tensor.type) for tensor in tensors)


def _finished(g: Builder, node: FrozenNode, index: int) -> FrozenNode:
    # Brevitas once exported its quantisers in a domain of its own.
    if "old-domains" in g.traits and has(node, Trait.LEVELS) and kind(node) != "MultiThreshold":
        node = node._replace(domain="onnx.brevitas")
    return node if "unnamed-nodes" in g.traits else node._replace(name=f"n{index}")


def _annotations(
    g: Builder, sources: list[Tensor], produced: list[Tensor]
) -> dict[str, dict[str, str]]:
    # As exported, only inputs and constants have datatypes; after inference, all tensors do.
    is_exported = not g.space.is_flow or any(kind(n) in ("Quant", "BipolarQuant") for n in g.nodes)
    inferred = not (g.chance(0.3) and is_exported)
    streamed = any(tensor.lanes for tensor in produced)
    found: dict[str, dict[str, str]] = {}
    for tensor in (*sources, *produced):
        entries = {}
        wanted = streamed or ("datatypes" in g.traits and (inferred or tensor in sources))
        if tensor.datatype and wanted:
            entries[annotations.DATATYPE] = tensor.datatype.name
        if tensor.sparsity:
            entries[annotations.SPARSITY] = tensor.sparsity
        if entries:
            found[tensor.name] = entries
    return found


def _with_layouts(graph: FrozenGraph, first: annotations.Layout | None) -> FrozenGraph:
    notes = dict(graph.annotations)
    for name, layout in true_layouts(graph, first if first and len(first) == 4 else NCHW).items():
        notes[name] = {**notes.get(name, {}), annotations.LAYOUT: annotations.format_layout(layout)}
    return replace(graph, annotations=notes)


def _final_names(g: Builder, graph: FrozenGraph) -> dict[str, str]:
    names = {entry.name: f"y{index or ''}" for index, entry in enumerate(graph.outputs)}
    places = [entry.name for entry in (*graph.outputs, *graph.inputs)] + list(graph.producers)
    for wanted in g.space.names:
        if wanted not in {names.get(name, name) for name in graph.defined}:
            names[g.choose(places)] = wanted
    return names
