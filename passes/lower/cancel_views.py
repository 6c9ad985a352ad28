from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from leeboard.graph.ir_values import array_of, input_of, static_shape
from leeboard.graph.views import View
from leeboard.ops.catalogue import is_hardware
from leeboard.ops.finn.base import HardwareOp
from leeboard.ops.finn.matrix import MVAU
from leeboard.ops.finn.plumbing import PLUMBING
from leeboard.passes.base import Pass
from leeboard.passes.lower.elementwise import retype
from leeboard.passes.lower.layers import (
    LOWERING,
    behind_views,
    is_view,
    shape_of,
)
from leeboard.passes.lower.shuffles import shuffled
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.integers import integer_type


@dataclass(frozen=True)
class CancelViews(Pass):
    """Join layers directly, where the reshapes and transposes between them change no order.

    If they only reorder the terms of a matrix product, as a flatten after a convolution does,
    the weights are reordered instead. Any other reordering becomes a Shuffle. Layers that read one
    tensor alike share one view of it. Once there are FIFOs or width converters, every link must
    fit, and no Shuffle is added.
    """

    contract = LOWERING

    def run(self, rewriter: Rewriter) -> None:
        from_host: dict[tuple[ir.Value, View, object], ir.Value] = {}
        reordered: dict[tuple[ir.Value, View], ir.Value] = {}
        is_wired = any(isinstance(rewriter.op(n), PLUMBING) for n in rewriter.graph)
        for node in filter(is_hardware, list(rewriter.graph)):
            for index, value in enumerate(node.inputs):
                if value is None or value.const_value is not None or static_shape(value) is None:
                    continue
                source, view = behind_views(value)
                if not is_hardware(source.producer()):
                    direct = from_host.setdefault((source, view, value.dtype), value)
                elif view.keeps_order or _reorder_weights(node, view, rewriter):
                    direct = source
                elif is_wired:
                    continue
                else:
                    if (source, view) not in reordered:
                        rewriter.cursor = node
                        reordered[source, view] = shuffled(rewriter, source, view)
                    direct = reordered[source, view]
                direct = _as_expected(node, index, direct, rewriter)
                if direct is not value:
                    rewriter.set_input(node, index, direct)
        for node in [node for node in rewriter.graph if node.op_type == "Transpose"]:
            _cancel_on_host(node, rewriter)


def _cancel_on_host(node: ir.Node, rewriter: Rewriter) -> None:
    """Drop a transpose that undoes the one that a layer's output was wrapped in."""
    if node.graph is None or not is_view(node):
        return
    result = node.outputs[0]
    source, view = behind_views(result)
    same = (source.dtype, view.start) == (result.dtype, view.end) and view.keeps_order
    if same and is_hardware(source.producer()) and not source.is_graph_output():
        rewriter.replace(result, source)


def _as_expected(node: ir.Node, index: int, stream: ir.Value, rewriter: Rewriter) -> ir.Value:
    """A layer made before its sender expects the datatype that its input had then."""
    op = rewriter.op(node)
    if not isinstance(op, HardwareOp) or index >= len(op.in_streams):
        return stream
    expected = op.in_streams[index].datatype
    if not is_hardware(stream.producer()) or integer_type(stream) in (None, expected):
        return stream
    rewriter.cursor = node
    return retype(rewriter, stream, shape_of(stream), expected)


def _reorder_weights(node: ir.Node, view: View, rewriter: Rewriter) -> bool:
    op = rewriter.op(node)
    if not isinstance(op, MVAU):
        return False
    order = view.order().reshape(-1, op.width)
    within = order - op.width * np.arange(len(order))[:, np.newaxis]
    weights = array_of(node.inputs[1])
    if weights is None or np.any(within != within[0]) or within[0].max() >= op.width:
        return False
    reordered = weights[np.argsort(within[0])]
    param = rewriter.constant(reordered, "weights", integer_type(input_of(node, 1)))
    rewriter.set_input(node, 1, param)
    return True
