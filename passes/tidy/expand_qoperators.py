from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx_ir as ir

from leeboard.graph.dtypes import Array
from leeboard.graph.from_ir import frozen_node
from leeboard.graph.ir_values import array_of, input_of, optional_input, static_shape
from leeboard.invariants.contract import Contract
from leeboard.passes.base import Pass
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.tidy.expand_qonnx_ops import to_channels_first, to_channels_last
from leeboard.passes.tidy.infer_shapes import declare_outputs

_ONE = np.ones((), np.float32)
# The float op of each product, and the places of its output's scale and of its bias.
_PRODUCTS = {
    "QLinearConv": ("Conv", 6, 8),
    "QLinearMatMul": ("MatMul", 6, 9),
    "QGemm": ("Gemm", 7, 6),
}
_ON_INTEGERS = {"ConvInteger": "Conv", "MatMulInteger": "MatMul"}
# These take triples of a tensor, its scale and its zero point, and then the output's pair.
_OTHERS = (
    *("QLinearAdd", "QLinearMul", "QLinearSigmoid", "QLinearLeakyRelu", "QLinearSoftmax"),
    *("QLinearAveragePool", "QLinearGlobalAveragePool"),
)


@dataclass(frozen=True)
class ExpandQOperators(Pass):
    """Spell onnxruntime's QOperator form as float ops between (de)quantisers.

    A product keeps onnxruntime's arithmetic: a sum of integers, times one float32 factor, rounded.
    The other ops may differ from its fused kernels on a rounding tie.
    """

    contract = Contract.of("rounding")

    def run(self, rewriter: Rewriter) -> None:
        nodes = list(rewriter.graph)
        for node in nodes if any(map(_is_qoperator, nodes)) else ():
            rewriter.cursor = node
            if _is_qoperator(node) and (made := _expanded(node, rewriter)):
                rewriter.replace(node.outputs[0], made[1])
                rewriter.succeed(node, made[0].producer())
            elif node.graph is not None:
                declare_outputs(node, rewriter)


def _is_qoperator(node: ir.Node) -> bool:
    known = node.op_type in (*_PRODUCTS, *_ON_INTEGERS, *_OTHERS, "QLinearConcat")
    return known and node.domain in ("", "com.microsoft")


def _expanded(node: ir.Node, rewriter: Rewriter) -> tuple[ir.Value, ir.Value] | None:
    """The result of the float op that stands for the node, and what replaces the node's own."""
    attrs, inputs = dict(frozen_node(node).attrs), node.inputs
    if node.op_type in _PRODUCTS:
        return _product(node, rewriter)
    if node.op_type in _ON_INTEGERS:
        main = _sums(node, rewriter, _ON_INTEGERS[node.op_type], (0, 2), (1, 3), attrs)
        return (main, rewriter.apply("Cast", main, to=ir.DataType.INT32)) if main else None
    is_concat, is_last = node.op_type == "QLinearConcat", attrs.pop("channels_last", 0)
    arity = 2 if node.op_type in ("QLinearAdd", "QLinearMul") else 1
    starts = range(2, len(inputs), 3) if is_concat else range(0, 3 * arity, 3)
    grid = inputs[:2] if is_concat else inputs[3 * arity :]
    if (attrs.pop("opset", rewriter.opset) < 13) != (rewriter.opset < 13):
        return None
    real = [rewriter.node("DequantizeLinear", inputs[n : n + 3]).outputs[0] for n in starts]
    real = [to_channels_first(value, rewriter) for value in real] if is_last else real
    main = rewriter.apply(node.op_type.removeprefix("QLinear"), *real, **attrs)
    result = to_channels_last(main, rewriter) if is_last else main
    kind = input_of(node, starts[0]).dtype
    if len(grid) < 2 or grid[1] is None:
        grid = [
            grid[0],
            rewriter.constant(np.zeros((), (kind or ir.DataType.UINT8).numpy()), "zero"),
        ]
    return main, rewriter.node("QuantizeLinear", [result, *grid]).outputs[0]


def _product(node: ir.Node, rewriter: Rewriter) -> tuple[ir.Value, ir.Value] | None:
    op_type, out, bias_slot = _PRODUCTS[node.op_type]
    attrs, quantises = dict(frozen_node(node).attrs), optional_input(node, out) is not None
    bias = optional_input(node, bias_slot)
    data_scale, weight_scale = array_of(node.inputs[1]), array_of(node.inputs[4])
    out_scale = array_of(node.inputs[out]) if quantises else _ONE
    offsets = np.zeros(1) if bias is None else array_of(bias)
    if data_scale is None or weight_scale is None or out_scale is None or offsets is None:
        return None
    factor = np.float32(attrs.pop("alpha", 1)) * data_scale * weight_scale / out_scale
    if (main := _sums(node, rewriter, op_type, (0, 2), (3, 5), attrs)) is None:
        return None

    def by_channel(array: Array) -> Array:
        spatial = len(static_shape(node.inputs[3]) or ()) - 2 if op_type == "Conv" else 0
        shaped = (
            array.reshape(*array.shape, *[1] * spatial) if array.size > 1 else array.reshape(())
        )
        return shaped.astype(np.float32)

    result = main if bias is None else rewriter.apply("Add", main, by_channel(offsets))
    result = rewriter.apply("Mul", result, by_channel(np.asarray(factor)))
    if quantises:
        result = rewriter.apply("QuantizeLinear", result, _ONE, input_of(node, out + 1))
    return main, result


def _sums(
    node: ir.Node,
    rewriter: Rewriter,
    op_type: str,
    data: tuple[int, int],
    weights: tuple[int, int],
    attrs: dict[str, Any],
) -> ir.Value | None:
    """The product of two integer inputs less their zero points, each given by its two places."""
    zero_points = [optional_input(node, slot) for _, slot in (data, weights)]
    if any(value is not None and array_of(value) is None for value in zero_points):
        return None
    factors = []
    for (slot, _), given, axis in zip((data, weights), zero_points, (-2, _filter_axis(node))):
        codes, zero_point = input_of(node, slot), array_of(given)
        if (stored := array_of(codes)) is not None:
            along = [-1, *[1] * (stored.ndim - 1 - axis % stored.ndim)]
            shift = 0 if zero_point is None else zero_point.reshape(along)
            factors.append(rewriter.constant(stored.astype(np.float32) - shift, "weights"))
        else:
            settings = [] if given is None else [given]
            factors.append(rewriter.apply("DequantizeLinear", codes, _ONE, *settings))
    if op_type == "Gemm" and rewriter.opset < 11:
        factors.append(rewriter.constant(np.zeros(1, np.float32), "zero"))
    return rewriter.apply(op_type, *factors, **attrs)


def _filter_axis(node: ir.Node) -> int:
    """The axis of a product's weights that runs over its outputs."""
    return 0 if "Conv" in node.op_type or node.attributes.get_int("transB") else -1
