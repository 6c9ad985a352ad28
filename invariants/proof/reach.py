"""Which values a sum of bounded whole terms can take, and terms that make it take one."""

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.invariants.proof.blocks import Rows, Sums
from leeboard.invariants.proof.numbers import Side

_MOST_BITS, _MOST_SUMS = 2**26, 2**20
_FINE_TERMS, _GREEDY_TRIES = 48, 32


def can_reach(side: Side, element: int, low: float, high: float) -> bool:
    """Whether the element may lie in `low..high`. False only where that is certain."""
    block = side.form.block_of(element)
    local = element - block.start
    if isinstance(block, Rows) and block.operation == "maximum":
        return any(can_reach(side, member, low, high) for member in block.sources[local].tolist())
    if not isinstance(block, Sums) or block.relative:
        return True
    sources, weights = terms_of(block, local)
    facts, grid = side.facts(sources), block.limits.grid[block.channel[local]]
    least = np.minimum(weights * facts.low, weights * facts.high).sum()
    varies = (weights != 0) & (facts.low < facts.high)
    sizes = np.abs(weights * facts.step)[varies] / grid
    counts = (facts.high - facts.low)[varies] / facts.step[varies]
    sizes, which = np.unique(sizes.astype(np.int64), return_inverse=True)
    counts = np.bincount(which, counts).astype(np.int64)
    first, last = int(np.ceil((low - least) / grid)), int(np.floor((high - least) / grid))
    return _has_sum(sizes.tolist(), counts.tolist(), first, last)


def terms_of(block: Sums, local: int) -> tuple[Array, Array]:
    """The elements that one sum reads, and their weights."""
    count, outputs = block.sources.shape[2], block.filters.shape[1]
    place, output = divmod(local, outputs)
    weights = block.filters[place // block.sources.shape[1], output]
    return block.sources.reshape(-1, count)[place], weights.astype(np.float64)


def _has_sum(sizes: list[int], counts: list[int], first: int, last: int) -> bool:
    """Whether up to `counts` of each of `sizes` can add up to something in `first..last`."""
    total = sum(size * count for size, count in zip(sizes, counts))
    # The sums are symmetric, and the nearer end needs the smaller table.
    first, last = min((first, last), (total - last, total - first))
    if last < 0 or first <= 0:
        return last >= 0
    parts = [size * part for size, count in zip(sizes, counts) for part in _binary_parts(count)]
    is_costly = last * len(parts) > _MOST_BITS
    if is_costly and any(_filled(parts, last, seed) >= first for seed in range(_GREEDY_TRIES)):
        return True
    if last * len(parts) <= 64 * _MOST_BITS and last <= _MOST_BITS:
        reached, mask = 1, (2 << last) - 1
        for part in parts:
            reached |= (reached << part) & mask if part <= last else 0
        return reached >> first != 0
    sums = np.zeros(1, np.int64)
    for part in parts:
        sums = np.union1d(sums, sums[sums <= last - part] + part)
        if sums[-1] >= first or len(sums) > _MOST_SUMS:
            return True
    return False


def _filled(parts: list[int], most: int, seed: int) -> int:
    """The sum of those parts that still fit, taken roughly from the largest down."""
    total, keys = 0, np.array(parts, float) * np.random.default_rng(seed).uniform(1, 4, len(parts))
    for at in np.argsort(-keys).tolist():
        total += parts[at] if total + parts[at] <= most else 0
    return total


def _binary_parts(count: int) -> list[int]:
    """Numbers of which some add up to each of `0..count`."""
    powers = [1 << bit for bit in range((count + 1).bit_length() - 1)]
    return [*powers, count - sum(powers)]


def aimed(
    weights: Array, start: Array, counts: Array, target: float, random: np.random.Generator
) -> Array:
    """Whole numbers in `0..counts`, near `start`, whose weighted sum comes near `target`."""
    found = start.copy()
    free = random.permutation(np.flatnonzero((weights != 0) & (counts > 0)))
    for _ in range(3):
        # First as many terms as it takes go to their limit, then the rest is spread by size.
        missing = target - weights @ found
        ends = np.where(weights[free] * missing > 0, counts[free], 0)
        gains = np.cumsum(np.abs((ends - found[free]) * weights[free]))
        taken = int(np.searchsorted(gains, abs(missing)))
        found[free[:taken]] = ends[:taken]
        fine = free[taken : taken + _FINE_TERMS] if taken + 4 < len(free) else free[-_FINE_TERMS:]
        missing = target - weights @ found
        for term in fine[np.argsort(-np.abs(weights[fine]))].tolist():
            moved = min(max(found[term] + round(missing / weights[term]), 0), counts[term])
            missing -= (moved - found[term]) * weights[term]
            found[term] = moved
        if missing:
            _move_two(weights, found, counts, fine, missing)
        if weights @ found == target:
            break
        free = random.permutation(free)
    return found


def _move_two(weights: Array, found: Array, counts: Array, terms: Array, missing: float) -> None:
    """Makes the move of up to two terms that leaves the least missing."""
    term, move = (each.ravel() for each in np.meshgrid(terms, np.arange(-3, 4)))
    legal = (found[term] + move >= 0) & (found[term] + move <= counts[term])
    term, move = term[legal], move[legal]
    gains = weights[term] * move
    left = np.abs(missing - gains[:, None] - gains)
    left[(term[:, None] == term) & (move != 0)] = np.inf
    for each in np.unravel_index(left.argmin(), left.shape) if left.size else ():
        found[term[each]] += move[each]
