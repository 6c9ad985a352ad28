"""Adding elementwise operations to a form. A chain of them becomes one function of its root."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenNode
from leeboard.invariants.proof.blocks import (
    Block,
    Constants,
    Form,
    Limits,
    Mapped,
    Scaled,
    Tensor,
    UnreadError,
    exact_grid,
    grid_of,
    roots_of,
)
from leeboard.invariants.proof.functions import (
    LARGEST,
    ROOT,
    Affine,
    Clamp,
    Count,
    Function,
    Join,
    Mode,
    Round,
    Table,
)
from leeboard.invariants.proof.grouping import sorted_groups
from leeboard.numerics.rounding import FLOAT32_EPSILON

Number = Array | float


class Part(NamedTuple):
    """Elements of one block, as `outer` of the elements `sources` of a `base` that is not scaled.

    They are sorted into new channels. `base_channel`, and the other arrays, are by those.
    """

    base: Block
    sources: Array
    channel: Array
    base_channel: Array
    outer: Affine
    limits: Limits
    # An element of each channel.
    members: Array

    def rooted(self) -> tuple[Block, Array, Affine]:
        """The same elements as a function of elements that are not mapped either."""
        if not isinstance(self.base, Mapped):
            return self.base, self.sources, self.outer
        inner = self.base.function.take(self.base_channel)
        roots = self.base.sources.take(self.sources - self.base.start)
        return self.base.reads[0], roots, replace(self.outer, argument=inner)


def part_of(block: Block, elements: Array | None, members: Array, channel: Array) -> Part:
    """Some elements of a block, or all, in new channels, of which `members` has one each."""
    one = members if elements is None else elements[members]
    old, chosen = block.channel[one], slice(None) if elements is None else elements
    if isinstance(block, Scaled):
        base, sources, outer = block.reads[0], block.sources[chosen], block.function.take(old)
    else:
        zeros = np.zeros(len(old))
        base, sources, outer = (
            block,
            block.ids[chosen],
            Affine(ROOT, zeros + 1, zeros, zeros, zeros),
        )
    base_channel = base.channel[sources[members] - base.start]
    return Part(base, sources, channel, base_channel, outer, block.limits.take(old), members)


class PointwiseBuilder:
    """`node` is the node being read. If `lenient`, a value on a boundary is always a tie."""

    def __init__(self, lenient: bool) -> None:
        self.form, self.lenient = Form(), lenient
        self.node: FrozenNode | None = None
        self.zero = self.constant(np.zeros(1))

    def add(self, block: Block, *reads: Block) -> Tensor:
        block.node, block.reads = self.node, tuple(dict.fromkeys(reads))
        return self.form.add(block)

    def constant(self, values: Array) -> Tensor:
        distinct, which = np.unique(_finite(values), return_inverse=True)
        limits = Limits(distinct, distinct, grid_of(distinct))
        every = np.arange(len(distinct))
        added = self.add(Constants(every, every, limits))
        return added.moved(added.ids[which].reshape(values.shape))

    def affine(
        self,
        tensor: Tensor,
        scale: Number,
        bias: Number = 0.0,
        roundings: float = 1,
        soft: bool = False,
    ) -> Tensor:
        """`tensor * scale + bias`, which takes so many roundings if it is not exact.

        If `soft`, it is not exact even then.
        """
        scale, bias = _finite(scale), _finite(bias)
        if not soft and scale.size == bias.size == 1 and (scale.item(), bias.item()) == (1, 0):
            shape = np.broadcast_shapes(tensor.ids.shape, scale.shape, bias.shape)
            return tensor.reshape(*shape)

        def make(part: Part, scale: Array, bias: Array) -> Tensor:
            old, (low, high, grid) = part.outer, part.limits
            low, high = np.sort([low * scale, high * scale], axis=0)
            magnitude = part.limits.magnitude * np.abs(scale) + np.abs(bias)
            grid = exact_grid(np.minimum(grid * grid_of(scale), grid_of(bias)), magnitude)
            rounds = ((grid == 0) & ((np.abs(scale) != 1) | (bias != 0))) | soft
            error = rounds * roundings * FLOAT32_EPSILON
            shifted = old.bias * scale
            slack = old.slack * np.abs(scale) + error * (np.abs(shifted) + np.abs(bias))
            function = Affine(ROOT, old.scale * scale, shifted + bias, old.relative + error, slack)
            low, high = np.clip([low + bias, high + bias], -LARGEST, LARGEST)
            limits = Limits(low, high, grid * (not soft))
            return self.add(
                Scaled(part.channel, part.members, limits, part.sources, function), part.base
            )

        return self.each_part(tensor, [scale, bias], make)

    def blurred(self, tensor: Tensor, relative: float, slack: float) -> Tensor:
        """The same values, which rounding may move by `|x| * relative + slack`."""

        def make(part: Part) -> Tensor:
            old, limits = part.outer, part.limits._replace(grid=0 * part.limits.grid)
            function = replace(old, relative=old.relative + relative, slack=old.slack + slack)
            return self.add(
                Scaled(part.channel, part.members, limits, part.sources, function), part.base
            )

        return self.each_part(tensor, [], make)

    def mapped(
        self,
        tensor: Tensor,
        constants: Sequence[Array],
        function: Callable[..., Function],
        grid: Callable[..., Number],
    ) -> Tensor:
        """`function(argument, *constants)`, on the grid `grid(argument's grid, *constants)`."""

        def make(part: Part, *own: Array) -> Tensor:
            root, sources, argument = part.rooted()
            made = function(argument, *own)
            return self._mapped(root, sources, part, made, grid(part.limits.grid, *own))

        return self.each_part(tensor, constants, make)

    def clamp(self, tensor: Tensor, least: Number, most: Number) -> Tensor:
        ends = [np.clip(np.asarray(each, np.float64), -LARGEST, LARGEST) for each in (least, most)]
        low, high, _ = limits_of(tensor)
        if ends[0].size == ends[1].size == 1 and ends[0] <= low and ends[1] >= high:
            return tensor.reshape(*np.broadcast_shapes(tensor.ids.shape, *(e.shape for e in ends)))

        def grid(grid: Array, least: Array, most: Array) -> Array:
            return np.asarray(np.minimum.reduce([grid, grid_of(least), grid_of(most)]))

        return self.mapped(tensor, [_finite(each) for each in ends], _clamp, grid)

    def round(
        self,
        tensor: Tensor,
        rounding: Callable[[Array], Array],
        least: Number = -LARGEST,
        most: Number = LARGEST,
    ) -> Tensor:
        ends = [_finite(least), _finite(most)]
        if limits_of(tensor)[2] >= 1 and not any(np.any(each % 1) for each in ends):
            return self.clamp(tensor, least, most)
        if self.lenient:
            tensor = self.affine(tensor, 1.0, soft=True)
        return self.mapped(tensor, ends, partial(_round, rounding=rounding), lambda *_: 1.0)

    def count(self, tensor: Tensor, thresholds: Array, axis: int = -1) -> Tensor:
        """How many thresholds each element reaches. They have a row for each place on `axis`."""
        if not thresholds.size:
            return self.affine(tensor, 0.0)
        if self.lenient and limits_of(tensor)[2] < 1:
            tensor = self.affine(tensor, 1.0, soft=True)
        table = Table(np.sort(np.where(np.isnan(thresholds), np.inf, thresholds).astype(float)))
        rank = tensor.ids.ndim
        rows = np.arange(len(thresholds)).reshape(-1, *[1] * (rank - 1 - axis % rank))
        return self.mapped(tensor, [rows], lambda of, row: Count(of, table, row), lambda *_: 1.0)

    def is_bipolar(self, tensor: Tensor) -> bool:
        """Whether every element is -1 or +1."""
        return all(
            isinstance(block, Scaled)
            and np.all(np.abs(block.function.scale) == 2)
            and block.reads[0].limits.grid.min() >= 1
            and np.all((np.abs(block.limits.low) == 1) & (np.abs(block.limits.high) == 1))
            for block in tensor.blocks
        )

    def joined(self, operation: np.ufunc, left: Tensor, right: Tensor) -> Tensor | None:
        """`operation` of two tensors of one shape, if they are functions of the same roots."""
        if _root_blocks(left) != _root_blocks(right) or (_roots(left) != _roots(right)).any():
            return None
        ids, blocks = np.empty(left.ids.size, np.int32), list[Block]()
        for first, where, mine in pieces(left):
            for second, inner, theirs in pieces(right.moved(right.ids.ravel()[where])):
                own = mine[inner]
                kept, which = sorted_groups(own, theirs)
                pair = (first, own[kept]), (second, theirs[kept])
                heads, channel = sorted_groups(*(block.channel[local] for block, local in pair))
                parts = [part_of(block, local, heads, channel) for block, local in pair]
                made = self._joined(operation, *parts)
                ids[np.arange(len(ids))[where][inner]] = made.ids[which]
                blocks += made.blocks
        result = Tensor(ids.reshape(left.ids.shape), tuple(blocks))
        is_exact = operation is np.maximum or limits_of(result)[2] > 0
        return result if is_exact else self.affine(result, 1.0, soft=True)

    def each_part(
        self, tensor: Tensor, constants: Sequence[Array], make: Callable[..., Tensor]
    ) -> Tensor:
        """`make(part, *constants by channel)` for each block's elements, in their places."""
        spread = np.broadcast_arrays(*constants, np.zeros(()))
        shape, flat = (
            np.broadcast_shapes(tensor.ids.shape, spread[0].shape),
            [e.ravel() for e in spread],
        )
        if shape != tensor.ids.shape:
            tensor = tensor.moved(np.broadcast_to(tensor.ids, shape))
        heads, choice = sorted_groups(*(np.unique(each, return_inverse=True)[1] for each in flat))
        choices = np.broadcast_to(choice.astype(np.int32).reshape(spread[0].shape), shape)
        if tensor.whole:
            block, chosen = tensor.blocks[0], np.zeros(len(tensor.blocks[0].limits.low), np.intp)
            if len(heads) == 1 or _follows_channels(tensor, choices, chosen):
                part = part_of(block, None, block.members, block.channel)
                made = make(part, *(each[heads[chosen]] for each in flat[:-1]))
                return made._replace(ids=tensor.ids + np.int32(made.blocks[0].start - block.start))
        ids, blocks = np.empty(tensor.ids.size, np.int32), list[Block]()
        for block, where, local in pieces(tensor):
            choice = choices.ravel()[where]
            kept, which = sorted_groups(local, choice)
            local, choice = local[kept], choice[kept]
            one, channel = sorted_groups(block.channel[local], choice)
            part = part_of(block, local, one, channel)
            made = make(part, *(each[heads[choice[one]]] for each in flat[:-1]))
            ids[where] = made.ids[which]
            blocks += made.blocks
        return Tensor(
            ids.reshape(shape), tuple(blocks), len(blocks) == 1 and blocks[0].size == ids.size
        )

    def _joined(self, operation: np.ufunc, left: Part, right: Part) -> Tensor:
        corners = [operation(a, b) for a in left.limits[:2] for b in right.limits[:2]]
        grids = left.limits.grid, right.limits.grid
        grid = np.multiply(*grids) if operation is np.multiply else np.minimum(*grids)
        grid = exact_grid(grid, np.abs(corners).max(axis=0))
        if operation is np.add and np.array_equal(left.sources, right.sources):
            a, b = left.outer, right.outer
            scale, error = (
                a.scale + b.scale,
                np.abs(a.scale) * a.relative + np.abs(b.scale) * b.relative,
            )
            relative = np.where(scale, error / np.abs(scale), 0)
            function = Affine(ROOT, scale, a.bias + b.bias, relative, a.slack + b.slack)
            limits = Limits(np.min(corners, axis=0), np.max(corners, axis=0), grid)
            return self.add(
                Scaled(left.channel, left.members, limits, left.sources, function), left.base
            )
        (root, sources, first), second = left.rooted(), right.rooted()[2]
        return self._mapped(root, sources, left, Join(operation, first, second), grid)

    def _mapped(
        self, root: Block, sources: Array, part: Part, function: Function, grid: Number
    ) -> Tensor:
        low, high, _ = root.limits.take(root.channel[sources[part.members] - root.start])
        low, high = function.bounds(low[:, None], high[:, None], Mode.RANGE)
        ends = (np.nan_to_num(end[:, 0], nan=far) for end, far in ((low, -np.inf), (high, np.inf)))
        low, high = np.clip(list(ends), -LARGEST, LARGEST)
        limits = Limits(low, high, np.broadcast_to(grid, low.shape))
        return self.add(Mapped(part.channel, part.members, limits, sources, function), root)


def pieces(tensor: Tensor) -> Iterator[tuple[Block, Array | slice, Array]]:
    """Each block that has elements in the tensor, their flat places, and their places in it."""
    ids = tensor.ids.ravel()
    for block in tensor.blocks:
        local = ids - block.start
        if len(tensor.blocks) == 1:
            yield block, slice(None), local
        elif (where := np.flatnonzero((local >= 0) & (local < block.size))).size:
            yield block, where, local[where]


def limits_of(tensor: Tensor) -> tuple[float, float, float]:
    """The least and the greatest value, and the grid, of all the tensor's blocks."""
    low, high, grid = map(np.concatenate, zip(*(block.limits for block in tensor.blocks)))
    return float(low.min()), float(high.max()), float(grid.min())


def _follows_channels(tensor: Tensor, choices: Array, chosen: Array) -> bool:
    """Whether the elements of each channel have one choice. It is then written to `chosen`."""
    # In the order that the ids have in memory, which is mostly that of their block.
    axes = np.argsort(tensor.ids.strides)[::-1]
    block, choices = tensor.blocks[0], choices.transpose(axes).ravel()
    channels = block.channel.take(tensor.ids.transpose(axes).ravel() - block.start)
    chosen[channels] = choices
    return np.array_equal(chosen.take(channels), choices)


def _round(
    argument: Affine, least: Array, most: Array, rounding: Callable[[Array], Array]
) -> Round:
    """A Relu before a quantiser only raises its lower limit, so that all have one formula."""
    clamp, scale = argument.argument, argument.scale
    if type(clamp) is Clamp and isinstance(inner := clamp.argument, Affine):
        is_relu = not clamp.least.any() and np.all((clamp.most == LARGEST) & (scale > 0))
        if is_relu and not np.any(argument.bias % 1):
            least = np.minimum(np.maximum(least, argument.bias), most)
            slack = (inner.slack + argument.relative * np.abs(inner.bias)) * scale + argument.slack
            relative, bias = inner.relative + argument.relative, inner.bias * scale + argument.bias
            argument = Affine(inner.argument, inner.scale * scale, bias, relative, slack)
    return Round(argument, least, most, rounding)


def _clamp(argument: Affine, least: Array, most: Array) -> Function:
    inner = argument.argument
    if type(inner) is Clamp and np.all(argument.scale == 1) and not argument.bias.any():
        ends = (np.minimum(np.maximum(end, least), most) for end in (inner.least, inner.most))
        return Clamp(inner.argument, *ends)
    return Clamp(argument, least, most)


def _root_blocks(tensor: Tensor) -> set[Block]:
    return {roots_of(block, np.zeros(0, np.intp))[0] for block in tensor.blocks}


def _roots(tensor: Tensor) -> Array:
    roots = tensor.ids.ravel().copy()
    for block, where, local in pieces(tensor):
        root, places = roots_of(block, local)
        roots[where] = places + root.start
    return roots


def _finite(values: Number) -> Array:
    array = np.asarray(values, np.float64)
    if not np.isfinite(array).all():
        raise UnreadError("has a constant that is infinite or not a number, or divides by zero")
    return array
