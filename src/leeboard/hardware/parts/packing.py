"""Several products of one operand in one DSP: the layout of `leeboard_packed_lanes`."""

from typing import NamedTuple

from leeboard.graph.datatypes import Datatype

# The attribute of a layer that names the DSP that it packs for. Without it nothing is packed.
DSP_BLOCK = "dsp_block"


class DspBlock(NamedTuple):
    """The bits of a DSP's two signed factors, and whether it has registers and an adder that
    synthesis uses.
    """

    long: int
    short: int
    adds: bool


DSP_BLOCKS = {
    "DSP48E1": DspBlock(25, 18, adds=True),
    "DSP48E2": DspBlock(27, 18, adds=True),
    "MULT18X18D": DspBlock(18, 18, adds=False),
}


class Packing(NamedTuple):
    """The weights of so many `lanes` lie `pitch` bits apart in a DSP's long factor."""

    lanes: int = 1
    pitch: int = 0


def packing_for(
    block: DspBlock, values: Datatype, weights: Datatype, pe: int, simd: int
) -> Packing:
    """The fewest DSPs, and then the widest pitch, which takes the least logic to undo."""
    bits = values.bits + weights.bits
    spare = block.long - signed_bits(weights)
    if min(values.bits, weights.bits) < 2 or signed_bits(values) > block.short or spare < 0:
        return Packing()
    groups = -(-pe // (1 + spare // (bits - 1)))
    lanes = -(-pe // groups)
    if lanes == 1:
        return Packing()
    return Packing(lanes, min(spare // (lanes - 1), bits + (simd > 1)))


def signed_bits(datatype: Datatype) -> int:
    """The bits of its values in two's complement."""
    return datatype.bits + (datatype.is_bipolar or not datatype.signed)
