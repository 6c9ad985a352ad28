"""Whether a node suits what it reads after an edit, and the constants with which it would."""

import math

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenNode
from leeboard.ops.catalogue import has, kind
from leeboard.ops.qonnx.multithreshold import MultiThreshold
from leeboard.ops.qonnx.quantisers import integer_limits
from leeboard.ops.traits import Trait
from leeboard.search.generate.tensor import Tensor

Dims = tuple[int, ...]


def fits(node: FrozenNode, given: list[Tensor]) -> bool:
    """Whether the node meets the conditions that shape inference does not ask for."""
    if not given:
        return True
    name, x = kind(node), given[0]
    kernel = node.attrs.get("kernel_shape")
    if name in ("Conv", "ConvTranspose") and kernel and kernel != given[1].dims[2:]:
        return False
    if name == "ConvTranspose":
        return x.dims[1] == given[1].dims[0]
    if name == "DepthToSpace":
        return not x.dims[1] % node.attrs["blocksize"] ** 2
    if name == "QuantAvgPool2d":
        ends = integer_limits(np.array(node.attrs["ibits"]), bool(node.attrs["signed"]), False)
        return bool(x.datatype and ends[0] <= x.datatype.min and x.datatype.max <= ends[1])
    if name == "Resize" and len(node.inputs) > 3 and (sizes := given[-1].value) is not None:
        return bool(x.dims[1] == sizes[1] or x.dims[-1] == sizes[-1]) if sizes.size > 2 else True
    return _window_fits(node, given)


def _window_fits(node: FrozenNode, given: list[Tensor]) -> bool:
    """Whether a window, if the node has one, lies within its padded image."""
    kernel = node.attrs.get("kernel_shape") or (given[1].dims[2:] if kind(node) == "Conv" else ())
    if not kernel:
        return True
    sizes = given[0].dims[1:-1] if has(node, Trait.CHANNELS_LAST) else given[0].dims[2:]
    pads = node.attrs.get("pads", (0, 0) * len(kernel))
    gaps = node.attrs.get("dilations", (1,) * len(kernel))
    return all(
        (taps - 1) * gap < size + sum(pads[axis :: len(kernel)])
        for axis, (taps, gap, size) in enumerate(zip(kernel, gaps, sizes))
    )


def refitted(node: FrozenNode, place: int, array: Array, old: Dims, new: Dims) -> Array:
    """The operand at `place`, repeated or cut along each axis that went with one of `old`."""
    if kind(node) == "Reshape":
        is_flat = array.size == 2 and array.min() > 0
        return np.array([new[0], math.prod(new[1:])], array.dtype) if is_flat else array
    for own, axis in _tied_axes(node, place, array.ndim, len(old)):
        is_shared = array.shape[own] == 1 and has(node, Trait.ELEMENTWISE)
        if array.shape[own] == old[axis] != new[axis] and not is_shared:
            array = array.take(np.arange(new[axis]), own, mode="wrap")
    return array


def _tied_axes(node: FrozenNode, place: int, own_rank: int, rank: int) -> list[tuple[int, int]]:
    """Each axis of the operand that has the length of one of the activation's, with that one."""
    name = kind(node)
    if not own_rank or rank < 2:
        return []
    if name == "MultiThreshold":
        return [(0, MultiThreshold(node).channel_axis(rank))]
    if has(node, Trait.NORMALISES) and has(node, Trait.CHANNELS_FIRST):
        return [(0, 1)]
    if has(node, Trait.ELEMENTWISE | Trait.NORMALISES):
        return [(-n, -n) for n in range(1, min(own_rank, rank) + 1)]
    if place != 1 or own_rank < 2 or node.attrs.get("group", 1) != 1:
        return []
    by_op = {
        "MatMul": (-2, -1),
        "Gemm": (node.attrs.get("transB", 0), 1 - node.attrs.get("transA", 0)),
        "Conv": (1, 1),
        "ConvTranspose": (0, 1),
    }
    return [by_op[name]] if name in by_op else []
