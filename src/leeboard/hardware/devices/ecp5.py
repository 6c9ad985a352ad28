"""Lattice's ECP5, which open tools take all the way to a bitstream."""

import re
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from leeboard.hardware.devices.device import Device, RamShape, Recipe, SynthesisHints
from leeboard.hardware.resources import Resources
from leeboard.support.errors import LeeboardError

_CELLS = {
    r"LUT4": Resources(luts=1),
    r"CCU2C": Resources(luts=2),
    # Four LUTs hold the bits, and two more are taken by the write port.
    r"TRELLIS_DPR16X4": Resources(luts=6),
    r"TRELLIS_FF": Resources(flip_flops=1),
    r"DP16KD|PDPW16KD": Resources(bram18=1),
    r"MULT18X18D": Resources(dsps=1),
    # These come free with a slice, or are no part of the fabric.
    r"PFUMX|L6MUX21|EHXPLLL|\$scopeinfo": Resources(),
}


def _commands(hints: SynthesisHints) -> list[str]:
    """The Verilog itself says all that the hints do, so whole designs take these too."""
    return ["proc", "flatten", "synth_ecp5 -run coarse:check"]


ECP5 = Device(
    parts="lfe5u",
    lut_inputs=4,
    slice_luts=4,
    slice_ram=(RamShape(4, 16), RamShape(4, 16)),
    single_port_slice_ram=RamShape(4, 16),
    block_ram=tuple(RamShape(width, 512 << n) for n, width in enumerate((36, 18, 9, 4, 2, 1))),
    # There is none. A design that asks for it is costed as for AMD's, and then does not fit.
    ultra_ram=RamShape(72, 4096),
    initialises_uram=False,
    chain_luts=4,
    dsp_block="MULT18X18D",
    rom_luts_a_block=128,
    ram_luts_a_block=128,
    level_ns=1.9,
    prices=(1.0, 0.5, 400.0, 6400.0, 550.0),
    recipe=Recipe(
        _commands,
        (),
        _CELLS,
        defines=("LEEBOARD_DSP_18X18",),
        libraries=("+/ecp5/cells_sim.v", "+/ecp5/cells_bb.v"),
    ),
)

# By thousands of LUTs in the part's name. Each LUT has one flip-flop.
_CAPACITIES = {
    25: Resources(24_288, 24_288, bram18=56, dsps=28),
    45: Resources(43_848, 43_848, bram18=108, dsps=72),
    85: Resources(83_640, 83_640, bram18=208, dsps=156),
}
_DEVICES = {size: replace(ECP5, capacity=capacity) for size, capacity in _CAPACITIES.items()}
_PACKAGES = {"BG": "CABGA", "MG": "CSFBGA", "TG": "TQFP"}
_PART = re.compile(r"LFE5U(M|M5G)?-(25|45|85)F(?:-([678])(BG|MG|TG)(\d{3})[CI]?)?")


class Ecp5Part(NamedTuple):
    """A part: its device, and the options that name it to nextpnr."""

    device: Device
    options: tuple[str, ...]


def ecp5_part(name: str) -> Ecp5Part:
    """A name without a speed grade and package stands for the slowest part with 381 balls."""
    match = _PART.fullmatch(name.upper())
    if match is None:
        raise LeeboardError(
            f"{name!r} is no ECP5 part that Leeboard knows",
            "give an LFE5U-25F, -45F or -85F, such as LFE5U-45F-6BG381C",
        )
    serdes, size, speed, package, balls = match.groups()
    series = f"u{serdes.lower()}-" if serdes else ""
    options = (
        f"--{series}{size}k",
        *("--package", f"{_PACKAGES[package or 'BG']}{balls or 381}"),
        *("--speed", speed or ("8" if serdes == "M5G" else "6")),
    )
    return Ecp5Part(_DEVICES[int(size)], options)


class Pll(NamedTuple):
    """The settings of a PLL. It multiplies and divides its input to give the clock."""

    multiplier: int
    divider: int
    vco_divider: int


def choose_pll(input_mhz: float, wanted_mhz: float) -> Pll | None:
    """For the clock nearest to `wanted_mhz` that is no faster; None if that is the input itself.

    The divided input may not fall below 3.125 MHz, and the VCO runs between 400 and 800 MHz.
    """
    if not 3.125 <= wanted_mhz <= 400:
        raise LeeboardError(
            f"the ECP5's PLL cannot make a clock of {wanted_mhz:g} MHz",
            "give --clock-ns between 2.5 and 320",
        )
    # A period of 13.33 ns asks for 75 MHz, and one of 13.34 is taken to as well.
    most = wanted_mhz * 1.001 / input_mhz
    ratio = max(Fraction(min(int(most * n), 80), n) for n in range(1, int(input_mhz / 3.125) + 1))
    vco_divider = min(max(round(600 / (input_mhz * ratio)), 2), 128)
    return None if ratio == 1 else Pll(ratio.numerator, ratio.denominator, vco_divider)
