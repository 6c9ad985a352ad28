from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from leeboard.graph.dtypes import Array
from leeboard.graph.from_ir import frozen_node
from leeboard.graph.ir_values import array_of, input_of, static_shape
from leeboard.numerics.executor import run_node
from leeboard.ops.catalogue import has, kinds_with
from leeboard.ops.traits import Trait
from leeboard.passes.base import RewritePass
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.averages_to_sums import reduced_axes
from leeboard.passes.streamline.chain import PER_PIXEL, Chain, compact, nearest_chain, with_rank
from leeboard.passes.streamline.integers import (
    STREAMLINING,
    cast,
    datatype_for,
    integer_type,
    is_integer_stream,
    is_move,
    limits,
    scale_and_shift,
)
from leeboard.passes.streamline.windows import ONLY_ZEROS, zero_border


@dataclass(frozen=True)
class SinkChains(RewritePass):
    """Let reshapes, transposes, splits, picks, upsampling, padding and maxima work on integers.

    `move(f(x)) = f'(move(x))`, where `f'` is the chain `f` with its constants moved too.
    `max(f(x)) = f(s * max(s * x))`, where `s` is -1 in the channels in which `f` falls.
    `pad(f(x)) = f(pad(x))`, where the padding is zeros and `f(0) = 0`.
    """

    op_types = (*kinds_with(Trait.MOVES | Trait.RESIZES | Trait.MAXIMUM), "Gather", "Pad")
    contract = STREAMLINING

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        chain = nearest_chain(input_of(node, 0))
        if not is_integer_stream(chain.root) or node.domain:
            return
        if not all(static_shape(value) for value in node.outputs):
            return
        if any(value is not None and array_of(value) is None for value in node.inputs[1:]):
            return
        if node.op_type == "Pad":
            _sink_past_padding(node, rewriter, chain)
        elif not (is_move(node) or (has(node, Trait.MAXIMUM) and len(node.outputs) == 1)):
            return
        elif not chain.nodes:
            for value in node.outputs:
                if integer_type(value) is None:
                    rewriter.annotate(value, datatype=integer_type(chain.root))
        elif any(step.domain for step in chain.nodes):
            return
        elif has(node, Trait.MAXIMUM):
            _sink_past_maximum(node, rewriter, chain)
        else:
            _sink_past_move(node, rewriter, chain)


def _on_integers(node: ir.Node, rewriter: Rewriter, root: ir.Value) -> ir.Node:
    attrs = frozen_node(node).attrs
    moved = rewriter.node(node.op_type, [root, *node.inputs[1:]], attrs, outputs=len(node.outputs))
    for value in moved.outputs:
        rewriter.annotate(value, datatype=integer_type(root))
    return moved


def _sink_past_move(node: ir.Node, rewriter: Rewriter, chain: Chain) -> None:
    frozen = frozen_node(node)
    others = {
        name: a for name, v in zip(frozen.inputs, node.inputs) if (a := array_of(v)) is not None
    }
    moved = _on_integers(node, rewriter, chain.root)
    results = []
    for name, root in zip(frozen.outputs, moved.outputs):

        def adapt(constant: Array, name: str = name) -> Array:
            spread = {frozen.inputs[0]: np.broadcast_to(constant, chain.shape)}
            return compact(run_node(frozen, others | spread, {"": rewriter.opset})[name])

        results.append(chain.replay(rewriter, root, adapt))
    for old, new in zip(list(node.outputs), results):
        rewriter.replace(old, new)
    for new in results:
        rewriter.prune(new)
    rewriter.succeed(node, moved)


def _sink_past_padding(node: ir.Node, rewriter: Rewriter, chain: Chain) -> None:
    if (border := zero_border(node)) is None:
        return rewriter.decline(node, ONLY_ZEROS)
    result, datatype = node.outputs[0], datatype_for(0, *limits(chain.root))
    if not chain.nodes:
        return None if integer_type(result) else rewriter.annotate(result, datatype=datatype)
    if any(step.domain for step in chain.nodes):
        return None
    per_channel = (1, chain.shape[1], *[1] * (len(border) // 2))
    if chain.varying_axes - {1} or np.any(chain.evaluate(np.zeros(per_channel), rewriter.opset)):
        return rewriter.decline(
            node, "no integer of its input stands for zero\nquantise just before it"
        )
    # The fill is left out, since it has the chain's container and is zero by default.
    settings = [*node.inputs[1:2], *([None, *node.inputs[3:]] if node.inputs[3:] else [])]
    padded = rewriter.node("Pad", [chain.root, *settings], frozen_node(node).attrs)
    rewriter.annotate(padded.outputs[0], datatype=datatype)
    rewriter.replace(result, chain.replay(rewriter, padded.outputs[0], compact))
    return rewriter.succeed(node, padded)


def _sink_past_maximum(node: ir.Node, rewriter: Rewriter, chain: Chain) -> None:
    rank, is_pool = len(chain.shape), node.op_type != "ReduceMax"
    axes = [axis for axis in range(rank) if axis != 1] if is_pool else reduced_axes(node, rank)
    if not axes:
        return
    if chain.varying_axes & set(axes):
        rewriter.decline(node, PER_PIXEL)
        return
    dropped = () if node.attributes.get_int("keepdims", 1) else tuple(axes)

    def adapt(constant: Array) -> Array:
        return compact(with_rank(constant, rank)).squeeze(dropped) if dropped else compact(constant)

    per_channel = [
        size if axis in chain.varying_axes else 1 for axis, size in enumerate(chain.shape)
    ]
    low, high = (
        chain.evaluate(np.full(per_channel, end), rewriter.opset) for end in limits(chain.root)
    )
    signs, zero = compact(np.where(high < low, -1.0, 1.0)), np.zeros(())
    pooled = _on_integers(node, rewriter, scale_and_shift(rewriter, chain.root, signs, zero))
    root = scale_and_shift(rewriter, pooled.outputs[0], adapt(signs), zero)
    root = cast(rewriter, root, chain.root.dtype)
    rewriter.replace(node.outputs[0], chain.replay(rewriter, root, adapt))
    rewriter.succeed(node, pooled)
