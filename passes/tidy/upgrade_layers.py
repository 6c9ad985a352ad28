from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx_ir as ir

from leeboard.graph.annotations import value_datatype
from leeboard.graph.ir_values import array_of, input_of, static_shape
from leeboard.invariants.contract import Contract
from leeboard.ops.base import InvalidNodeError
from leeboard.ops.catalogue import kind
from leeboard.ops.finn import image, plumbing, retired, shell
from leeboard.ops.finn.base import HardwareOp
from leeboard.ops.registry import HARDWARE_DOMAIN, base_op_type
from leeboard.passes.base import RewritePass
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.tidy.expand_qonnx_ops import to_channels_first, to_channels_last

_WIRES = (plumbing.Fifo, plumbing.WidthConverter, shell.IODMA, shell.TLastMarker)


@dataclass(frozen=True)
class UpgradeLayers(RewritePass):
    """Make the layers of a graph that FINN has lowered fit to be folded and built again.

    A retired name becomes the present one. A retired layer becomes the standard op that it stood
    for, and is lowered anew. FIFOs, width converters and DMAs suit one folding only, and go.
    """

    contract = Contract.of("datatypes", "layouts", "folding")

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        op = rewriter.op(node)
        try:
            if not op or not rewriter.derive(node)[0].static_shape:
                return
        except InvalidNodeError:
            return
        if isinstance(op, _WIRES):
            if not (node.outputs[0].is_graph_output() and input_of(node, 0).producer() is None):
                _replace(node, input_of(node, 0), rewriter)
        elif isinstance(op, HardwareOp) and (result := _as_standard_op(node, op, rewriter)):
            rewriter.annotate(result, datatype=op.out_streams[0].datatype)
            _replace(node, result, rewriter)
        elif isinstance(op, HardwareOp) and base_op_type(node.op_type) != kind(node):
            if isinstance(op, image.Upsample):
                rewriter.set_attrs(node, **{**op.node.attrs, "IFMDim": None, "OFMDim": None})
            if kind(node) in op.op_types and not isinstance(op, retired.StreamingEltwise):
                rewriter.set_op(node, kind(node), HARDWARE_DOMAIN)
        elif isinstance(op, plumbing.Concat) and "ElemsPerStream" in node.attributes:
            rewriter.set_attrs(node, ChannelsPerStream=op.parts, ElemsPerStream=None, SIMD=1)


def _replace(node: ir.Node, result: ir.Value, rewriter: Rewriter) -> None:
    shape = rewriter.derive(node)[0].static_shape or ()
    rewriter.replace(node.outputs[0], _shaped(result, shape, rewriter))


def _shaped(value: ir.Value, shape: tuple[int, ...], rewriter: Rewriter) -> ir.Value:
    """A layer reads any tensor of the right size, and a standard op does not."""
    if static_shape(value) == shape:
        return value
    reshaped = rewriter.apply("Reshape", value, np.array(shape, np.int64))
    rewriter.annotate(reshaped, datatype=value_datatype(value))
    return reshaped


def _as_standard_op(node: ir.Node, op: HardwareOp, rewriter: Rewriter) -> ir.Value | None:
    def stream(place: int) -> ir.Value:
        return _shaped(input_of(node, place), op.in_streams[place].shape, rewriter)

    def pooled(**window: Any) -> ir.Value:
        first = to_channels_first(stream(0), rewriter)
        return to_channels_last(rewriter.apply("MaxPool", first, **window), rewriter)

    if isinstance(op, retired.StreamingEltwise) and op.function in ("Add", "Sub"):
        return rewriter.apply(op.function, stream(0), stream(1))
    if isinstance(op, retired.ChannelwiseOp) and op.function in ("Add", "Mul"):
        constant = array_of(node.inputs[1])
        return (
            None if constant is None else rewriter.apply(op.function, stream(0), constant.ravel())
        )
    if isinstance(op, retired.StreamingMaxPool):
        after = [max(n * k - size, 0) for n, k, size in zip(op.out_image, op.kernel, op.image)]
        return pooled(kernel_shape=op.kernel, strides=op.kernel, pads=(0, 0, *after))
    if isinstance(op, retired.DownSampler) and len(op.in_streams[0].shape) == 4:
        return pooled(kernel_shape=(1, 1), strides=(op.stride, op.stride))
    return None
