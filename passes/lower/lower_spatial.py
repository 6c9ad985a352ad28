from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from leeboard.graph.ir_values import input_of
from leeboard.ops.windows import Window
from leeboard.passes.base import Pass
from leeboard.passes.lower.elementwise import constant_layer, retype
from leeboard.passes.lower.layers import (
    LOWERING,
    add_layer,
    channels_last,
    enter_image,
    leave,
    shape_of,
    stream_type,
)
from leeboard.passes.lower.placement import is_window_sum, lower_each
from leeboard.passes.lower.registry import lowering
from leeboard.passes.lower.windows import image_problem, padded, pool_layer, windows
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.integers import datatype_for, is_move
from leeboard.passes.streamline.moves import result_for
from leeboard.passes.streamline.windows import ONLY_ZEROS, window_of, zero_border

_INTERPOLATES = (
    "hardware only repeats pixels, or interpolates linearly between them",
    "use mode='nearest' or mode='linear'",
)


@dataclass(frozen=True)
class LowerSpatial(Pass):
    """Pooling, padding, nearest upsampling, DepthToSpace and SpaceToDepth become layers."""

    contract = LOWERING

    def run(self, rewriter: Rewriter) -> None:
        lower_each(rewriter, "spatial")


@lowering("spatial", "MaxPool", "GlobalMaxPool")
@lowering("spatial", "Conv", fits=is_window_sum)
def _pool(node: ir.Node, rewriter: Rewriter) -> str | None:
    source, result = input_of(node, 0), node.outputs[0]
    window = _whole_image(source) if node.op_type == "GlobalMaxPool" else window_of(node)
    if (problem := image_problem(node, window)) or window is None:
        return problem
    window, datatype = window.as_2d(), stream_type(source)
    shape, view = channels_last(shape_of(source)).end, channels_last(shape_of(result))
    image = enter_image(rewriter, source)
    # Padding adds zeros, which must never be the maximum, so signed data is shifted up for it.
    shift = -datatype.min if node.op_type != "Conv" and any(window.pads) else 0
    if shift:
        raised = datatype_for(0, datatype.max + shift)
        image = constant_layer(rewriter, "Add", image, shape, np.array([shift]), raised)
    stream = windows(rewriter, image, shape, window, view.end[1:3], depthwise=True)
    if node.op_type == "Conv":
        # FINN sizes the sum by the stream's type, which padding may have widened.
        terms = stream_type(stream)
        total = datatype_for(0, terms.min * window.taps, terms.max * window.taps)
        pooled = pool_layer(rewriter, stream, window, "QuantAvgPool", total)
    else:
        pooled = pool_layer(rewriter, stream, window, "MaxPool", stream_type(stream))
    if shift and datatype.is_bipolar:
        pooled = retype(rewriter, pooled, view.end, datatype)
    elif shift:
        pooled = constant_layer(rewriter, "Add", pooled, view.end, np.array([-shift]), datatype)
    rewriter.replace(result, leave(rewriter, pooled, view.inverse(), result))
    return None


def _whole_image(source: ir.Value) -> Window:
    size = shape_of(source)[2:]
    ones, zeros = (1,) * len(size), (0,) * len(size)
    return Window(size, ones, ones, zeros, zeros)


@lowering("spatial", "Pad")
def _pad(node: ir.Node, rewriter: Rewriter) -> str | None:
    source, result, border = input_of(node, 0), node.outputs[0], zero_border(node)
    if border is None:
        return ONLY_ZEROS
    if problem := image_problem(node, _whole_image(source)):
        return problem
    pads = border if len(border) == 4 else (0, border[0], 0, border[1])
    shape, view = channels_last(shape_of(source)).end, channels_last(shape_of(result))
    image = padded(rewriter, enter_image(rewriter, source), shape, pads)
    rewriter.replace(result, leave(rewriter, image, view.inverse(), result))
    return None


@lowering("spatial", "Resize", "Upsample", fits=is_move, advice=_INTERPOLATES)
def _upsample(node: ir.Node, rewriter: Rewriter) -> str | None:
    source, result = input_of(node, 0), node.outputs[0]
    if len(shape_of(source)) < 3 or not _repeats_pixels(node):
        return "hardware only repeats each pixel a whole number of times\nuse whole factors"
    if problem := image_problem(node, _whole_image(source)):
        return problem
    shape, view = channels_last(shape_of(source)).end, channels_last(shape_of(result))
    enlarged = add_layer(
        rewriter,
        "UpsampleNearestNeighbour",
        [enter_image(rewriter, source)],
        HI=shape[1],
        WI=shape[2],
        HO=view.end[1],
        WO=view.end[2],
        NumChannels=shape[3],
        SIMD=1,
        inputDataType=stream_type(source).name,
    ).outputs[0]
    rewriter.replace(result, leave(rewriter, enlarged, view.inverse(), result))
    return None


def _repeats_pixels(node: ir.Node) -> bool:
    """Resize has many modes that may or may not amount to repetition, so it is tried."""
    before, after = shape_of(input_of(node, 0)), shape_of(node.outputs[0])
    if before[:2] != after[:2] or any(new % old for old, new in zip(before, after)):
        return False
    pixels = np.arange(np.prod(before[2:]), dtype=np.float32).reshape(before[2:])
    expected = image = np.broadcast_to(pixels, before)
    for axis in range(2, len(before)):
        expected = np.repeat(expected, after[axis] // before[axis], axis)
    return np.array_equal(result_for(node, image), expected)
