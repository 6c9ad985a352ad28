"""The layers of networks: products, convolutions, pools, normalisations and reductions."""

from typing import Any

import numpy as np

from leeboard.search.generate.builder import SIZES, Builder
from leeboard.search.generate.catalog import maker
from leeboard.search.generate.makers.elementwise import SHORT_FLOATS
from leeboard.search.generate.makers.quantised import weights
from leeboard.search.generate.makers.shapes import AT_LEAST_1, AT_LEAST_2, with_axes
from leeboard.search.generate.space import FLOATS, SIGNED
from leeboard.search.generate.tensor import NCHW, Tensor

_IMAGES = (4, 3)


@maker("MatMul", dtypes=SIGNED, ranks=(2, 3, 4, 1), weight=3)
def matmul(g: Builder, op_type: str) -> None:
    x = g.operand(lambda tensor: tensor.rank > 1 or tensor.is_static)
    kind = g.choose(("weights",) * 8 + ("left", "input", "stack", "vector", "transposed", "self"))
    if kind in ("stack", "vector") and "odd-operands" not in g.traits:
        kind = "weights"
    terms = x.dims[-1]
    width = terms if g.chance(0.25) and terms < 9 else g.choose(SIZES)
    if kind == "left" and x.rank > 1 and x.is_static:
        g.apply(op_type, weights(g, (width, x.dims[-2]), x.dtype, 0), x)
    elif kind == "input":
        g.apply(op_type, x, g.input(x.dtype, (terms, width)))
    elif kind == "transposed":
        stored = weights(g, (width, terms), x.dtype, 0)
        g.apply(op_type, x, g.apply("Transpose", stored, perm=(1, 0)))
    elif kind == "self" and x.shape[-2:] == (terms, terms):
        g.apply(op_type, x, g.peer(x))
    else:
        shapes = {"stack": (*x.dims[:-2], terms, width), "vector": (terms,)}
        g.apply(op_type, x, weights(g, shapes.get(kind, (terms, width)), x.dtype, -1))


@maker("Gemm", dtypes=FLOATS, ranks=(2,), weight=2)
def gemm(g: Builder, op_type: str) -> None:
    x = g.operand()
    # No exporter transposes a single row: the sums would have one term.
    flip_a, flip_b = int(g.chance(0.15) and x.is_static and x.dims[0] > 1), int(g.chance(0.5))
    rows, terms = x.dims[::-1] if flip_a else x.dims
    width = terms if g.chance(0.25) and terms < 9 else g.choose(SIZES)
    scaled = g.chance(0.6)
    alpha, beta = g.choose((1.0, 0.5, 0.25, -1.5, 2.0, -1.0)), g.choose((1.0, 1.0, 0.5, 2.0, 0.0))
    attrs = g.spelt(
        alpha=(alpha if scaled else 1.0, 1.0),
        beta=(beta if scaled else 1.0, 1.0),
        transA=(flip_a, 0),
        transB=(flip_b, 0),
    )
    bias = g.choose((None, None, None, (width,), (width,), (width,), (1, width), (), (rows, 1)))
    matrix = weights(g, (width, terms) if flip_b else (terms, width), x.dtype, 1 - flip_b)
    g.apply(op_type, x, matrix, *([] if bias is None else [g.parameter(bias, x.dtype)]), **attrs)


@maker("Conv", dtypes=SHORT_FLOATS, ranks=_IMAGES, weight=3)
@maker("Conv/depthwise", dtypes=SHORT_FLOATS, ranks=_IMAGES, weight=0.8)
@maker("ConvTranspose", dtypes=("float32",), ranks=_IMAGES, weight=0.3)
def convolution(g: Builder, op_type: str) -> None:
    x = _image(g)
    channels = x.dims[1]
    groups = g.choose((1, 1, 1, 1, channels, 2 if channels % 2 == 0 else 1))
    groups = channels if g.maker.name.endswith("depthwise") else groups
    filters = channels if g.chance(0.4) else groups * g.choose(SIZES if groups == 1 else (1, 2))
    automatic = op_type == "Conv" and "omitted-defaults" in g.traits
    kernel, attrs = _window(g, x, dilate=True, automatic=automatic)
    attrs |= g.spelt(group=(groups, 1))
    if g.may("omitted-defaults", 0.15):
        del attrs["kernel_shape"]
    shape = (filters, channels // groups) if op_type == "Conv" else (channels, filters // groups)
    g.apply(op_type, x, *_filters(g, op_type, (*shape, *kernel), filters, x.dtype), **attrs)


@maker("Conv/same", dtypes=("float32",), ranks=(4,), weight=0.5)
def same_convolution(g: Builder, op_type: str) -> None:
    """The commonest layer of real networks: it keeps the image's size, and has four filters."""
    x, taps, filters = _image(g), g.choose((3, 3, 1)), 4
    attrs = g.spelt(strides=((1, 1), (1, 1)), dilations=((1, 1), (1, 1)), group=(1, 1))
    parameters = _filters(g, op_type, (filters, x.dims[1], taps, taps), filters, x.dtype)
    g.apply(op_type, x, *parameters, kernel_shape=(taps, taps), pads=(taps // 2,) * 4, **attrs)


def _filters(
    g: Builder, op_type: str, shape: tuple[int, ...], count: int, dtype: str
) -> list[Tensor]:
    """A convolution's weights, and at times a bias, which is quantised only if they are."""
    biased = g.chance(0.4)
    kernel = weights(g, shape, dtype, int(op_type != "Conv"))
    if not biased:
        return [kernel]
    stored = g.chance(0.4) or not g.producer(kernel)
    return [kernel, g.parameter((count,), dtype) if stored else weights(g, (count,), dtype, 0)]


@maker("MaxPool", dtypes=(*SHORT_FLOATS, "uint8"), ranks=_IMAGES, weight=1.5)
@maker("AveragePool", dtypes=SHORT_FLOATS, ranks=_IMAGES, weight=0.7)
def pool(g: Builder, op_type: str) -> None:
    x = _image(g)
    kernel, attrs = _window(g, x, dilate=False, automatic=False)
    if g.chance(0.4) and all(k <= size for k, size in zip(kernel, x.dims[2:])):
        attrs |= {"strides": kernel, "pads": (0, 0) * len(kernel)}
    padded = any(attrs.get("pads", ()))
    if op_type == "AveragePool":
        attrs |= g.spelt(count_include_pad=(int(g.chance(0.5)), 0))
    # Runtimes disagree on a last window that starts in the padding, or beyond the image.
    elif g.chance(0.15) and not padded and attrs.get("strides") == kernel:
        attrs["ceil_mode"] = 1
    g.require(x.dtype != "uint8" or g.opset > 11)
    g.apply(op_type, x, **attrs)


@maker("GlobalAveragePool", "GlobalMaxPool", dtypes=SHORT_FLOATS, ranks=_IMAGES, weight=0.4)
def global_pool(g: Builder, op_type: str) -> None:
    g.apply(op_type, _image(g))


@maker("BatchNormalization", dtypes=FLOATS, ranks=(4, 2, 3), weight=2)
def batch_norm(g: Builder, op_type: str) -> None:
    x = _image(g)
    # The default is a float32, and in float64 a pass's own 1e-5 would differ from it.
    given = g.chance(0.5) or x.dtype == "float64"
    epsilon = {"epsilon": g.choose((0.25, 1e-3, 1.0))} if given else {}
    scale, bias, mean = (g.parameter(x.dims[1:2], x.dtype, weights=True) for _ in range(3))
    variance = g.parameter(x.dims[1:2], x.dtype, sign="positive")
    g.apply(op_type, x, scale, bias, mean, variance, **epsilon)


@maker("InstanceNormalization", dtypes=("float32",), ranks=_IMAGES, weight=0.15)
@maker("LayerNormalization", dtypes=("float32",), ranks=AT_LEAST_2, weight=0.15)
def normalisation(g: Builder, op_type: str) -> None:
    x = g.operand()
    shape = x.dims[-1:] if op_type == "LayerNormalization" else x.dims[1:2]
    # A large epsilon keeps a constant row from amplifying rounding errors.
    attrs = {"epsilon": 0.25}
    if op_type == "LayerNormalization":
        attrs |= g.spelt(axis=(g.choose((-1, -1, x.rank - 1)), -1))
    plain = [np.full(shape, n, x.dtype) for n in (1, 0)] if g.chance(0.3) else []
    operands = [*map(g.constant, plain)] or [g.parameter(shape, x.dtype) for _ in range(2)]
    g.apply(op_type, x, *operands, **attrs)


@maker("Softmax", "LogSoftmax", dtypes=FLOATS, ranks=AT_LEAST_1, weight=0.8)
def softmax(g: Builder, op_type: str) -> None:
    x = g.operand(lambda tensor: tensor.rank > 1 or g.opset > 12)
    g.apply(op_type, x, **g.spelt(axis=(g.axis(x), -1 if g.opset > 12 else 1)))


@maker("ReduceSum", dtypes=SIGNED, ranks=AT_LEAST_1, weight=0.7)
@maker("ReduceMean", "ReduceMax", "ReduceMin", dtypes=FLOATS, ranks=AT_LEAST_1, weight=0.4)
def reduction(g: Builder, op_type: str) -> None:
    x = g.operand()
    one, spatial = [g.axis(x)], list(range(2, x.rank))
    axes = g.choose((one, one, spatial or one, [-2, -1][-x.rank :], None))
    attrs = g.spelt(keepdims=(int(not g.chance(0.45)), 1))
    with_axes(g, op_type, x, axes, 13 if op_type == "ReduceSum" else 18, **attrs)


@maker("ArgMax", "ArgMin", dtypes=(*SHORT_FLOATS, "int32"), ranks=AT_LEAST_1, weight=0.5)
def arg_extreme(g: Builder, op_type: str) -> None:
    x = g.operand()
    g.apply(op_type, x, **g.spelt(axis=(g.axis(x), 0), keepdims=(int(not g.chance(0.5)), 1)))


@maker("TopK", dtypes=SIGNED, ranks=AT_LEAST_1, weight=0.8)
def top_k(g: Builder, op_type: str) -> None:
    x = g.operand()
    axis = g.axis(x, static=True)
    attrs = g.spelt(axis=(axis, -1), largest=(int(not g.chance(0.2)), 1))
    k = g.ints([g.integer(1, min(x.dims[axis], 3))])
    values, indices = g.node(op_type, [x, k], attrs, outputs=2)
    # A classifier passes on the indices alone.
    if g.chance(0.5):
        values.data = False
        g.tensors[-2:] = values, indices


def _image(g: Builder) -> Tensor:
    x = g.operand()
    g.expect_layout(x, NCHW)
    return x


def _window(
    g: Builder, x: Tensor, *, dilate: bool, automatic: bool
) -> tuple[tuple[int, ...], dict[str, Any]]:
    """A kernel that fits the image, and the attributes that place it."""
    sizes = np.array(x.dims[2:])
    square = not g.chance(0.4)

    def each(options: tuple[int, ...]) -> Any:
        drawn = [g.choose(options) for _ in range(2)]
        return np.array(drawn[:1] * 2 if square else drawn)[: len(sizes)]

    padding = g.choose(
        ("none", "none", "same", "same", "uneven", *(("auto",) * 2 if automatic else ()))
    )
    kernel, strides, dilations = each((1, 2, 3, 3)), each((1, 1, 1, 2, 2, 3)), each((1,) * 5 + (2,))
    begin, end = each((1, 0, 2)), each((0, 1, 2))
    mode = g.choose(("SAME_UPPER", "SAME_LOWER", "VALID"))
    if padding == "same":
        begin, end, strides = (kernel - 1) // 2, kernel // 2, strides**0 if square else strides
    elif padding != "uneven":
        begin = end = 0 * sizes
    kernel = np.minimum(kernel, sizes + begin + end)
    begin, end = np.minimum(begin, kernel - 1), np.minimum(end, kernel - 1)
    fits = (kernel - 1) * dilations < sizes + begin + end
    dilations = np.where(fits & (dilate and padding != "auto"), dilations, 1)
    g.require((kernel <= sizes + begin + end).all())
    ones = (1,) * len(sizes)
    given = {"strides": (tuple(strides.tolist()), ones)}
    if dilate:
        given["dilations"] = (tuple(dilations.tolist()), ones)
    if padding == "auto":
        # With a stride beyond the kernel, the formula for SAME gives a negative padding.
        given["strides"] = (tuple(np.minimum(strides, kernel).tolist()), ones)
    else:
        given["pads"] = ((*begin.tolist(), *end.tolist()), (0, 0) * len(sizes))
    attrs = {"kernel_shape": tuple(kernel.tolist())} | g.spelt(**given)
    return tuple(kernel.tolist()), attrs | ({"auto_pad": mode} if padding == "auto" else {})
