from dataclasses import dataclass, replace

import numpy as np
import onnx_ir as ir

from leeboard.graph.annotations import value_datatype
from leeboard.graph.dtypes import Array
from leeboard.graph.ir_values import input_of, static_shape
from leeboard.passes.base import RewritePass
from leeboard.passes.matching import producer_of
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.chain import compact, data_input, nearest_chain
from leeboard.passes.streamline.hoist_past_moves import comes_from_integers
from leeboard.passes.streamline.integers import STREAMLINING, is_integer_stream


@dataclass(frozen=True)
class HoistPastConcat(RewritePass):
    """`quant(Concat(a, b)) = Concat(quant(a), quant(b))`, where `a` and `b` are chains on integers
    that are more than a scale, such as a Relu, so that they cannot move below the Concat.
    """

    op_types = ("Quant", "BipolarQuant")
    contract = STREAMLINING

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        levels = node.outputs[0]
        if not is_integer_stream(levels) or data_input(node) is None:
            return
        chain = nearest_chain(input_of(node, 0))
        concat = producer_of(chain.root, "Concat")
        if concat is None or is_integer_stream(chain.root):
            return
        parts = list(filter(None, concat.inputs))
        if not all(map(comes_from_integers, parts)):
            return
        chain = replace(chain, nodes=(*chain.nodes, node))
        axis = concat.attributes.get_int("axis", 1)
        cuts = np.cumsum([(static_shape(part) or ())[axis] for part in parts])[:-1]
        quantised = []
        for index, part in enumerate(parts):

            def own_share(constant: Array, index: int = index) -> Array:
                return compact(np.split(np.broadcast_to(constant, chain.shape), cuts, axis)[index])

            quantised.append(chain.replay(rewriter, part, own_share))
            rewriter.annotate(quantised[-1], datatype=value_datatype(levels))
        rewriter.replace(levels, rewriter.apply("Concat", *quantised, axis=axis))
