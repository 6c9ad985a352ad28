import math
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from leeboard.graph.annotations import value_datatype
from leeboard.graph.ir_values import array_of, arrays_of, input_of, static_shape
from leeboard.graph.source_nodes import inherit_source
from leeboard.graph.views import View
from leeboard.ops.catalogue import is_hardware
from leeboard.ops.qonnx.multithreshold import MultiThreshold
from leeboard.passes.base import Pass
from leeboard.passes.lower.elementwise import constant_layer, retype, threshold_layer
from leeboard.passes.lower.layers import (
    LOWERING,
    add_layer,
    behind_views,
    channels_last,
    enter,
    leave,
    reordering_node,
    shape_of,
    stream_type,
)
from leeboard.passes.lower.placement import lower_each
from leeboard.passes.lower.registry import lowering, reads_integers
from leeboard.passes.lower.stream_order import (
    broadcast_order,
    is_sent_as,
    rows_by_channel,
    sent_axes,
    stream_order,
)
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.chain import compact
from leeboard.passes.streamline.infer_datatypes import quantiser_type
from leeboard.passes.streamline.integer_joins import NO_BROADCAST
from leeboard.passes.streamline.integer_topk import gives_labels_only, ranked_axis
from leeboard.passes.streamline.integers import (
    datatype_for,
    integer_type,
    is_integer_stream,
)


@dataclass(frozen=True)
class LowerChannelwise(Pass):
    """Thresholds, arithmetic, joins, splits, picks, reductions and top-k become layers."""

    contract = LOWERING

    def run(self, rewriter: Rewriter) -> None:
        lower_each(rewriter, "channelwise")


@lowering("channelwise", "MultiThreshold", is_ready=lambda node: is_integer_stream(node.outputs[0]))
def _thresholding(node: ir.Node, rewriter: Rewriter) -> str | None:
    source, table = input_of(node, 0), array_of(node.inputs[1])
    op, datatype = rewriter.op(node), quantiser_type(node)
    assert isinstance(op, MultiThreshold)
    if table is None or datatype is None or np.isnan(table).any():
        return "its thresholds are not constants that count whole levels"
    if not is_integer_stream(source) and source.dtype != ir.DataType.FLOAT:
        return "its input is neither integers nor float32"
    rank = len(shape_of(source))
    rows = np.arange(len(table)).reshape(-1, *[1] * (rank - 1 - op.channel_axis(rank)))
    view = stream_order(node, [source])
    rows, shape = rows_by_channel(rows, view)
    stream = enter(rewriter, source, view)
    if value_datatype(stream) not in (None, sent := stream_type(stream)):
        # Such as a fixed-point input, which the host sends as the float32 that holds it.
        stream = rewriter.apply("Cast", stream, to=ir.DataType.FLOAT)
        rewriter.annotate(stream, datatype=sent)
    counted = threshold_layer(rewriter, stream, shape, table[rows], int(op.out_bias), datatype)
    _replace_in_order(node, source, counted, view, rewriter)
    return None


@lowering("channelwise", "Requantise")
def _requantise(node: ir.Node, rewriter: Rewriter) -> str | None:
    source, constants = input_of(node, 0), arrays_of(node.inputs[1:])
    joint = np.broadcast_shapes(*(each.shape for each in constants))
    view = stream_order(node, [source])
    rows, shape = rows_by_channel(np.arange(math.prod(joint)).reshape(joint), view)
    stream = enter(rewriter, source, view)
    if stream_type(stream).is_bipolar:
        stream = retype(rewriter, stream, shape, datatype_for(-1, 1))
    by_channel = (compact(np.broadcast_to(each, joint).ravel()[rows]) for each in constants)
    layer = add_layer(
        rewriter,
        "Requant",
        [stream, *(rewriter.constant(each, "requantiser") for each in by_channel)],
        PE=1,
        NumChannels=shape[-1],
        numInputVectors=shape[:-1],
        inputDataType=stream_type(stream).name,
        outputDataType=stream_type(node.outputs[0]).name,
        rounding_mode=node.attributes.get_string("rounding_mode", "HALF_CEIL"),
        ActVal=node.attributes.get_int("ActVal", 0),
    )
    _replace_in_order(node, source, layer.outputs[0], view, rewriter)
    return None


@lowering("channelwise", "TableLookup")
def _table(node: ir.Node, rewriter: Rewriter) -> str | None:
    source = input_of(node, 0)
    view = stream_order(node, [source])
    _, shape = rows_by_channel(np.zeros(()), view)
    stream = enter(rewriter, source, view)
    layer = add_layer(
        rewriter,
        "StreamingTable",
        [stream, input_of(node, 1)],
        PE=1,
        NumChannels=shape[-1],
        numInputVectors=shape[:-1],
        inputDataType=stream_type(stream).name,
        outputDataType=stream_type(node.outputs[0]).name,
        first=node.attributes.get_int("first", 0),
    )
    _replace_in_order(node, source, layer.outputs[0], view, rewriter)
    return None


@lowering("channelwise", "Add", "Sub", "Mul")
def _arithmetic(node: ir.Node, rewriter: Rewriter) -> str | None:
    result, operands = node.outputs[0], [input_of(node, 0), input_of(node, 1)]
    sources = [value for value in operands if array_of(value) is None]
    if node.op_type == "Sub" and sources != operands[:1]:
        return "only a constant can be subtracted in hardware"
    if not all(map(integer_type, operands)):
        return "its constant is not whole"
    whole = [
        value for value in sources if math.prod(shape_of(value)) == math.prod(shape_of(result))
    ]
    if not whole:
        return NO_BROADCAST
    function = "Add" if node.op_type == "Sub" else node.op_type
    source, datatype = whole[0], stream_type(result)
    view = View(shape_of(result)).then(stream_order(node, whole))
    if len(sources) == 1:
        constant = next(array for value in operands if (array := array_of(value)) is not None)
        rows, shape = rows_by_channel(np.arange(constant.size).reshape(constant.shape), view)
        values = constant.reshape(-1)[rows] * (-1 if node.op_type == "Sub" else 1)
        entered = enter(rewriter, source, View(shape_of(source)).then(view))
        stream = constant_layer(rewriter, function, entered, shape, values, datatype)
    else:
        other = sources[1 - sources.index(source)]
        if (orders := broadcast_order(other, view)) is None and len(view.start) > 2:
            # The order in which it is sent splits the other's axes, so it is shuffled first.
            view = channels_last(view.start)
            orders = broadcast_order(other, view)
        if orders is None:
            return NO_BROADCAST
        views = (View(shape_of(source)).then(orders[0]), orders[1])
        left, right = (enter(rewriter, *pair) for pair in zip((source, other), views))
        stream = add_layer(
            rewriter,
            f"Elementwise{function}",
            [left, right],
            PE=1,
            lhs_dtype=stream_type(left).name,
            rhs_dtype=stream_type(right).name,
            out_dtype=datatype.name,
            lhs_shape=views[0].end,
            rhs_shape=views[1].end,
            out_shape=views[0].end,
            lhs_style="input",
            rhs_style="input",
        ).outputs[0]
    _replace_in_order(node, source, stream, view, rewriter)
    return None


def _replace_in_order(
    node: ir.Node, source: ir.Value, stream: ir.Value, view: View, rewriter: Rewriter
) -> None:
    """The layer streams as its sender does, so a Transpose of the user's now comes after it."""
    moved, result = (
        reordering_node(source),
        leave(rewriter, stream, view.inverse(), node.outputs[0]),
    )
    if moved and moved.op_type == "Transpose" and is_hardware(behind_views(source)[0].producer()):
        inherit_source(reordering_node(result) or moved, moved)
    rewriter.replace(node.outputs[0], result)


def _axis_last(value: ir.Value, axis: int) -> View:
    shape = shape_of(value)
    if axis == 1 and len(shape) > 2:
        return channels_last(shape)
    view = View(shape).transpose((*(other for other in range(len(shape)) if other != axis), axis))
    return view if len(shape) > 1 else view.reshape((1, *shape))


def _along(axis: int, sent: ir.Value, values: list[ir.Value]) -> list[View]:
    """The streams of tensors that are joined or split along an axis, in the order of `sent`."""
    if is_sent_as(sent, _axis_last(sent, axis)) or not (order := sent_axes(sent)):
        return [_axis_last(value, axis) for value in values]
    # Whatever lies within the axis in the stream goes with it, as the heads of packed queries.
    outer = math.prod(shape_of(sent)[at] for at in order[: order.index(axis)])
    return [
        View(shape).transpose(order).reshape((1, outer, math.prod(shape) // outer))
        for shape in map(shape_of, values)
    ]


@lowering("channelwise", "Concat")
def _concat(node: ir.Node, rewriter: Rewriter) -> str | None:
    result, parts = node.outputs[0], list(filter(None, node.inputs))
    if not all(map(is_integer_stream, parts)):
        return "hardware cannot join a constant to a stream\nfold it into the next layer's bias"
    axis = node.attributes.get_int("axis", 1) % len(shape_of(result))
    view, *views = _along(axis, max(parts, key=lambda part: shape_of(part)[axis]), [result, *parts])
    streams = [enter(rewriter, part, each) for part, each in zip(parts, views)]
    layer = add_layer(
        rewriter,
        "StreamingConcat",
        streams,
        SIMD=1,
        ChannelsPerStream=[each.end[-1] for each in views],
        inputDataTypes=[stream_type(stream).name for stream in streams],
        numInputVectors=view.end[:-1],
    )
    rewriter.replace(result, leave(rewriter, layer.outputs[0], view.inverse(), result))
    return None


@lowering("channelwise", "Split")
def _split(node: ir.Node, rewriter: Rewriter) -> str | None:
    source, results = input_of(node, 0), list(node.outputs)
    axis = node.attributes.get_int("axis", 0) % len(shape_of(source))
    view, *views = _along(axis, source, [source, *results])
    stream = enter(rewriter, source, view)
    layer = add_layer(
        rewriter,
        "StreamingSplit",
        [stream],
        len(results),
        SIMD=1,
        ChannelsPerStream=[each.end[-1] for each in views],
        inputDataType=stream_type(stream).name,
        numInputVectors=view.end[:-1],
    )
    parts = [
        leave(rewriter, part, each.inverse(), result)
        for part, each, result in zip(layer.outputs, views, results)
    ]
    for result, part in zip(results, parts):
        rewriter.replace(result, part)
    for part in parts:
        rewriter.prune(part)
    return None


def _gives_static_labels(node: ir.Node) -> bool:
    return gives_labels_only(node) and bool(static_shape(node.outputs[-1]))


@lowering("channelwise", "TopK", "ArgMax", fits=_gives_static_labels, is_ready=reads_integers)
def _label_select(node: ir.Node, rewriter: Rewriter) -> str | None:
    source, result, axis = input_of(node, 0), node.outputs[-1], ranked_axis(node)
    view = _axis_last(source, axis)
    keeps_axis = len(shape_of(result)) == len(shape_of(source))
    stream = enter(rewriter, source, view)
    layer = add_layer(
        rewriter,
        "LabelSelect",
        [stream],
        PE=1,
        Labels=view.end[-1],
        K=shape_of(result)[axis] if keeps_axis else 1,
        numInputVectors=view.end[:-1],
        inputDataType=stream_type(stream).name,
        outputDataType=datatype_for(0, view.end[-1] - 1).name,
    )
    back = _axis_last(result, axis).inverse() if keeps_axis else View(shape_of(result))
    rewriter.replace(result, leave(rewriter, layer.outputs[0], back, result))
    return None
