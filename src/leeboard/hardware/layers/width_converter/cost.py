"""A shift register that a beat can be written into at any place."""

import math
from functools import cache

from leeboard.hardware.costs.memories import multiplexer_luts
from leeboard.hardware.design import Layer
from leeboard.hardware.resources import Resources
from leeboard.ops.finn.plumbing import WidthConverter


def cost(layer: Layer) -> Resources:
    op = layer.op
    assert isinstance(op, WidthConverter)
    return _shifter(op.in_type.bits, op.in_streams[0].lanes, op.out_streams[0].lanes)


@cache
def converter_cost(bits: int, sent_lanes: int, received_lanes: int) -> Resources:
    """What it takes to join two ends of a link: nothing, if they agree."""
    if sent_lanes == received_lanes:
        return Resources()
    return _shifter(bits, sent_lanes, received_lanes)


def _shifter(bits: int, sent_lanes: int, received_lanes: int) -> Resources:
    common = math.gcd(sent_lanes, received_lanes)
    narrow, wide = sorted((sent_lanes // common, received_lanes // common))
    units, unit_bits = 2 * narrow + wide - 1, common * bits
    places = units - sent_lanes // common + 1
    ways = min(places, sent_lanes // common) + 1
    shifting = multiplexer_luts((units - received_lanes // common) * unit_bits, ways)
    count_bits = units.bit_length()
    return Resources(shifting + places + 3 * count_bits, units * unit_bits + count_bits)
