"""Quantisers and thresholds."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from leeboard.graph.datatypes import Datatype
from leeboard.graph.dtypes import Array, dtype_name, dtype_of, integer_limits_of
from leeboard.invariants.proof.blocks import Tensor, UnreadError, exact_grid, grid_of
from leeboard.invariants.proof.functions import Lookup, Table
from leeboard.invariants.proof.pointwise import limits_of
from leeboard.invariants.proof.reader import Operand, Site, reads
from leeboard.ops.finn.matrix import Thresholding
from leeboard.ops.finn.normalising import Requant
from leeboard.ops.fixed_point import Rounding
from leeboard.ops.own.requantise import Requantise
from leeboard.ops.own.table import TableOp
from leeboard.ops.qonnx.multithreshold import MultiThreshold
from leeboard.ops.qonnx.quantisers import BipolarQuant, Quant, Trunc, integer_limits


def activated(site: Site, data: Tensor, thresholds: Array, bias: int, result: Datatype) -> Tensor:
    """A layer's thresholds, on data whose channels come last."""
    counts = site.build.count(data, thresholds)
    return site.build.affine(counts, *((2.0, -1.0) if result.is_bipolar else (1.0, float(bias))))


def requantised(site: Site, data: Tensor, constants: Sequence[Array]) -> Tensor:
    """A requantiser, from its scale, bias and limits. Its fixed point is exact."""
    build, offset = site.build, float(site.op.offset)
    scale, bias, low, high = (each.astype(np.float64) for each in constants)
    least, most, _ = limits_of(whole := build.round(data, np.trunc))
    largest = max(-least, most) * np.abs(scale).max() + np.abs(bias).max()
    # Beyond 53 bits it is the prover's own float64 that rounds.
    fits = largest < min(grid_of(scale).min(), grid_of(bias).min()) * 2.0**52
    scaled = build.affine(whole, scale, bias, 0 if fits else 2.0**-28)
    levels = build.round(scaled, _rounding(site.op.rounding), low - offset, high - offset)
    return build.affine(levels, 1.0, offset)


@cache
def _rounding(mode: Rounding) -> Callable[[Array], Array]:
    carries = np.array([mode.carries >> case & 1 for case in range(8)])

    def rounded(values: Array) -> Array:
        levels = np.floor(shifted := values + 0.5 * mode.nearest)
        if mode.carry is None:
            return np.asarray(levels)
        levels = levels - (ones := shifted == levels)
        return np.asarray(levels + carries.take(4 * ones + 2 * (levels < 0) + (levels % 2 == 1)))

    return rounded


def quantised(site: Site, data: Tensor, scale: Array, zero: Array, dtype: str | None) -> Tensor:
    """The integers that QuantizeLinear makes."""
    if not (dtype or "").startswith(("int", "uint")):
        raise UnreadError(f"quantises to {dtype}")
    low, high = integer_limits_of(dtype or "")
    zero = zero.astype(np.float64)
    scaled = site.build.affine(data, 1 / scale.astype(np.float64))
    return site.build.affine(site.build.round(scaled, np.rint, low - zero, high - zero), 1.0, zero)


def dequantised(site: Site, codes: Operand, scale: Array, zero: Array) -> Operand:
    scale, zero = scale.astype(np.float64), zero.astype(np.float64)
    if isinstance(codes, Tensor):
        return site.build.affine(site.build.affine(codes, 1.0, -zero), scale)
    return np.asarray((codes - zero) * scale)


def along(array: Array, axis: int, rank: int) -> Array:
    """A scalar, or a vector as it broadcasts along one axis."""
    if array.ndim > 1:
        raise UnreadError("has a scale for each block")
    return (
        array.reshape(-1, *[1] * (rank - 1 - axis % rank)) if array.size > 1 else array.reshape(())
    )


@reads(Quant)
def _quant(site: Site) -> Tensor:
    build, op, data = site.build, site.op, site.tensor()
    scale, zero, bits = (site.constant(place).astype(np.float64) for place in (1, 2, 3))
    scaled = build.affine(build.affine(data, 1 / scale), 1.0, zero)
    if op.signed and np.all(bits == 1):
        levels = _sign_bit(site, scaled)
    else:
        levels = build.round(scaled, op.rounding, *integer_limits(bits, op.signed, op.narrow))
        if op.signed and np.any(bits == 1):
            levels = build.chosen(bits == 1, _sign_bit(site, scaled), levels)
    return build.affine(build.affine(levels, 1.0, -zero), scale).reshape(*data.ids.shape)


@reads(BipolarQuant)
def _bipolar(site: Site) -> Tensor:
    data = site.tensor()
    return site.build.affine(_sign_bit(site, data), site.constant(1)).reshape(*data.ids.shape)


@reads(Trunc)
def _trunc(site: Site) -> Tensor:
    build, op, data = site.build, site.op, site.tensor()
    scale, zero, *rest = (
        site.constant(at).astype(np.float64) for at in range(1, len(site.operands))
    )
    whole = build.round(build.affine(build.affine(data, 1 / scale), 1.0, zero), np.rint)
    if len(rest) == 2:
        kept = build.round(build.affine(whole, 2.0 ** (rest[1] - rest[0])), op.rounding)
    else:
        dropped, limits = (
            2 ** np.rint(np.log2(rest[1] / scale)),
            integer_limits(rest[2], op.signed, op.narrow),
        )
        kept = build.round(build.affine(whole, 1 / dropped), op.rounding, *limits)
        zero, scale = zero / dropped, rest[1]
    return build.affine(build.affine(kept, 1.0, -zero), scale).reshape(*data.ids.shape)


@reads(MultiThreshold)
def _multithreshold(site: Site) -> Tensor:
    data, op = site.tensor(), site.op
    counts = site.build.count(data, site.constant(1), op.channel_axis(data.ids.ndim))
    return site.build.affine(counts, op.out_scale, op.out_bias).reshape(*data.ids.shape)


@reads(Thresholding)
def _thresholding(site: Site) -> Tensor:
    return activated(site, site.tensor(), site.constant(1), site.op.bias, site.op.out_type)


@reads(Requant)
def _requant(site: Site) -> Tensor:
    constants = [site.constant(place).ravel() for place in range(1, len(site.operands))]
    if site.op.in_type.is_integer:
        return requantised(site, site.tensor(), [*constants, *map(np.array, site.op.limits)][:4])
    scaled = site.build.affine(site.tensor(), constants[0], constants[1], 2)
    return site.build.round(site.build.affine(scaled, 1.0, 0.5), np.floor, *site.op.limits)


@reads(Requantise)
def _requantise(site: Site) -> Tensor:
    return requantised(site, site.tensor(), [site.constant(place) for place in range(1, 5)])


@reads(TableOp)
def _table(site: Site) -> Tensor:
    build, entries = site.build, site.constant(1).astype(np.float64)
    places = build.affine(build.round(site.tensor(), np.trunc), 1.0, -float(site.op.first))
    grid = float(exact_grid(grid_of(entries).min(), np.abs(entries).max()))
    return build.mapped(places, [], lambda of: Lookup(of, Table(entries)), lambda *_: min(grid, 1))


@reads("QuantizeLinear")
def _quantise(site: Site) -> Tensor:
    data, zero = site.tensor(), site.constant(2, np.uint8(0))
    axis, rank = site.attrs.get("axis", 1), max(data.ids.ndim, 1)
    named = site.attrs.get("output_dtype")
    dtype = dtype_name(named) if named else dtype_of(zero)
    return quantised(
        site, data, along(site.constant(1), axis, rank), along(zero, axis, rank), dtype
    )


@reads("DequantizeLinear")
def _dequantise(site: Site) -> Tensor:
    data = site.tensor()
    axis, rank = site.attrs.get("axis", 1), max(data.ids.ndim, 1)
    scale, zero = along(site.constant(1), axis, rank), along(site.constant(2, 0), axis, rank)
    return site.as_tensor(dequantised(site, data, scale, zero))


def _sign_bit(site: Site, data: Tensor) -> Tensor:
    return site.build.affine(site.build.count(data, np.zeros((1, 1))), 2.0, -1.0)
