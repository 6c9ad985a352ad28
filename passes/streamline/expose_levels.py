from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from leeboard.graph.annotations import ORIGIN, annotations_of
from leeboard.graph.dtypes import Array
from leeboard.graph.from_ir import freeze_ir, frozen_node
from leeboard.graph.ir_values import arrays_of, input_of, sole_reader, static_shape
from leeboard.graph.views import Origin, View
from leeboard.ops.catalogue import kind, kinds_with
from leeboard.ops.qonnx.multithreshold import MultiThreshold
from leeboard.ops.qonnx.quantisers import Trunc
from leeboard.ops.ranges import graph_ranges
from leeboard.ops.registry import QONNX_DOMAIN
from leeboard.ops.traits import Trait
from leeboard.passes.base import RewritePass
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.chain import data_input
from leeboard.passes.streamline.infer_datatypes import quantiser_type
from leeboard.passes.streamline.integers import STREAMLINING, cast, container_for, datatype_for

_ONE, _ZERO = np.ones((), np.float32), np.zeros((), np.float32)


@dataclass(frozen=True)
class ExposeLevels(RewritePass):
    """Split each activation quantiser into its integer levels and the scale that follows them.

    `Quant(x, s, z) = Quant(x / s, 1, z) * s`, with the same float operations in the same order.
    The levels are annotated with their origin, by which verification finds them in any later step.
    """

    op_types = kinds_with(Trait.LEVELS)
    contract = STREAMLINING

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        result, shape = node.outputs[0], static_shape(node.outputs[0])
        if shape is None or ORIGIN in annotations_of(result) or result.dtype != ir.DataType.FLOAT:
            return
        if data_input(node) is None:
            rewriter.decline(
                node, "its scale, zero point or bit width is computed\nmake them constants"
            )
            return
        origin = str(Origin(result.name or "", View(shape)))
        if _feeds_levels(node):
            return
        if (bare := quantiser_type(node)) and container_for(bare) == result.dtype:
            rewriter.annotate(result, origin=origin)
            return
        params = arrays_of(node.inputs[1:])
        split = _SPLITS.get(node.op_type, _split_quant)(node, rewriter, params)
        if isinstance(split, str):
            rewriter.decline(node, split)
            return
        levels, offset, step = split
        quantiser = levels.producer()
        assert quantiser is not None
        datatype = quantiser_type(quantiser)
        if datatype and container_for(datatype) == ir.DataType.DOUBLE:
            levels = rewriter.apply("Cast", levels, to=ir.DataType.DOUBLE)
            offset, step = offset.astype(np.float64), step.astype(np.float64)
        rewriter.annotate(levels, datatype=datatype, origin=origin)
        value = rewriter.apply("Add", levels, offset) if np.any(offset) else levels
        rewriter.replace(result, cast(rewriter, rewriter.apply("Mul", value, step), result.dtype))
        rewriter.succeed(node, quantiser)


# Levels, an offset and a step: the quantiser's output is `(levels + offset) * step`.
# Or else why there are none, and the remedy.
Split = tuple[ir.Value, Array, Array] | str


def _like(
    node: ir.Node, rewriter: Rewriter, *inputs: ir.Value | Array, **attrs: object
) -> ir.Value:
    return rewriter.apply(
        node.op_type, *inputs, domain=node.domain, **{**frozen_node(node).attrs, **attrs}
    )


def _split_quant(node: ir.Node, rewriter: Rewriter, params: list[Array]) -> Split:
    scale, zero_point, bits = (param.astype(np.float32) for param in params[:3])
    if np.any(bits != np.rint(bits)) or not np.all((bits >= 0) & (bits <= 32)):
        return "its bit width is no whole number from 1 to 32\ncorrect it"
    scaled = rewriter.apply("Div", input_of(node, 0), scale)
    if np.all(zero_point == np.rint(zero_point)):
        return _like(node, rewriter, scaled, _ONE, zero_point, bits), _ZERO, scale
    shifted = rewriter.apply("Add", scaled, zero_point)
    return _like(node, rewriter, shifted, _ONE, _ZERO, bits), np.asarray(-zero_point), scale


def _split_bipolar(node: ir.Node, rewriter: Rewriter, params: list[Array]) -> Split:
    return _like(node, rewriter, input_of(node, 0), _ONE), _ZERO, params[0].astype(np.float32)


def _split_trunc(node: ir.Node, rewriter: Rewriter, params: list[Array]) -> Split:
    """Trunc has no form that gives bare levels, so they are recovered from its output."""
    op, settings = rewriter.op(node), [_ZERO, *params]
    assert isinstance(op, Trunc)
    step, offset = op.step(settings).astype(np.float32), op.offset(settings)
    graph, name = freeze_ir(rewriter.model).graph, node.outputs[0].name or ""
    real = graph_ranges(graph, graph.declared, [name]).derived[name]
    # A level more at each end covers rounding in the bounds; float32 holds no more than 24 bits.
    low, high = real.low / step + offset, real.high / step + offset
    if not all(np.all(np.abs(end) <= 2**23) for end in (low, high)):
        return "nothing bounds its levels to 24 bits\nquantise its input first"
    datatype = datatype_for(-2, *(np.clip(e, -(2**23), 2**23 - 1) for e in (low - 1, high + 1)))
    scaled = rewriter.apply("Div", _like(node, rewriter, *filter(None, node.inputs)), step)
    shifted = rewriter.apply("Add", scaled, offset) if np.any(offset) else scaled
    bits = np.array(datatype.bits, np.float32)
    levels = rewriter.apply(
        "Quant", shifted, _ONE, _ZERO, bits, domain=QONNX_DOMAIN, signed=1, narrow=0
    )
    return levels, -offset, step


def _split_thresholds(node: ir.Node, rewriter: Rewriter, params: list[Array]) -> Split:
    op = rewriter.op(node)
    assert isinstance(op, MultiThreshold)
    if not op.out_scale:
        return "its out_scale is 0\ncorrect it"
    counted = datatype_for(0, params[0].shape[-1]).name
    inputs = filter(None, node.inputs)
    counts = _like(node, rewriter, *inputs, out_scale=1.0, out_bias=0.0, out_dtype=counted)
    offset = np.array(op.out_bias / op.out_scale, np.float32)
    return counts, offset, np.array(op.out_scale, np.float32)


_SPLITS = {
    "BipolarQuant": _split_bipolar,
    "Trunc": _split_trunc,
    "MultiThreshold": _split_thresholds,
}


def _feeds_levels(node: ir.Node) -> bool:
    """Whether this is the Trunc, or the wide Quant, of an earlier split, whose levels follow it."""
    reader = sole_reader(node.outputs[0])
    if node.op_type != "Trunc" and kind(reader) != "Cast":
        return False
    while reader is not None and reader.op_type in ("Div", "Add"):
        reader = sole_reader(reader.outputs[0])
    return reader is not None and ORIGIN in annotations_of(reader.outputs[0])
