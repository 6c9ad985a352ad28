"""The lowerings of products of two streams, of softmax and of normalisation.

Each takes its operands in the order in which they are sent, wherever its layer can.
"""

import math
from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from leeboard.graph.datatypes import named_datatype
from leeboard.graph.from_ir import frozen_node
from leeboard.graph.ir_values import arrays_of, input_of
from leeboard.graph.views import View
from leeboard.ops.catalogue import kind
from leeboard.passes.lower.elementwise import retype
from leeboard.passes.lower.layers import add_layer, enter, leave, shape_of, stream_type
from leeboard.passes.lower.registry import computed_inputs, lowering
from leeboard.passes.lower.stream_order import is_sent_as, stream_order
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.integers import datatype_for

_LAYERS = {"FixedSoftmax": "StreamingSoftmax", "FixedNormalise": "StreamingNormalise"}


@lowering("channelwise", *_LAYERS)
def _rows(node: ir.Node, rewriter: Rewriter) -> str | None:
    source, result, attrs = input_of(node, 0), node.outputs[0], dict(frozen_node(node).attrs)
    shape, axes = shape_of(source), tuple(attrs.pop("axes"))
    length = math.prod(shape[axis] for axis in axes)
    others = [1 if axis in axes else size for axis, size in enumerate(shape)]
    rows = np.broadcast_to(np.arange(math.prod(others)).reshape(others), shape)
    view = stream_order(node, [source])
    if np.ptp(view.apply(rows).reshape(-1, length), axis=1).any():
        view = View(shape).transpose((*(at for at in range(len(shape)) if at not in axes), *axes))
    if view.end[-1] != length or len(view.end) < 2:
        view = view.reshape((1, math.prod(others), length))
    inputs = [enter(rewriter, source, view)]
    if stream_type(inputs[0]).is_bipolar:
        inputs = [retype(rewriter, inputs[0], view.end, datatype_for(-1, 1))]
    for mask in arrays_of(node.inputs[1:]):
        mask = view.apply(np.broadcast_to(mask, shape)).reshape(-1, length)
        periods = (n for n in range(1, len(mask) + 1) if len(mask) % n == 0)
        period = next(n for n in periods if np.array_equal(mask[n:], mask[: len(mask) - n]))
        inputs.append(rewriter.constant(mask[:period], "mask", named_datatype("BINARY")))
    attrs |= {"SIMD": 1, "ifm_dim": view.end, "inputDataType": stream_type(inputs[0]).name}
    layer = add_layer(rewriter, _LAYERS[kind(node)], inputs, **attrs)
    rewriter.replace(result, leave(rewriter, layer.outputs[0], view.inverse(), result))
    return None


class _Arrangement(NamedTuple):
    """A way to stream a MatMul: the operands in the layer's order, and the views to its ports."""

    operands: tuple[ir.Value, ir.Value]
    views: tuple[View, View, View]
    transposed: bool


@lowering("channelwise", "MatMul", fits=lambda node: len(computed_inputs(node)) == 2)
def _matmul(node: ir.Node, rewriter: Rewriter) -> str | None:
    result = node.outputs[0]
    chosen = max(
        _arrangements(node),
        key=lambda each: sum(map(is_sent_as, each.operands, each.views)),
        default=None,
    )
    if chosen is None:
        return "each of its operands is broadcast against the other\nrepeat one of them in full"
    streams = [enter(rewriter, *pair) for pair in zip(chosen.operands, chosen.views)]
    (batches, rows, heads, width), out = chosen.views[0].end, chosen.views[2]
    layer = add_layer(
        rewriter,
        "StreamingMatMul",
        streams,
        PE=1,
        SIMD=1,
        Batches=batches,
        Rows=rows,
        Heads=heads,
        MW=width,
        MH=out.end[-1],
        transposed=chosen.transposed,
        inputDataType=stream_type(streams[0]).name,
        weightDataType=stream_type(streams[1]).name,
        outputDataType=stream_type(result).name,
    )
    rewriter.replace(result, leave(rewriter, layer.outputs[0], out.inverse(), result))
    return None


def _arrangements(node: ir.Node) -> Iterator[_Arrangement]:
    """Every way. Either operand may be the one that is held, as `a @ b = (b.T @ a.T).T`."""
    tensors = input_of(node, 0), input_of(node, 1), node.outputs[0]
    rank = len(shape_of(tensors[2]))
    if min(len(shape_of(each)) for each in tensors) < 2:
        return
    plain = [View(s).reshape((1,) * (rank - len(s)) + s) for s in map(shape_of, tensors)]
    flipped = [view.transpose((*range(rank - 2), rank - 1, rank - 2)) for view in plain]
    for operands, (left, right, out) in (
        (tensors[:2], plain),
        (tensors[1::-1], (flipped[1], flipped[0], flipped[2])),
    ):
        if left.end[:-1] != out.end[:-1]:
            continue
        # The batch axes along which the held matrices differ. All other axes count rows.
        shared = [axis for axis in range(rank - 2) if right.end[axis] > 1]
        rows = [axis for axis in range(rank - 1) if axis not in shared and left.end[axis] > 1]
        for order in permutations(shared):
            for cut in range(len(order), -1, -1):
                outer, inner = order[:cut], order[cut:]
                for row_order in permutations(rows):
                    vectors, sums = (
                        _grouped(view, outer, row_order, inner, (rank - 1,)) for view in (left, out)
                    )
                    for line, within in permutations((rank - 2, rank - 1)):
                        matrices = _grouped(right, outer, (line,), inner, (within,))
                        pair = operands[0], operands[1]
                        yield _Arrangement(pair, (vectors, matrices, sums), line > within)


def _grouped(view: View, *groups: tuple[int, ...]) -> View:
    """The view, and then one axis for each group. Axes that are in none have length 1."""
    named = [axis for group in groups for axis in group]
    order = (*(axis for axis in range(len(view.end)) if axis not in named), *named)
    shape = tuple(math.prod(view.end[axis] for axis in group) for group in groups)
    return view.transpose(order).reshape(shape)
