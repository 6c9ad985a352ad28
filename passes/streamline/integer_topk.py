from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from leeboard.graph.dtypes import Array
from leeboard.graph.from_ir import frozen_node
from leeboard.graph.ir_values import input_of, static_shape
from leeboard.ops.catalogue import has
from leeboard.ops.traits import Trait
from leeboard.passes.base import RewritePass
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.affine import (
    RATIO_TOLERANCE,
    affine_form,
    common_unit,
)
from leeboard.passes.streamline.chain import Chain, compact, longest_chain, nearest_chain
from leeboard.passes.streamline.integers import STREAMLINING, is_integer_stream, scale_and_shift

# Classes whose scales need larger multipliers than this are ranked on the host.
_MAX_MULTIPLIER = 2**12


def ranked_axis(node: ir.Node) -> int:
    """The axis along which a TopK or an ArgMax ranks."""
    rank = len(static_shape(node.inputs[0]) or (1,))
    return node.attributes.get_int("axis", -1 if node.op_type == "TopK" else 0) % rank


def gives_labels_only(node: ir.Node) -> bool:
    """Whether only the indices are used, and they are those that LabelSelect gives."""
    if node.op_type == "ArgMax":
        return not node.attributes.get_int("select_last_index")
    values = node.outputs[0]
    used = bool(values.uses()) or values.is_graph_output()
    return not used and bool(node.attributes.get_int("largest", 1))


@dataclass(frozen=True)
class IntegerTopK(RewritePass):
    """Rank integers instead of real scores, where only the indices are used.

    A softmax and a common positive scale change no order, and are dropped. Offsets that are no
    whole number of steps matter only among equal integers, so their fractions are replaced by
    their ranks. Scores that are equal as integers come lowest index first.
    """

    op_types = ("TopK", "ArgMax")
    contract = STREAMLINING

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        if not gives_labels_only(node):
            return rewriter.decline(
                node, "hardware gives only the indices of the largest\nuse those alone"
            )
        scores, axis = input_of(node, 0), ranked_axis(node)
        last = scores.producer()
        if last is not None and _keeps_order(last, axis, rewriter):
            scores = input_of(last, 0)
        chain = longest_chain(scores)
        affine = affine_form(chain) or affine_form(chain := nearest_chain(scores))
        if affine is None:
            return rewriter.decline(node, "its scores are not scaled integers\nquantise them")
        unit, factor = common_unit(affine.scale)
        if np.abs(factor).max() > _MAX_MULTIPLIER:
            return rewriter.decline(
                node, "each class has a scale of its own\ngive the last layer one scale"
            )
        spread, offset = _whole_offsets(affine.bias, unit)
        factor = compact(factor * spread)
        if scores is node.inputs[0] and _already(chain, affine.scale, affine.bias, factor, offset):
            return None
        ranked = scale_and_shift(rewriter, affine.integers(rewriter), factor, offset)
        attrs, outputs = frozen_node(node).attrs, len(node.outputs)
        new = rewriter.node(node.op_type, [ranked, *node.inputs[1:]], attrs, outputs=outputs)
        rewriter.replace(node.outputs[-1], new.outputs[-1])
        return rewriter.succeed(node, new)


def _keeps_order(node: ir.Node, axis: int, rewriter: Rewriter) -> bool:
    if not has(node, Trait.SOFTMAX):
        return False
    rank = len(static_shape(node.inputs[0]) or (1,))
    # Before opset 13 a softmax spans every axis from its own on.
    if rewriter.opset < 13:
        return node.attributes.get_int("axis", 1) % rank <= axis
    return node.attributes.get_int("axis", -1) % rank == axis


def _whole_offsets(bias: Array, unit: float) -> tuple[int, Array]:
    """A factor and whole offsets that order `integers + bias / unit` as the real ones do."""
    if bias.size == 1:
        return 1, np.zeros(())
    offsets = bias / unit
    nearest = np.rint(offsets)
    is_whole = np.abs(offsets - nearest) <= 2 * RATIO_TOLERANCE * np.abs(offsets)
    # A remainder is exact, so equal scores stay equal. The fractions of quotients would not.
    steps, rests = np.divmod(bias, unit)
    steps, rests = np.where(is_whole, nearest, steps), np.where(is_whole, 0, rests)
    fractions, ranks = np.unique(rests, return_inverse=True)
    return len(fractions), steps * len(fractions) + ranks.reshape(offsets.shape)


def _already(chain: Chain, scale: Array, bias: Array, factor: Array, offset: Array) -> bool:
    """Whether the chain is the integer arithmetic that would replace it."""
    integer = all(is_integer_stream(node.outputs[0]) for node in chain.nodes)
    return integer and bool(np.all(scale == factor) and np.all(bias == offset))
