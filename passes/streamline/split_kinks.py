from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from leeboard.graph.annotations import DATATYPE
from leeboard.graph.ir_values import array_of, input_of
from leeboard.graph.traversal import breadth_first
from leeboard.ops.catalogue import has, kind
from leeboard.ops.traits import Trait
from leeboard.passes.base import RewritePass
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.affine import clipped_form
from leeboard.passes.streamline.chain import Chain, compact, data_input
from leeboard.passes.streamline.chains_to_thresholds import MAX_THRESHOLD_BITS
from leeboard.passes.streamline.curves import elementwise_inputs
from leeboard.passes.streamline.integers import (
    STREAMLINING,
    between_products,
    integer_op,
    is_integer_stream,
    known_datatype,
)


@dataclass(frozen=True)
class SplitKinks(RewritePass):
    """`quant(prelu(x, a)) = quant(relu(x)) + quant(min(x, 0) * a)`, where `quant(0) = 0`.

    So a LeakyRelu, a PRelu or an Abs before more than `max_bits` bits becomes two requantisers.
    """

    max_bits: int = MAX_THRESHOLD_BITS
    op_types = ("Quant",)
    contract = STREAMLINING

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        levels, source = node.outputs[0], data_input(node)
        if source is None or not is_integer_stream(levels) or source.dtype != ir.DataType.FLOAT:
            return
        if known_datatype(levels).bits <= self.max_bits or not between_products(node):
            return
        after = Chain(source, (node,))
        while (step := after.root.producer()) and (earlier := data_input(step)):
            if is_integer_stream(after.root) or clipped_form(Chain(earlier, (step,))) is None:
                break
            after = Chain(earlier, (step, *after.nodes))
        if step is None or elementwise_inputs(step) != list(step.inputs[:1]):
            return
        slopes = {
            "Abs": np.array(-1.0),
            "LeakyRelu": np.array(step.attributes.get_float("alpha", 0.01)),
            "PRelu": array_of(step.inputs[-1]),
        }
        slope = slopes.get(kind(step))
        if slope is None or np.any(after.evaluate(np.zeros(after.shape), rewriter.opset)):
            return
        x = input_of(step, 0)
        negative = rewriter.apply("Min", x, np.zeros((), np.float32))
        sides = rewriter.apply("Relu", x), rewriter.apply("Mul", negative, slope.astype(np.float32))
        parts = [after.replay(rewriter, side, compact) for side in sides]
        for part in parts:
            rewriter.annotate(part, datatype=known_datatype(levels))
        # The sum is declared a bit wider than the quantiser, which earlier types did not allow for.
        for value in breadth_first(_results(levels), _results):
            rewriter.set_annotation(value, DATATYPE, None)
        rewriter.replace(levels, integer_op(rewriter, "Add", parts))


def _results(value: ir.Value) -> list[ir.Value]:
    """The results of its readers, but for quantisers, whose types are their own."""
    readers = [node for node in value.consumers() if not has(node, Trait.LEVELS)]
    return [result for node in readers for result in node.outputs]
