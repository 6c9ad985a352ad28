"""Matrix products and convolutions."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.invariants.proof.blocks import Tensor, UnreadError
from leeboard.invariants.proof.builder import MOST_TERMS
from leeboard.invariants.proof.pointwise import limits_of
from leeboard.invariants.proof.reader import Operand, Site, reads
from leeboard.invariants.proof.readings.elementwise import binary
from leeboard.invariants.proof.readings.quantisers import (
    activated,
    requantised,
)
from leeboard.ops.catalogue import has
from leeboard.ops.finn.matrix import MVAU, VVAU
from leeboard.ops.own.matmul import StreamingMatMul
from leeboard.ops.qonnx.channels_last import channels_first, channels_last
from leeboard.ops.qonnx.xnor import XnorPopcountMatMul
from leeboard.ops.traits import Trait
from leeboard.ops.windows import Window


def windows(ids: Array, window: Window, fill: int) -> Array:
    """The windows of [batch, channels, *image], as [batch, channels, *places, *taps]."""
    rank = len(window.kernel)
    padded = np.pad(ids, ((0, 0), (0, 0), *zip(window.before, window.after)), constant_values=fill)
    reach = tuple((taps - 1) * gap + 1 for taps, gap in zip(window.kernel, window.dilation))
    views = np.lib.stride_tricks.sliding_window_view(padded, reach, tuple(range(2, 2 + rank)))  # type: ignore[call-overload, unused-ignore]
    steps = *window.stride, *window.dilation
    picked: Array = views[_on_last_axes([None] * len(steps), [None] * len(steps), steps)]
    if picked.size > MOST_TERMS:
        raise UnreadError("is too large")
    return picked


def convolved(site: Site, data: Tensor, weights: Array, window: Window, groups: int) -> Tensor:
    """The terms of a window are in the order that a lowered convolution has: channels innermost."""
    rank, taps = len(window.kernel), windows(data.ids, window, 0)
    batch, _, *places = taps.shape[: 2 + rank]
    split = taps.reshape(batch, groups, -1, *taps.shape[2:])
    terms = np.moveaxis(split, (1, 2), (0, -1)).reshape(groups, batch * int(np.prod(places)), -1)
    filters = np.moveaxis(weights, 1, -1).reshape(groups, len(weights) // groups, -1)
    sums = site.build.dot(
        Tensor(terms, data.blocks + site.build.zero.blocks * any(window.pads)), filters
    )
    return (
        sums.reshape(groups, batch, -1, filters.shape[1])
        .transpose(1, 0, 3, 2)
        .reshape(batch, -1, *places)
    )


def multiplied(site: Site, left: Operand, right: Operand) -> Tensor:
    """`left @ right`."""
    shapes = [each.ids.shape if isinstance(each, Tensor) else each.shape for each in (left, right)]
    left = left.reshape(1, -1) if len(shapes[0]) == 1 else left
    right = right.reshape(-1, 1) if len(shapes[1]) == 1 else right
    batch = np.broadcast_shapes(shapes[0][:-2], shapes[1][:-2])
    shape = (*batch, *shapes[0][-2:-1], *shapes[1][-1:] * (len(shapes[1]) > 1))
    if not isinstance(left, Tensor):
        data = _swapped(site.as_tensor(right))
        return _swapped(multiplied(site, data, left.swapaxes(-1, -2))).reshape(*shape)
    if isinstance(right, Tensor):
        if left.ids.size * right.ids.shape[-1] > MOST_TERMS // 16:
            raise UnreadError("is too large")
        columns = right.moved(right.ids.swapaxes(-1, -2)[..., None, :, :])
        return site.build.total(
            site.build.product(left.moved(left.ids[..., None, :]), columns)
        ).reshape(*shape)
    count, outputs = right.shape[-2:]
    if right.size > count * outputs:
        terms = np.broadcast_to(left.ids, (*batch, *left.ids.shape[-2:])).reshape(
            -1, *left.ids.shape[-2:]
        )
        filters = np.broadcast_to(right, (*batch, count, outputs)).reshape(-1, count, outputs)
        return site.build.dot(left.moved(terms), filters.swapaxes(1, 2)).reshape(*shape)
    matrix, rows = right.reshape(count, outputs), left.reshape(1, -1, left.ids.shape[-1])
    if outputs > 1 and count > outputs and count % outputs == 0:
        # FINN lowers a depthwise convolution to a matrix that is nearly all zeros.
        diagonal = matrix.reshape(-1, outputs, outputs).diagonal(axis1=1, axis2=2)
        if np.count_nonzero(diagonal) == np.count_nonzero(matrix):
            return _depthwise(site, rows, diagonal).reshape(*shape)
    return site.build.dot(rows, matrix.T[None]).reshape(*shape)


@reads("MatMul")
def _matmul(site: Site) -> Tensor:
    left, right = (each for each in site.operands if each is not None)
    return multiplied(site, left, right)


@reads("Gemm")
def _gemm(site: Site) -> Tensor:
    left, right, *bias = (each for each in site.operands if each is not None)
    if not isinstance(left, Tensor) and not isinstance(right, Tensor):
        raise UnreadError("multiplies two constants")
    left, right = (
        each.transpose(1, 0) if site.attrs.get(key) else each
        for each, key in ((left, "transA"), (right, "transB"))
    )
    result = site.build.affine(multiplied(site, left, right), site.attrs.get("alpha", 1.0))
    for addend in bias:
        beta = site.attrs.get("beta", 1.0)
        scaled = site.build.affine(addend, beta) if isinstance(addend, Tensor) else addend * beta
        result = binary(site, "Add", result, scaled)
    return result


@reads("Conv", "ConvNHWC")
def _conv(site: Site) -> Tensor:
    data, weights = site.tensor(), site.constant(1)
    order = tuple(range(data.ids.ndim))
    if not has(site.node, Trait.CHANNELS_LAST):
        return with_bias(site, convolution(site, data, weights), site.optional(2))
    result = convolution(
        site, data.transpose(*channels_first(order)), weights.transpose(channels_first(order))
    )
    return with_bias(site, result, site.optional(2)).transpose(*channels_last(order))


@reads("ConvTranspose")
def _conv_transpose(site: Site) -> Tensor:
    """A convolution with the kernel reversed, over the image with zeros between its pixels."""
    data, weights, attrs = site.tensor(), site.constant(1), site.attrs
    if "output_shape" in attrs or attrs.get("auto_pad", "NOTSET").startswith("SAME"):
        raise UnreadError("leaves its padding to be worked out")
    image, groups = data.ids.shape[2:], attrs.get("group", 1)
    given, rank = Window.of(attrs, image, weights.shape[2:]), len(image)
    reach = np.multiply(np.subtract(given.kernel, 1), given.dilation)
    extra = attrs.get("output_padding") or (0,) * rank
    sizes = np.subtract(image, 1) * given.stride + 1
    spread = np.zeros((*data.ids.shape[:2], *(sizes + 2 * reach + extra)), np.int32)
    spread[_on_last_axes(reach, reach + sizes, given.stride)] = data.ids
    spread = spread[_on_last_axes(given.before, np.subtract(spread.shape[2:], given.after))]
    filters = weights.reshape(groups, -1, *weights.shape[1:]).swapaxes(1, 2)
    filters = np.flip(filters.reshape(-1, *filters.shape[2:]), tuple(range(2, 2 + rank)))
    window = Window(given.kernel, (1,) * rank, given.dilation, (0,) * rank, (0,) * rank)
    result = convolved(
        site, Tensor(spread, data.blocks + site.build.zero.blocks), filters, window, groups
    )
    return with_bias(site, result, site.optional(2))


@reads(XnorPopcountMatMul)
def _xnor(site: Site) -> Tensor:
    signs = site.build.affine(site.tensor(), 2.0, -1.0)
    sums = multiplied(site, signs, 2.0 * site.constant(1) - 1)
    return site.build.affine(sums, 0.5, signs.ids.shape[-1] / 2)


@reads(MVAU, VVAU)
def _unit(site: Site) -> Tensor:
    op, data, given = site.op, site.tensor(), site.operands[1]
    weights = given if isinstance(given, Tensor) else op.matrix(site.constant(1))
    if op.counts_matches:
        data = _signs(site, data)
        weights = (
            _signs(site, weights)
            if isinstance(weights, Tensor)
            else np.where(weights > 0, 1.0, -1.0)
        )
    sums = (
        _depthwise(site, data, np.asarray(weights))
        if isinstance(op, VVAU)
        else multiplied(site, data, weights)
    )
    if op.counts_matches:
        sums = site.build.affine(sums, 0.5, op.terms / 2)
    if op.has_thresholds:
        return activated(site, sums, site.constant(2), op.bias, op.out_type)
    constants = [site.constant(place).ravel() for place in range(2, len(site.operands))]
    return requantised(site, sums, constants) if op.has_activation else sums


@reads(StreamingMatMul)
def _two_streams(site: Site) -> Tensor:
    left, right = (site.tensor(place).transpose(0, 2, 1, 3) for place in (0, 1))
    right = _swapped(right) if site.op.transposed else right
    return multiplied(site, left, right).transpose(0, 2, 1, 3)


def _signs(site: Site, data: Tensor) -> Tensor:
    """1 for each positive element, and -1 for the others."""
    low, high, grid = limits_of(data)
    if (low, high) == (0, 1) and grid >= 1:
        return site.build.affine(data, 2.0, -1.0)
    if site.build.is_bipolar(data):
        return data
    return site.build.affine(binary(site, "Greater", data, np.zeros(())), 2.0, -1.0)


def _depthwise(site: Site, data: Tensor, weights: Array) -> Tensor:
    """Windows [..., taps * channels] by weights [taps, channels], as [places, channels]."""
    terms = data.reshape(-1, *weights.shape).transpose(2, 0, 1)
    return site.build.dot(terms, weights.T[:, None]).reshape(weights.shape[1], -1).transpose(1, 0)


def convolution(site: Site, data: Tensor, weights: Array) -> Tensor:
    attrs: Mapping[str, Any] = site.attrs
    window = Window.of(attrs, data.ids.shape[2:], weights.shape[2:])
    return convolved(site, data, weights, window, attrs.get("group", 1))


def with_bias(site: Site, result: Tensor, bias: Operand | None) -> Tensor:
    if bias is None:
        return result
    return binary(site, "Add", result, bias.reshape(-1, *[1] * (result.ids.ndim - 2)))


def _swapped(matrices: Tensor) -> Tensor:
    return matrices._replace(ids=matrices.ids.swapaxes(-1, -2))


def _on_last_axes(*limits: Iterable[Any]) -> Any:
    """An index with a slice on each of an array's last axes, from their starts, stops and steps."""
    return (..., *map(slice, *limits))
