"""The boards that FINN's configs name and the ULX3S, with their parts and what those parts hold."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from leeboard.hardware.devices import family_of
from leeboard.hardware.devices.amd import AMD, ULTRASCALE, VERSAL
from leeboard.hardware.devices.device import Device
from leeboard.hardware.devices.ecp5 import ECP5, ecp5_part
from leeboard.hardware.resources import Resources
from leeboard.support.errors import LeeboardError, suggest

# Routing fails long before a device is full, and FIFOs and the DMA shell need room too.
_USABLE_PERCENT = 80


@dataclass(frozen=True, eq=False)
class SerialBoard:
    """An ECP5 board that a host reaches by a serial line. `pins` are each a site and its pull."""

    oscillator_mhz: float
    pins: Mapping[str, tuple[str, str]]


@dataclass(frozen=True)
class ZynqBoard:
    """A board whose processor shares its memory with the FPGA. `board_part` is Vivado's name."""

    board_part: str
    is_ultrascale: bool = True

    @property
    def bus_bytes(self) -> int:
        return 16 if self.is_ultrascale else 8

    @property
    def address_bits(self) -> int:
        return 64 if self.is_ultrascale else 32


@dataclass(frozen=True)
class Board:
    """A device, under the name of a board and of its part. The `platform` decides its shell."""

    name: str
    part: str
    device: Device
    platform: SerialBoard | ZynqBoard | None = None

    @property
    def budget(self) -> Resources:
        """What automatic folding may spend on layers and width converters."""
        return Resources(*(count * _USABLE_PERCENT // 100 for count in self.device.capacity))


def _device(luts: int, bram36: int, urams: int, dsps: int, family: Device = ULTRASCALE) -> Device:
    return replace(family, capacity=Resources(luts, 2 * luts, 2 * bram36, urams, dsps))


_Z7020 = _device(53_200, 140, 0, 220, AMD)
_ZU3 = _device(70_560, 216, 0, 360)
_RFSOC = _device(425_280, 1080, 80, 4272)
_VU47P = _device(1_303_680, 2016, 960, 9024)
# As in the maker's constraints for revisions 2 and 3.0. The button is FIRE1, and the LED is D0.
_ULX3S = SerialBoard(
    25,
    {
        "oscillator": ("G2", "NONE"),
        "reset_button": ("R1", "DOWN"),
        "rx": ("M1", "UP"),
        "tx": ("L4", "UP"),
        "ready_led": ("B2", "NONE"),
        "esp32_gpio0": ("L2", "NONE"),
    },
)

BOARDS = (
    Board("ULX3S-45F", "LFE5U-45F-6BG381C", ecp5_part("LFE5U-45F").device, _ULX3S),
    Board("ULX3S-85F", "LFE5U-85F-6BG381C", ecp5_part("LFE5U-85F").device, _ULX3S),
    Board(
        "Pynq-Z1", "xc7z020clg400-1", _Z7020, ZynqBoard("www.digilentinc.com:pynq-z1:part0", False)
    ),
    Board("Pynq-Z2", "xc7z020clg400-1", _Z7020, ZynqBoard("tul.com.tw:pynq-z2:part0", False)),
    Board("Ultra96", "xczu3eg-sbva484-1-e", _ZU3, ZynqBoard("avnet.com:ultra96v1:part0")),
    Board("Ultra96-V2", "xczu3eg-sbva484-1-i", _ZU3, ZynqBoard("avnet.com:ultra96v2:part0")),
    Board(
        "AUP-ZU3_8GB", "xczu3eg-sfvc784-2-e", _ZU3, ZynqBoard("realdigital.org:aup-zu3-8gb:part0")
    ),
    Board(
        "KV260_SOM",
        "xck26-sfvc784-2LV-c",
        _device(117_120, 144, 64, 1248),
        ZynqBoard("xilinx.com:kv260_som:part0"),
    ),
    Board(
        "ZCU104",
        "xczu7ev-ffvc1156-2-e",
        _device(230_400, 312, 96, 1728),
        ZynqBoard("xilinx.com:zcu104:part0"),
    ),
    Board(
        "ZCU102",
        "xczu9eg-ffvb1156-2-e",
        _device(274_080, 912, 0, 2520),
        ZynqBoard("xilinx.com:zcu102:part0"),
    ),
    Board("ZCU111", "xczu28dr-ffvg1517-2-e", _RFSOC, ZynqBoard("xilinx.com:zcu111:part0")),
    Board("RFSoC2x2", "xczu28dr-ffvg1517-2-e", _RFSOC, ZynqBoard("xilinx.com:rfsoc2x2:part0")),
    Board("RFSoC4x2", "xczu48dr-ffvg1517-2-e", _RFSOC, ZynqBoard("realdigital.org:rfsoc4x2:part0")),
    Board("VEK280", "xcve2802-vsvh1760-2MP-e-S", _device(520_704, 600, 264, 1312, VERSAL)),
    Board("U50", "xcu50-fsvh2104-2L-e", _device(871_680, 1344, 640, 5952)),
    Board("VCK190", "xcvc1902-vsva2197-2MP-e-S", _device(899_840, 967, 463, 1968, VERSAL)),
    Board("U200", "xcu200-fsgd2104-2-e", _device(1_182_240, 2160, 960, 6840)),
    Board("U280", "xcu280-fsvh2892-2L-e", _VU47P),
    Board("U55C", "xcu55c-fsvh2892-2L-e", _VU47P),
    Board("U250", "xcu250-figd2104-2L-e", _device(1_728_000, 2688, 1280, 12_288)),
    Board("V80", "xcv80-lsva4737-2MHP-e-s", _device(2_574_208, 3741, 1925, 10_848, VERSAL)),
)


def find_board(name: str) -> Board:
    """A board by its name or its part, whatever the case and punctuation."""
    for board in BOARDS:
        if _plain(name) in (_plain(board.name), _plain(board.part)):
            return board
    raise LeeboardError(
        f"{name!r} is not a board that Leeboard knows",
        f"{suggest(name, [board.name for board in BOARDS])} (any other part is named with --part "
        "and --budget)",
    )


def bare_part(part: str, budget: Resources | None) -> Board | None:
    """A part on no known board. It holds the `budget`; None if what it holds is not known."""
    family = family_of(part)
    if budget is not None:
        return Board(part, part, replace(family, capacity=budget))
    return Board(part, part, ecp5_part(part).device) if family is ECP5 else None


def _plain(name: str) -> str:
    return re.sub(r"[-_ ]", "", name).lower()
