"""Ranges through sums of products: matrix products, convolutions and their hardware layers."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from leeboard.graph.constant import Constant
from leeboard.graph.dtypes import Array
from leeboard.ops.finn.matrix import VVAU, DotProductOp
from leeboard.ops.own.matmul import StreamingMatMul
from leeboard.ops.qonnx.xnor import XnorPopcountMatMul
from leeboard.ops.ranges.elementwise import add, multiply
from leeboard.ops.ranges.interval import UNBOUNDED, Range, Reach, between, exactly
from leeboard.ops.ranges.moving import has_inner_window, window_channels, with_value
from leeboard.ops.ranges.quantising import activation, requantised
from leeboard.ops.ranges.site import Operand, Site, by_content, summary, transfer

# Any of an output's weights can witness its step, so a few are enough.
_STEP_WITNESSES = 64


class _Arrangement(NamedTuple):
    """Shows weights as [groups, outputs of a group, channels of a group, taps]."""

    key: Hashable
    apply: Callable[[Array], Array]


_COLUMNS = _Arrangement("columns", lambda w: w.reshape(len(w), -1).T[None, :, :, None])
_ROWS = _Arrangement("rows", lambda w: w[None, :, :, None])


def _filters(groups: int) -> _Arrangement:
    return _Arrangement(groups, lambda w: w.reshape(groups, len(w) // groups, w.shape[1], -1))


class _Sums(NamedTuple):
    """For each output: the sum of its positive weights, of its negative ones, and a step."""

    above: Array
    below: Array
    step: Array
    channels: int


def _signed_sums(weights: Array, axes: tuple[int, ...]) -> tuple[Array, Array]:
    above = np.maximum(weights, 0).sum(axis=axes, dtype=np.float64)
    return above, weights.sum(axis=axes, dtype=np.float64) - above


def _sums(weights: Array) -> _Sums:
    above, below = _signed_sums(weights, (2, 3))
    few = weights[:, :, :_STEP_WITNESSES].reshape(*above.shape, -1)[..., :_STEP_WITNESSES]
    fractions = np.abs(few - np.rint(few))
    if fractions.any():
        step = np.take_along_axis(few, fractions.argmax(axis=2)[..., None], axis=2)[..., 0]
    else:
        step = np.gcd.reduce(few.astype(np.int64), axis=2)
    return _Sums(above, below, step, weights.shape[0] * weights.shape[2])


def _dot(data: Range, axis: int, weights: Constant, arrangement: _Arrangement) -> Range:
    """One interval for each output. `axis` of `data` holds the channels that are summed."""
    if not data.is_finite:
        return between(-np.inf, np.inf, reach=min(data.reach, Reach.SOME))
    sums = by_content(weights, ("sums", arrangement.key), lambda w: _sums(arrangement.apply(w)))
    data = data.along(axis, sums.channels)
    low = sums.above * data.min + sums.below * data.max
    high = sums.above * data.max + sums.below * data.min
    if data.low.ndim:
        # Most channels span the whole range, so only the others' weights are read again.
        raised = (data.low - data.min).reshape(len(low), -1)
        lowered = (data.high - data.max).reshape(len(low), -1)
        narrow = np.flatnonzero((raised != 0).any(axis=0) | (lowered != 0).any(axis=0))
        above, below = _signed_sums(arrangement.apply(weights.read())[:, :, narrow], (3,))
        raised, lowered = raised[:, narrow, None], lowered[:, narrow, None]
        low = low + (above @ raised + below @ lowered)[..., 0]
        high = high + (above @ lowered + below @ raised)[..., 0]
    steps_alike = (data.step == data.step.max()).all()
    step = sums.step.ravel() * (data.step.max() if steps_alike else 0)
    reach = Reach.EACH if data.reach == Reach.FREE else Reach.BOUND
    return between(low.ravel(), high.ravel(), data.whole and summary(weights).whole, reach, step)


def _product(site: Site, terms: int) -> Range:
    """A sum of `terms` products, where the second factors are not known one by one."""
    if not site.data.is_finite:
        return between(-np.inf, np.inf, reach=min(site.data.reach, Reach.SOME))
    each = multiply(site.data.hull(), site.operands[1].range.hull(), site.independent)
    reach = Reach.EACH if each.reach == Reach.FREE else Reach.BOUND
    return between(each.low * terms, each.high * terms, each.whole, reach, each.step)


def _matches(data: Range, terms: int) -> Range:
    """A count of matches: whatever the weights, inputs that are free can match all or none."""
    either = data.reach == Reach.FREE and bool(((data.low <= 0) & (data.high > 0)).all())
    return between(0, terms, True, Reach.EACH if either else Reach.BOUND, 1)


def _matrix(operand: Operand) -> Constant | None:
    weights = operand.fixed
    return weights if weights is not None and len(weights.shape) in (1, 2) else None


@transfer("MatMul")
def _matmul(site: Site) -> Range:
    weights = _matrix(site.operands[1])
    if weights is None:
        return _product(site, site.operands[0].shape[-1])
    return site.data.over_rows(lambda rows: _dot(rows, -1, weights, _COLUMNS))


@transfer("Gemm")
def _gemm(site: Site) -> Range:
    axis = -2 if site.attr("transA", 0) else -1
    weights = _matrix(site.operands[1])
    if weights is None:
        result = _product(site, site.operands[0].shape[axis])
    else:
        result = _dot(site.data, axis, weights, _ROWS if site.attr("transB", 0) else _COLUMNS)
    result = multiply(result, exactly(np.array(site.attr("alpha", 1.0))))
    if bias := site.optional(2):
        scaled = multiply(bias.range, exactly(np.array(site.attr("beta", 1.0))))
        result = add(result, scaled, site.independent)
    return result


@transfer("Conv")
def _conv(site: Site) -> Range:
    filters = site.operands[1]
    spatial = filters.rank - 2
    same = str(site.attr("auto_pad", "")).startswith("SAME")
    padded = same or any(site.attr("pads", ()))
    data = with_value(site.data, 0) if padded else site.data
    if (weights := filters.fixed) is None:
        operands = [site.operands[0]._replace(known=data, constant=None), filters]
        hulled = Site(site.node, operands, site.outputs, site.independent)
        result = _product(hulled, int(np.prod(filters.shape[1:])))
    else:
        if padded and _meets_every_tap(site, weights.shape[2:], same):
            data = site.data
        result = _dot(data, -1 - spatial, weights, _filters(site.attr("group", 1)))
    result = result.at_most(Reach.SOME) if padded else result
    if bias := site.optional(2):
        result = add(result, bias.range, site.independent)
    return result.moved(lambda array: array.reshape(-1, *[1] * spatial))


def _meets_every_tap(site: Site, kernel: Sequence[int], same: bool) -> bool:
    """Whether padding is within the data's range, and some window lies clear of it."""
    data, shape, ones = site.data, site.operands[0].type.shape, (1,) * len(kernel)
    if (data.low > 0).any() or (data.high < 0).any() or shape is None:
        return False
    sizes = [size if isinstance(size, int) else 0 for size in shape[2:]]
    # A margin of 1 is the worst that SAME padding can be for finding such a window.
    margins = ones if same else site.attr("pads", ())
    strides, dilations = site.attr("strides", ones), site.attr("dilations", ones)
    return has_inner_window(sizes, margins, kernel, strides, dilations)


@transfer(XnorPopcountMatMul)
def _xnor(site: Site, op: XnorPopcountMatMul) -> Range:
    if not (site.data.whole and site.data.min >= 0 and site.data.max <= 1):
        return UNBOUNDED
    return site.data.over_rows(lambda rows: _matches(rows, site.operands[1].shape[0]))


@transfer(DotProductOp)
def _layer(site: Site, op: DotProductOp) -> list[Range]:
    """The output, and then the accumulator."""
    weights = site.operands[1].fixed

    def accumulate(rows: Range) -> Range:
        if op.counts_matches:
            return _matches(rows, op.terms)
        if weights is None or 1 in op.in_slots:
            return _product(site, op.terms)
        if isinstance(op, VVAU):
            return _dot(window_channels(rows, op.channels), -1, weights, _filters(op.channels))
        return _dot(rows, -1, weights, _COLUMNS)

    sums = site.data.over_rows(accumulate)
    if not op.has_activation:
        return [sums, sums]
    if op.requantises:
        return [requantised(sums, op, site.operands[2:]), sums]
    return [activation(sums, site.operands[2], op.bias, op.out_type), sums]


@transfer(StreamingMatMul)
def _streams(site: Site, op: StreamingMatMul) -> Range:
    return _product(site, op.width)
