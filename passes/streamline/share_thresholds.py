import math
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from leeboard.graph.ir_values import array_of
from leeboard.hardware.layers.requantising import fits_hardware
from leeboard.passes.base import RewritePass
from leeboard.passes.matching import producer_of
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.chain import compact, data_input
from leeboard.passes.streamline.chains_to_requantisers import requantise
from leeboard.passes.streamline.chains_to_thresholds import MAX_THRESHOLD_BITS
from leeboard.passes.streamline.curves import function_of_integers, split_scaling
from leeboard.passes.streamline.integers import (
    MAX_BITS,
    STREAMLINING,
    between_products,
    cast,
    known_datatype,
    levels_of,
)
from leeboard.passes.streamline.lines import fine_line, line_of

# With fewer thresholds than this, a row for each channel is cheaper than a multiplier and one row.
_LARGE_TABLE = 8000


@dataclass(frozen=True)
class ShareThresholds(RewritePass):
    """`quant(f(x*a + b)) = quant(f(u * 2**-n))`, with `u = round((x*a + b) * 2**n)` a Requantise.

    Where `a` and `b` differ by channel and `f` does not, all channels then share one row of
    thresholds. `n` is so large that `u` has the precision of a float32 at every step of `quant`.
    """

    op_types = ("Quant",)
    contract = STREAMLINING

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        source, result = data_input(node), levels_of(node)
        if source is None or result is None or (bits := known_datatype(result).bits) <= 4:
            return
        if (curve := function_of_integers(source)) is None or line_of(curve := curve.then(node)):
            return
        rows = math.prod(curve.shape[axis] for axis in curve.varying_axes)
        form, rest = split_scaling(curve)
        # Levels too many for a row a channel stay on the host if they can.
        pays = between_products(node) if bits > MAX_THRESHOLD_BITS else rows << bits >= _LARGE_TABLE
        if rows < 2 or not pays or rest.varying_axes:
            return
        division = producer_of(source, "Div")
        step = None if division is None else array_of(division.inputs[1])
        found = fine_line(form, curve.root, 1.0 if step is None else min(np.abs(step).min(), 1.0))
        if found is None:
            return
        line, unit = found
        if not fits_hardware(line.requantiser(), known_datatype(curve.root).bits):
            return
        if line.high.max() - line.low.min() >= 2 ** (MAX_BITS - 1):
            return
        fine = cast(rewriter, requantise(rewriter, curve.root, line), ir.DataType.DOUBLE)
        real = cast(rewriter, rewriter.apply("Mul", fine, np.array(unit)), rest.root.dtype)
        levels = rest.replay(rewriter, real, compact)
        rewriter.replace(node.outputs[0], levels)
        rewriter.succeed(node, levels.producer())
