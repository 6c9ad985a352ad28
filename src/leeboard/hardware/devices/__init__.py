"""The families of FPGA. A new one is a `Device` in a file here, and an entry in `FAMILIES`."""

import re

from leeboard.hardware.devices.amd import AMD, ULTRASCALE, VERSAL
from leeboard.hardware.devices.device import Device
from leeboard.hardware.devices.ecp5 import ECP5

FAMILIES = (VERSAL, ULTRASCALE, AMD, ECP5)
# What a design is costed for when no part is named.
DEFAULT_DEVICE = AMD


def family_of(part: str | None) -> Device:
    matching = (family for family in FAMILIES if re.match(family.parts, (part or "").lower()))
    return next(matching, DEFAULT_DEVICE)
