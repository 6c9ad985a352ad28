"""Adding sums, maxima and other operations on several elements to a form."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from leeboard.graph.datatypes import Datatype
from leeboard.graph.dtypes import Array
from leeboard.invariants.proof.blocks import (
    Block,
    Input,
    Limits,
    Rows,
    Scaled,
    Sums,
    Tensor,
    UnreadError,
    exact_grid,
    grid_of,
    roots_of,
    unscaled,
)
from leeboard.invariants.proof.expansion import expanded
from leeboard.invariants.proof.functions import LARGEST, ROOT, Affine
from leeboard.invariants.proof.grouping import sorted_groups
from leeboard.invariants.proof.maxima import curved_members, past_function
from leeboard.invariants.proof.pointwise import Number, PointwiseBuilder, limits_of, part_of, pieces
from leeboard.numerics.rounding import FLOAT32_EPSILON, ROUNDINGS

# The most terms that one block may list.
MOST_TERMS = 2**27
_SUM_ERROR = ROUNDINGS * FLOAT32_EPSILON


class Strategy(NamedTuple):
    """Choices between forms of one function. Two graphs may agree under one and not another."""

    # A monotone function before a maximum is moved after it.
    commute: bool = True
    # A sum of sums is multiplied out.
    expand: bool = False
    # A softmax or a normalisation in fixed point is read as the real one, with its error.
    idealise: bool = False


class Builder(PointwiseBuilder):
    def __init__(self, lenient: bool, strategy: Strategy) -> None:
        super().__init__(lenient)
        self.strategy = strategy

    def input(self, size: int, datatype: Datatype | None) -> Tensor:
        low, high, step = (
            (datatype.min, datatype.max, datatype.step) if datatype else (-LARGEST, LARGEST, 0)
        )
        limits = _limits(low, high, min(step, 1))
        return self.add(Input(np.zeros(size, np.int32), np.zeros(1, np.intp), limits, step))

    def stacked(self, tensors: list[Tensor]) -> Tensor:
        """Tensors that broadcast, side by side on a new last axis."""
        ids = np.stack(np.broadcast_arrays(*(each.ids for each in tensors)), axis=-1)
        return Tensor(ids, tuple(dict.fromkeys(b for each in tensors for b in each.blocks)))

    def chosen(self, condition: Array, first: Tensor, second: Tensor) -> Tensor:
        both = self.stacked([first, second])
        return both.moved(np.where(condition, both.ids[..., 0], both.ids[..., 1]))

    def dot(self, terms: Tensor, filters: Array, rounded: float = 0) -> Tensor:
        """Terms [groups, places, n] by filters [groups, outputs, n]: [groups, places, outputs].

        `rounded` is the relative error that the filters have already.
        """
        (groups, places, count), outputs = terms.ids.shape, filters.shape[1]
        if filters.shape[::2] != (groups, count):
            raise ValueError(f"{count} terms meet {filters.shape[2]} weights")
        if terms.ids.size > MOST_TERMS or not np.isfinite(filters).all():
            raise UnreadError("is too large, or has a weight that is infinite or not a number")
        low, high, grid = limits_of(terms)
        weight = np.abs(filters).sum(axis=2, dtype=np.float64).ravel()
        mass = np.minimum(weight * max(-low, high), LARGEST)
        if grid and np.array_equal(filters, np.rint(filters)):
            grids = exact_grid(np.full(len(mass), grid), mass)
        elif grid and exact_grid(grid * grid_of(filters[0, 0]).min(), mass[0]):
            grids = exact_grid(grid * grid_of(filters).min(axis=2).ravel(), mass)
        else:
            grids = 0 * mass
        grids = grids * (grids.all() and not rounded)
        errors = [b.function for b in terms.blocks if isinstance(b, Scaled)]
        relative = (
            0 if grids.all() else _SUM_ERROR + max((e.relative.max() for e in errors), default=0)
        )
        relative += rounded
        slack = weight * max((each.slack.max() for each in errors), default=0)
        channel = np.arange(len(mass), dtype=np.int32).reshape(groups, 1, outputs)
        members = (np.arange(groups)[:, None] * places * outputs + np.arange(outputs)).ravel()
        block = Sums(
            np.broadcast_to(channel, (groups, places, outputs)).ravel(),
            members,
            Limits(-mass, mass, grids),
            np.ascontiguousarray(terms.ids),
            np.ascontiguousarray(filters),
            relative,
        )
        block.reads = terms.blocks
        if any(isinstance(unscaled(each), Sums) for each in terms.blocks):
            self.form.nested += 1
            block = expanded(self, block) if self.strategy.expand else block
        result = self.add(block, *block.reads)
        if relative:
            slack = slack[channel.repeat(places, 1).ravel()[block.members]]
            ones = np.ones(len(slack))
            inexact = Affine(ROOT, ones, 0 * ones, ones * _SUM_ERROR, slack)
            scaled = Scaled(block.channel, block.members, block.limits, block.ids, inexact)
            result = self.add(scaled, block)
        return result.reshape(groups, places, outputs)

    def total(self, rows: Tensor) -> Tensor:
        """The sum along the last axis."""
        kept, which = _ordered(rows)
        sums = self.dot(rows.moved(kept[None]), np.ones((1, 1, kept.shape[1])))
        return _placed(sums, which, rows)

    def sum(self, left: Tensor, right: Tensor) -> Tensor:
        both = self.stacked([left, right])
        return (
            self._join(np.add, left, right, both) or self._one_dot(left, right) or self.total(both)
        )

    def product(self, left: Tensor, right: Tensor) -> Tensor:
        both = self.stacked([left, right])
        if found := self._join(np.multiply, left, right, both):
            return found
        (*lefts, left_grid), (*rights, right_grid) = limits_of(left), limits_of(right)
        corners = np.clip(np.outer(lefts, rights), -LARGEST, LARGEST)
        grid = exact_grid(np.array(left_grid * right_grid), np.abs(corners).max())
        kept, which = _ordered(both)
        made = self.rows(
            both.moved(kept), 1, "product", (), _limits(corners.min(), corners.max(), grid)
        )
        return _placed(made if grid else self.affine(made, 1.0, soft=True), which, both)

    def larger(self, left: Tensor, right: Tensor) -> Tensor:
        both = self.stacked([left, right])
        return self._join(np.maximum, left, right, both) or self.maximum(both)

    def clamp(self, tensor: Tensor, least: Number, most: Number) -> Tensor:
        if members := curved_members(self, tensor):
            return self.maximum(self.clamp(members, *_on_members(least, most)))
        return super().clamp(tensor, least, most)

    def round(
        self,
        tensor: Tensor,
        rounding: Callable[[Array], Array],
        least: Number = -LARGEST,
        most: Number = LARGEST,
    ) -> Tensor:
        if members := curved_members(self, tensor):
            return self.maximum(self.round(members, rounding, *_on_members(least, most)))
        return super().round(tensor, rounding, least, most)

    def count(self, tensor: Tensor, thresholds: Array, axis: int = -1) -> Tensor:
        if members := curved_members(self, tensor):
            return self.maximum(self.count(members, thresholds, axis % tensor.ids.ndim))
        return super().count(tensor, thresholds, axis)

    def maximum(self, rows: Tensor) -> Tensor:
        """The largest along the last axis. An id of -1 is no element."""
        ids = rows.ids.reshape(-1, rows.ids.shape[-1])
        blocks = [block for block, _, _ in pieces(rows)]
        varying = [b for b in blocks if np.any(b.limits.low < b.limits.high)] or blocks
        floor = min(block.limits.low.min() for block in varying)
        idle = [b for b in blocks if b not in varying and b.limits.high.max() <= floor]
        present = ids >= 0
        for block in idle:
            present &= (ids < block.start) | (ids >= block.start + block.size)
        if present.any(axis=1).all():
            blocks = [block for block in blocks if block not in idle]
        elif not (present := ids >= 0).any(axis=1).all():
            raise UnreadError("has a window that lies wholly in its padding")
        ids = np.where(present, ids, ids[np.arange(len(ids)), present.argmax(axis=1), None])
        kept, which = _ordered(Tensor(ids, ()))
        windows = Tensor(kept, tuple(dict.fromkeys(blocks)))
        if (kept == kept[:, :1]).all():
            return _placed(windows.moved(kept[:, 0]), which, rows)
        made = past_function(self, windows, self.strategy.commute)
        if made is None:
            sign = np.ones(len(kept))
            made = self.rows(windows, 1, "maximum", (), _limits(*limits_of(windows)), sign)
        return _placed(made, which, rows)

    def ranks(self, rows: Tensor, count: int) -> Tensor:
        """The places of the `count` largest along the last axis, the first of equals first."""
        *outer, length = rows.ids.shape
        flat, block = rows.reshape(-1, length), rows.blocks[0]
        base = unscaled(block)
        is_softmax = isinstance(base, Rows) and base.key in (("softmax",), ("log softmax",))
        if len(rows.blocks) == 1 and is_softmax and isinstance(base, Rows) and _only_rises(block):
            # A softmax keeps the order within each of its rows.
            row, place = np.divmod(roots_of(block, flat.ids - block.start)[1], base.width)
            if (row == row[:, :1]).all():
                flat = Tensor(base.sources[row, place], base.reads)
        made = self.rows(flat, count, "ranks", (count,), _limits(0, length - 1, 1))
        return made.reshape(*outer, count)

    def rows(
        self,
        rows: Tensor,
        width: int,
        operation: Any,
        key: tuple[object, ...],
        limits: Limits | None = None,
        sign: Array | None = None,
    ) -> Tensor:
        """`width` elements for each row of a matrix."""
        channel, one = np.zeros(len(rows.ids) * width, np.int32), np.zeros(1, np.intp)
        limits = limits or _limits(-LARGEST, LARGEST, 0)
        sources = np.ascontiguousarray(rows.ids)
        return self.add(Rows(channel, one, limits, sources, operation, key, sign), *rows.blocks)

    def _one_dot(self, left: Tensor, right: Tensor) -> Tensor | None:
        """`x @ v + y @ w = [x, y] @ [v, w]`: a product may be split where its input is a Concat."""
        sums = [
            base for each in (left, right) if isinstance(base := unscaled(each.blocks[0]), Sums)
        ]
        if len(sums) < 2 or not (left.whole and right.whole) or left.ids.shape != right.ids.shape:
            return None
        if any(
            each.blocks[0].channel is not base.channel for each, base in zip((left, right), sums)
        ):
            return None
        places = [each.ids - each.blocks[0].start for each in (left, right)]
        shapes = {(*each.sources.shape[:2], each.filters.shape[1]) for each in sums}
        if len(shapes) > 1 or not np.array_equal(places[0], places[1]):
            return None
        parts = [
            part_of(t.blocks[0], None, b.members, b.channel) for t, b in zip((left, right), sums)
        ]
        outers = [each.outer for each in parts]
        filters = [
            b.filters * f.scale.reshape(*b.filters.shape[:2], 1) for b, f in zip(sums, outers)
        ]
        reads = tuple(dict.fromkeys(block for each in sums for block in each.reads))
        terms = Tensor(np.concatenate([each.sources for each in sums], axis=2), reads)
        made = self.dot(
            terms, np.concatenate(filters, axis=2), max(f.relative.max() for f in outers)
        )
        for each in outers:
            made = self.affine(made, 1.0, each.bias.reshape(len(terms.ids), 1, -1))
        if slack := sum(each.slack.max() for each in outers):
            made = self.blurred(made, 0, slack)
        return made._replace(ids=made.ids.ravel().take(places[0]))

    def _join(
        self, operation: np.ufunc, left: Tensor, right: Tensor, both: Tensor
    ) -> Tensor | None:
        return self.joined(operation, left.moved(both.ids[..., 0]), right.moved(both.ids[..., 1]))


def _on_members(*constants: Number) -> list[Array]:
    return [np.asarray(each)[..., None] for each in constants]


def _only_rises(block: Block) -> bool:
    """Whether the block is its source, or that under one positive scale and one bias."""
    if not isinstance(block, Scaled):
        return True
    return len(block.members) == 1 and bool(block.function.scale[0] > 0)


def _ordered(rows: Tensor) -> tuple[Array, Array]:
    """The distinct rows, in an order that does not depend on the layout, and which each one is."""
    matrix = rows.ids.reshape(-1, rows.ids.shape[-1])
    if matrix.size > MOST_TERMS:
        raise UnreadError("is too large")
    kept, which = sorted_groups(matrix[:, 0])
    if len(kept) < len(matrix):
        kept, which = sorted_groups(*matrix.T)
    return matrix[kept], which


def _placed(made: Tensor, which: Array, rows: Tensor) -> Tensor:
    ids = made.ids.ravel()[which].reshape(rows.ids.shape[:-1])
    return Tensor(ids, made.blocks, made.whole and ids.size == made.ids.size)


def _limits(low: Any, high: Any, grid: Any) -> Limits:
    return Limits(*(np.array([each], np.float64) for each in (low, high, grid)))
