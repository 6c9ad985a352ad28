"""Multiplying out a sum of sums, for graphs that group the same terms in different ways."""

from dataclasses import replace

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.invariants.proof.blocks import Scaled, Sums, Tensor, unscaled
from leeboard.invariants.proof.numbers import NOISE
from leeboard.invariants.proof.pointwise import PointwiseBuilder, pieces

_MOST_EXPANDED = 2**23


def expanded(build: PointwiseBuilder, block: Sums) -> Sums:
    """The block with each term that is itself a sum multiplied out, if that is small enough."""
    groups, places, count = block.sources.shape
    outputs, inner = block.filters.shape[1], [unscaled(each) for each in block.reads]
    depth = 1 + max(each.sources.shape[2] for each in inner if isinstance(each, Sums))
    if block.size * count * depth > _MOST_EXPANDED:
        return block
    flat = block.sources.ravel()
    ids, weights = np.zeros((flat.size, depth), np.int32), np.zeros((flat.size, depth))
    ids[:, 0], weights[:, 0] = flat, 1
    one, reads, relative = build.constant(np.ones(1)), [], block.relative
    for read, where, local in pieces(Tensor(flat, block.reads)):
        if not isinstance(base := unscaled(read), Sums):
            reads.append(read)
            continue
        scale, bias = np.ones(len(local)), np.zeros(len(local))
        if isinstance(read, Scaled):
            scale, bias = (
                e[read.channel[local]] for e in (read.function.scale, read.function.bias)
            )
            local = read.sources[local] - base.start
        length = base.sources.shape[2]
        ids[where, 0], weights[where, 0] = one.ids[0], bias
        ids[where, 1 : length + 1] = base.sources.reshape(-1, length)[
            local // base.filters.shape[1]
        ]
        weights[where, 1 : length + 1] = (
            base.filters.reshape(-1, length)[base.channel[local]] * scale[:, None]
        )
        reads += base.reads
        relative += base.relative
    shape = (groups, places, outputs, count, depth)
    ids = np.broadcast_to(ids.reshape(groups, places, 1, count, depth), shape)
    weights = weights.reshape(groups, places, 1, count, depth) * block.filters[:, None, :, :, None]
    ids, weights = _merged(ids.reshape(block.size, -1), weights.reshape(block.size, -1))
    every = np.arange(block.size, dtype=np.int32)
    return replace(
        block,
        channel=every,
        members=every,
        limits=block.limits.take(block.channel),
        sources=ids[:, None],
        filters=weights[:, None],
        relative=relative,
        reads=(*reads, *one.blocks, *build.zero.blocks),
    )


def _merged(ids: Array, weights: Array) -> tuple[Array, Array]:
    """Rows of terms in which no element comes twice."""
    order = np.argsort(ids, axis=1, kind="stable")
    ids, weights = (np.take_along_axis(each, order, axis=1) for each in (ids, weights))
    place = np.cumsum(np.diff(ids, axis=1, prepend=-1) != 0, axis=1) - 1
    width = int(place.max()) + 1
    place = (place + np.arange(len(ids))[:, None] * width).ravel()
    merged = np.zeros(len(ids) * width, np.int32)
    merged[place] = ids.ravel()
    sums, sizes = (np.bincount(place, e.ravel(), len(merged)) for e in (weights, np.abs(weights)))
    # Thirds that cancel leave a trace in float64.
    sums[np.abs(sums) <= NOISE * sizes] = 0
    return merged.reshape(-1, width), sums.reshape(-1, width)
