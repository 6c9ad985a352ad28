"""Slices, and Gathers of constant indices: crops along any axis, with or without a step."""

import math

import numpy as np
import onnx_ir as ir

from leeboard.graph.ir_values import array_of, input_of, static_shape
from leeboard.graph.transposition import Transposition, progression
from leeboard.graph.views import View
from leeboard.ops.windows import Window
from leeboard.passes.lower.layers import add_layer, enter, leave, shape_of, stream_type
from leeboard.passes.lower.registry import computed_inputs, lowering
from leeboard.passes.lower.shuffles import shuffled
from leeboard.passes.lower.stream_order import streamed_axes
from leeboard.passes.lower.windows import windows
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.moves import result_for

_IRREGULAR = (
    "hardware picks only evenly spaced elements, in their order, or all of them interleaved",
    "slice with constant bounds and a positive step; put any other order into the next weights",
)

# What is taken along one axis: some of its indices, or all in another order.
Pick = range | Transposition


def _picks(node: ir.Node) -> list[Pick] | None:
    """What a node takes along each axis of its input, if hardware can take that."""
    before, after = static_shape(input_of(node, 0)), static_shape(node.outputs[0])
    if not before or not after or 0 in after or computed_inputs(node) != [node.inputs[0]]:
        return None
    taken = [np.arange(size) for size in before]
    if node.op_type == "Gather":
        axis = node.attributes.get_int("axis", 0)
        taken[axis] = taken[axis][np.ravel(np.asarray(array_of(node.inputs[1])))]
    else:
        places = result_for(node, np.arange(math.prod(before)).reshape(before))
        lines = (np.moveaxis(places, axis, 0).reshape(n, -1)[:, 0] for axis, n in enumerate(after))
        taken = [np.unravel_index(line, before)[axis] for axis, line in enumerate(lines)]
    picks = [
        progression(each) or (Transposition.giving(each) if len(each) == size else None)
        for each, size in zip(taken, before)
    ]
    return None if None in picks else list(filter(None, picks))


@lowering("channelwise", "Slice", "Gather", fits=lambda n: bool(_picks(n)), advice=_IRREGULAR)
def _pick(node: ir.Node, rewriter: Rewriter) -> str | None:
    source, result, picks = input_of(node, 0), node.outputs[0], _picks(node)
    assert picks is not None
    order = streamed_axes(source)
    view = View(shape_of(source)).transpose(order)
    stream, sizes, picks = enter(rewriter, source, view), list(view.end), [picks[n] for n in order]
    kept = [_span(pick, size) for pick, size in zip(picks, sizes)]
    for axis, (pick, span) in enumerate(zip(picks, kept)):
        if len(span) < sizes[axis]:
            stream = _cropped(rewriter, stream, sizes, kept, axis)
        outer, inner = math.prod(sizes[:axis]), sizes[axis + 1 :]
        if isinstance(pick, Transposition):
            split = View(tuple(sizes)).reshape((outer, *pick.shape, math.prod(inner)))
            moved = split.transpose((0, *(at + 1 for at in pick.perm), len(pick.perm) + 1))
            stream = shuffled(rewriter, stream, moved.reshape(tuple(sizes)))
        elif len(pick) < sizes[axis]:
            # A window of one pixel, whose stride is along its rows if whole rows are skipped.
            shape, stride = (1, outer, sizes[axis], math.prod(inner)), (1, pick.step)
            counts: tuple[int, ...] = outer, len(pick)
            if len(inner) > 1 and outer == 1:
                shape, stride = (1, sizes[axis], math.prod(inner[:-1]), inner[-1]), (pick.step, 1)
                counts = len(pick), shape[2]
            window = Window((1, 1), stride, (1, 1), (0, 0), (0, 0))
            stream = windows(rewriter, stream, shape, window, counts, depthwise=False)
            sizes[axis] = len(pick)
    back = View(tuple(sizes)).transpose(tuple(np.argsort(order).tolist()))
    rewriter.replace(result, leave(rewriter, stream, back.reshape(shape_of(result)), result))
    return None


def _span(pick: Pick, size: int) -> range:
    """What is left of an axis after cropping. A stride drops what follows its last step itself."""
    if isinstance(pick, Transposition):
        return range(size)
    return range(pick.start, size if pick[-1] + pick.step >= size else pick[-1] + 1)


def _cropped(
    rewriter: Rewriter, stream: ir.Value, sizes: list[int], kept: list[range], axis: int
) -> ir.Value:
    """The stream with one axis cropped, or both of an image. `sizes` are brought up to date."""
    span, size, inner = kept[axis], sizes[axis], sizes[axis + 1 :]
    images = math.prod(sizes[:axis])
    if len(inner) > 1:
        height, width, channels = size, math.prod(inner[:-1]), inner[-1]
        rows, columns = span, kept[axis + 1] if len(inner) == 2 else range(width)
        sizes[axis + 1] = len(columns) if len(inner) == 2 else sizes[axis + 1]
    else:
        # Channels are cropped as pixels, each of as many as divide both ends.
        unit = 1 if inner else math.gcd(span.start, span.stop, size)
        images, height, width, channels = 1, images, size // unit, inner[0] if inner else unit
        rows, columns = range(height), range(span.start // unit, span.stop // unit)
    sizes[axis] = len(span)
    return add_layer(
        rewriter,
        "Crop",
        [stream],
        ImgDim=(height, width),
        CropNorth=rows.start,
        CropSouth=height - rows.stop,
        CropWest=columns.start,
        CropEast=width - columns.stop,
        NumChannels=channels,
        SIMD=1,
        numInputVectors=(images,),
        DataType=stream_type(stream).name,
    ).outputs[0]
