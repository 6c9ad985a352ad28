"""Ops that move elements, and ops that compute with shapes."""

import math

import numpy as np

from leeboard.graph.constant import Constant
from leeboard.graph.dtypes import dtype_code
from leeboard.graph.frozen import TensorType
from leeboard.search.generate.builder import SIZES, Builder
from leeboard.search.generate.catalog import maker
from leeboard.search.generate.space import FLOATS, SIGNED
from leeboard.search.generate.tensor import NCHW, Tensor

AT_LEAST_1 = (2, 4, 3, 1, 5)
AT_LEAST_2 = (2, 4, 3, 5)
_END = 2**63 - 1


def with_axes(
    g: Builder, op_type: str, x: Tensor, axes: list[int] | None, since: int, **attrs: int
) -> Tensor:
    """`axes` is an attribute before opset `since`, and an input from then on."""
    if axes is None:
        return g.apply(op_type, x, **attrs)
    if g.opset < since:
        return g.apply(op_type, x, axes=axes, **attrs)
    return g.apply(op_type, x, g.ints(axes), **attrs)


@maker("Transpose", ranks=AT_LEAST_2, weight=3)
def transpose(g: Builder, op_type: str) -> None:
    x = g.operand()
    axes = tuple(range(x.rank))
    shuffled = tuple(g.shuffled(axes))
    swap, last, first = (*axes[:-2], *axes[:-3:-1]), (0, *axes[2:], 1), (0, axes[-1], *axes[1:-1])
    perm = g.choose((swap, last, first, shuffled, shuffled, last, first, axes, None))
    if perm is None and g.space.is_flow and "omitted-defaults" not in g.traits:
        perm = axes[::-1]
    g.apply(op_type, x, **({"perm": perm} if perm else {}))


@maker("Transpose/back", ranks=AT_LEAST_2, weight=0.5)
def transpose_back(g: Builder, op_type: str) -> None:
    """Undoes the last Transpose, or repeats it, which looks the same to a careless pass."""
    x = g.operand()
    perms = [node.attrs.get("perm", ()) for node in g.nodes if node.op_type == op_type]
    perm = g.one_of([each for each in perms[::-1] if len(each) == x.rank][:1])
    g.apply(op_type, x, perm=perm if g.chance(0.25) else np.argsort(perm).tolist())


@maker("Reshape", ranks=AT_LEAST_1, weight=2.5)
def reshape(g: Builder, op_type: str) -> None:
    x = g.operand()
    kept = g.integer(not x.is_static, max(x.rank - 1, 1))
    left, dims = math.prod(x.dims[kept:]), list(x.dims[:kept])
    for _ in range(g.integer(0, 4 - kept) if kept < 4 else 0):
        dims.append(g.choose([n for n in (*range(2, 8), 1) if left % n == 0]))
        left //= dims[-1]
    dims = g.choose(([*dims, left], [*dims, left], [*dims, left], list(x.dims)))
    zeros, free = g.chance(0.35), g.integer(0, 2 * len(dims))
    target = [
        0 if axis < kept and (zeros or not isinstance(x.shape[axis], int)) else dim
        for axis, dim in enumerate(dims)
    ]
    if free > len(dims):
        target[len(dims) - free] = -1
    shape = (x.shape[0], *dims[1:]) if kept else tuple(dims)
    (y,) = g.node(op_type, [x, g.ints(target)], outputs=[TensorType(x.dtype, shape)])
    g.require(y.size == x.size)


@maker("Reshape/flat", ranks=AT_LEAST_2, weight=0.5)
def reshape_flat(g: Builder, op_type: str) -> None:
    x = g.operand()
    rest = math.prod(x.dims[1:])
    target = g.choose(([x.dims[0] if x.is_static else 0, -1], [-1, rest]))
    g.node(op_type, [x, g.ints(target)], outputs=[TensorType(x.dtype, (x.shape[0], rest))])


@maker("Flatten", ranks=AT_LEAST_2, weight=1.5)
def flatten(g: Builder, op_type: str) -> None:
    x = g.operand()
    axis = g.choose((1, 1, 1, 1, 1, 0, 2, -1)) if x.is_static else 1
    dims = (math.prod(x.dims[:axis]) if x.is_static else x.shape[0], math.prod(x.dims[axis:]))
    g.node(op_type, [x], g.spelt(axis=(axis, 1)), outputs=[TensorType(x.dtype, dims)])


@maker("Unsqueeze", ranks=(2, 3, 1, 4, 0))
def unsqueeze(g: Builder, op_type: str) -> None:
    x = g.operand()
    rank = x.rank + (2 if g.chance(0.2) and x.rank < 4 else 1)
    axes = g.shuffled(range(rank)[::-1])[: rank - x.rank]
    with_axes(g, op_type, x, [axis - rank for axis in axes] if g.chance(0.3) else axes, 13)


@maker("Squeeze", ranks=AT_LEAST_1)
def squeeze(g: Builder, op_type: str) -> None:
    x = g.operand(lambda tensor: 1 in tensor.shape)
    ones = [axis for axis, dim in enumerate(x.shape) if dim == 1][::-1]
    one = g.choose(ones)
    axes = g.choose(([one], [one], [one - x.rank], ones[::-1], None if x.is_static else [one]))
    with_axes(g, op_type, x, axes, 13)


@maker("Concat", ranks=AT_LEAST_1, weight=1.5)
def concat(g: Builder, op_type: str) -> None:
    x = g.operand()
    axis = g.axis(x, static=True)
    parts = [x]
    for _ in range(g.choose((1, 1, 1, 2, 0))):
        dims = list(x.dims)
        dims[axis] = g.choose(SIZES)
        fixed = g.chance(0.25) and x.is_static
        parts.append(g.parameter(dims, x.dtype) if fixed else g.peer(x))
    g.apply(op_type, *g.shuffled(parts), axis=axis)


@maker("Split", ranks=AT_LEAST_1, dtypes=("float32", "int64", "int32", "uint8", "float16"))
def split(g: Builder, op_type: str) -> None:
    x = g.operand()
    axis = g.axis(x, static=True)
    size = x.dims[axis]
    g.require(size > 1)
    first = g.choose((size // 2, 1, size - 1))
    sizes, attrs = [first, size - first], g.spelt(axis=(axis, 0))
    if sizes[1] > 1 and g.chance(0.3):
        sizes[1:] = 1, sizes[1] - 1
    if g.opset < 13:
        g.node(op_type, [x], attrs | {"split": sizes}, outputs=len(sizes))
    else:
        even = len(set(sizes)) == 1 and g.opset < 18 and g.may("omitted-defaults", 0.7)
        g.node(op_type, [x] if even else [x, g.ints(sizes)], attrs, outputs=len(sizes))


@maker("Slice", ranks=AT_LEAST_1)
def take_slice(g: Builder, op_type: str) -> None:
    x = g.operand()
    axis = g.axis(x, static=True)
    size = x.dims[axis]
    start, step = g.choose((0, 0, 1, -1, -2)), g.choose((1, 1, 1, 2, -1))
    end = g.choose((size, _END, size - 1, -1, 1))
    if step < 0:
        start, end = -1, -_END
    steps = [g.ints([step])] if step != 1 or g.chance(0.5) else []
    g.apply(op_type, x, g.ints([start]), g.ints([end]), g.ints([axis]), *steps)


@maker("Gather", ranks=AT_LEAST_1)
def gather(g: Builder, op_type: str) -> None:
    x = g.operand()
    axis = g.axis(x, static=True)
    size, shape = x.dims[axis], g.choose(((), (1,), (2,), (x.dims[axis],)))
    indices = [g.integer(0, size - 1) - size * g.chance(0.2) for _ in range(math.prod(shape) % 9)]
    g.require(len(indices) == math.prod(shape))
    constant = g.constant(np.array(indices, np.int64).reshape(shape))
    g.apply(op_type, x, constant, **g.spelt(axis=(axis, 0)))


@maker("Pad", ranks=(4, 2, 3, 1), dtypes=(*FLOATS, "int64", "int32", "uint8"), weight=1.5)
def pad(g: Builder, op_type: str) -> None:
    x = g.operand()
    kind = g.choose(("spatial", "spatial", "none", "none", "any", "crop", "even"))
    mode = g.choose(("constant",) * 5 + ("edge", "reflect"))
    first = 0 if kind == "any" and x.is_static else min(2, x.rank - 1)
    pads = [0] * 2 * x.rank
    for axis in range(first, x.rank) if kind != "none" else ():
        most = min(2, x.dims[axis] - 1) if mode == "reflect" else 2
        begin, end = g.integer(0, most), g.integer(0, most)
        crop = kind == "crop" and mode == "constant" and x.dims[axis] > 1
        pads[axis], pads[axis + x.rank] = (-1, 1) if crop else (begin, end)
        if kind == "even":
            pads[axis + x.rank] = begin
    fill = [g.scalar(x.dtype)] if g.chance(0.65) and mode == "constant" else []
    g.apply(op_type, x, g.ints(pads), *fill, **g.spelt(mode=(mode, "constant")))


@maker("Expand", "Tile", ranks=AT_LEAST_1, dtypes=("float32", *SIGNED[2:], "uint8"), weight=0.4)
def repeat(g: Builder, op_type: str) -> None:
    x = g.operand(lambda tensor: tensor.is_static)
    repeats = [g.choose((1, 1, 2)) for _ in x.dims]
    g.apply(op_type, x, g.ints(repeats if op_type == "Tile" else g.broadcast_shape(x, widen=True)))


@maker("DepthToSpace", "SpaceToDepth", ranks=(4,), dtypes=("float32",), weight=0.25)
def blocks(g: Builder, op_type: str) -> None:
    x = g.operand()
    g.expect_layout(x, NCHW)
    if op_type == "DepthToSpace":
        g.require(x.dims[1] % 4 == 0)
        g.apply(op_type, x, blocksize=2, **g.spelt(mode=(g.choose(("DCR", "CRD")), "DCR")))
    else:
        g.require(x.dims[2] % 2 == x.dims[3] % 2 == 0)
        g.apply(op_type, x, blocksize=2)


@maker("Resize", ranks=(4, 3), dtypes=("float32", "uint8"), weight=0.6)
def resize(g: Builder, op_type: str) -> None:
    x = g.operand(lambda tensor: g.opset > 11)
    g.expect_layout(x, NCHW)
    factor = g.choose((2, 2, 1, 3))
    factors = [1, 1, factor, g.choose((factor, factor, factor, 1, 2))][: x.rank]
    linear = ("linear",) if x.rank == 4 and x.dtype == "float32" else ()
    mode = g.choose(("nearest",) * 3 + linear)
    origin = g.choose(("asymmetric", "asymmetric", "half_pixel", "align_corners"))
    attrs = g.spelt(
        mode=(mode, "nearest"),
        coordinate_transformation_mode=(origin, "half_pixel"),
        nearest_mode=(g.choose(("floor", "floor", "round_prefer_floor")), "round_prefer_floor"),
    )
    if g.chance(0.3) and x.is_static:
        g.apply(op_type, x, None, None, g.ints(np.multiply(x.dims, factors).tolist()), **attrs)
    else:
        g.apply(op_type, x, None, g.constant(np.array(factors, np.float32)), **attrs)


@maker("Shape", ranks=AT_LEAST_1, weight=1.2)
def shape(g: Builder, op_type: str) -> None:
    """A shape as exporters use one: as a result, a number, or the shape of another tensor."""
    x = g.operand()
    use = g.choose(("result", "number", "number", "view", "view", "fill", "part"))
    dims = g.apply(op_type, x, **({"start": 1} if use == "part" and g.opset > 14 else {}))
    dims.data = False
    if use == "number" and x.dtype in SIGNED:
        dim = g.apply("Gather", dims, g.constant(np.array(g.choose((0, 0, -1)), np.int64)))
        g.apply("Mul", x, g.apply("Cast", dim, to=dtype_code(x.dtype)))
    elif use == "view":
        first = g.apply("Gather", dims, g.ints([0]))
        target = g.apply("Concat", first, g.ints([-1]), axis=0)
        first.data = target.data = False
        flat = TensorType(x.dtype, (x.shape[0], math.prod(x.dims[1:])))
        g.node("Reshape", [x, target], outputs=[flat])
    elif use == "fill" and x.dtype in SIGNED:
        value = Constant(np.array([g.choose((1, 0, 2))], x.dtype))
        g.apply("Add", x, g.node("ConstantOfShape", [dims], {"value": value}, outputs=[x.type])[0])


@maker("Constant", dtypes=SIGNED, weight=0.5)
def constant(g: Builder, op_type: str) -> None:
    """A Constant node, in each way that its value can be written, and a reader."""
    x = g.operand()
    value = g.parameter(g.broadcast_shape(x), x.dtype).value
    assert value is not None
    attrs: dict[str, object] = {"value": Constant(value)}
    short = {"float32": "value_float", "int64": "value_int"}.get(x.dtype)
    if g.may("other-opsets", 0.7) and short and value.ndim < 2 and g.opset > 11:
        attrs = {short + "s" * value.ndim: value.tolist()}
    (made,) = g.node(op_type, [], attrs, outputs=[TensorType(x.dtype, value.shape)])
    made.data = False
    g.apply(g.choose(("Add", "Mul")), x, made)
