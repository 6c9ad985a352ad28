"""Ranges through quantisers and thresholds.

Their outputs are taken to be free to reach every level that their inputs' bounds allow. That is
the promise a datatype makes, and the one from which an accumulator after them is sized.
"""

import math
from collections.abc import Sequence

import numpy as np

from leeboard.graph.datatypes import Datatype
from leeboard.graph.dtypes import Array, is_float, numpy_dtype
from leeboard.ops.finn.matrix import Thresholding
from leeboard.ops.finn.normalising import Requant
from leeboard.ops.own.requantise import Requantise, Requantising
from leeboard.ops.own.rows import RowLayer, RowsOnAxes
from leeboard.ops.own.table import TableOp
from leeboard.ops.qonnx.multithreshold import MultiThreshold
from leeboard.ops.qonnx.quantisers import BipolarQuant, Quantiser
from leeboard.ops.ranges.interval import Range, Reach, between, is_whole
from leeboard.ops.ranges.site import Operand, Site, transfer

# The ops whose outputs count as free, however their inputs were tied to other tensors.
FREEING = (Quantiser, MultiThreshold, Thresholding, Requantising, TableOp)


def _levels(data: Range, thresholds: Operand, scale: float, bias: float) -> Range:
    """`scale * (thresholds reached) + bias`, for data with at most one axis."""
    if (table := thresholds.fixed) is None:
        fewest, most, reach = np.array(0), np.array(thresholds.shape[1]), Reach.BOUND
    else:
        rows = table.read()
        data = data if len(rows) == 1 else data.along(-1, len(rows))
        fewest, most = (
            np.count_nonzero(rows <= end.reshape(-1, 1), axis=1) for end in (data.low, data.high)
        )
        reach = Reach.FREE
    ends = fewest * scale + bias, most * scale + bias
    whole = float(scale).is_integer() and float(bias).is_integer()
    return between(np.minimum(*ends), np.maximum(*ends), whole, reach, scale)


def activation(sums: Range, thresholds: Operand, bias: int, out: Datatype) -> Range:
    """The range of `ops.finn.matrix.activate`."""
    scale, bias = (2, -1) if out.is_bipolar else (1, bias)
    return _levels(sums, thresholds, scale, bias)


@transfer(Thresholding)
def _thresholding(site: Site, op: Thresholding) -> Range:
    return activation(site.data.along(-1, op.channels), site.operands[1], op.bias, op.out_type)


@transfer(MultiThreshold)
def _multithreshold(site: Site, op: MultiThreshold) -> Range:
    if site.operands[0].type.shape is None:
        return _levels(site.data.hull(), site.operands[1], op.out_scale, op.out_bias).hull()
    rank = site.operands[0].rank
    axis = op.channel_axis(rank) - rank
    result = _levels(site.data.along(axis), site.operands[1], op.out_scale, op.out_bias)
    return result.moved(lambda array: array.reshape(-1, *[1] * (-axis - 1)))


@transfer(Quantiser)
def _quantiser(site: Site, op: Quantiser) -> Range:
    source = site.operands[0]
    dtype = numpy_dtype(source.type.dtype or "") if is_float(source.type.dtype) else np.float32
    settings = [operand.values.astype(dtype) for operand in site.operands[1:]]
    data, scale = source.range, op.step([np.zeros(()), *settings])
    levels: list[Array] = [
        op.levels([end.astype(dtype), *settings]) for end in (data.low, data.high)
    ]
    ends = levels[0] * scale, levels[1] * scale
    low, high = np.minimum(*ends), np.maximum(*ends)
    bipolar = isinstance(op, BipolarQuant) or (len(settings) == 3 and (settings[2] == 1).all())
    reach = Reach.FREE
    if source.constant is not None and not data.is_exact:
        reach = Reach.BOUND if low.size > 1 else Reach.SOME
    elif not np.isfinite(high - low).all():
        reach = data.reach
    whole = is_whole(scale) and is_whole(levels[0]) and is_whole(levels[1])
    return between(
        low, high, whole, reach, high - low if bipolar else scale * (reach == Reach.FREE)
    )


def requantised(data: Range, op: Requantising, constants: Sequence[Operand]) -> Range:
    """The range of the op's requantiser, which is monotone in each channel."""
    function = op.requantiser([operand.values for operand in constants])
    ends = function.low, function.high
    if data.is_finite:
        ends = function(np.floor(data.low)), function(np.ceil(data.high))
    return between(np.minimum(*ends), np.maximum(*ends), True, Reach.FREE, 1)


@transfer(Requant)
def _requant(site: Site, op: Requant) -> Range:
    return requantised(site.data.along(-1, op.channels), op, site.operands[1:])


@transfer(Requantise)
def _requantise(site: Site, op: Requantise) -> Range:
    return requantised(site.data, op, site.operands[1:])


@transfer(TableOp)
def _table(site: Site, op: TableOp) -> Range:
    table, data = site.operands[1].values, site.data
    ends = np.clip(np.array([data.min, data.max]) - op.first, 0, len(table) - 1).astype(int)
    met = table[ends[0] : ends[1] + 1]
    return between(met.min(), met.max(), is_whole(met), Reach.FREE, np.ptp(met))


@transfer(RowLayer, RowsOnAxes)
def _rows(site: Site, op: RowLayer | RowsOnAxes) -> Range:
    if isinstance(op, RowLayer):
        return between(*op.limits(op.length), whole=True)
    return between(*op.limits(math.prod(site.operands[0].shape[at] for at in op.axes)), whole=True)
