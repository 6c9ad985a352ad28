from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import onnx_ir as ir

from leeboard.graph.ir_values import array_of, input_of, optional_input, static_shape
from leeboard.ops.catalogue import kind
from leeboard.passes.base import RewritePass
from leeboard.passes.rewriter import Rewriter


@dataclass(frozen=True)
class SlicesToSplit(RewritePass):
    """Slices that between them take each channel of a tensor once are one Split.

    PyTorch exports `chunk`, and `x[:, :n]` beside `x[:, n:]`, as such slices.
    """

    op_types = ("Slice",)

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        source = input_of(node, 0)
        slices = {each: span for each in source.consumers() if (span := _channels(each, source))}
        if node not in slices or source.const_value is not None:
            return
        spans = sorted(set(slices.values()))
        ends = [0, *(stop for _, stop in spans)]
        if spans != list(pairwise(ends)) or ends[-1] != (static_shape(source) or ())[1]:
            rewriter.decline(
                node,
                "hardware cuts a stream only into parts that hold each channel once\n"
                "use every channel, or drop the others from the layer before it",
            )
            return
        rewriter.cursor = next(each for each in rewriter.graph if each in slices)
        parts = split(rewriter, source, np.diff(ends).tolist())
        for each, span in slices.items():
            rewriter.replace(each.outputs[0], parts.outputs[spans.index(span)])


def split(rewriter: Rewriter, source: ir.Value, sizes: list[int], axis: int = 1) -> ir.Node:
    """A new Split, in the form of the model's opset."""
    if len(sizes) == 1:
        return rewriter.node("Identity", [source])
    if rewriter.opset < 13:
        return rewriter.node("Split", [source], {"axis": axis, "split": sizes}, outputs=len(sizes))
    given = rewriter.constant(np.array(sizes, np.int64), "sizes")
    return rewriter.node("Split", [source, given], {"axis": axis}, outputs=len(sizes))


def _channels(node: ir.Node, source: ir.Value) -> tuple[int, int] | None:
    """The run of channels that a Slice of `source` takes, if it cuts no other axis."""
    shape, result = static_shape(source), node.outputs[0]
    if kind(node) != "Slice" or node.inputs[0] is not source or not shape or not shape[1:]:
        return None
    if node.graph is not source.graph or not (result.uses() or result.is_graph_output()):
        return None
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
    if not taken[1] or any(len(taken[axis]) < shape[axis] for axis in (0, *range(2, len(shape)))):
        return None
    return taken[1].start, taken[1].stop


def _setting(node: ir.Node, name: str, slot: int, default: list[int]) -> list[int] | None:
    """An input, which before opset 10 was an attribute. None if it is computed."""
    if (given := optional_input(node, slot)) is None:
        return list(node.attributes.get_ints(name, default))
    values = array_of(given)
    return None if values is None else [int(each) for each in values.ravel()]
