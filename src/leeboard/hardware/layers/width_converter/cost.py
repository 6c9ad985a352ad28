"""A shift register that a beat can be written into at any place."""

import math
from functools import cache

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
    sent, received, unit_bits = sent_lanes // common, received_lanes // common, common * bits
    units = sent + received + min(sent, received) - 1
    places, shifted = units - sent + 1, units - received
    # A LUT chooses between two sources of a bit or so; a bit with one source needs none.
    sources = shifted + (places * sent if sent > 1 else shifted)
    count_bits = units.bit_length()
    luts = 2 * sources * unit_bits // 3 + places + 4 * count_bits
    return Resources(luts, units * unit_bits + count_bits)
