"""The foldings that are worth choosing between: each is slower, and smaller, than the last."""

import math
from collections.abc import Iterator

from leeboard.hardware.design import Design
from leeboard.hardware.devices.device import Device
from leeboard.hardware.resources import Resources
from leeboard.passes.folding.budget import fastest_within
from leeboard.passes.folding.choose import cycles_for, rate_for
from leeboard.passes.folding.search import Folding, Search

# A slower folding is offered only if it saves this share of the area.
_LEAST_SAVING = 0.05
# Rates are tried this many times apart.
_SPACING = 2**0.5


def front(
    design: Design,
    device: Device,
    clock_ns: float,
    budget: Resources | None,
    largest: Resources,
    most: int,
) -> list[tuple[float, Folding]]:
    """Up to `most` target frame rates, fastest first, with the folding that a build gives for each.

    They keep to the `budget`, if any folding can, and take no more area than `largest`.
    """
    search = Search(design, {}, device, repriced=budget is not None)
    fastest = fastest_within(search, search.periods[0], budget) if budget is not None else None
    kept: list[tuple[float, Folding]] = []
    least = math.inf
    for fps in _rates(search.periods, fastest.cycles if fastest else 0, clock_ns):
        cycles = cycles_for(fps, clock_ns)
        fitting = fastest_within(search, cycles, budget) if fastest and budget else None
        folding = fitting or search.cheapest(cycles)
        area = device.area(folding.cost)
        if area <= least * (1 - _LEAST_SAVING) and folding.cycles <= cycles:
            kept.append((fps, folding))
            least = area
    kept = [each for each in kept if device.area(each[1].cost) <= device.area(largest)] or kept[-1:]
    count = min(most, len(kept))
    return [kept[round(n * (len(kept) - 1) / max(count - 1, 1))] for n in range(count)]


def _rates(periods: list[int], first: int, clock_ns: float) -> Iterator[float]:
    """A rate for each of some periods that lie well apart."""
    due = float(first)
    for period, following in zip(periods, [*periods[1:], 2 * periods[-1]]):
        if period >= due:
            due = period * _SPACING
            yield rate_for(period, following, clock_ns)
