"""Multipliers, adder trees and the search through thresholds."""

from functools import cache

from leeboard.hardware.costs.control import pointer
from leeboard.hardware.costs.memories import address_bits, ceil_div, rom
from leeboard.hardware.devices.device import Device
from leeboard.hardware.resources import Resources


def multiplier(
    device: Device, left_bits: int, right_bits: int, res_type: str = "auto"
) -> Resources:
    narrow, wide = sorted((left_bits, right_bits))
    if res_type == "dsp" or (res_type == "auto" and narrow + wide >= device.dsp_product_bits):
        long, short = (bits - 1 for bits in device.dsp)
        return Resources(dsps=ceil_div(wide - 1, long) * ceil_div(max(narrow - 1, 1), short))
    fits_a_lut = narrow + wide <= device.lut_inputs
    return Resources(narrow + wide if fits_a_lut else 2 * narrow * wide - wide)


def comparator_luts(device: Device, bits: int) -> int:
    """Two LUTs feed the carry chain, each with the same few bits of both operands."""
    return ceil_div(2 * bits, device.lut_inputs // 2)


@cache
def threshold_search(
    device: Device, lanes: int, sets: int, in_bits: int, out_bits: int, style: str
) -> Resources:
    """`sets` is the number of beats after which the thresholds repeat."""
    lane = Resources()
    for level in range(out_bits):
        node = address_bits(sets) + level
        words = sets << level
        # Thresholds lie near the middle of their range, so two of their top bits follow the third.
        stored = rom(device, max(in_bits - 1, 1), words, style)
        lane += stored._replace(memory_bits=(in_bits + 1) * words)
        lane += Resources(comparator_luts(device, in_bits), in_bits + node)
    return lane * lanes + pointer(sets) + Resources(0, out_bits)


@cache
def adder_tree(terms: int, bits: int, acc_bits: int) -> Resources:
    if terms == 1:
        return Resources()
    sums, bits = ceil_div(terms, 4), min(bits, acc_bits)
    level = Resources((terms - sums) * (bits + 1), sums * min(bits + 2, acc_bits))
    return level + adder_tree(sums, bits + 2, acc_bits)
