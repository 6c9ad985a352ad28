"""What the MVAU and the VVAU share: the timing of `leeboard_dot_products`."""

from leeboard.hardware.rtl.pipeline import Pipeline, adder_levels, search_levels
from leeboard.ops.finn.matrix import DotProductOp


def dot_pipeline(op: DotProductOp, steps: int) -> Pipeline:
    """Operands, products, the adder tree, the accumulator, thresholds and the queue."""
    search = search_levels(op.out_type) if op.has_thresholds else 0
    return Pipeline(4 + adder_levels(op.simd) + search, steps)
