"""Edits that make tensors smaller. They only guess at what goes together; the checker then judges.

Dims of equal size are taken to be one dim, in shapes, in constants and in attributes alike.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from leeboard.graph.constant import Constant
from leeboard.graph.datatypes import parse_datatype
from leeboard.graph.frozen import Declaration, FrozenGraph, FrozenModel, FrozenNode
from leeboard.search.reduce.cuts import with_derived_shapes, with_graph

Resize = Callable[[int], int]

# The attributes that repeat a dim: of FINN's layers, of qonnx's ops and of standard ops.
_SIZE_ATTRIBUTE = re.compile(
    r"(?i).*(channels|dims?|shape|vectors|PerStream)|MW|MH|Labels|K|numSteps|group|split|hidden_size"
)
_KERNEL_ATTRIBUTE = re.compile(r"(?i).*kernel.*")
# The operands whose values are dims.
_SHAPE_OPERANDS = {
    "Reshape": 1,
    "Expand": 1,
    "TopK": 1,
    "Split": 1,
    "ConstantOfShape": 0,
    "Resize": 3,
    "Slice": 2,
}
# How far the sizes of an image before and after a window or a padding lie apart.
_MARGIN = 6


def sizes_in(graph: FrozenGraph) -> list[int]:
    """The sizes above 1 of the graph's dims, largest first."""
    dims = (dim for found in graph.declared.values() for dim in found.shape or ())
    return sorted({dim for dim in dims if isinstance(dim, int) and dim > 1}, reverse=True)


def smaller_sizes(size: int) -> list[int]:
    """Sizes to try instead: from 1, and ever closer, so that repeating them finds a threshold."""
    near = (size - (size >> shift) for shift in range(1, size.bit_length()))
    return sorted({each for each in (1, 2, 3, 4, *near) if each < size})


def weight(graph: FrozenGraph) -> int:
    """The sum of all dims, which every edit of this module lessens."""
    shapes = (found.shape or () for found in graph.declared.values())
    return sum(dim for shape in shapes for dim in shape if isinstance(dim, int))


def resized(model: FrozenModel, old: int, new: int) -> Iterator[FrozenModel]:
    """Ways to turn a size into a smaller one, from the one that reaches furthest."""

    def exactly(size: int) -> int:
        return new if size == old else size

    def with_multiples(size: int) -> int:
        return size // old * new if size > 0 and size % old == 0 else size

    def with_neighbours(size: int) -> int:
        return max(size - old + new, 1) if abs(size - old) <= _MARGIN else size

    sizes, tried = sizes_in(model.graph), set()
    far = [with_neighbours] if old > 2 * _MARGIN else []
    for resize in (exactly, with_multiples, *far):
        if (outcome := tuple(map(resize, sizes))) not in tried:
            tried.add(outcome)
            yield with_derived_shapes(replace(model, graph=_graph(model.graph, resize)))
    yield from _by_axes(model, old, new)


def _by_axes(model: FrozenModel, old: int, new: int) -> Iterator[FrozenModel]:
    """One axis of the inputs alone, for where the same size also stands for something else."""
    graph = model.graph
    shapes = (found.shape or () for _, found in graph.fed_inputs)
    for axis in sorted({n for shape in shapes for n, dim in enumerate(shape) if dim == old}):
        inputs = []
        for name, found in graph.inputs:
            shape = found.shape or ()
            if name not in graph.constants and shape[axis : axis + 1] == (old,):
                found = found._replace(shape=(*shape[:axis], new, *shape[axis + 1 :]))
            inputs.append(Declaration(name, found))
        yield with_derived_shapes(with_graph(model, inputs=tuple(inputs)))


def _graph(graph: FrozenGraph, resize: Resize) -> FrozenGraph:
    def declared(entries: tuple[Declaration, ...]) -> tuple[Declaration, ...]:
        return tuple(
            Declaration(name, found._replace(shape=found.shape and _numbers(found.shape, resize)))
            for name, found in entries
        )

    shapes = {
        name
        for node in graph.nodes
        if node.op_type in _SHAPE_OPERANDS
        for name in node.inputs[_SHAPE_OPERANDS[node.op_type] :][:1]
    }
    return replace(
        graph,
        nodes=tuple(
            _node(node, resize, not shapes.isdisjoint(node.outputs)) for node in graph.nodes
        ),
        inputs=declared(graph.inputs),
        outputs=declared(graph.outputs),
        value_info=declared(graph.value_info),
        initializers=tuple((n, _constant(c, resize, n in shapes)) for n, c in graph.initializers),
    )


def _node(node: FrozenNode, resize: Resize, gives_shape: bool) -> FrozenNode:
    attrs = dict(node.attrs)
    for key, value in node.attrs.items():
        if isinstance(value, FrozenGraph):
            attrs[key] = _graph(value, resize)
        elif isinstance(value, Constant):
            attrs[key] = _constant(value, resize, gives_shape)
        elif value and _SIZE_ATTRIBUTE.fullmatch(key) and not _KERNEL_ATTRIBUTE.fullmatch(key):
            attrs[key] = _numbers(value, resize)
    return node._replace(attrs=attrs)


def _numbers(value: Any, resize: Resize) -> Any:
    if isinstance(value, tuple):
        return tuple(_numbers(item, resize) for item in value)
    if isinstance(value, str) and re.fullmatch(r"[(\[][\d, ]+[)\]]", value):
        return re.sub(r"\d+", lambda digits: str(resize(int(digits[0]))), value)
    return resize(value) if isinstance(value, int) and value > 0 else value


def _constant(constant: Constant, resize: Resize, is_shape: bool) -> Constant:
    if is_shape and constant.dtype == "int64":
        values = _numbers(tuple(constant.array.ravel().tolist()), resize)
        return Constant(np.array(values, np.int64).reshape(constant.shape))
    shape = _numbers(constant.shape, resize)
    if shape == constant.shape:
        return constant
    return Constant(constant.array[tuple(map(slice, shape))].copy())


def unfolded(model: FrozenModel) -> FrozenModel:
    """With one element a beat on every stream, so that no size has to be a multiple of anything."""
    return with_graph(model, nodes=tuple(map(_unfolded, model.graph.nodes)))


def _unfolded(node: FrozenNode) -> FrozenNode:
    attrs = dict(node.attrs)
    attrs |= {key: 1 for key in ("PE", "SIMD") if key in attrs}
    if isinstance(shape := attrs.get("folded_shape"), tuple) and len(shape) > 1:
        attrs["folded_shape"] = (*shape[:-2], shape[-2] * shape[-1], 1)
    if datatype := parse_datatype(str(attrs.get("dataType", ""))):
        attrs |= {key: datatype.bits for key in ("inWidth", "outWidth") if key in attrs}
    return node._replace(attrs=attrs)
