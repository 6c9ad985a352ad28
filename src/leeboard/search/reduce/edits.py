"""The families of edits that the reducer tries. Each goes on from whatever edit is kept."""

from dataclasses import replace

import numpy as np

from leeboard.graph.annotations import LAYOUT
from leeboard.graph.constant import Constant
from leeboard.graph.dtypes import Array, is_float
from leeboard.graph.frozen import FrozenGraph, FrozenModel, FrozenNode
from leeboard.search.reduce import cuts, dims
from leeboard.search.reduce.reducer import Reducer


def cut_nodes(r: Reducer) -> None:
    """Halves, then quarters and so on: a fault that needs few nodes takes log n trials."""
    run = len(r.best.graph.nodes)
    while run > 1:
        run, start = (min(run, len(r.best.graph.nodes)) + 1) // 2, 0
        while gone := r.best.graph.nodes[start : start + run]:
            smaller = cuts.without_nodes(r.best, range(start, start + run))
            edit = _without(gone[0]) if len(gone) == 1 else f"without {len(gone)} nodes"
            if not r.attempt([smaller], edit, topic=len(gone) == 1 and gone[0].outputs):
                start += run


def bypass_nodes(r: Reducer) -> None:
    for place in reversed(range(len(r.best.graph.nodes))):
        node = r.best.graph.nodes[place]
        r.attempt(cuts.bypassing(r.best, place), _without(node), topic=node.outputs)


def drop_outputs(r: Reducer) -> None:
    for name, _ in r.best.graph.outputs:
        if name in r.best.graph.consumers:
            smaller = cuts.without_output(r.best.model, name)
            r.attempt([smaller], f"when {name} is not an output", topic=("output", name))


def drop_metadata(r: Reducer) -> None:
    """Annotations, and the imports of domains that no node is left in."""
    bare = cuts.with_graph(r.best.model, annotations={})
    if not r.attempt([bare], "without annotations", topic=None):
        notes = r.best.graph.annotations.items()
        layouts = {name: {LAYOUT: each[LAYOUT]} for name, each in notes if LAYOUT in each}
        r.attempt([cuts.with_graph(r.best.model, annotations=layouts)], "without datatypes", None)
    used = {node.domain for graph in r.best.graph.walk() for node in graph.nodes} | {""}
    opsets = {domain: n for domain, n in r.best.model.opsets.items() if domain in used}
    r.attempt([replace(r.best.model, opsets=opsets)], "without unused imports", topic=None)


def shrink_dims(r: Reducer) -> None:
    r.attempt([dims.unfolded(r.best.model)], "with PE and SIMD at 1", topic="folding")
    for old in dims.sizes_in(r.best.graph):
        for new in dims.smaller_sizes(old) if old in dims.sizes_in(r.best.graph) else ():
            limit = dims.weight(r.best.graph)
            ways = dims.resized(r.best.model, old, new)
            lighter = (each for each in ways if dims.weight(each.graph) < limit)
            edit = f"with {new} in place of {old} ({_where(r.best.graph, old)})"
            if r.attempt(lighter, edit, topic=old):
                break


def fill_constants(r: Reducer) -> None:
    """Only float constants: integer ones are shapes, axes and indices, which are structure."""
    names = [n for n, c in r.best.graph.initializers if is_float(c.dtype) and c.size]
    for group in dict.fromkeys([tuple(names), *((name,) for name in names)]):
        for value, word in ((1, "ones"), (0, "zeros")):
            varied = [n for n in group if not r.best.graph.constants[n].memo("plain", _is_plain)]
            alone = varied[0] if len(varied) == 1 else None
            edit = f"with {alone or 'the constants'} all {word}"
            if varied and r.attempt([_filled(r.best.model, varied, value)], edit, alone and edit):
                break


def probe_last_node(r: Reducer) -> None:
    """One node cannot be taken from a graph of one node, but it can from the original."""
    if len(r.best.graph.nodes) == 1:
        (last,) = r.best.graph.nodes
        places = [n for n, e in enumerate(r.original.graph.nodes) if e.outputs == last.outputs]
        if rest := cuts.without_nodes(r.original, places):
            # It is told last, also where an earlier round found it.
            r.vanishes.pop(last.outputs, None)
            r.probe(rest, _without(last), last.outputs)


# The search gets small dims and plain values from a recipe, where they are sure to fit together.
# `leeboard reduce` keeps a model's annotations.
_STRUCTURE = (cut_nodes, bypass_nodes, drop_outputs)
FOR_SEARCH = (*_STRUCTURE, drop_metadata)
FOR_COMMAND = (*_STRUCTURE, shrink_dims, fill_constants, probe_last_node)


def _filled(model: FrozenModel, names: list[str], value: int) -> FrozenModel:
    initializers = tuple(
        (name, Constant(np.full_like(constant.array, value)) if name in names else constant)
        for name, constant in model.graph.initializers
    )
    return cuts.with_graph(model, initializers=initializers)


def _where(graph: FrozenGraph, size: int) -> str:
    names = (name for name in (*dict(graph.inputs), *graph.declared) if name in graph.declared)
    shapes = ((name, graph.declared[name].shape or ()) for name in names)
    return next(f"axis {shape.index(size)} of {name}" for name, shape in shapes if size in shape)


def _is_plain(array: Array) -> bool:
    return not array.any() or bool((array == 1).all())


def _without(node: FrozenNode) -> str:
    named = node.name if node.op_type in node.name else f"{node.op_type} {node.name}"
    return f"without {named}".strip()
