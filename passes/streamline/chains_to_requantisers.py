from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from leeboard.graph.annotations import SENT_AS, annotations_of
from leeboard.hardware.layers.requantising import fits_hardware
from leeboard.ops.registry import OWN_DOMAIN
from leeboard.passes.base import RewritePass
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.chain import compact, data_input, longest_chain, nearest_chain
from leeboard.passes.streamline.chains_to_thresholds import MAX_THRESHOLD_BITS
from leeboard.passes.streamline.integers import (
    STREAMLINING,
    cast,
    container_for,
    datatype_for,
    known_datatype,
    levels_of,
    scale_and_shift,
)
from leeboard.passes.streamline.lines import Line, line_of


@dataclass(frozen=True)
class ChainsToRequantisers(RewritePass):
    """Replace each chain that scales, shifts and clips integers into more than `2**max_bits`
    levels by one Requantise. Its constants are in fixed point, with a float32's precision.
    """

    max_bits: int = MAX_THRESHOLD_BITS
    op_types = ("Quant", "Relu")
    contract = STREAMLINING

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        source, result = data_input(node), levels_of(node)
        if source is None or result is None:
            return None
        line = line_of(chain := longest_chain(result))
        line = line or line_of(chain := nearest_chain(source).then(node))
        if line is None or SENT_AS in annotations_of(chain.root):
            return None
        low, high = line.low - line.zero_point, line.high - line.zero_point
        if high.max() - low.min() < 2**self.max_bits:
            return None
        if not fits_hardware(line.requantiser(), known_datatype(chain.root).bits):
            return rewriter.decline(
                node,
                "its scales and biases span too many bits for fixed point\n"
                "give its channels scales of like size, or quantise to fewer bits",
            )
        levels = requantise(rewriter, chain.root, line)
        rewriter.replace(result, cast(rewriter, levels, result.dtype))
        return rewriter.succeed(node, levels.producer())


def requantise(rewriter: Rewriter, source: ir.Value, line: Line) -> ir.Value:
    """The levels of a line. One zero point is taken off inside; several need a sum of their own."""
    offset = -int(line.zero_point.max())
    low, high = line.low + offset, line.high + offset
    datatype = datatype_for(low, high)
    levels = rewriter.apply(
        "Requantise",
        source,
        *(line.scale, line.bias, low, high),
        domain=OWN_DOMAIN,
        rounding_mode=line.mode,
        ActVal=offset,
        outputContainer=container_for(datatype).numpy().name,
    )
    rewriter.annotate(levels, datatype=datatype)
    return scale_and_shift(rewriter, levels, np.ones(()), compact(-line.zero_point - offset))
