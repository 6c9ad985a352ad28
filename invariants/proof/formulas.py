"""Comparing two functions by their formulas, which settles those with too many values to try."""

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.invariants.proof.functions import (
    LARGEST,
    Affine,
    Clamp,
    Count,
    Function,
    Join,
    Lookup,
    Round,
    Smooth,
    Unary,
)
from leeboard.invariants.proof.numbers import NOISE

# For each channel: whether the second function is `a * first + b`, then `a` and `b`.
Relation = tuple[Array, Array, Array]


def same_formula(first: Function, second: Function, roots: tuple[Array, Array]) -> Relation:
    """The second's root is `a * the first's root + b`, with `a` and `b` given as `roots`."""
    ones = np.ones(len(roots[0]))
    if type(first) is not type(second):
        return ones < 0, ones, 0 * ones
    if isinstance(first, Join) and isinstance(second, Join):
        return _joined(first, second, roots)
    if not (isinstance(first, Unary) and isinstance(second, Unary)):
        return ones > 0, roots[0].copy(), roots[1].copy()
    if isinstance(first, Affine) and isinstance(second, Affine):
        holds, a, b = same_formula(first.argument, second.argument, roots)
        scale = second.scale * a / first.scale
        offset = second.scale * b + second.bias - scale * first.bias
        return holds & np.isfinite(scale) & (scale != 0), scale, offset
    assert isinstance(first.argument, Affine) and isinstance(second.argument, Affine)
    holds, a, b = same_formula(first.argument, second.argument, roots)
    relative, slack = _tolerances(first.argument, second.argument, a)
    if type(first) is Clamp and type(second) is Clamp:
        return _clamped(first, second, (holds, a, b), relative, slack)
    holds &= (np.abs(a - 1) <= relative) & (np.abs(b) <= slack)
    return holds & _same_constants(first, second), ones, 0 * ones


def _tolerances(first: Affine, second: Affine, scale: Array) -> tuple[Array, Array]:
    relative = first.relative + second.relative + NOISE
    slack = second.slack + np.abs(scale) * first.slack
    return relative, slack + relative * np.abs(second.bias)


def _same_constants(first: Function, second: Function) -> Array:
    if isinstance(first, Round) and isinstance(second, Round):
        limits = (first.least == second.least) & (first.most == second.most)
        return np.asarray(limits & (first.rounding is second.rounding))
    if isinstance(first, Count) and isinstance(second, Count):
        tables = first.table.values, second.table.values
        if tables[0].shape[1] != tables[1].shape[1]:
            return np.array(False)
        rows, which = np.unique(first.row * len(tables[1]) + second.row, return_inverse=True)
        mine, theirs = np.divmod(rows, len(tables[1]))
        return np.asarray((tables[0][mine] == tables[1][theirs]).all(axis=1)[which])
    if isinstance(first, Lookup) and isinstance(second, Lookup):
        return np.array(np.array_equal(first.entries.values, second.entries.values))
    if isinstance(first, Smooth) and isinstance(second, Smooth):
        return np.asarray((first.operand == second.operand) & (first.node == second.node))
    return np.array(False)


def _clamped(
    first: Clamp, second: Clamp, inner: Relation, relative: Array, slack: Array
) -> Relation:
    holds, a, b = inner
    ends = np.where(a > 0, first.least, first.most), np.where(a > 0, first.most, first.least)
    for mine, theirs in zip(ends, (second.least, second.most)):
        bounded = np.abs(theirs) < LARGEST
        close = np.abs(a * mine + b - theirs) <= slack + relative * np.abs(theirs)
        holds = holds & (bounded == (np.abs(mine) < LARGEST)) & (close | ~bounded)
        # At a limit the result is not rounded, so the offset is read off there.
        b = np.where(bounded, theirs - a * mine, b)
    return holds, a, b


def _joined(first: Join, second: Join, roots: tuple[Array, Array]) -> Relation:
    if first.operation is not second.operation:
        return same_formula(first, first.left, roots)
    found = [
        _in_order(first, left, right, roots)
        for left, right in ((second.left, second.right), (second.right, second.left))
    ]
    return max(found, key=lambda relation: int(relation[0].sum()))


def _in_order(first: Join, left: Function, right: Function, roots: tuple[Array, Array]) -> Relation:
    sides = []
    for mine, theirs in ((first.left, left), (first.right, right)):
        assert isinstance(mine, Affine) and isinstance(theirs, Affine)
        holds, a, b = same_formula(mine, theirs, roots)
        sides.append((holds, a, b, *_tolerances(mine, theirs, a)))
    holds, a, b, relative, slack = map(np.array, zip(*sides))
    if first.operation is np.multiply:
        return np.asarray((holds & (np.abs(b) <= slack)).all(axis=0)), a.prod(axis=0), 0 * b[0]
    holds = holds.all(axis=0) & (np.abs(a[0] - a[1]) <= relative.sum(axis=0) * np.abs(a[0]))
    if first.operation is np.add:
        return holds, a[0], b.sum(axis=0)
    return holds & (a[0] > 0) & (np.abs(b[0] - b[1]) <= slack.sum(axis=0)), a[0], b[0]
