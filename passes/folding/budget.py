"""The fastest folding that fits a budget of several resources at once."""

import numpy as np

from leeboard.hardware.resources import REPORT_KEYS, Resources
from leeboard.passes.folding.elimination import Table
from leeboard.passes.folding.search import Folding, Search

_REPRICINGS = 10


def fastest_within(search: Search, cycles: int, budget: Resources) -> Folding | None:
    """A folding that fits at `cycles` a frame, or else at as few more as can be found.

    Bisection is sound because a folding that meets one period meets every longer one.
    """
    limits = _vector(budget)
    if found := _fit(search, cycles, limits):
        return found
    periods = [period for period in search.periods if period > cycles]
    best = _fit(search, periods[-1], limits) if periods else None
    low, high = 0, len(periods) - 1
    while best and low < high:
        middle = (low + high) // 2
        if found := _fit(search, periods[middle], limits):
            best, high = found, middle
        else:
            low = middle + 1
    return best


def _fit(search: Search, cycles: int, limits: Table) -> Folding | None:
    """Raises the price of whatever is overspent, in ever smaller steps, until nothing is."""
    prices = np.array(search.device.prices)
    steps, was_over = np.full(len(prices), 4.0), np.zeros(len(prices), dtype=bool)
    for _ in range(_REPRICINGS):
        folding = search.cheapest(cycles, prices.tolist())
        used = _vector(folding.cost)
        # Nothing is cheaper at these prices, so if this costs more than the budget, all do.
        if used @ prices > limits @ prices:
            return None
        if rebalanced := _rebalance(search, folding, limits):
            return rebalanced
        over = used > limits
        steps[was_over & ~over] **= 0.5
        prices[over] *= steps[over]
        was_over = over
    return None


def _rebalance(search: Search, folding: Folding, limits: Table) -> Folding | None:
    """Moves one layer's memories or multipliers at a time, for as long as that helps.

    Prices alone move all alike layers at once, where the budget may call for some of each.
    """
    moves, prices = search.replacements(folding), np.array(search.device.prices)
    options, total = dict(folding.options), np.array(folding.cost)
    costs = np.array([option.cost for _, option in moves])
    while overspent := _overspent(total, limits, prices):
        if not moves:
            return None
        totals = total + costs - np.array([options[layer].cost for layer, _ in moves])
        best = int(_overspent(totals, limits, prices).argmin())
        if _overspent(totals[best], limits, prices) >= overspent:
            return None
        layer, option = moves[best]
        options[layer], total = option, totals[best]
    return Folding(options, Resources(*total.tolist()))


def _overspent(totals: Table, limits: Table, prices: Table) -> Table:
    """The excess over the limits, in LUTs."""
    return np.asarray(np.maximum(totals[..., : len(prices)] - limits, 0) @ prices)


def _vector(resources: Resources) -> Table:
    return np.array(resources[: len(REPORT_KEYS)], dtype=float)
