"""A product that reads a Concat of unlike scales, as a sum of one product for each part."""

from itertools import pairwise

import numpy as np
import onnx_ir as ir

from leeboard.graph.datatypes import common_datatype
from leeboard.graph.dtypes import Array
from leeboard.graph.from_ir import frozen_node
from leeboard.graph.ir_values import input_of, static_shape
from leeboard.ops.catalogue import has, kind
from leeboard.ops.traits import Trait
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.integers import (
    integer_op,
    is_integer_stream,
    is_move,
    known_datatype,
    scale_and_shift,
)
from leeboard.passes.streamline.slices_to_split import split

# Multipliers up to this cost less in the weights than a second matrix unit does.
_SMALL_MULTIPLIER = 4
_MOST_PARTS = 16
_KEEPS_CHANNELS = Trait.MAXIMUM | Trait.TOTALS | Trait.PADS | Trait.MONOTONE


def product_by_parts(
    rewriter: Rewriter, node: ir.Node, source: ir.Value, weights: Array, multipliers: Array
) -> ir.Value | None:
    """`x @ (w*m) = sum((x_i @ w_i) * m_i)`, over the runs of channels that have one multiplier.

    `weights` are `w*m`. None if that would not pay.
    """
    period = _period(multipliers)
    order = np.arange(len(multipliers)).reshape(-1, period).T.ravel()
    multipliers = multipliers[order]
    ends = [0, *(np.flatnonzero(np.diff(multipliers)) + 1).tolist(), len(multipliers)]
    if not 2 < len(ends) <= _MOST_PARTS + 1 or np.abs(multipliers).max() <= _SMALL_MULTIPLIER:
        return None
    is_conv = node.op_type == "Conv"
    if node.attributes.get_int("group", 1) > 1 or not _follows_concat(source):
        return None
    axis = 1 if is_conv else len(static_shape(source) or ()) - 1
    if period > 1:
        source, weights = _dealt(rewriter, source, axis, period), weights.take(order, int(is_conv))
    if (parts := _parts(rewriter, source, axis, ends)) is None:
        return None
    sums: dict[float, ir.Value] = {}

    def plus(total: ir.Value | None, term: ir.Value) -> ir.Value:
        return term if total is None else integer_op(rewriter, "Add", [total, term])

    for part, (start, end) in zip(parts, pairwise(ends)):
        multiplier = float(multipliers[start])
        own = weights.take(range(start, end), int(is_conv)) / (multiplier or 1)
        product = integer_op(rewriter, node.op_type, [part, own], frozen_node(node).attrs)
        sums[multiplier] = plus(sums.get(multiplier), product)
    total = None
    for multiplier, term in sums.items():
        total = plus(total, scale_and_shift(rewriter, term, np.array(multiplier), np.zeros(())))
    return total


def _period(multipliers: Array) -> int:
    """After how many channels the multipliers repeat, if a shuffle has interleaved their runs."""
    count, runs = len(multipliers), np.count_nonzero(np.diff(multipliers)) + 1
    periods = (n for n in range(2, runs // 2 + 1) if count % n == 0)
    return next((n for n in periods if np.array_equal(multipliers[n:], multipliers[:-n])), 1)


def _dealt(rewriter: Rewriter, value: ir.Value, axis: int, period: int) -> ir.Value:
    """Every `period`th channel from the first on, then from the second on, and so on."""
    shape, datatype = static_shape(value) or (), known_datatype(value)
    split_shape = np.array([*shape[:axis], shape[axis] // period, period, *shape[axis + 1 :]])
    perm = [*range(axis), axis + 1, axis, *range(axis + 2, len(split_shape))]
    steps = [rewriter.apply("Reshape", value, split_shape)]
    steps.append(rewriter.apply("Transpose", steps[-1], perm=perm))
    steps.append(rewriter.apply("Reshape", steps[-1], np.array(shape)))
    for step in steps:
        rewriter.annotate(step, datatype=datatype)
    return steps[-1]


def _follows_concat(value: ir.Value) -> bool:
    while (node := value.producer()) is not None and (is_move(node) or has(node, _KEEPS_CHANNELS)):
        value = input_of(node, 0)
    return kind(node) == "Concat"


def _parts(
    rewriter: Rewriter, source: ir.Value, axis: int, ends: list[int]
) -> list[ir.Value] | None:
    """The channels between each two `ends`: what was joined, or else the source split anew."""
    shape, node = static_shape(source) or (), source.producer()
    joined, axis_before = source, axis
    if node is not None and has(node, Trait.RESHAPES) and len(shape) == 2 and shape[0] == 1:
        joined, axis_before = input_of(node, 0), 1
    pieces, before = _pieces(joined, axis_before), static_shape(joined) or ()
    if len(before) < 2 or (joined is not source and before[0] != 1):
        return None
    per_channel = shape[axis] // before[axis_before]
    sizes = [(static_shape(piece) or ())[axis_before] * per_channel for piece in pieces]
    cuts = np.cumsum([0, *sizes]).tolist()
    if not set(ends) <= set(cuts):
        # The channels of a flattened image are not runs of its stream.
        if per_channel > 1:
            return None
        parts = list(split(rewriter, source, np.diff(ends).tolist(), axis).outputs)
        for part in parts:
            rewriter.annotate(part, datatype=known_datatype(source))
        return parts
    parts = []
    for start, end in pairwise(map(cuts.index, ends)):
        datatype = common_datatype(list(map(known_datatype, pieces[start:end])))
        part = pieces[start]
        if end - start > 1:
            part = integer_op(
                rewriter, "Concat", pieces[start:end], {"axis": axis_before}, datatype
            )
        if joined is not source:
            part = rewriter.apply("Flatten", part)
            rewriter.annotate(part, datatype=datatype)
        parts.append(part)
    return parts


def _pieces(value: ir.Value, axis: int) -> list[ir.Value]:
    node, rank = value.producer(), len(static_shape(value) or (1,))
    if node is None or kind(node) != "Concat" or node.attributes.get_int("axis", 1) % rank != axis:
        return [value]
    parts = list(filter(None, node.inputs))
    if not all(map(is_integer_stream, parts)):
        return [value]
    return [piece for part in parts for piece in _pieces(part, axis)]
