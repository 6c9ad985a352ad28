"""Ops that move, repeat and pad elements. They are run on the elements' ids."""

from fractions import Fraction

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.invariants.proof.blocks import Tensor, UnreadError
from leeboard.invariants.proof.reader import Site, reads
from leeboard.numerics.rounding import FLOAT32_EPSILON, ROUNDINGS
from leeboard.ops.catalogue import has
from leeboard.ops.finn.base import MovingOp
from leeboard.ops.finn.retired import StreamingMaxPool
from leeboard.ops.own.interpolate import InterpolatingOp
from leeboard.ops.qonnx.im2col import Im2Col
from leeboard.ops.traits import Trait

# The most input pixels that one pixel of a linear Resize reads, along one axis.
_NEIGHBOURS = 2


@reads(Trait.COPIES)
def _copy(site: Site) -> list[Tensor]:
    return [site.tensor()] * len(site.node.outputs)


@reads("Transpose")
def _transpose(site: Site) -> Tensor:
    return site.tensor().transpose(*site.attrs.get("perm", ()))


@reads(Trait.SELECTS)
def _select(site: Site) -> list[Tensor]:
    data, results = site.tensor(), site.moved(site.node, [0])
    return [each._replace(whole=data.whole and has(site.node, Trait.REORDERS)) for each in results]


@reads("Concat")
def _concat(site: Site) -> list[Tensor]:
    filled = [
        at for at, each in enumerate(site.operands) if not isinstance(each, np.ndarray) or each.size
    ]
    return site.moved(site.node, filled)


@reads("Pad")
def _pad(site: Site) -> list[Tensor]:
    attrs = {key: value for key, value in site.attrs.items() if key != "value"}
    return site.moved(
        site.node._replace(attrs=attrs), [0], site.constant(2, site.attrs.get("value", 0))
    )


@reads(Im2Col)
def _im2col(site: Site) -> list[Tensor]:
    data, fill = site.tensor(), np.array(site.op.pad_value)
    pad = site.build.constant(fill) if fill else site.build.zero
    (ids,) = site.op.with_attrs(pad_value=pad.ids.item()).execute([data.ids])
    return [Tensor(ids, data.blocks + pad.blocks * any(site.op.pads))]


@reads(MovingOp)
def _layer(site: Site) -> list[Tensor]:
    tensors = [site.tensor(slot) for slot in site.op.in_slots]
    if len(tensors) != len(site.operands):
        raise UnreadError("has constants that the prover does not model")
    blocks = tuple(dict.fromkeys(block for each in tensors for block in each.blocks))
    if has(site.node, Trait.COPIES):
        return tensors * len(site.op.out_streams)
    results = site.op.compute([each.ids for each in tensors])
    return [Tensor(ids, blocks + (() if ids.all() else site.build.zero.blocks)) for ids in results]


@reads(StreamingMaxPool)
def _tiles(site: Site) -> Tensor:
    op, data = site.op, site.tensor()
    rows, columns = (
        np.minimum(np.arange(count * taps), size - 1).reshape(count, taps)
        for count, taps, size in zip(op.out_image, op.kernel, op.image)
    )
    windows = data.ids[0][rows[:, None, :, None], columns[None, :, None, :]]
    return site.build.maximum(
        data.moved(windows.reshape(*op.out_image, -1, op.channels).swapaxes(2, 3))
    )


@reads(Trait.RESIZES)
def _resize(site: Site) -> Tensor:
    if site.attrs.get("extrapolation_value") or site.attrs.get("antialias"):
        raise UnreadError("extrapolates or filters")
    if site.attrs.get("mode", "nearest") == "nearest":
        return site.moved(site.node, [0])[0]
    if site.attrs["mode"] not in ("linear", "bilinear"):
        raise UnreadError(f"interpolates with mode={site.attrs['mode']}")
    return _interpolated(site)


@reads(InterpolatingOp)
def _along_an_axis(site: Site) -> Tensor:
    data, axis = site.tensor(), site.op.axis
    sources, weights = site.op.neighbours(data.ids.shape[axis])
    lines = np.moveaxis(data.ids, axis, 0)
    terms = lines.reshape(len(lines), -1)[sources].transpose(1, 2, 0)
    sums = site.build.dot(data.moved(terms), weights.T[:, None].astype(float))
    return sums._replace(ids=np.moveaxis(sums.ids.reshape(-1, *lines.shape[1:]), 0, axis))


def _interpolated(site: Site) -> Tensor:
    """Each output reads one pixel of each parity, so a run for each parity finds its weights."""
    data = site.tensor()
    shape = data.ids.shape
    axes = [
        axis for axis, size in enumerate(site.run(np.zeros(shape)).shape) if size != shape[axis]
    ]
    places = np.indices(shape)
    sources, weights = [], []
    for parity in np.ndindex(*[_NEIGHBOURS] * len(axes)):
        chosen = np.all([places[axis] % _NEIGHBOURS == each for axis, each in zip(axes, parity)], 0)
        weight = site.run(chosen * np.ones(shape))
        at: list[Array] = [*np.indices(weight.shape, sparse=True)]
        for axis in axes:
            found = site.run(chosen * places[axis]) / np.where(weight, weight, 1)
            at[axis] = np.clip(np.rint(found), 0, shape[axis] - 1).astype(np.intp)
        sources.append(np.where(weight, data.ids[tuple(at)], 0))
        weights.append(weight)
    weights = _as_fractions(weights, axes)
    terms, filters = (np.stack(each, -1).reshape(-1, 1, len(each)) for each in (sources, weights))
    sums = site.build.dot(Tensor(terms, data.blocks + site.build.zero.blocks), filters)
    return sums.reshape(*weights[0].shape)


def _as_fractions(weights: list[Array], axes: list[int]) -> list[Array]:
    """The weights without the rounding of the pixels' positions, which grows along an axis."""
    shape, parities = weights[0].shape, range(len(axes))
    found = np.reshape(weights, (*[_NEIGHBOURS] * len(axes), *shape))
    exact = np.ones(found.shape)
    for parity, axis in enumerate(axes):
        shares = found.sum(tuple(set(parities) - {parity}), keepdims=True)
        distinct, which = np.unique(shares, return_inverse=True)
        nearest = [float(Fraction(each).limit_denominator(2 * shape[axis])) for each in distinct]
        exact *= np.take(nearest, which).reshape(shares.shape)
    is_rounding = np.abs(exact - found).max() <= ROUNDINGS * FLOAT32_EPSILON * max(shape)
    return list(exact.reshape(-1, *shape)) if is_rounding else weights
