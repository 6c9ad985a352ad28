"""Choosing the order in which an elementwise layer streams its tensor."""

import math

import numpy as np
import onnx_ir as ir

from leeboard.graph.dtypes import Array
from leeboard.graph.ir_values import static_shape
from leeboard.graph.views import View
from leeboard.ops.catalogue import is_hardware
from leeboard.passes.lower.layers import (
    behind_views,
    channels_last,
    is_view,
    shape_of,
    step_through,
)


def stream_order(node: ir.Node, sources: list[ir.Value]) -> View:
    """From the node's tensors to its streams: the order of the layer that feeds it or, if the
    host does, of the layer that it feeds, so that nothing has to be reordered in between.
    """
    for value in sources:
        sender, view = behind_views(value)
        if is_hardware(sender.producer()):
            return view.inverse()
    shape = shape_of(node.outputs[0])
    pending, seen = [(node.outputs[0], View(shape))], set()
    for value, view in pending:
        for reader in value.consumers():
            if is_hardware(reader):
                return view
            if reader in seen:
                continue
            seen.add(reader)
            if is_view(reader):
                pending.append((reader.outputs[0], step_through(view, reader)))
            elif static_shape(reader.outputs[0]) == view.end:
                pending.append((reader.outputs[0], view))
    return channels_last(shape) if len(shape) > 2 else View(shape)


def rows_by_channel(rows: Array, view: View) -> tuple[Array, tuple[int, ...]]:
    """Which row of a table each channel of the stream uses, and the shape to stream it as.

    `rows` numbers the rows, and broadcasts to the tensor. Where they differ between the stream's
    vectors, the whole frame is taken as one vector.
    """
    shape = view.end if len(view.end) > 1 else (1, *view.end)
    if rows.size == 1:
        return np.zeros(1, np.int64), shape
    streamed = view.apply(np.broadcast_to(rows.astype(np.int32), view.start)).reshape(-1, shape[-1])
    if np.all(streamed == streamed[:1]):
        return streamed[0], shape
    return streamed.reshape(-1), (1, math.prod(shape))
