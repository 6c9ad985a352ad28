"""Choices read from bytes. A zero is always the plainest choice, so zeroing shrinks a graph."""

from collections.abc import Collection, Hashable, Sequence
from typing import TypeVar

T = TypeVar("T")

TAPE_LENGTH = 64


class UnfitError(Exception):
    """A step or an edit does not fit this graph, and is undone."""


class Tape:
    """Bytes to read choices from, zero past their end. What is `favoured` is chosen more often."""

    def __init__(self, favoured: Collection[Hashable] = ()) -> None:
        self._favoured = favoured
        self.load(b"")

    def load(self, content: bytes) -> None:
        self._content = content
        self.position = 0

    def byte(self) -> int:
        self.position += 1
        return self._content[self.position - 1] if self.position <= len(self._content) else 0

    def integer(self, low: int, high: int) -> int:
        """From `low` to `high`, both included."""
        return low + self.byte() * (high - low + 1) // 256

    def chance(self, probability: float) -> bool:
        return self.byte() >= 256 * (1 - probability)

    def choose(self, options: Sequence[T]) -> T:
        """List the plainest option first, and an option twice to double its weight."""
        liked = [each for each in options if type(each) in (str, tuple) and each in self._favoured]
        weighted = [*options, *liked, *liked] if liked else options
        return weighted[self.integer(0, len(weighted) - 1)]

    def one_of(self, options: Sequence[T]) -> T:
        """As `choose`, but the step is undone if there is no option."""
        self.require(options)
        return self.choose(options)

    def require(self, condition: object) -> None:
        if not condition:
            raise UnfitError

    def shuffled(self, items: Sequence[T]) -> list[T]:
        left = list(items)
        return [left.pop(self.integer(0, len(left) - 1)) for _ in items]
