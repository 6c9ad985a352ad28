"""The lowerings of ops that work along some axes of a tensor, in whichever order it is streamed."""

import onnx_ir as ir

from leeboard.graph.from_ir import frozen_node
from leeboard.graph.ir_values import input_of
from leeboard.graph.views import View
from leeboard.passes.lower.layers import (
    add_layer,
    enter,
    leave,
    shape_of,
    stream_type,
)
from leeboard.passes.lower.registry import lowering
from leeboard.passes.lower.stream_order import is_sent_as, sent_axes
from leeboard.passes.rewriter import Rewriter


def streamed_axes(value: ir.Value) -> tuple[int, ...]:
    """The order of the axes in which to stream it: with its channels last, unless a layer sends it
    in another.
    """
    rank = len(shape_of(value))
    usual = (0, *range(2, rank), 1) if rank > 2 else tuple(range(rank))
    if is_sent_as(value, View(shape_of(value)).transpose(usual)):
        return usual
    return sent_axes(value) or usual


@lowering("channelwise", "Interpolate")
def _interpolate(node: ir.Node, rewriter: Rewriter) -> str | None:
    source, result, attrs = input_of(node, 0), node.outputs[0], frozen_node(node).attrs
    order = streamed_axes(source)
    before, after = (View(shape_of(value)).transpose(order) for value in (source, result))
    # Frames are stacked along the first axis, so that one cannot be the layer's.
    lead = (1,) * (order[0] == attrs["axis"])
    stream = enter(rewriter, source, before)
    layer = add_layer(
        rewriter,
        "StreamingInterpolate",
        [stream],
        **{**attrs, "axis": len(lead) + order.index(attrs["axis"])},
        SIMD=1,
        in_shape=(*lead, *before.end),
        inputDataType=stream_type(stream).name,
        outputDataType=stream_type(result).name,
    )
    rewriter.replace(result, leave(rewriter, layer.outputs[0], after.inverse(), result))
    return None
