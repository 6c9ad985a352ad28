"""What a network is made of between its export and its hardware, in the shapes that FINN meets."""

import numpy as np

from leeboard.graph.datatypes import named_datatype, smallest_datatype
from leeboard.ops.registry import QONNX_DOMAIN
from leeboard.search.generate.builder import Builder
from leeboard.search.generate.catalog import maker
from leeboard.search.generate.makers.quantised import scalar, weights
from leeboard.search.generate.tensor import NCHW, NHWC, Tensor
from leeboard.search.generate.values import draw_values

_FLOAT32 = ("float32",)
_TO_FIRST, _TO_LAST = (0, 3, 1, 2), (0, 2, 3, 1)


@maker("Mul/channels", "Add/channels", dtypes=_FLOAT32, ranks=(4, 2, 3), weight=2)
@maker("Div/channels", "Sub/channels", dtypes=_FLOAT32, ranks=(4, 2, 3), weight=0.5)
@maker("Mul/scalar", dtypes=_FLOAT32, ranks=(4, 2, 3), weight=0.5)
def affine(g: Builder, op_type: str) -> None:
    """A scale or an offset, for the tensor or for each channel, as streamlining moves them."""
    x = g.operand()
    axis = 1 if x.rank == 4 and x.layout != NHWC else x.rank - 1
    channels = tuple(dim if n == axis else 1 for n, dim in enumerate(x.dims))
    shapes = ((), (), (1,), (1,) * x.rank, channels, channels, channels[axis:])
    shape = g.choose(shapes) if "broadcasting" in g.traits and g.maker.name != "Mul/scalar" else ()
    kinds = ("positive", "positive", "quarters", "ramp", "signs" if op_type == "Mul" else "whole")
    values = draw_values(g, shape, x.dtype, sign="nonzero", kind=g.choose(kinds))
    g.apply(op_type, x, g.constant(values))


@maker("Transpose/first", "Transpose/last", ranks=(4,), weight=1.2)
def relayout(g: Builder, op_type: str) -> None:
    x, to_first = g.operand(), g.maker.name.endswith("first")
    g.expect_layout(x, NHWC if to_first else NCHW)
    g.apply(op_type, x, perm=_TO_FIRST if to_first else _TO_LAST).layout = (
        NCHW if to_first else NHWC
    )


@maker("MatMul/weights", dtypes=_FLOAT32, ranks=(2, 4, 3))
def dense(g: Builder, op_type: str) -> None:
    x = g.operand()
    g.expect_layout(x, NHWC)
    g.apply(op_type, x, weights(g, (x.dims[-1], g.choose((2, 3, 4))), x.dtype, -1))


@maker("MatMul/bipolar", "XnorPopcountMatMul", dialect="qonnx", dtypes=_FLOAT32, ranks=(2, 4))
def one_bit_product(g: Builder, op_type: str) -> None:
    element = named_datatype("BIPOLAR" if op_type == "MatMul" else "BINARY")
    x = g.operand()
    g.expect_layout(x, NHWC)
    if g.producer(x) is None and not g.is_read(x) and x.value is None:
        x.datatype = element
    g.require(x.datatype == element and "datatypes" in g.traits)
    signs = draw_values(g, (x.dims[-1], g.choose((2, 3, 4))), x.dtype, kind="signs")
    matrix = g.initializer(np.maximum(signs, element.min, dtype=signs.dtype))
    matrix.datatype = element
    g.node(op_type, [x, matrix], domain="" if op_type == "MatMul" else QONNX_DOMAIN)


@maker("MaxPoolNHWC", dialect="qonnx", dtypes=_FLOAT32, ranks=(4,))
def pool_last(g: Builder, op_type: str) -> None:
    x = g.operand(lambda tensor: tensor.is_static)
    g.expect_layout(x, NHWC)
    size = g.choose((2, 2, 3))
    kernel = tuple(min(size, each) for each in x.dims[1:3])
    attrs = {"kernel_shape": kernel, "strides": g.choose((kernel, kernel, kernel, (1, 1)))}
    g.node(op_type, [x], {**attrs, "pads": (0,) * 4, "ceil_mode": 0}, domain=QONNX_DOMAIN)


@maker("QuantAvgPool2d", dialect="qonnx", dtypes=_FLOAT32, ranks=(4,), weight=0.5)
def quantised_pool(g: Builder, op_type: str) -> None:
    x = g.operand(lambda tensor: tensor.is_static and tensor.datatype)
    layout = (x.layout or NCHW) if g.nodes else g.choose((NCHW, NHWC))
    g.expect_layout(x, layout)
    element = x.datatype
    assert element is not None
    g.require(2 <= element.bits <= 8)
    size = min(2, *(x.dims[1:3] if layout == NHWC else x.dims[2:]))
    attrs = {"kernel": size, "stride": size, "ibits": element.bits, "signed": int(element.signed)}
    attrs["obits"] = g.choose((element.bits, 2))
    g.node(op_type, [x], {**attrs, "data_layout": "".join(layout)}, domain=QONNX_DOMAIN)


@maker("Trunc/pool", dialect="qonnx", dtypes=_FLOAT32, ranks=(4,))
def truncated_pool(g: Builder, op_type: str) -> None:
    """An average pool as Brevitas exports it, for either version of Trunc."""
    x = g.operand(lambda tensor: tensor.is_static and min(tensor.dims[2:]) > 1)
    g.expect_layout(x, NCHW)
    step, bits, signed = g.choose((0.5, 1.0, 0.25)), g.choose((4, 3)), g.choose((0, 1))
    attrs = {"signed": signed, "narrow": 0, "rounding_mode": "ROUND"}
    operands = [x, *(scalar(g, number) for number in (step, 0, bits))]
    (x,) = g.node("Quant", operands, attrs, domain=QONNX_DOMAIN)
    x = g.apply("AveragePool", x, kernel_shape=(2, 2), strides=(2, 2), pads=(0,) * 4)
    kept, is_newer = g.choose((bits, bits - 1)), g.chance(0.5)
    if not is_newer:
        x = g.apply("Mul", x, scalar(g, 4))
        operands = [x, *(scalar(g, number) for number in (step, 0, bits + 2, kept))]
        g.node(op_type, operands, {"rounding_mode": "FLOOR"}, domain=QONNX_DOMAIN)
        return
    numbers = (step / 4, 0, bits + 2, step * 2 ** (bits - kept), kept)
    operands = [x, *(scalar(g, number) for number in numbers)]
    g.node(op_type, operands, attrs | {"rounding_mode": "FLOOR"}, domain=QONNX_DOMAIN)


@maker("Resize/last", dialect="qonnx", dtypes=_FLOAT32, ranks=(4,), weight=0.4)
def upsample_last(g: Builder, op_type: str) -> None:
    x = g.operand(lambda tensor: g.opset > 11)
    g.expect_layout(x, NHWC)
    scales = g.constant(np.array([1, 2, g.choose((2, 2, 1, 3)), 1], np.float32))
    attrs = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    g.apply(op_type, x, None, scales, mode="nearest", **attrs)


@maker("Gather/embedding", dialect="qonnx", dtypes=_FLOAT32, weight=0.4)
def embedding(g: Builder, op_type: str) -> None:
    g.require("datatypes" in g.traits)
    rows = g.choose((4, 8, 2))
    indices = g.input("int64", (1, g.choose((3, 1, 2))))
    indices.datatype, indices.data = smallest_datatype(0, rows - 1), False
    g.apply(op_type, weights(g, (rows, g.choose((2, 3))), "float32", -1), indices, axis=0)


@maker("Flatten/pixel", dtypes=_FLOAT32, ranks=(4,), weight=0.3)
def flatten_pixel(g: Builder, op_type: str) -> None:
    """The one pixel that a global pool leaves, with its channels last."""
    x = g.apply("GlobalAveragePool", g.operand(lambda tensor: tensor.layout != NHWC))
    g.apply(op_type, g.apply("Transpose", x, perm=_TO_LAST), axis=1)


@maker("TopK/labels", dtypes=_FLOAT32, ranks=(2,), weight=0.4)
def labels(g: Builder, op_type: str) -> None:
    x = g.operand()
    k = g.ints([min(g.choose((1, 2)), x.dims[-1])])
    values, indices = g.node(op_type, [x, k], {"axis": -1, "largest": 1, "sorted": 1}, outputs=2)
    values.data, values.is_spare = False, True
    g.tensors[-2:] = values, indices


@maker("Add/pair", "Mul/pair", "Sub/pair", "Concat/pair", ranks=(4, 2, 3), weight=0.3)
def join_branches(g: Builder, op_type: str) -> None:
    """Joins the last two branches, which `TWIN` makes alike."""
    ends: list[Tensor] = [t for t in g.tensors if t.data and g.producer(t) and not g.is_read(t)]
    g.require(len(ends) > 1 and ends[-1].dtype != "bool" and not ends[-1].dtype.endswith("int8"))
    axes = (-1, 1, ends[-1].rank - 1, 1, 2)
    g.apply(op_type, *ends[-2:], **({"axis": g.choose(axes)} if op_type == "Concat" else {}))


@maker("MatMul/attention", dtypes=_FLOAT32, ranks=(3,), weight=0.3)
def attention(g: Builder, op_type: str) -> None:
    """Scaled dot-product attention on [batch, tokens, features], at times with two heads."""
    x = g.operand(lambda tensor: tensor.is_static)
    batch, tokens, features = x.dims
    streams = [x, g.input(x.dtype, x.shape), g.input(x.dtype, x.shape)]
    if has_heads := features % 2 == 0 and g.chance(0.5):
        split = (g.apply("Reshape", each, g.ints([batch, tokens, 2, -1])) for each in streams)
        streams = [g.apply("Transpose", each, perm=(0, 2, 1, 3)) for each in split]
    query, key, value = streams
    scores = g.apply(
        op_type, query, g.apply("Transpose", key, perm=(0, 1, 3, 2) if has_heads else (0, 2, 1))
    )
    shares = g.apply("Softmax", g.apply("Mul", scores, scalar(g, 0.5)), axis=-1)
    g.apply(op_type, shares, value)


@maker("DebugMarker", dialect="qonnx", dtypes=_FLOAT32, weight=0.1)
def marker(g: Builder, op_type: str) -> None:
    g.node(op_type, [g.operand()], {"export_debug_name": "marked"}, domain=QONNX_DOMAIN)
