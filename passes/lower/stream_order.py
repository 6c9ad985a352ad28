"""Choosing the order in which an elementwise layer streams its tensor."""

import math
from collections.abc import Iterator
from itertools import permutations

import numpy as np
import onnx_ir as ir

from leeboard.graph.dtypes import Array
from leeboard.graph.ir_values import static_shape
from leeboard.graph.traversal import breadth_first
from leeboard.graph.views import View
from leeboard.ops.catalogue import has, is_hardware, kind
from leeboard.ops.finn.elementwise import replay_of
from leeboard.ops.traits import Trait
from leeboard.passes.lower.layers import (
    behind_views,
    channels_last,
    is_view,
    shape_of,
)
from leeboard.passes.lower.registry import computed_inputs
from leeboard.passes.streamline.chain import compact
from leeboard.passes.streamline.moves import step_through


def stream_order(node: ir.Node, sources: list[ir.Value]) -> View:
    """From the node's tensors to its streams: the order of the layer that feeds it or, if the
    host does, of a stream that it is joined with or the layer that it feeds. Then nothing has to
    be reordered in between.
    """
    if order := _sent_order(sources):
        return order
    shape = shape_of(node.outputs[0])
    pending, seen = [(node.outputs[0], View(shape))], set()
    for value, view in pending:
        for reader in value.consumers():
            if is_hardware(reader):
                return view
            if kind(reader) == "Gather" and len(view.end) > 2:
                # What is picked from a sequence is then one run of the stream.
                picked = reader.attributes.get_int("axis", 0) % len(view.end)
                others = (axis for axis in range(1, len(view.end)) if axis != picked)
                return view.transpose((0, *[picked] * (picked > 0), *others))
            if reader in seen:
                continue
            seen.add(reader)
            if is_view(reader):
                pending.append((reader.outputs[0], step_through(view, reader)))
            elif static_shape(reader.outputs[0]) == view.end:
                if order := _sent_order(breadth_first(reader.outputs[:1], _elementwise_inputs)):
                    return view.then(order)
                pending.append((reader.outputs[0], view))
    return channels_last(shape) if len(shape) > 2 else View(shape)


def _sent_order(values: list[ir.Value]) -> View | None:
    """The order of the first of these tensors that a layer sends."""
    found = (behind_views(value) for value in values)
    return next((view.inverse() for sender, view in found if is_hardware(sender.producer())), None)


def is_sent_as(value: ir.Value, view: View) -> bool:
    """Whether `value` can be streamed through `view` as it comes. The host sends in any order."""
    sender, before = behind_views(value)
    return not is_hardware(sender.producer()) or before.then(view).keeps_order


def sent_axes(value: ir.Value) -> tuple[int, ...] | None:
    """The axes of `value` in the order of its stream, the outermost first, if it has such."""
    orders = _axis_orders(shape_of(value))
    return next((o for o in orders if is_sent_as(value, View(shape_of(value)).transpose(o))), None)


def streamed_axes(value: ir.Value) -> tuple[int, ...]:
    """The order of the axes in which to stream it: with its channels last, unless a layer sends it
    in another.
    """
    rank = len(shape_of(value))
    usual = (0, *range(2, rank), 1) if rank > 2 else tuple(range(rank))
    if is_sent_as(value, View(shape_of(value)).transpose(usual)):
        return usual
    return sent_axes(value) or usual


def _axis_orders(shape: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    """Each way to order a tensor's axes. Those of length 1 come first."""
    short = tuple(axis for axis, size in enumerate(shape) if size == 1)
    long = [axis for axis in range(len(shape)) if axis not in short]
    return (short + order for order in permutations(long))


def _elementwise_inputs(value: ir.Value) -> list[ir.Value]:
    node = value.producer()
    if node is None or is_hardware(node) or not has(node, Trait.ELEMENTWISE):
        return []
    return [each for each in computed_inputs(node) if static_shape(each) == shape_of(value)]


def rows_by_channel(rows: Array, view: View) -> tuple[Array, tuple[int, ...]]:
    """Which row of a table each channel of the stream uses, and the shape to stream it as.

    `rows` numbers the rows, and broadcasts to the tensor. Where they differ between the stream's
    vectors, as many of those as it takes for them to repeat are taken as one.
    """
    shape = view.end if len(view.end) > 1 else (1, *view.end)
    if rows.size == 1:
        return np.zeros(1, np.int64), shape
    streamed = view.apply(np.broadcast_to(rows.astype(np.int32), view.start)).reshape(-1, shape[-1])
    if np.all(streamed == streamed[:1]):
        return streamed[0], shape
    count = len(streamed)
    periods = (n for n in range(2, count + 1) if count % n == 0)
    period = next(n for n in periods if np.array_equal(streamed[n:], streamed[: count - n]))
    vectors = (1,) if period == count else (1, count // period)
    return streamed[:period].reshape(-1), (*vectors, period * shape[-1])


def broadcast_order(value: ir.Value, view: View) -> tuple[View, View] | None:
    """The views of a layer's two operands, where `value` is broadcast to one that is streamed
    through `view`. Their shapes broadcast too. None if hardware cannot replay `value` so.
    """
    shape = shape_of(value)
    if math.prod(shape) == math.prod(view.start):
        return view, View(shape).then(view)
    # A last reshape may have merged axes that broadcast with axes that do not.
    for whole in (view, View(view.start, view.moves[:-1])):
        if not whole.inverse().then(view).keeps_order:
            continue
        places = compact(
            whole.apply(np.broadcast_to(np.arange(math.prod(shape)).reshape(shape), view.start))
        )
        # Frames are stacked along the first axis, so that one cannot broadcast.
        lead = (1,) * (len(places) != whole.end[0])
        if places.size != math.prod(shape) or not replay_of(places.shape, whole.end):
            continue
        for axes in _axis_orders(shape):
            if np.array_equal((order := View(shape).transpose(axes)).order(), places.ravel()):
                return whole.reshape((*lead, *whole.end)), order.reshape((*lead, *places.shape))
    return None
