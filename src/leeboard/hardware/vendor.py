"""The settings that go into the scripts for Vivado and Vitis."""

import math
import re

from leeboard.support.errors import LeeboardError


def script_fields(clock_ns: float, part: str | None) -> dict[str, str]:
    """The clock period and the part, as text that Tcl takes for nothing else."""
    if not 0 < clock_ns < math.inf:
        raise LeeboardError(f"the clock period cannot be {clock_ns} ns", "give a positive number")
    if part and not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", part):
        raise LeeboardError(f"{part!r} is no FPGA part", "give one such as xc7z020clg400-1")
    return {"CLOCK_NS": f"{clock_ns:g}", "PART": part or ""}
