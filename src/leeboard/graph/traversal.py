"""Walks over graphs of any kind of node."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def reachable(start: Iterable[T], neighbours: Callable[[T], Iterable[T]]) -> set[T]:
    """`start`, and all that can be reached from it."""
    pending = list(start)
    seen = set(pending)
    for item in pending:
        for other in neighbours(item):
            if other not in seen:
                seen.add(other)
                pending.append(other)
    return seen
