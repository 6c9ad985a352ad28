"""What a layer, and a whole design, costs on the device."""

import operator
from collections.abc import Mapping
from typing import NamedTuple

from leeboard.hardware.design import Design, Layer
from leeboard.hardware.layers import layer_part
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

    @property
    def area(self) -> float:
        """All the resources as one figure, in LUTs."""
        return sum(count * price for count, price in zip(self, PRICES))

    def excess(self, budget: "Resources") -> list[str]:
        """What there is too much of, in words; empty if this fits the budget."""
        return [
            f"{used:,} {key} of {allowed:,}"
            for key, used, allowed in zip(REPORT_KEYS, self, budget)
            if used > allowed
        ]


# What each resource is worth in LUTs: roughly how much scarcer it is on the common boards.
# Flip-flops are priced below their share, since most sit beside a LUT that is already paid for.
PRICES = (1.0, 0.25, 200.0, 1600.0, 100.0)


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


def layer_cost(layer: Layer) -> Resources:
    """An estimate for our Verilog. It reads the shapes of the constants, never their values."""
    cost: Resources = layer_part(layer.op, "cost").cost(layer)
    return cost


def uram_constants(design: Design) -> list[tuple[Layer, str]]:
    """Each layer that keeps constants in UltraRAM, with the attribute that puts them there."""
    return [
        (layer, attribute)
        for layer in design.layers
        for attribute in ("ram_style", "ram_style_thresholds")[: len(layer.constants)]
        if layer.op.node.attrs.get(attribute) == "ultra"
    ]


def design_cost(design: Design) -> Resources:
    """The layers, and the width converters that are still to go between them."""
    from leeboard.hardware.layers.width_converter.cost import converter_cost

    total = sum(map(layer_cost, design.layers), Resources())
    for link in design.links:
        if link.sent and link.received:
            total += converter_cost(link.sent.datatype.bits, link.sent.lanes, link.received.lanes)
    return total
