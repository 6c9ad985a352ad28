from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from leeboard.graph.datatypes import smallest_datatype
from leeboard.graph.dtypes import Array, integer_limits_of
from leeboard.graph.from_ir import frozen_node, value_type
from leeboard.graph.ir_values import array_of, input_of, optional_input
from leeboard.graph.source_nodes import inherit_source, source_of
from leeboard.ops.catalogue import kind
from leeboard.ops.registry import QONNX_DOMAIN
from leeboard.passes.base import Pass
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.integers import is_move

# Beyond this, dividing by a float32 scale no longer gives back the integer that it multiplied.
_RECOVERABLE = 2**21
_NO_GRID = (
    "its scale and zero point are not constants, one for the tensor or one for each channel\n"
    "quantise statically, to integers, by tensor or by channel"
)
# The float tensor that was made for an integer one, and which form of it that is.
_Made = dict[tuple[ir.Value, object], ir.Value]


@dataclass(frozen=True)
class QcdqToQuant(Pass):
    """`DequantizeLinear(Clip(QuantizeLinear(x)))`, with or without the Clip, becomes `Quant(x)`.

    ONNX adds the zero point after rounding and QONNX before, which differs on ties. So the zero
    point is never carried over: `x` is clamped to the real range, and rounded around 0. Stored
    integers under a DequantizeLinear become a quantised constant. Ops that move or pick the
    integers in between work on floats instead, and any other integers are scaled.
    """

    def run(self, rewriter: Rewriter) -> None:
        # Each QuantizeLinear becomes one Quant, however many readers it has.
        made: _Made = {}
        for node in list(rewriter.graph):
            rewriter.cursor = node
            if node.graph is not None and kind(node) == "DequantizeLinear":
                _dequantise(node, rewriter, made)
            elif kind(node) == "Cast" and (sums := _integer_sums(node)):
                rewriter.replace(node.outputs[0], sums)


def _integer_sums(cast: ir.Node) -> ir.Value | None:
    """The float product that an expanded ConvInteger gives as int32, if `cast` undoes that."""
    inner = input_of(cast, 0).producer()
    if inner is None or inner.op_type != "Cast" or cast.outputs[0].dtype != ir.DataType.FLOAT:
        return None
    product = input_of(inner, 0).producer()
    is_expanded = product is not None and source_of(product).op in ("ConvInteger", "MatMulInteger")
    return input_of(inner, 0) if is_expanded else None


def _dequantise(node: ir.Node, rewriter: Rewriter, made: _Made) -> None:
    codes, grid = input_of(node, 0), _grid(node)
    if grid is None or not (value_type(codes).dtype or "").startswith(("int", "uint")):
        return rewriter.decline(node, _NO_GRID)
    scale, zero_point = grid
    source, stored = _quantised_source(codes), array_of(codes)
    if source is not None and all(map(np.array_equal, source.grid, grid)):
        result = made[codes, None] = made.get((codes, None)) or source.rounded(rewriter, scale)
    elif stored is not None:
        levels = stored.astype(np.int64) - zero_point
        result = rewriter.constant(levels.astype(np.float32) * scale, "dequantised")
        if levels.size and np.abs(levels).max() < _RECOVERABLE and np.all(scale > 0):
            datatype = smallest_datatype(levels.min(), levels.max())
            result = _quant(rewriter, result, scale, np.array(datatype.min), np.array(datatype.max))
    else:
        common = int(zero_point.item()) if zero_point.size == 1 else 0
        result = _centred(codes, common, rewriter, made)
        if zero_point.size > 1:
            result = rewriter.apply("Sub", result, zero_point.astype(np.float32))
        result = rewriter.apply("Mul", result, scale)
    return rewriter.replace(node.outputs[0], result)


def _centred(codes: ir.Value, zero_point: int, rewriter: Rewriter, made: _Made) -> ir.Value:
    """`codes - zero_point` in float32, computed on floats from the quantisers on."""
    if (codes, zero_point) in made:
        return made[codes, zero_point]
    node, source = codes.producer(), _quantised_source(codes)
    shift = np.array(zero_point)
    if source is not None:
        shift = shift - source.grid[1]
        result = made[codes, "levels"] = made.get((codes, "levels")) or source.levels(rewriter)
    elif node is not None and (inputs := _on_floats(node, zero_point, rewriter, made)):
        again = rewriter.node(
            node.op_type, inputs, frozen_node(node).attrs, outputs=len(node.outputs)
        )
        inherit_source(again, node)
        made.update({(old, zero_point): new for old, new in zip(node.outputs, again.outputs)})
        return made[codes, zero_point]
    else:
        result = rewriter.apply("Cast", codes, to=ir.DataType.FLOAT)
    if np.any(shift):
        result = rewriter.apply("Sub", result, np.asarray(shift, np.float32))
    return made.setdefault((codes, zero_point), result)


def _on_floats(
    node: ir.Node, zero_point: int, rewriter: Rewriter, made: _Made
) -> list[ir.Value | None] | None:
    """The inputs with which a node that moves or picks integers does the same on centred floats."""
    op, inputs = kind(node), list(node.inputs)
    picks = op in ("MaxPool", "Pad", "Clip") and len(node.outputs) == 1
    if not (picks or is_move(node) or op == "Concat"):
        return None
    if op == "Pad" and len(inputs) > 1 and optional_input(node, 2) is None:
        inputs[2:3] = [rewriter.constant(np.zeros((), np.int8), "zero")]
    places = range(len(inputs)) if op in ("Concat", "Clip") else (0, 2) if op == "Pad" else (0,)
    for place in places:
        if (value := inputs[place]) is not None and (stored := array_of(value)) is not None:
            centred = np.asarray(stored.astype(np.float32) - np.float32(zero_point))
            inputs[place] = rewriter.constant(centred, "centred")
            rewriter.prune(value)
        elif value is not None:
            inputs[place] = _centred(value, zero_point, rewriter, made)
    return inputs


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


@dataclass(frozen=True)
class _Source:
    """A QuantizeLinear, with its scale and zero point, and its least and greatest code."""

    node: ir.Node
    grid: tuple[Array, Array]
    low: int
    high: int

    def rounded(self, rewriter: Rewriter, scale: Array, real: ir.Value | None = None) -> ir.Value:
        low, high = self.low - self.grid[1], self.high - self.grid[1]
        result = _quant(rewriter, real or input_of(self.node, 0), scale, low, high)
        quantiser = result.producer()
        assert quantiser is not None
        inherit_source(quantiser, self.node)
        return result

    def levels(self, rewriter: Rewriter) -> ir.Value:
        """The codes less the zero point."""
        scaled = rewriter.apply("Div", input_of(self.node, 0), self.grid[0])
        return self.rounded(rewriter, np.ones((), np.float32), scaled)


def _quantised_source(codes: ir.Value) -> _Source | None:
    low, high = integer_limits_of(value_type(codes).dtype or "")
    node = codes.producer()
    if node is not None and kind(node) == "Clip":
        given = [optional_input(node, 1), optional_input(node, 2)]
        limits = [np.array(end) if v is None else array_of(v) for v, end in zip(given, (low, high))]
        if limits[0] is None or limits[1] is None or limits[0] > limits[1]:
            return None
        low, high, node = int(limits[0].item()), int(limits[1].item()), input_of(node, 0).producer()
    if node is None or kind(node) != "QuantizeLinear" or (grid := _grid(node)) is None:
        return None
    plain = input_of(node, 0).dtype == ir.DataType.FLOAT and np.all(grid[0] > 0)
    return _Source(node, grid, low, high) if plain else None


def _quant(rewriter: Rewriter, real: ir.Value, scale: Array, low: Array, high: Array) -> ir.Value:
    """`clamp(round(real / scale), low, high) * scale`."""
    datatype = smallest_datatype(low.min(), high.max())
    narrow = bool(np.all(low > datatype.min) if datatype.signed else np.all(high < datatype.max))
    if np.any(low != datatype.min + (narrow and datatype.signed)):
        real = rewriter.apply("Max", real, np.asarray(low.astype(np.float32) * scale))
    if np.any(high != datatype.max - (narrow and not datatype.signed)):
        real = rewriter.apply("Min", real, np.asarray(high.astype(np.float32) * scale))
    return rewriter.apply(
        "Quant",
        real,
        scale,
        np.zeros((), np.float32),
        np.array(datatype.bits, np.float32),
        domain=QONNX_DOMAIN,
        signed=datatype.signed,
        narrow=narrow,
        rounding_mode="ROUND",
    )
