from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from leeboard.graph.from_ir import frozen_node
from leeboard.graph.ir_values import array_of, input_of, optional_input, static_shape
from leeboard.ops.qonnx.channels_last import channels_first
from leeboard.passes.base import RewritePass
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.averages_to_sums import reduced_axes, reduction
from leeboard.passes.streamline.chain import data_input
from leeboard.passes.streamline.windows import pad_widths
from leeboard.passes.tidy.expand_qonnx_ops import to_channels_first, to_channels_last


@dataclass(frozen=True)
class ChannelsFirst(RewritePass):
    """`op(x) = last(op'(first(x)))` for a Pad, a Resize or a reduction of a channels-last image.

    `first` and `last` are transposes, which cancel in lowering. The image has its channels last
    if the op leaves the last axis alone, and works on axis 1 or stands next to such a transpose.
    """

    op_types = ("Pad", "Resize", "Upsample", "ReduceMean", "ReduceSum")

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        before, after = static_shape(node.inputs[0]) or (), static_shape(node.outputs[0])
        if len(before) < 3 or after is None:
            return
        order = list(channels_first(tuple(range(len(before)))))
        is_reduction = node.op_type.startswith("Reduce")
        changed = [axis for axis, sizes in enumerate(zip(before, after)) if len(set(sizes)) > 1]
        changed = (reduced_axes(node, len(before)) or []) if is_reduction else changed
        if not changed or 0 in changed or len(before) - 1 in changed:
            return
        if 1 not in changed and (is_reduction or not _beside_transpose(node, order)):
            return
        if is_reduction:
            image = to_channels_first(input_of(node, 0), rewriter)
            main = reduction(rewriter, node, node.op_type, image, [axis + 1 for axis in changed])
        elif (settings := _reordered(node, order, rewriter)) is not None:
            image = to_channels_first(input_of(node, 0), rewriter)
            main = rewriter.node(node.op_type, [image, *settings[0]], settings[1])
        else:
            return
        rewriter.replace(node.outputs[0], to_channels_last(main.outputs[0], rewriter))
        rewriter.succeed(node, main)


def _beside_transpose(node: ir.Node, order: list[int]) -> bool:
    """Whether the image comes from, or goes to, a tensor that has its channels first."""

    def is_transpose(other: ir.Node | None, perm: list[int]) -> bool:
        moves = other is not None and other.op_type == "Transpose"
        return moves and other is not None and list(other.attributes.get_ints("perm", ())) == perm

    source = input_of(node, 0)
    while earlier := data_input(source.producer()):
        source = earlier
    feeds = any(is_transpose(reader, order) for reader in node.successors())
    return feeds or is_transpose(source.producer(), np.argsort(order).tolist())


def _reordered(
    node: ir.Node, order: list[int], rewriter: Rewriter
) -> tuple[list[ir.Value | None], dict[str, object]] | None:
    """The other inputs and the attributes of a Pad or a Resize, for its axes in this order."""
    attrs, others = dict(frozen_node(node).attrs), list(node.inputs[1:])
    if node.op_type == "Pad":
        if (widths := pad_widths(node)) is None:
            return None
        pads = widths[:, order].ravel()
        if "pads" in attrs:
            return [], attrs | {"pads": pads.tolist()}
        return [rewriter.constant(pads, "pads"), optional_input(node, 2)], attrs
    arrays = [array_of(value) for value in others]
    if any(value is not None and array is None for value, array in zip(others, arrays)):
        return None
    if "axes" in attrs:
        return others, attrs | {"axes": [order.index(axis % len(order)) for axis in attrs["axes"]]}
    if "scales" in attrs:
        return others, attrs | {"scales": [attrs["scales"][axis] for axis in order]}
    return [
        value
        if array is None or not array.size
        else rewriter.constant(array.reshape(-1, len(order))[:, order].ravel(), "sizes")
        for value, array in zip(others, arrays)
    ], attrs
