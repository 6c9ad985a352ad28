"""Remembering results under keys that the caller builds, where `functools.cache` cannot."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Generic, TypeVar

T = TypeVar("T")


class Cache(Generic[T]):
    """The `size` results that were used last."""

    def __init__(self, size: int) -> None:
        self._slot: Callable[[Hashable], list[T]] = lru_cache(size)(lambda _key: [])

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        slot = self._slot(key)
        if not slot:
            slot.append(compute())
        return slot[0]
