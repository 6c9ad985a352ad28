from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import onnx_ir as ir

from leeboard.graph.ir_values import array_of, input_of, optional_input, static_shape
from leeboard.ops.catalogue import has, kind
from leeboard.ops.traits import Trait
from leeboard.passes.base import RewritePass
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.curves import elementwise_inputs


@dataclass(frozen=True)
class SlicesToSplit(RewritePass):
    """Slices that between them take each channel of a tensor once are one Split.

    PyTorch exports `chunk`, and `x[:, :n]` beside `x[:, n:]`, as such slices. After a
    MatMul they may lie along any axis, or be Gathers, as those of packed queries, keys and values.
    """

    op_types = ("Slice", "Gather")

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        source = input_of(node, 0)
        if source.const_value is not None or (own := _cut(node, source)) is None:
            return
        axis, cuts = own[0], {each: _cut(each, source) for each in source.consumers()}
        is_channels = axis == 1 and kind(node) == "Slice"
        if not (is_channels or _follows_matmul(source)):
            return
        slices = {each: cut[1:] for each, cut in cuts.items() if cut and cut[0] == axis}
        spans = sorted(set(slices.values()))
        ends = [0, *(stop for _, stop in spans)]
        if spans != list(pairwise(ends)) or ends[-1] != (static_shape(source) or ())[axis]:
            return
        rewriter.cursor = next(each for each in rewriter.graph if each in slices)
        parts = split(rewriter, source, np.diff(ends).tolist(), axis)
        for each, span in slices.items():
            part, shape = parts.outputs[spans.index(span)], static_shape(each.outputs[0])
            if shape != static_shape(part):
                part = rewriter.apply("Reshape", part, np.array(shape, np.int64))
            rewriter.replace(each.outputs[0], part)


def _follows_matmul(value: ir.Value) -> bool:
    while node := value.producer():
        sources = node.inputs[:1] if has(node, Trait.REORDERS) else elementwise_inputs(node)
        if len(sources) != 1 or sources[0] is None:
            break
        value = sources[0]
    return kind(node) == "MatMul"


def split(rewriter: Rewriter, source: ir.Value, sizes: list[int], axis: int = 1) -> ir.Node:
    """A new Split, in the form of the model's opset."""
    if len(sizes) == 1:
        return rewriter.node("Identity", [source])
    if rewriter.opset < 13:
        return rewriter.node("Split", [source], {"axis": axis, "split": sizes}, outputs=len(sizes))
    given = rewriter.constant(np.array(sizes, np.int64), "sizes")
    return rewriter.node("Split", [source, given], {"axis": axis}, outputs=len(sizes))


def _cut(node: ir.Node, source: ir.Value) -> tuple[int, int, int] | None:
    """The axis, start and end of what a Slice or a Gather takes of `source`, if it is one run."""
    shape, result = static_shape(source), node.outputs[0]
    if kind(node) not in SlicesToSplit.op_types or node.inputs[0] is not source:
        return None
    if not shape or not shape[1:] or static_shape(result) is None:
        return None
    if node.graph is not source.graph or not (result.uses() or result.is_graph_output()):
        return None
    if kind(node) == "Gather":
        axis, index = node.attributes.get_int("axis", 0) % len(shape), array_of(node.inputs[1])
        if index is None or index.size != 1:
            return None
        return axis, (start := int(index.item()) % shape[axis]), start + 1
    starts, ends = _setting(node, "starts", 1, []), _setting(node, "ends", 2, [])
    if starts is None or ends is None:
        return None
    axes = _setting(node, "axes", 3, list(range(len(starts))))
    steps = _setting(node, "steps", 4, [1] * len(starts))
    if axes is None or steps is None or set(steps) != {1}:
        return None
    taken = [range(size) for size in shape]
    for axis, start, end in zip(axes, starts, ends):
        taken[axis] = taken[axis][start:end]
    axis, *others = [axis for axis, size in enumerate(shape) if len(taken[axis]) < size] or [1]
    return None if others or not taken[axis] else (axis, taken[axis].start, taken[axis].stop)


def _setting(node: ir.Node, name: str, slot: int, default: list[int]) -> list[int] | None:
    """An input, which before opset 10 was an attribute. None if it is computed."""
    if (given := optional_input(node, slot)) is None:
        return list(node.attributes.get_ints(name, default))
    values = array_of(given)
    return None if values is None else [int(each) for each in values.ravel()]
