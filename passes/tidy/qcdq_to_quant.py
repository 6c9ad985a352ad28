from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from leeboard.graph.datatypes import smallest_datatype
from leeboard.graph.dtypes import Array
from leeboard.graph.from_ir import value_type
from leeboard.graph.ir_values import array_of, input_of, optional_input
from leeboard.ops.registry import QONNX_DOMAIN
from leeboard.passes.base import RewritePass
from leeboard.passes.rewriter import Rewriter

# Beyond this, dividing by a float32 scale no longer gives back the integer that it multiplied.
_RECOVERABLE = 2**21


@dataclass(frozen=True)
class QcdqToQuant(RewritePass):
    """`DequantizeLinear(Clip(QuantizeLinear(x)))`, with or without the Clip, becomes `Quant(x)`.

    ONNX adds the zero point after rounding and QONNX before, which differs on ties. So the zero
    point is never carried over: `x` is clamped to the real range, and rounded around 0. Stored
    integers under a DequantizeLinear become a quantised constant, and any others are scaled.
    """

    op_types = ("DequantizeLinear",)

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        codes, grid = input_of(node, 0), _grid(node)
        if grid is None or not (value_type(codes).dtype or "").startswith(("int", "uint")):
            return rewriter.decline(node, "its scale and zero point are not plain constants")
        scale, zero_point = grid
        source = _quantised_source(codes, grid)
        stored = array_of(codes)
        if source is not None:
            real, low, high = source
            result = _quant(rewriter, real, scale, low - zero_point, high - zero_point)
        elif stored is not None:
            levels = stored.astype(np.int64) - zero_point
            result = rewriter.constant(levels.astype(np.float32) * scale, "dequantised")
            if levels.size and np.abs(levels).max() < _RECOVERABLE and np.all(scale > 0):
                held = smallest_datatype(levels.min(), levels.max())
                result = _quant(rewriter, result, scale, np.array(held.min), np.array(held.max))
        else:
            result = rewriter.apply("Cast", codes, to=ir.DataType.FLOAT)
            result = rewriter.apply("Sub", result, zero_point.astype(np.float32))
            result = rewriter.apply("Mul", result, scale)
        return rewriter.replace(node.outputs[0], result)


def _grid(node: ir.Node) -> tuple[Array, Array] | None:
    """The scale and zero point of a (de)quantiser, shaped to broadcast."""
    scale, given = array_of(node.inputs[1]), optional_input(node, 2)
    zero_point = np.zeros((), np.int64) if given is None else array_of(given)
    if scale is None or zero_point is None or scale.dtype != np.float32:
        return None
    if node.attributes.get_int("block_size") or (zero_point.dtype.kind not in "iuV"):
        return None
    shape, axes = value_type(input_of(node, 0)).shape, []
    if scale.size > 1:
        if shape is None:
            return None
        axes = [1] * len(shape)
        axes[node.attributes.get_int("axis", 1)] = -1
    return scale.reshape(axes), zero_point.astype(np.int64).reshape(axes * (zero_point.size > 1))


def _quantised_source(
    codes: ir.Value, grid: tuple[Array, Array]
) -> tuple[ir.Value, int, int] | None:
    """The real tensor behind `codes`, and the least and greatest code."""
    dtype = value_type(codes).dtype or ""
    bits = int(dtype.lstrip("uint"))
    low, high = (0, 2**bits - 1) if dtype[0] == "u" else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    node = codes.producer()
    if node is not None and Rewriter.kind(node) == "Clip":
        given = [optional_input(node, 1), optional_input(node, 2)]
        limits = [np.array(end) if v is None else array_of(v) for v, end in zip(given, (low, high))]
        if limits[0] is None or limits[1] is None or limits[0] > limits[1]:
            return None
        low, high, node = int(limits[0].item()), int(limits[1].item()), input_of(node, 0).producer()
    if node is None or Rewriter.kind(node) != "QuantizeLinear" or not np.all(grid[0] > 0):
        return None
    own, real = _grid(node), input_of(node, 0)
    if own is None or real.dtype != ir.DataType.FLOAT or not all(map(np.array_equal, own, grid)):
        return None
    return real, low, high


def _quant(rewriter: Rewriter, real: ir.Value, scale: Array, low: Array, high: Array) -> ir.Value:
    """`clamp(round(real / scale), low, high) * scale`."""
    held = smallest_datatype(low.min(), high.max())
    narrow = bool(np.all(low > held.min) if held.signed else np.all(high < held.max))
    if np.any(low != held.min + (narrow and held.signed)):
        real = rewriter.apply("Max", real, np.asarray(low.astype(np.float32) * scale))
    if np.any(high != held.max - (narrow and not held.signed)):
        real = rewriter.apply("Min", real, np.asarray(high.astype(np.float32) * scale))
    return rewriter.apply(
        "Quant",
        real,
        scale,
        np.zeros((), np.float32),
        np.array(held.bits, np.float32),
        domain=QONNX_DOMAIN,
        signed=held.signed,
        narrow=narrow,
        rounding_mode="ROUND",
    )
