"""Other values, shapes and sources for a node's constants."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from leeboard.graph import annotations
from leeboard.graph.datatypes import named_datatype
from leeboard.graph.dtypes import Array, is_float
from leeboard.graph.frozen import FrozenNode
from leeboard.ops.catalogue import has, is_hardware, kind
from leeboard.ops.registry import QONNX_DOMAIN
from leeboard.ops.traits import Trait
from leeboard.search.generate.catalog import variation
from leeboard.search.generate.draft import Draft
from leeboard.search.generate.tensor import Tensor
from leeboard.search.generate.values import draw_values


def _odd_one(d: Draft, old: Array, value: float) -> Array:
    """Positive values, but for one that is seldom the first."""
    new = np.where(old == 0, 1, np.abs(old)).ravel()
    new[-1 - d.integer(0, new.size - 1) % max(new.size - 1, 1)] = value
    return new.reshape(old.shape)


def _distinct(d: Draft, old: Array) -> Array:
    """Values that differ from place to place. The first stays, as a pass may look only at that."""
    first = old.flat[0] or 1
    return np.asarray(first + np.sign(first) * (np.arange(old.size) % 5).reshape(old.shape))


_VALUES: dict[str, Callable[[Draft, Array], Array]] = {
    "negated": lambda d, old: -old,
    "positive": lambda d, old: np.where(old == 0, 1, np.abs(old)),
    "one negative": lambda d, old: _odd_one(d, old, -d.choose((2, 1, 0.5))),
    "one zero": lambda d, old: _odd_one(d, old, 0),
    "fractions": lambda d, old: old * d.choose((0.25, 0.375, 0.5)),
    "whole": lambda d, old: np.sign(old) * np.ceil(np.abs(old)),
    "large": lambda d, old: old * d.choose((16, 64, 5)),
    "signs": lambda d, old: draw_values(d, old.shape, "float32", kind="signs"),
    "ones": lambda d, old: np.ones_like(old),
    "zeros": lambda d, old: np.zeros_like(old),
    "distinct": _distinct,
    "redrawn": lambda d, old: draw_values(d, old.shape, "float32"),
}


def _free_places(node: FrozenNode) -> tuple[int, ...]:
    """The operands for which any values will do."""
    if has(node, Trait.ARITHMETIC | Trait.EITHER_SIDE) or kind(node) in ("Concat", "PRelu"):
        return tuple(range(len(node.inputs)))
    if has(node, Trait.PRODUCT):
        return 0, 1, 2
    if has(node, Trait.NORMALISES):
        return 1, 2, 3
    return (2,) if kind(node) == "Pad" else (0,) if has(node, Trait.LEVELS) else ()


def _is_sparse(d: Draft, name: str) -> bool:
    return annotations.SPARSITY in d.graph.annotations.get(name, ())


def _parameter(d: Draft, node: FrozenNode, *, sparse: bool = False) -> tuple[int, Tensor, Array]:
    """One of a node's float constants for which any values will do, and its place."""
    d.require(not is_hardware(node))
    stored = [n for n, name in enumerate(node.inputs) if name in d.graph.constants]
    place = d.one_of([n for n in stored if n in _free_places(node)])
    tensor = d[node.inputs[place]]
    d.require(is_float(tensor.dtype) and tensor.size and _is_sparse(d, tensor.name) <= sparse)
    assert tensor.value is not None
    return place, tensor, tensor.value


def _store(d: Draft, node: FrozenNode, place: int, values: Array) -> None:
    # Adding zero turns -0.0 into 0.0.
    array = np.asarray(values + 0.0, d[node.inputs[place]].dtype)
    d.require(np.abs(array).max() < 2**10 and (kind(node) != "Div" or array.all()))
    d.rewire(node, place, d.constant(array, sparse_like=node.inputs[place]))


def _other_values(change: Callable[[Draft, Array], Array], d: Draft, node: FrozenNode) -> None:
    place, tensor, old = _parameter(d, node, sparse=True)
    new = change(d, old) * (old != 0 if _is_sparse(d, tensor.name) else 1)
    d.require(not np.array_equal(new, old))
    _store(d, node, place, new)


for _name, _change in _VALUES.items():
    variation(name=_name, weight=2 if _name in ("negated", "one negative") else 1)(
        partial(_other_values, _change)
    )


@variation("broadcasting", weight=7)
def other_shape(d: Draft, node: FrozenNode) -> None:
    """A scalar, or a value for each place along one axis, two or all.

    At times it has only the magnitudes that it had, as a pass may ask for signs or for zeros.
    """
    d.require(has(node, Trait.ELEMENTWISE) and not has(node, Trait.LEVELS))
    place, _, old = _parameter(d, node)
    shape = _broadcast_shape(d, d[node.outputs[0]].dims)
    d.require(shape != old.shape)
    kept = np.resize(old, shape)
    if np.abs(old).min() == np.abs(old).max() and d.chance(0.5):
        kept = _odd_one(d, kept, -abs(old.flat[0])) if old.any() and d.chance(0.6) else kept
    else:
        kept = _distinct(d, kept)
    _store(d, node, place, kept)


@variation("broadcasting", "odd-operands", weight=3)
def outgrowing(d: Draft, node: FrozenNode) -> None:
    """A constant with the same values, in a shape that makes the result larger."""
    d.require(has(node, Trait.ARITHMETIC))
    place, _, old = _parameter(d, node)
    dims = d[node.outputs[0]].dims
    axis = d.one_of([n for n, dim in enumerate(dims) if dim == 1] + [-1] * (len(dims) < 5))
    shape = (*dims[:axis], 2, *dims[axis + 1 :]) if axis >= 0 else (d.choose((2, 1)), *dims)
    _store(d, node, place, np.broadcast_to(old, shape))


def _broadcast_shape(d: Draft, dims: tuple[int, ...]) -> tuple[int, ...]:
    form = d.choose(("axis",) * 6 + ("scalar", "one", "ones", "sample", "plane"))
    if form not in ("axis", "plane") or not dims:
        forms = {"one": (1,) * bool(dims), "ones": (1,) * len(dims), "sample": dims[1:]}
        return forms.get(form, ())
    long = [n for n, dim in enumerate(dims) if dim > 1]
    axis = d.one_of(long)
    axes = (axis, d.one_of([n for n in long if n > axis])) if form == "plane" else (axis,)
    shape = tuple(dim if n in axes else 1 for n, dim in enumerate(dims))
    return shape[axis:] if d.chance(0.35) else shape


@variation(weight=2)
def like_another(d: Draft, node: FrozenNode) -> None:
    """The values of a like node's constant, as the branches of a join often have."""
    place, _, _ = _parameter(d, node)
    twin = d.one_of(_twins(d, node, place))
    _store(d, node, place, d.graph.constants[twin].array)


@variation("shared-constants")
def shared(d: Draft, node: FrozenNode) -> None:
    stored = [n for n, name in enumerate(node.inputs) if name in d.graph.constants]
    d.require(not is_hardware(node))
    place = d.one_of(stored)
    constant = d[node.inputs[place]]
    if (twins := _twins(d, node, place)) and d.chance(0.5):
        d.require(place in _free_places(node))
        d.rewire(node, place, d.choose(twins))
    else:
        d.require(is_float(constant.dtype))
        d.outputs += d.add("Add", [d.input(constant), constant.name]).outputs


def _twins(d: Draft, node: FrozenNode, place: int) -> list[str]:
    others = [each for each in d.nodes if each.op_type == node.op_type and each is not node]
    names = [name for each in others for name in each.inputs[place : place + 1]]
    return [name for name in names if name in d.graph.constants and name != node.inputs[place]]


@variation(weight=2)
def computed_operand(d: Draft, node: FrozenNode) -> None:
    """An activation where there was a constant."""
    place, tensor, _ = _parameter(d, node)
    d.require(kind(node) != "Div" and not has(node, Trait.NORMALISES))
    if has(node, Trait.ELEMENTWISE):
        tensor = d[node.outputs[0]]
    name = d.input(tensor)
    d.rewire(node, place, d.add("Relu", [name]).outputs[0] if d.chance(0.5) else name)


@variation(weight=2)
def quantised(d: Draft, node: FrozenNode) -> None:
    """Weights or a bias that come through a quantiser, as Brevitas exports them."""
    place, tensor, _ = _parameter(d, node)
    d.require((d.space.is_flow or QONNX_DOMAIN in d.domains) and tensor.dtype == "float32")
    d.require(has(node, Trait.PRODUCT | Trait.SUM) or kind(node) == "Mul")
    scales = np.array(d.choose((0.5, 0.25, 1.0, 2.0)), np.float32)
    if tensor.rank and d.chance(0.5):
        axis = tensor.rank - 1 if kind(node) == "MatMul" else int(kind(node) == "ConvTranspose")
        axis = min(axis, tensor.rank - 1)
        shape = [dim if n == axis else 1 for n, dim in enumerate(tensor.dims)]
        scales = scales * np.resize(np.array([1, 0.5, 2], np.float32), shape)
    zero = np.resize(np.array([0, 1, -1], np.float32), scales.shape) if d.chance(0.2) else 0
    numbers = (scales, np.asarray(zero, np.float32), np.float32(d.choose((4, 8, 3))))
    operands = [tensor.name, *(d.constant(np.asarray(each)) for each in numbers)]
    attrs = {"signed": 1, "narrow": d.choose((1, 0)), "rounding_mode": "ROUND"}
    d.rewire(node, place, d.add("Quant", operands, attrs, QONNX_DOMAIN).outputs[0])


@variation(weight=3)
def bias(d: Draft, node: FrozenNode) -> None:
    """A bias where there was none, and none where there was one."""
    takes_one = has(node, Trait.PRODUCT) and has(node, Trait.CHANNELS_FIRST)
    d.require(takes_one or kind(node) in ("Gemm", "LayerNormalization"))
    if len(node.inputs) > 2:
        d.change(node, inputs=node.inputs[:2])
        return
    result = d[node.outputs[0]]
    shape = result.dims[1:2] if takes_one else result.dims[-1:]
    d.rewire(node, 2, d.constant(draw_values(d, shape, result.dtype, sign="nonzero", weights=True)))


@variation(weight=6)
def other_thresholds(d: Draft, node: FrozenNode) -> None:
    """One row or a row a channel; on the integers or between them; in reach or beyond it."""
    d.require(kind(node) == "MultiThreshold" and node.inputs[1] in d.graph.constants)
    old, x = d.graph.constants[node.inputs[1]].array, d[node.inputs[0]]
    d.require(x.rank > 1 and old.ndim == 2)
    channels = x.dims[-1 if node.attrs.get("data_layout", "").endswith("C") else 1]
    rows = old[:1] if len(old) > 1 else old + np.arange(channels)[:, None] % 3
    even = old[:, :1] + np.arange(old.shape[1]) * d.choose((1, 2, 0.5))
    far = old * d.choose((8, 40, 300))
    new = d.choose((rows, rows, old + 0.5, old - 0.25, np.ceil(old), even, far, far - 0.5))
    d.require(np.abs(new).max() < 2**20)
    d.rewire(node, 1, d.constant(np.asarray(new, old.dtype)))


@variation(weight=5)
def other_levels(d: Draft, node: FrozenNode) -> None:
    """Levels that start elsewhere, fall, or are not whole."""
    d.require(kind(node) == "MultiThreshold")
    steps = d[node.inputs[1]].dims[-1]
    scale, start = d.choose(((1, 0), (1, -(steps + 1) // 2), (1, 1), (2, -1), (-1, 0), (0.5, 0)))
    ends = sorted((start, start + scale * steps))
    bits = math.ceil(math.log2(max(ends[1] + 1, -ends[0], 2))) + (ends[0] < 0)
    name = "BIPOLAR" if ends == [-1, 1] and steps == 1 else f"{'U' * (ends[0] >= 0)}INT{bits}"
    name = named_datatype("FLOAT32" if scale % 1 else name).name
    levels = {"out_scale": float(scale), "out_bias": float(start), "out_dtype": name}
    d.change(node, attrs={**node.attrs, **levels})


@variation(weight=7)
def other_grid(d: Draft, node: FrozenNode) -> None:
    """A quantiser's scale, zero point or width."""
    d.require(kind(node) in ("Quant", "BipolarQuant"))
    x, place = d[node.inputs[0]], d.choose(range(1, len(node.inputs)))
    scale = np.full(_broadcast_shape(d, x.dims), d.choose((0.5, 1.0, 0.25, 2.0)))
    scale = scale * np.resize([1, 2, 0.5], scale.shape)
    zero = np.array(d.choose((1, 0, -2, 3)))
    if d.chance(0.6):
        zero = zero + np.resize([0, 1, -1], d[node.inputs[1]].dims)
    values = {1: scale, 2: zero, 3: d.choose((2, 3, 8, 1, 5))}[place]
    d.require(place != 3 or values != 1 or not node.attrs.get("narrow"))
    d.rewire(node, place, d.constant(np.asarray(values, np.float32)))


def _require_plain_pad(d: Draft, node: FrozenNode) -> None:
    d.require(kind(node) == "Pad" and node.attrs.get("mode", "constant") == "constant")
    d.require(1 < len(node.inputs) < 4)


@variation(weight=4)
def other_widths(d: Draft, node: FrozenNode) -> None:
    """A Pad that adds nothing, adds on one side, or crops."""
    _require_plain_pad(d, node)
    old = d[node.inputs[1]].value
    d.require(old is not None)
    assert old is not None
    half, crop = np.arange(old.size) < old.size // 2, -np.sign(old)
    new = d.choose((0 * old, old * half, old * ~half, crop * half, crop * ~half))
    d.require(not np.array_equal(new, old))
    d.rewire(node, 1, d.constant(np.asarray(new, np.int64)))


@variation(weight=3)
def other_fill(d: Draft, node: FrozenNode) -> None:
    """A Pad's fill value: a constant, none, or one that is computed."""
    _require_plain_pad(d, node)
    source = d.choose(("constant", "none", "node"))
    fill = d.constant(np.array(d.choose((0, -1, 2))).astype(d[node.inputs[0]].dtype))
    fills = {"constant": (fill,), "none": ()}.get(source)
    d.require(fills != node.inputs[2:])
    fills = d.add("Abs", [fill]).outputs if fills is None else fills
    d.change(node, inputs=(*node.inputs[:2], *fills))
