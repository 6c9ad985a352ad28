"""Shuffle layers: for any reordering between two layers, and between channels and pixels."""

import math
from collections.abc import Iterator

import onnx_ir as ir

from leeboard.graph.ir_values import input_of
from leeboard.graph.transposition import Transposition, transpositions
from leeboard.graph.views import View
from leeboard.passes.lower.layers import (
    add_layer,
    channels_last,
    enter_image,
    leave,
    shape_of,
    stream_type,
)
from leeboard.passes.lower.registry import lowering
from leeboard.passes.rewriter import Rewriter

# The most elements that a beat is offered to hold so that it only needs rewiring.
_WIDEST_BLOCK = 1024


def shuffled(rewriter: Rewriter, stream: ir.Value, view: View) -> ir.Value:
    """A stream with the elements of `stream` in the order that `view` gives them."""
    channels = max(view.start[-1], view.end[-1])
    steps = [part for step in transpositions(view) for part in _in_whole_beats(step, channels)]
    for step in steps:
        size, lanes = math.prod(step.shape), _most_lanes(step)
        shape = (1, size // lanes, lanes)
        is_as_wanted = step is steps[-1] and step.keeps_last_axis and lanes % view.end[-1] == 0
        stream = add_layer(
            rewriter,
            "OuterShuffle",
            [stream],
            SIMD=1,
            in_shape=shape,
            transpose_in_shape=step.shape,
            perm=step.perm,
            transpose_out_shape=step.view.end,
            out_shape=view.end if is_as_wanted and len(view.end) > 1 else shape,
            NumChannels=lanes,
            data_type=stream_type(stream).name,
        ).outputs[0]
    return stream


def _most_lanes(step: Transposition) -> int:
    if step.keeps_last_axis:
        return step.shape[-1]
    if step.block <= _WIDEST_BLOCK:
        return step.block
    return math.gcd(step.shape[-1], step.shape[step.perm[-1]])


def _in_whole_beats(step: Transposition, channels: int) -> Iterator[Transposition]:
    """A step, or two if its last axis changes within a pixel: one of those then stays within the
    pixel, and the other moves whole beats, so that both can be as fast as their neighbours.
    """
    shape, perm, last = step.shape, step.perm, len(step.perm) - 1
    outer, inner = perm[: perm.index(last)], perm[perm.index(last) :]
    if step.keeps_last_axis:
        order = None
    elif math.prod(shape[perm[-1] :]) <= min(channels, step.block - 1):
        order = [*range(perm[-1]), *(axis for axis in perm if axis >= perm[-1])]
    elif math.prod(shape[axis] for axis in inner) <= min(channels, step.block - 1):
        order = [*outer, *sorted(inner)]
    else:
        order = None
    if order is None:
        yield step
        return
    yield Transposition.of(shape, order)
    rest = Transposition.of([shape[axis] for axis in order], [order.index(axis) for axis in perm])
    yield from [rest] * (len(rest.perm) > 1)


@lowering("spatial", "DepthToSpace", "SpaceToDepth")
def _blocks(node: ir.Node, rewriter: Rewriter) -> str | None:
    source, result = input_of(node, 0), node.outputs[0]
    before, after = channels_last(shape_of(source)), channels_last(shape_of(result))
    size = node.attributes.get_int("blocksize", 1)
    is_spreading = node.op_type == "DepthToSpace"
    deep, flat = (before.end, after.end) if is_spreading else (after.end, before.end)
    if node.attributes.get_string("mode", "DCR") == "CRD":
        view = View(deep).reshape((*deep[:3], flat[3], size, size)).transpose((0, 1, 4, 2, 5, 3))
    else:
        view = View(deep).reshape((*deep[:3], size, size, flat[3])).transpose((0, 1, 3, 2, 4, 5))
    view = view.reshape(flat) if is_spreading else view.reshape(flat).inverse()
    image = shuffled(rewriter, enter_image(rewriter, source), view)
    rewriter.replace(result, leave(rewriter, image, after.inverse(), result))
    return None
