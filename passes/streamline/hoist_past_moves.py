from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from leeboard.graph.annotations import value_datatype
from leeboard.graph.dtypes import Array
from leeboard.graph.from_ir import frozen_node
from leeboard.graph.ir_values import array_of, input_of, static_shape
from leeboard.ops.catalogue import has, kind
from leeboard.ops.traits import Trait
from leeboard.passes.base import RewritePass
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.chain import compact, data_input, nearest_chain
from leeboard.passes.streamline.curves import function_of_integers
from leeboard.passes.streamline.integers import STREAMLINING, is_integer_stream, is_move


@dataclass(frozen=True)
class HoistPastMoves(RewritePass):
    """`quant(move(f(x))) = move(quant(f(x)))`, where `f` is not monotone, and so cannot sink.

    The move may be a reshape, a slice, upsampling, or a max pool if `quant` never falls.
    """

    op_types = ("Quant", "BipolarQuant")
    contract = STREAMLINING

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        levels = node.outputs[0]
        if not is_integer_stream(levels) or data_input(node) is None:
            return
        chain = nearest_chain(input_of(node, 0)).then(node)
        move = chain.root.producer()
        if move is None or is_integer_stream(chain.root) or not _picks(move):
            return
        source = input_of(move, 0)
        if is_integer_stream(nearest_chain(source).root) or not comes_from_integers(source):
            return
        before, after = static_shape(source) or (), chain.shape
        # Constants stay as they are, so each axis along which they differ must stay too.
        stays = has(move, Trait.MAXIMUM | Trait.RESIZES) and before[:2] == after[:2]
        stays &= len(before) == len(after)
        if chain.varying_axes - ({1} if stays else set()):
            return
        if has(move, Trait.MAXIMUM):
            shape = [size if axis in chain.varying_axes else 1 for axis, size in enumerate(after)]
            low, high = (chain.evaluate(np.full(shape, end), rewriter.opset) for end in (-1e9, 1e9))
            if not np.all(low <= high):
                return

        def adapt(constant: Array) -> Array:
            return compact(constant) if chain.varying_axes else constant.ravel()[:1].reshape(())

        quantised = chain.replay(rewriter, source, adapt)
        rewriter.annotate(quantised, datatype=value_datatype(levels))
        inputs, attrs = [quantised, *move.inputs[1:]], frozen_node(move).attrs
        moved = rewriter.node(move.op_type, inputs, attrs, outputs=len(move.outputs))
        for value in moved.outputs:
            rewriter.annotate(value, datatype=value_datatype(levels))
        rewriter.replace(levels, moved.outputs[list(move.outputs).index(chain.root)])
        rewriter.succeed(move, moved)


def _picks(node: ir.Node) -> bool:
    is_maximum = has(node, Trait.MAXIMUM) and len(node.outputs) == 1 and not node.domain
    is_fixed = all(value is None or array_of(value) is not None for value in node.inputs[1:])
    return (is_move(node) or is_maximum) and is_fixed and bool(static_shape(node.inputs[0]))


def comes_from_integers(value: ir.Value) -> bool:
    """Whether a quantiser of `value` can be hoisted until each part reads one integer tensor."""
    if function_of_integers(value):
        return True
    node = nearest_chain(value).root.producer()
    if node is not None and kind(node) == "Concat":
        return all(map(comes_from_integers, filter(None, node.inputs)))
    return node is not None and _picks(node) and comes_from_integers(input_of(node, 0))
