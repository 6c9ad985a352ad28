"""Reorderings of a tensor's elements, and the record of what a compiled tensor stands for."""

import json
import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from leeboard.graph.annotations import ORIGIN
from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenGraph

Move = tuple[Literal["Reshape", "Transpose"], tuple[int, ...]]


@dataclass(frozen=True)
class View:
    """Reshapes and transposes, applied in order to a tensor of shape `start`."""

    start: tuple[int, ...]
    moves: tuple[Move, ...] = ()

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """The shape before each move, and after the last."""
        shapes = [self.start]
        for kind, axes in self.moves:
            shapes.append(axes if kind == "Reshape" else tuple(shapes[-1][axis] for axis in axes))
        return shapes

    @property
    def end(self) -> tuple[int, ...]:
        return self.shapes[-1]

    def reshape(self, shape: tuple[int, ...]) -> "View":
        moves = self.moves[:-1] if self.moves and self.moves[-1][0] == "Reshape" else self.moves
        kept = View(self.start, moves)
        return kept if kept.end == shape else View(self.start, (*moves, ("Reshape", shape)))

    def transpose(self, perm: tuple[int, ...]) -> "View":
        moves = self.moves
        if moves and moves[-1][0] == "Transpose":
            moves, perm = moves[:-1], tuple(moves[-1][1][axis] for axis in perm)
        if list(perm) != sorted(perm):
            moves = (*moves, ("Transpose", perm))
        return View(self.start, moves)

    def then(self, other: "View") -> "View":
        view = self.reshape(other.start)
        for kind, axes in other.moves:
            view = view.reshape(axes) if kind == "Reshape" else view.transpose(axes)
        return view

    def inverse(self) -> "View":
        view = View(self.end)
        for (kind, axes), shape in reversed(list(zip(self.moves, self.shapes))):
            undo = tuple(int(axis) for axis in np.argsort(axes))
            view = view.reshape(shape) if kind == "Reshape" else view.transpose(undo)
        return view

    def apply(self, array: Array) -> Array:
        array = array.reshape(self.start)
        for kind, axes in self.moves:
            array = array.reshape(axes) if kind == "Reshape" else array.transpose(axes)
        return array

    def order(self) -> Array:
        """For each element of the result, row-major, its place in the original."""
        return self.apply(np.arange(math.prod(self.start))).reshape(-1)

    @property
    def keeps_order(self) -> bool:
        moved = [
            [axis for axis in perm if shape[axis] > 1]
            for (kind, perm), shape in zip(self.moves, self.shapes)
            if kind == "Transpose"
        ]
        reorders = sum(axes != sorted(axes) for axes in moved)
        # It takes two reorderings to cancel.
        return reorders == 0 or (reorders > 1 and bool(np.all(np.diff(self.order()) == 1)))


@dataclass(frozen=True)
class Origin:
    """An integer tensor that, seen through `view`, holds the levels of a quantiser of the source
    model. `tensor` is that quantiser's output. It is stored as the `ORIGIN` annotation.
    """

    tensor: str
    view: View

    def __str__(self) -> str:
        return json.dumps([self.tensor, self.view.start, self.view.moves])

    @classmethod
    def parse(cls, text: str | None) -> "Origin | None":
        try:
            tensor, start, moves = json.loads(text or "")
            return cls(tensor, View(tuple(start), tuple((kind, tuple(a)) for kind, a in moves)))
        except (ValueError, TypeError):
            return None


def origins(graph: FrozenGraph) -> dict[str, Origin]:
    """The origin of each tensor that has one: the computed ones first, in graph order."""
    names = (name for name in (*graph.producers, *graph.annotations) if name in graph.annotations)
    return {n: found for n in names if (found := Origin.parse(graph.annotations[n].get(ORIGIN)))}
