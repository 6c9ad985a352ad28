"""The lowerings of ops that work along some axes of a tensor, in whichever order it is streamed."""

import itertools
import math

import numpy as np
import onnx_ir as ir

from leeboard.graph.from_ir import frozen_node
from leeboard.graph.ir_values import input_of
from leeboard.graph.views import View
from leeboard.passes.lower.elementwise import retype
from leeboard.passes.lower.layers import (
    add_layer,
    enter,
    leave,
    shape_of,
    stream_type,
)
from leeboard.passes.lower.lower_products import matrix_unit
from leeboard.passes.lower.registry import lowering
from leeboard.passes.lower.stream_order import streamed_axes
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.averages_to_sums import reduced_axes
from leeboard.passes.streamline.integers import datatype_for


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


@lowering("channelwise", "ReduceSum", "ReduceMax")
def _reduce(node: ir.Node, rewriter: Rewriter) -> str | None:
    source, result = input_of(node, 0), node.outputs[0]
    if not (axes := reduced_axes(node, len(shape_of(source)))):
        return "it has no constant axes to reduce\nname them"
    order = streamed_axes(source)
    view = View(shape_of(source)).transpose(order)
    stream, sizes = enter(rewriter, source, view), list(view.end)
    runs = itertools.groupby(range(len(order)), lambda at: order[at] in axes)
    for run in reversed([list(run) for is_reduced, run in runs if is_reduced]):
        start, end = run[0], run[-1] + 1
        outer, count, inner = map(math.prod, (sizes[:start], sizes[start:end], sizes[end:]))
        if node.op_type == "ReduceSum" and end == len(sizes) and count > 1:
            stream = _sum_of_channels(rewriter, stream, outer, count)
        else:
            stream = add_layer(
                rewriter,
                "GlobalAccPool" if node.op_type == "ReduceSum" else "StreamingMaximum",
                [stream],
                NumChannels=inner,
                PE=1,
                numInputVectors=(outer, count // sizes[end - 1], sizes[end - 1]),
                inputDataType=stream_type(stream).name,
            ).outputs[0]
        sizes[start:end] = [1] * len(run)
    back = View(tuple(sizes)).transpose(tuple(np.argsort(order).tolist()))
    is_flat = back.keeps_order and len(shape_of(result)) < len(sizes)
    back = View(shape_of(result)) if is_flat else back.reshape(shape_of(result))
    rewriter.replace(result, leave(rewriter, stream, back, result))
    return None


def _sum_of_channels(rewriter: Rewriter, stream: ir.Value, vectors: int, count: int) -> ir.Value:
    """A product with ones, since only a matrix unit adds the lanes of a beat to each other."""
    if stream_type(stream).is_bipolar:
        stream = retype(rewriter, stream, (1, vectors, count), datatype_for(-1, 1))
    return matrix_unit(rewriter, stream, (1, vectors), np.ones((count, 1))).outputs[0]
