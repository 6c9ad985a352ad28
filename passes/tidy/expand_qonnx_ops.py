from dataclasses import dataclass

import numpy as np
import onnx
import onnx_ir as ir

from leeboard.graph.dtypes import Array
from leeboard.graph.ir_values import array_of, input_of, static_shape
from leeboard.invariants.contract import Contract
from leeboard.ops.catalogue import kind
from leeboard.ops.qonnx.average_pool import QuantAvgPool2d
from leeboard.ops.qonnx.channels_last import ChannelsLast, channels_first, channels_last
from leeboard.ops.qonnx.im2col import Im2Col
from leeboard.ops.registry import QONNX_DOMAIN
from leeboard.passes.base import RewritePass
from leeboard.passes.rewriter import Rewriter


@dataclass(frozen=True)
class ExpandQonnxOps(RewritePass):
    """Spell qonnx's other ops with the standard ones and the quantisers that later passes know.

    A channels-last op is the standard one between two transposes, which cancel in lowering.
    QuantAvgPool2d is an average and a Trunc. A count of matches is a bipolar product, plus the
    number of terms, halved. A product of an Im2Col's windows is a Conv.
    """

    contract = Contract.of("datatypes", "rounding")

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        op = rewriter.op(node)
        if not node.inputs or not static_shape(node.inputs[0]):
            return
        if isinstance(op, ChannelsLast):
            main, result = _standard(node, op, rewriter)
        elif isinstance(op, QuantAvgPool2d):
            main, result = _average(node, op, rewriter)
        elif kind(node) in ("MatMul", "XnorPopcountMatMul") and (made := _product(node, rewriter)):
            main, result = made
        else:
            return
        rewriter.replace(node.outputs[0], result)
        rewriter.succeed(node, main.producer())


def to_channels_first(value: ir.Value, rewriter: Rewriter) -> ir.Value:
    axes = tuple(range(len(static_shape(value) or ())))
    return rewriter.apply("Transpose", value, perm=channels_first(axes)) if axes[2:] else value


def to_channels_last(value: ir.Value, rewriter: Rewriter) -> ir.Value:
    axes = tuple(range(len(static_shape(value) or ())))
    return rewriter.apply("Transpose", value, perm=channels_last(axes)) if axes[2:] else value


def _standard(node: ir.Node, op: ChannelsLast, rewriter: Rewriter) -> tuple[ir.Value, ir.Value]:
    inputs = [
        to_channels_first(value, rewriter) if place < op.permuted else value
        for place, value in enumerate(filter(None, node.inputs))
    ]
    # qonnx writes the attributes of a recent opset, and their defaults, into any model.
    known = onnx.defs.get_schema(op.standard.op_type, rewriter.opset).attributes
    attrs = {key: value for key, value in op.standard.attrs.items() if key in known}
    main = rewriter.apply(op.standard.op_type, *inputs, **attrs)
    return main, to_channels_last(main, rewriter)


def _average(node: ir.Node, op: QuantAvgPool2d, rewriter: Rewriter) -> tuple[ir.Value, ir.Value]:
    image, is_last = input_of(node, 0), op.layout == "NHWC"
    image = to_channels_first(image, rewriter) if is_last else image
    mean = rewriter.apply(
        "AveragePool", image, kernel_shape=[op.kernel] * 2, strides=[op.stride] * 2
    )
    total = rewriter.apply("Mul", mean, _number(op.kernel**2))
    settings = map(_number, (1, 0, op.out_bits + op.shift, op.out_bits))
    shifted = rewriter.apply("Trunc", total, *settings, domain=QONNX_DOMAIN, rounding_mode="FLOOR")
    return mean, to_channels_last(shifted, rewriter) if is_last else shifted


def _product(node: ir.Node, rewriter: Rewriter) -> tuple[ir.Value, ir.Value] | None:
    source, weights = input_of(node, 0), array_of(node.inputs[1])
    counts_matches, maker = node.op_type != "MatMul", source.producer()
    windows = maker and rewriter.op(maker)
    if not isinstance(windows, Im2Col) or windows.pad_value:
        windows = None
    if weights is None or weights.ndim != 2 or not (windows or counts_matches):
        return None
    if maker and windows:
        source = input_of(maker, 0)
    if counts_matches:
        if windows and any(windows.pads):
            return None
        centred = rewriter.apply("Sub", source, _number(0.5))
        source = rewriter.apply("BipolarQuant", centred, _number(1), domain=QONNX_DOMAIN)
        weights = 2 * weights - 1
    if windows:
        main = _convolution(source, windows, weights, rewriter)
        result = to_channels_last(main, rewriter)
    else:
        main = result = rewriter.apply("MatMul", source, weights)
    if counts_matches:
        result = rewriter.apply("Add", result, _number(len(weights)))
        result = rewriter.apply("Mul", result, _number(0.5))
    return main, result


def _convolution(image: ir.Value, windows: Im2Col, matrix: Array, rewriter: Rewriter) -> ir.Value:
    filters = matrix.reshape(*windows.kernel, -1, matrix.shape[1]).transpose(3, 2, 0, 1)
    outputs, channels = filters.shape[:2]
    depthwise = outputs == channels and not filters[~np.eye(channels, dtype=bool)].any()
    return rewriter.apply(
        "Conv",
        to_channels_first(image, rewriter),
        filters[np.eye(channels, dtype=bool)][:, np.newaxis] if depthwise else filters,
        kernel_shape=windows.kernel,
        strides=windows.stride,
        dilations=windows.dilation,
        pads=windows.pads,
        group=channels if depthwise else 1,
    )


def _number(value: float) -> Array:
    return np.array(value, np.float32)
