import math
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from leeboard.graph.annotations import ORIGIN, annotations_of, value_datatype
from leeboard.graph.dtypes import Array
from leeboard.graph.from_ir import frozen_node
from leeboard.graph.ir_values import array_of, input_of, sole_reader, static_shape
from leeboard.graph.source_nodes import inherit_source
from leeboard.graph.views import Origin, View
from leeboard.ops.catalogue import has, kind
from leeboard.ops.traits import Trait
from leeboard.passes.base import RewritePass
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.chain import Chain, compact, data_input, nearest_chain
from leeboard.passes.streamline.curves import curve_of
from leeboard.passes.streamline.integers import STREAMLINING, is_integer_stream
from leeboard.passes.streamline.moves import result_for, step_through


@dataclass(frozen=True)
class HoistPastShuffles(RewritePass):
    """`quant(f(move(x))) = move(quant(f'(x)))`, where the moves spread the channels of a Conv over
    pixels, as DepthToSpace does, and may crop them.

    The Conv's scales then stay one for each channel, and a buffer holds levels and not sums.
    """

    op_types = ("Quant", "BipolarQuant")
    contract = STREAMLINING

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        levels = node.outputs[0]
        if not is_integer_stream(levels) or data_input(node) is None:
            return
        chain = (curve_of(input_of(node, 0)) or nearest_chain(input_of(node, 0))).then(node)
        before = nearest_chain(chain.root)
        chain = Chain(before.root, (*before.nodes, *chain.nodes))
        moves, source = _moves_to(chain.root)
        shape = static_shape(source) or ()
        if (
            not moves
            or len(chain.shape) < 3
            or kind(nearest_chain(source).root.producer()) != "Conv"
        ):
            return
        if any(is_integer_stream(each) for each in (chain.root, *_inner(chain))):
            return
        by_channel = (1, shape[1], *[1] * (len(shape) - 2))
        channels: Array = np.arange(shape[1], dtype=np.float32).reshape(by_channel)
        channels = np.broadcast_to(channels, shape)
        for move in moves:
            channels = result_for(move, channels)
        if (channels := compact(channels).astype(np.int64)).size <= shape[1]:
            return

        def for_channels(constant: Array) -> Array:
            places, values = np.broadcast_arrays(channels, constant)
            chosen = np.full(shape[1], constant.flat[0])
            chosen[places] = values
            return chosen

        constants = (array_of(value) for each in chain.nodes for value in each.inputs)
        if all(np.all(for_channels(c)[channels] == c) for c in constants if c is not None):
            stream = chain.replay(rewriter, source, lambda c: for_channels(c).reshape(by_channel))
            _move(stream, moves, levels, rewriter)


def _inner(chain: Chain) -> list[ir.Value]:
    return [node.outputs[0] for node in chain.nodes[:-1]]


def _moves_to(value: ir.Value) -> tuple[list[ir.Node], ir.Value]:
    """The reorderings and slices that exist for `value` alone, in order, and what they read."""
    moves: list[ir.Node] = []
    while (node := value.producer()) and has(node, Trait.MOVES) and len(node.outputs) == 1:
        fixed = all(each is None or array_of(each) is not None for each in node.inputs[1:])
        if node.domain or not fixed or (moves and sole_reader(value) is None):
            break
        if not math.prod(static_shape(node.inputs[0]) or (0,)):
            break
        moves.insert(0, node)
        value = input_of(node, 0)
    return moves, value


def _move(stream: ir.Value, moves: list[ir.Node], levels: ir.Value, rewriter: Rewriter) -> None:
    """Replace `levels` by the moves of `stream`."""
    streams = [stream]
    for move in moves:
        again = rewriter.node(
            move.op_type, [streams[-1], *move.inputs[1:]], frozen_node(move).attrs
        )
        inherit_source(again, move)
        streams.append(again.outputs[0])
    for each in streams:
        rewriter.annotate(each, datatype=value_datatype(levels))
    # Views are gone after lowering, so the tensor before the last of them is given the origin too.
    first = max((at + 1 for at, n in enumerate(moves) if not has(n, Trait.REORDERS)), default=0)
    if origin := Origin.parse(annotations_of(levels).get(ORIGIN)):
        view = View(static_shape(streams[first]) or ())
        for move in moves[first:]:
            view = step_through(view, move)
        rewriter.annotate(streams[first], origin=str(Origin(origin.tensor, view.then(origin.view))))
    rewriter.replace(levels, streams[-1])
