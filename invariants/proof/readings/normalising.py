"""Softmax, LayerNorm and RMSNorm, in floating and in fixed point.

The prover does not look inside them: equal rows give equal results. One in fixed point stands for
the real function only if its error, which follows from its attributes, is no more than rounding.
"""

import math

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.invariants.proof.blocks import Limits, Tensor, UnreadError
from leeboard.invariants.proof.functions import LARGEST
from leeboard.invariants.proof.pointwise import limits_of, pieces
from leeboard.invariants.proof.reader import Site, reads
from leeboard.invariants.proof.readings.elementwise import binary
from leeboard.invariants.proof.readings.reductions import rows_of
from leeboard.numerics.rounding import FLOAT32_EPSILON, ROUNDINGS
from leeboard.ops.catalogue import kind
from leeboard.ops.finn.normalising import LayerNorm, Softmax
from leeboard.ops.own.rows import Normalise, NormFunction, RowFunction, RowLayer, SoftmaxFunction

# A score this far below another has a power that float32 rounds to nothing beside that one's.
_MASKED = 104
# The most that a fixed-point result may be off by, as a share of 1, to count as rounded.
_MOST_ERROR = 2.0**-16


@reads("Softmax", "LogSoftmax", Softmax)
def _softmax(site: Site) -> Tensor:
    data, is_old = site.tensor(), not site.op and site.opsets.get("", 0) < 13
    axis = site.attrs.get("axis", 1 if is_old else -1) % data.ids.ndim
    axes = list(range(axis, data.ids.ndim if is_old else axis + 1))
    if kind(site.node) == "LogSoftmax":
        return _along(site, data, axes, "centred", ("log softmax",))
    return _real_softmax(site, data, axes)


@reads("LayerNormalization", "RMSNormalization", LayerNorm)
def _layer_norm(site: Site) -> Tensor:
    data, centred = site.tensor(), kind(site.node) != "RMSNormalization"
    axes = list(range(site.attrs.get("axis", -1) % data.ids.ndim, data.ids.ndim))
    result = real_norm(site, data, axes, centred, site.attrs.get("epsilon", 1e-5))
    for name, operand in zip(("Mul", "Add"), site.operands[1:]):
        result = result if operand is None else binary(site, name, result, operand)
    return result


@reads(Normalise)
def _normalise(site: Site) -> Tensor:
    return real_norm(site, site.tensor(), _axes(site), site.op.centred, site.op.epsilon)


@reads(RowFunction)
def _fixed_point(site: Site) -> Tensor:
    build, op, data, axes = site.build, site.op, site.tensor(), _axes(site)
    length, unit = math.prod(data.ids.shape[axis] for axis in axes), 2.0**op.fraction_bits
    if len(site.operands) > 1:
        mask = site.constant(1)
        mask = np.resize(mask, data.ids.shape) if isinstance(op, RowLayer) else mask
        data = build.chosen(mask != 0, build.constant(np.array(-LARGEST)), data)
    if not build.strategy.idealise:
        names = (
            ("scale", "distance_bits")
            if isinstance(op, SoftmaxFunction)
            else ("centred", "epsilon", "dividend_bits")
        )
        key = (op.fraction_bits, *((name, getattr(op, name)) for name in names))
        low, high = op.limits(length)
        return _along(site, data, axes, "opaque", key, (low, high, 1))
    if isinstance(op, SoftmaxFunction):
        dropped = length * math.exp(-op.scale * 2**op.distance_bits)
        error = (length + 1) * len(op.powers) / unit + dropped
        real = _real_softmax(site, build.affine(data, op.scale), axes)
    else:
        assert isinstance(op, NormFunction)
        low, high, _ = limits_of(data)
        # The reciprocal is rounded down by less than one, and multiplies at most this.
        error = (1 + length * (high - low) * 2.0 ** -op.shift(length)) / unit
        real = real_norm(site, data, axes, op.centred, op.epsilon)
    if error > _MOST_ERROR:
        raise UnreadError(f"may be off by {error:.2g}, which is more than rounding")
    return build.affine(build.blurred(real, 0, error), unit)


def _real_softmax(site: Site, data: Tensor, axes: list[int]) -> Tensor:
    low, high = np.zeros((2, data.ids.size))
    for block, where, local in pieces(data):
        low[where], high[where], _ = block.limits.take(block.channel[local])
    floor = low.reshape(data.ids.shape).max(axis=tuple(axes), keepdims=True)
    if (masked := high.reshape(data.ids.shape) < floor - _MASKED).any():
        data = site.build.chosen(masked, site.build.constant(np.array(-LARGEST)), data)
    result = _along(site, data, axes, "centred", ("softmax",), (0, 1, 0))
    return site.build.blurred(result, 2 * ROUNDINGS * FLOAT32_EPSILON, 0)


def real_norm(site: Site, data: Tensor, axes: list[int], centred: bool, epsilon: float) -> Tensor:
    """`norm(x, epsilon) = norm(x / sqrt(epsilon), 1)`, so a scale may move into epsilon."""
    if not epsilon > 0:
        raise UnreadError("has no positive epsilon")
    most = math.sqrt(math.prod(data.ids.shape[axis] for axis in axes))
    scaled = site.build.affine(data, epsilon**-0.5, roundings=ROUNDINGS)
    result = _along(
        site, scaled, axes, "centred" if centred else "opaque", ("norm",), (-most, most, 0)
    )
    error = ROUNDINGS * FLOAT32_EPSILON
    return site.build.blurred(result, error, error)


def _axes(site: Site) -> list[int]:
    rank = site.tensor().ids.ndim
    return [rank - 1] if isinstance(site.op, RowLayer) else [axis % rank for axis in site.op.axes]


def _along(
    site: Site,
    data: Tensor,
    axes: list[int],
    operation: str,
    key: tuple[object, ...],
    limits: tuple[float, float, float] = (-LARGEST, LARGEST, 0),
) -> Tensor:
    """A function of each row, where the rows span these axes."""
    rows = rows_of(data, axes)
    length, bounds = rows.ids.shape[-1], Limits(*np.array(limits, float)[:, None])
    made = site.build.rows(rows.reshape(-1, length), length, operation, key, bounds)
    ids: Array = made.ids.reshape(*rows.ids.shape[:-1], *(data.ids.shape[axis] for axis in axes))
    return made._replace(ids=np.moveaxis(ids, range(-len(axes), 0), axes))
