from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from leeboard.graph.ir_values import array_of, input_of, optional_input, static_shape
from leeboard.passes.base import RewritePass
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.integers import STREAMLINING, reduced_count
from leeboard.passes.streamline.windows import window_of


@dataclass(frozen=True)
class AveragesToSums(RewritePass):
    """An average is a sum, which integers can do, and a division, which joins the scale.

    AveragePool becomes a depthwise Conv of ones; GlobalAveragePool and ReduceMean a ReduceSum.
    """

    op_types = ("AveragePool", "GlobalAveragePool", "ReduceMean")
    contract = STREAMLINING

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        source = input_of(node, 0)
        shape, result = static_shape(source), static_shape(node.outputs[0])
        if not shape or result is None or source.dtype != ir.DataType.FLOAT or 0 in shape:
            return
        summed = (
            _window_sum(node, rewriter, shape[1])
            if node.op_type == "AveragePool"
            else (_axis_sum(node, rewriter, len(shape)))
        )
        if summed is not None:
            total, count = summed
            average = rewriter.apply("Div", total.outputs[0], np.array(count, np.float32))
            rewriter.replace(node.outputs[0], average)
            rewriter.succeed(node, total)


def reduced_axes(node: ir.Node, rank: int) -> list[int] | None:
    """The axes of a reduction, if they are constant and it does reduce."""
    if node.op_type.startswith("Global"):
        return list(range(2, rank))
    given = optional_input(node, 1)
    axes = node.attributes.get_ints("axes", ()) if given is None else array_of(given)
    if axes is None or (not len(axes) and node.attributes.get_int("noop_with_empty_axes")):
        return None
    return sorted(int(axis) % rank for axis in axes) or list(range(rank))


def _window_sum(node: ir.Node, rewriter: Rewriter, channels: int) -> tuple[ir.Node, int] | None:
    window = window_of(node)
    if window is None:
        return None
    if window.overhang or (any(window.pads) and not node.attributes.get_int("count_include_pad")):
        rewriter.decline(
            node,
            "its windows at the border divide by fewer elements than the others\n"
            "pool with count_include_pad=1 and ceil_mode=0, or without padding",
        )
        return None
    ones = rewriter.constant(np.ones((channels, 1, *window.kernel), np.float32), "ones")
    attrs = {
        "kernel_shape": window.kernel,
        "strides": window.stride,
        "dilations": window.dilation,
        "pads": window.pads,
        "group": channels,
    }
    return rewriter.node("Conv", [node.inputs[0], ones], attrs), window.taps


def _axis_sum(node: ir.Node, rewriter: Rewriter, rank: int) -> tuple[ir.Node, int] | None:
    axes = reduced_axes(node, rank)
    if not axes:
        return None
    return reduction(rewriter, node, "ReduceSum", input_of(node, 0), axes), reduced_count(node)


def reduction(
    rewriter: Rewriter, like: ir.Node, op_type: str, source: ir.Value, axes: list[int]
) -> ir.Node:
    """A new reduction, in the form of the model's opset, that keeps its dims if `like` does."""
    keepdims = {"keepdims": like.attributes.get_int("keepdims", 1)}
    if rewriter.opset < (13 if op_type == "ReduceSum" else 18):
        return rewriter.node(op_type, [source], {**keepdims, "axes": axes})
    given = rewriter.constant(np.array(axes, np.int64), "axes")
    return rewriter.node(op_type, [source, given], keepdims)
