"""A reordering as one transpose, with as few axes as it can have."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.views import View


@dataclass(frozen=True)
class Transposition:
    """The transpose by `perm` of a tensor of `shape`. No axis has length 1, unless it is the only
    one, and no two neighbours stay neighbours.
    """

    shape: tuple[int, ...]
    perm: tuple[int, ...]

    @classmethod
    def of(cls, shape: Sequence[int], perm: Sequence[int]) -> "Transposition":
        long = [axis for axis, size in enumerate(shape) if size > 1]
        runs: list[list[int]] = []
        for axis in (axis for axis in perm if axis in long):
            if runs and long.index(axis) == long.index(runs[-1][-1]) + 1:
                runs[-1].append(axis)
            else:
                runs.append([axis])
        ordered = sorted(runs)
        sizes = tuple(math.prod(shape[axis] for axis in run) for run in ordered)
        return cls(sizes or (1,), tuple(map(ordered.index, runs)) or (0,))

    @classmethod
    def giving(cls, order: Array) -> "Transposition | None":
        """The one whose result has the elements from these places, if there is one."""
        strides: list[int] = []
        sizes, rest = list[int](), order
        while len(rest) > 1:
            steps = np.diff(rest)
            length = int(np.argmax(np.append(steps != steps[0], True))) + 1
            strides.insert(0, int(steps[0]))
            sizes.insert(0, length)
            rest = rest[::length]
        by_place = np.argsort(strides)[::-1]
        found = cls.of([sizes[axis] for axis in by_place], np.argsort(by_place).tolist())
        return found if np.array_equal(found.view.order(), order) else None

    @property
    def view(self) -> View:
        return View(self.shape).transpose(self.perm)

    @property
    def block(self) -> int:
        """How many elements in a row are reordered among themselves."""
        return math.prod(self.shape[self.perm[0] == 0 :])

    @property
    def keeps_last_axis(self) -> bool:
        return self.perm[-1] == len(self.perm) - 1

    def stride(self, axis: int) -> int:
        return math.prod(self.shape[axis + 1 :])


def progression(indices: Array) -> range | None:
    """The indices as a range, if they rise in even steps."""
    step = int(indices[1] - indices[0]) if len(indices) > 1 else 1
    is_even = step > 0 and bool(np.all(np.diff(indices) == step))
    return range(int(indices[0]), int(indices[-1]) + 1, step) if is_even else None


def transpositions(view: View) -> list[Transposition]:
    """What a view does, in as few steps as can be found; none if it keeps the order."""
    for count in range(len(view.moves), 0, -1):
        head = View(view.start, view.moves[:count])
        if found := Transposition.giving(head.order()):
            return [found] * (len(found.perm) > 1) + transpositions(
                View(head.end, view.moves[count:])
            )
    return []
