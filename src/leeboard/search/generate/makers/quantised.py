"""QONNX's ops, and ONNX's own quantisation ops."""

from collections.abc import Sequence

import numpy as np

from leeboard.graph.datatypes import named_datatype
from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import TensorType
from leeboard.ops.registry import QONNX_DOMAIN
from leeboard.search.generate.builder import Builder
from leeboard.search.generate.catalog import maker
from leeboard.search.generate.draft import shape_text
from leeboard.search.generate.tensor import NCHW, NHWC, Tensor

_FLOAT32 = ("float32",)
_SCALES = (1.0, 0.25, 0.5, 0.125, 2.0)
_ROUNDINGS = ("ROUND",) * 6 + ("FLOOR", "CEIL", "HALF_UP", "DOWN")


def weights(g: Builder, shape: Sequence[int], dtype: str, channel_axis: int) -> Tensor:
    """A layer's weights. In a QONNX graph they often come through a quantiser."""
    quantise, bipolar = g.chance(0.6), g.chance(0.2)
    if g.may("shared-constants", 0.7):
        for tensor in g.tensors:
            if not tensor.data and tensor.value is None and tensor.type[:2] == (dtype, shape):
                return tensor
    stored = g.parameter(shape, dtype, weights=True)
    op_type = "BipolarQuant" if bipolar else "Quant"
    quantised = any(step.maker.op_type.endswith("Quant") for step in g.recipe.steps)
    if not (quantise and quantised and dtype == "float32" and g.allows(op_type)):
        return stored
    result = _quantise(g, op_type, stored, channel_axis)
    result.data = False
    return result


@maker("Quant", dialect="qonnx", dtypes=_FLOAT32, ranks=(2, 4, 3, 1), weight=10)
@maker("BipolarQuant", dialect="qonnx", dtypes=_FLOAT32, ranks=(2, 4, 3, 1), weight=2)
def quantiser(g: Builder, op_type: str) -> None:
    x = g.operand()
    _quantise(g, op_type, x, g.choose((min(1, x.rank - 1),) * 3 + (-1,)))


@maker("Quant/weights", "BipolarQuant/weights", dialect="qonnx", dtypes=_FLOAT32, weight=1.5)
def weight_quantiser(g: Builder, op_type: str) -> None:
    """Quantised weights as the operand of whatever comes next."""
    shape = [g.choose((2, 3, 1, 4)) for _ in range(g.choose((2, 2, 4, 3)))]
    _quantise(g, op_type, g.parameter(shape, "float32", weights=True), 0)


@maker("Add/quantised", "Mul/quantised", dialect="qonnx", dtypes=_FLOAT32, weight=0.5)
@maker("Sub/quantised", dialect="qonnx", dtypes=_FLOAT32, weight=0.2)
def quantised_operand(g: Builder, op_type: str) -> None:
    """A bias or a gain that comes through a quantiser, as those of Brevitas's layers do."""
    g.require(g.allows("Quant"))
    x = g.operand()
    stored = g.parameter(g.broadcast_shape(x) or (1,), "float32", weights=True)
    operand = _quantise(g, "Quant", stored, int(np.argmax(stored.dims)))
    operand.data = False
    g.apply(op_type, *((operand, x) if g.chance(0.25) else (x, operand)))


@maker("Trunc", dialect="qonnx", dtypes=_FLOAT32, ranks=(4, 2, 3))
def truncate(g: Builder, op_type: str) -> None:
    x = g.operand()
    kept = g.choose((4, 2, 3))
    numbers = (g.choose(_SCALES), 0, kept + g.choose((2, 1, 0)), kept)
    attrs = {"rounding_mode": g.choose(("FLOOR", "FLOOR", "ROUND", "CEIL"))}
    g.node(op_type, [x, *(scalar(g, number) for number in numbers)], attrs, domain=QONNX_DOMAIN)


@maker("MultiThreshold", dialect="qonnx", dtypes=_FLOAT32, ranks=(2, 4), weight=6)
@maker("MultiThreshold/signed", dialect="qonnx", dtypes=_FLOAT32, ranks=(2, 4))
def multithreshold(g: Builder, op_type: str) -> None:
    """FINN imports a signed quantiser as thresholds that count from 0, and then an Add."""
    is_shifted = g.maker.name.endswith("signed")
    x = g.operand()
    # It mostly reads the layout that its operand is known to have.
    last = (x.layout == NHWC) != g.chance(0.1 if g.nodes and x.layout else 0.35)
    last = last and x.rank == 4
    g.expect_layout(x, NHWC if last else NCHW)
    names = ("UINT2", "INT2", "BIPOLAR", "BINARY", "UINT3", "INT3", "TERNARY")
    name = g.choose(("UINT2", "UINT3") if is_shifted else names)
    out = named_datatype(name)
    rows = 1 if g.chance(0.3) else x.dims[-1 if last else 1]
    spread = g.choose((1.0, 0.25, 0.5, 3.0))
    steps = int((out.max - out.min) / out.step)
    drawn = np.random.default_rng(g.byte()).integers(-6, 7, (rows, steps))
    thresholds = g.constant(np.sort(drawn * spread).astype(np.float32))
    attrs = g.spelt(out_scale=(float(out.step), 1.0), out_bias=(float(out.min), 0.0))
    attrs |= {"out_dtype": name, "data_layout": "NHWC" if last else "NCHW"[: x.rank]}
    (levels,) = g.node(op_type, [x, thresholds], attrs, domain=QONNX_DOMAIN)
    if is_shifted:
        g.require(g.allows("Add"))
        g.apply("Add", levels, g.constant(np.array(-(steps + 1) // 2, np.float32)))


@maker(
    "Im2Col",
    "Im2Col/depthwise",
    "MatMul/depthwise",
    dialect="qonnx",
    dtypes=_FLOAT32,
    ranks=(4,),
    weight=1.5,
)
def im2col(g: Builder, _: str) -> None:
    """Windows and, if depthwise, the sparse matrix that a lowered convolution has."""
    x = g.operand(lambda tensor: tensor.is_static)
    g.expect_layout(x, NHWC)
    pad = int(g.chance(0.3) and not (x.datatype and x.datatype.is_bipolar))
    kernel = tuple(min(g.choose((2, 1, 3)), size + 2 * pad) for size in x.dims[1:3])
    depthwise = g.chance(0.3) or g.maker.name.endswith("depthwise")
    attrs = {
        "kernel_size": kernel,
        "stride": g.choose(((1, 1), (1, 1), kernel, (2, 1))),
        "pad_amount": (pad,) * 4,
        "dilations": (1, 1),
        "input_shape": shape_text(x),
        "depthwise": int(depthwise),
    }
    (windows,) = g.node("Im2Col", [x], attrs, domain=QONNX_DOMAIN)
    if depthwise:
        channels, taps = x.dims[3], kernel[0] * kernel[1]
        taken = np.random.default_rng(g.byte()).integers(-3, 4, (taps, channels, 1))
        sparse = (taken * np.eye(channels)).reshape(-1, channels) + 0.0
        matrix = g.constant(sparse.astype(np.float32))
        matrix.sparsity = str({"dw": {"kernel_shape": list(kernel)}})
        g.apply("MatMul", windows, matrix).layout = windows.layout


@maker("QuantizeLinear", "DequantizeLinear", dtypes=_FLOAT32, ranks=(2, 4, 3), weight=0.3)
def quantise_and_back(g: Builder, op_type: str) -> None:
    """QuantizeLinear, at times a Clip to fewer bits, and DequantizeLinear."""
    x = g.operand()
    container = g.choose(("int8", "uint8"))
    shape = x.dims[1:2] if g.chance(0.25) and g.opset > 12 and x.dims[1] > 1 else ()
    scale = g.constant(_scales(g, shape))
    zero = g.constant(np.full(shape, g.choose((0, 0, 3)), container))
    levels = g.apply("QuantizeLinear", x, scale, zero)
    if g.chance(0.5) and g.opset > 11:
        limits = (-8 + g.chance(0.3), 7) if container == "int8" else (0, 15)
        levels = g.apply("Clip", levels, *(g.constant(np.array(n, container)) for n in limits))
    g.node("DequantizeLinear", [levels, scale, zero], outputs=[TensorType("float32", x.shape)])


@maker("DequantizeLinear/weights", dtypes=_FLOAT32, ranks=(4, 2), weight=0.3)
def dequantised_weights(g: Builder, op_type: str) -> None:
    """A layer whose weights are stored as integers, or quantised and back, by channel or not."""
    x = g.operand(lambda tensor: g.opset > 12)
    filters, is_image = g.choose((3, 2, 4)), x.rank == 4
    shape = (filters, x.dims[1], 1, 1) if is_image else (x.dims[1], filters)
    channels = (filters,) if g.chance(0.6) else ()
    grid = g.constant(_scales(g, channels)), g.constant(np.zeros(channels, np.int8))
    attrs = {"axis": int(not is_image)} if channels else {}
    if g.chance(0.5):
        levels = g.apply(
            "QuantizeLinear", g.parameter(shape, x.dtype, weights=True), *grid, **attrs
        )
    else:
        levels = g.parameter(shape, "int8", weights=True)
    (stored,) = g.node(op_type, [levels, *grid], attrs, outputs=[TensorType(x.dtype, shape)])
    levels.data = stored.data = False
    if is_image:
        ones = dict.fromkeys(("kernel_shape", "strides", "dilations"), (1, 1))
        g.apply("Conv", x, stored, pads=(0,) * 4, group=1, **ones)
    else:
        g.apply("MatMul", x, stored)


def _quantise(g: Builder, op_type: str, x: Tensor, channel_axis: int) -> Tensor:
    shape = [1] * x.rank
    shape[channel_axis] = x.dims[channel_axis]
    channelled = g.chance(0.4)
    if g.chance(0.25) and len(shape) > 1 and shape[0] == 1:
        del shape[0]
    scales = _scales(g, tuple(shape) if channelled else ())
    scale = g.constant(scales)
    if op_type == "BipolarQuant":
        return g.node(op_type, [x, scale], domain=QONNX_DOMAIN)[0]
    before = g.producer(x)
    rectified = before is not None and before.op_type == "Relu"
    signed = g.chance(0.15) if rectified else not g.chance(0.25)
    narrow, zero = g.chance(0.3 if signed else 0.1), g.choose((0,) * 6 + (1, -2))
    bits = g.choose((4, 2, 3, 4, 2, 8))
    attrs = {"signed": int(signed), "narrow": int(narrow), "rounding_mode": g.choose(_ROUNDINGS)}
    inputs = [x, scale, scalar(g, zero), scalar(g, bits)]
    return g.node(op_type, inputs, attrs, domain=QONNX_DOMAIN)[0]


def _scales(g: Builder, shape: tuple[int, ...]) -> Array:
    first = g.integer(0, len(_SCALES) - 1)
    return np.resize(np.roll(np.array(_SCALES, np.float32), -first), shape)


def scalar(g: Builder, number: float) -> Tensor:
    return g.constant(np.array(number, np.float32))
