"""Grouping and joining long arrays of small integers, mostly without sorting them."""

from collections.abc import Iterator

import numpy as np

from leeboard.graph.dtypes import Array

# How many elements that share a key are tried as partners.
MOST_PARTNERS = 16


def grouped(*keys: Array) -> tuple[Array, Array]:
    """One member of each distinct combination of the keys, and each place's group.

    It is quickest where the first key all but decides the others.
    """
    members, group = _compressed(keys[0])
    for key in keys[1:]:
        if (odd := np.flatnonzero(key[members].take(group) != key)).size:
            extra, own = sorted_groups(group[odd], key[odd])
            group[odd], members = own + len(members), np.concatenate([members, odd[extra]])
    return members, group


def sorted_groups(*keys: Array) -> tuple[Array, Array]:
    """As `grouped`, with the groups in the order of their keys."""
    members, group = _compressed(keys[0])
    for key in keys[1:]:
        if not np.array_equal(key[members].take(group), key):
            key = key - key.min()
            members, group = _compressed(group * (int(key.max()) + 1) + key)
    return members, group


def _compressed(key: Array) -> tuple[Array, Array]:
    if not key.size:
        return np.zeros(0, np.intp), np.zeros(0, np.intp)
    key = np.subtract(key, key.min(), dtype=np.intp)
    if (span := int(key.max()) + 1) > 8 * key.size + 65536:
        return np.unique(key, return_index=True, return_inverse=True)[1:]
    member = np.full(span, -1)
    member[key] = np.arange(key.size)
    used = member >= 0
    return (member, key) if used.all() else (member[used], (np.cumsum(used) - 1).take(key))


def distinct_rows(rows: Array, table: Array | None = None) -> tuple[Array, Array]:
    """One of each distinct row of a matrix, and each row's group. Runs of equal rows are cheap.

    With a `table`, the rows hold places in it, and its entries are what is compared.
    """
    starts, width = np.zeros(len(rows), bool), rows.shape[1]
    for some in chunks(len(rows), width):
        part = rows[some.start : some.stop + 1].ravel()
        part = part if table is None else table.take(part)
        starts[np.flatnonzero(part[width:] != part[:-width]) // width + (some.start + 1)] = True
    starts[:1] = True
    heads = np.flatnonzero(starts)
    packed = np.ascontiguousarray(rows[heads] if table is None else table.take(rows[heads]))
    whole = packed.view(np.dtype((np.void, width * packed.itemsize))).ravel()
    _, members, group = np.unique(whole, return_index=True, return_inverse=True)
    return heads[members], np.repeat(group, np.diff(heads, append=len(rows)))


def partners(keys: Array, others: Array) -> Iterator[tuple[Array, Array]]:
    """Places in `keys`, with places in `others` that hold the same: the first, then the next."""
    order = np.argsort(others, kind="stable")
    ordered = others[order]
    mine, found = np.arange(len(keys)), np.searchsorted(ordered, keys)
    for _ in range(MOST_PARTNERS):
        inside = found < len(ordered)
        mine, found = mine[inside], found[inside]
        equal = ordered[found] == keys[mine]
        mine, found = mine[equal], found[equal]
        if not mine.size:
            return
        yield mine, order[found]
        found = found + 1


def partners_in_turn(keys: Array, others: Array) -> tuple[Array, Array]:
    """Each place that holds a key for the n-th time, with the one that does so in `others`."""
    mine, theirs = (np.argsort(each, kind="stable") for each in (keys, others))
    own, ordered = keys[mine], others[theirs]
    found = np.searchsorted(ordered, own) + np.arange(len(own)) - np.searchsorted(own, own)
    kept = ordered.take(found, mode="clip") == own
    return mine[kept], theirs.take(found[kept], mode="clip")


def scrambled(numbers: Array, salt: int = 0) -> Array:
    """A 64-bit hash of each number. Hashes only suggest what to compare; no proof rests on one."""
    mixed = (numbers.astype(np.uint64) + np.uint64(salt + 1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    return np.asarray(mixed ^ (mixed >> np.uint64(29)))


def chunks(count: int, width: int) -> Iterator[slice]:
    """Slices of `count` rows of this width, each small enough to stay in the cache."""
    rows = max(2**15 // max(width, 1), 1)
    return (slice(start, start + rows) for start in range(0, count, rows))
