"""Counts of a device's resources, and budgets of them."""

import operator
from collections.abc import Mapping
from typing import NamedTuple

from leeboard.support.documents import whole_number
from leeboard.support.errors import LeeboardError, suggest

UNLIMITED = 10**12
# The device's resources under their names in FINN's reports, in the order of the fields.
REPORT_KEYS = ("LUT", "FF", "BRAM_18K", "URAM", "DSP")


class Resources(NamedTuple):
    """`memory_bits` counts the weights, thresholds and buffers, wherever they are placed."""

    luts: int = 0
    flip_flops: int = 0
    bram18: int = 0
    urams: int = 0
    dsps: int = 0
    memory_bits: int = 0

    def __add__(self, other: "Resources") -> "Resources":  # type: ignore[override]
        return Resources(*map(operator.add, self, other))

    def __mul__(self, copies: int) -> "Resources":  # type: ignore[override]
        return Resources(*(count * copies for count in self))

    def to_json(self) -> dict[str, int]:
        return dict(zip((*REPORT_KEYS, "memory_bits"), self))

    def excess(self, budget: "Resources") -> list[str]:
        """What there is too much of, in words; empty if this fits the budget."""
        return [
            f"{used:,} {key} of {allowed:,}"
            for key, used, allowed in zip(REPORT_KEYS, self, budget)
            if used > allowed
        ]


def resource_budget(limits: Mapping[str, object]) -> Resources:
    """A budget from limits such as `{"LUT": 20000, "DSP": 0}`; what is left out is unlimited."""
    budget = dict.fromkeys(REPORT_KEYS, UNLIMITED)
    for key, value in limits.items():
        if key.upper() not in budget:
            raise LeeboardError(f"{key!r} is not a resource", suggest(key, REPORT_KEYS))
        count = whole_number(value)
        if count is None or count < 0:
            raise LeeboardError(
                f"the budget for {key} cannot be {value!r}", "give a whole number, 0 or more"
            )
        budget[key.upper()] = min(count, UNLIMITED)
    return Resources(*budget.values())
