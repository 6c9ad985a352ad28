"""Multipliers, dot products and the search through thresholds."""

from functools import cache

from leeboard.hardware.costs.control import counter, pointer, queue
from leeboard.hardware.costs.memories import address_bits, ceil_div, rom
from leeboard.hardware.design import Layer
from leeboard.hardware.resources import Resources
from leeboard.hardware.rtl.dot_products import dot_pipeline
from leeboard.ops.finn.matrix import DotProductOp

# Left to itself, synthesis gives a product of this many bits to a DSP.
_DSP_PRODUCT_BITS = 9


def multiplier(left_bits: int, right_bits: int, res_type: str = "auto") -> Resources:
    narrow, wide = sorted((left_bits, right_bits))
    if res_type == "dsp" or (res_type == "auto" and narrow + wide >= _DSP_PRODUCT_BITS):
        return Resources(dsps=ceil_div(wide - 1, 24) * ceil_div(max(narrow - 1, 1), 17))
    return Resources(narrow + wide if narrow + wide <= 6 else 2 * narrow * wide - wide)


def comparator_luts(bits: int) -> int:
    """Two LUTs feed each three bits to the carry chain."""
    return ceil_div(2 * bits, 3)


@cache
def activation(lanes: int, sets: int, in_bits: int, out_bits: int, style: str) -> Resources:
    """`sets` is the number of beats after which the thresholds repeat."""
    lane = Resources()
    for level in range(out_bits):
        node = address_bits(sets) + level
        words = sets << level
        # Thresholds lie near the middle of their range, so two of their top bits follow the third.
        stored = rom(max(in_bits - 1, 1), words, style)._replace(memory_bits=(in_bits + 1) * words)
        lane += stored + Resources(comparator_luts(in_bits), in_bits + node)
    return lane * lanes + pointer(sets) + Resources(0, out_bits)


def threshold_sets(layer: Layer, folds: int) -> int:
    """One row of thresholds serves every channel."""
    return folds if layer.constants[-1].shape[0] > 1 else 1


def dot_products(layer: Layer, steps: int, folds: int) -> Resources:
    """`folds` results of `steps` steps each use all the weights once."""
    op = layer.op
    assert isinstance(op, DotProductOp)
    pe, simd, weight_bits, out_bits = op.pe, op.simd, op.weight_type.bits, op.out_type.bits
    acc_bits = op.acc_type.bits if op.has_thresholds else out_bits
    if op.counts_matches:
        product, term_bits = Resources(1, 1), 1
    else:
        product = multiplier(op.in_type.bits, weight_bits, op.res_type)
        term_bits = op.in_type.bits + weight_bits
        product += Resources(0, 0 if product.dsps else term_bits)
    accumulator = Resources(acc_bits if steps > 1 else 0, acc_bits)
    lane = product * simd + _adder_tree(simd, term_bits, acc_bits) + accumulator
    total = lane * pe + rom(pe * simd * weight_bits, steps * folds, op.ram_style)
    if op.has_thresholds:
        total += activation(pe, threshold_sets(layer, folds), acc_bits, out_bits, "auto")
    pipeline = dot_pipeline(op, steps)
    control = counter(steps) + pointer(steps * folds) + Resources(4, 2 * pipeline.latency)
    return total + control + queue(pe * out_bits, pipeline.slots)


@cache
def _adder_tree(terms: int, bits: int, acc_bits: int) -> Resources:
    if terms == 1:
        return Resources()
    sums, bits = ceil_div(terms, 4), min(bits, acc_bits)
    level = Resources((terms - sums) * (bits + 1), sums * min(bits + 2, acc_bits))
    return level + _adder_tree(sums, bits + 2, acc_bits)
