"""Pools, sums and maxima along axes, and rankings."""

import numpy as np

from leeboard.invariants.proof.blocks import Tensor, UnreadError
from leeboard.invariants.proof.reader import Site, reads
from leeboard.invariants.proof.readings.products import convolved, windows
from leeboard.ops.catalogue import has, kind
from leeboard.ops.finn.reductions import GlobalAccPool, LabelSelect, Pool
from leeboard.ops.own.global_max import StreamingMaximum
from leeboard.ops.qonnx.average_pool import QuantAvgPool2d
from leeboard.ops.qonnx.channels_last import channels_first, channels_last
from leeboard.ops.traits import Trait
from leeboard.ops.windows import Window, runtimes_disagree


@reads("MaxPool", "MaxPoolNHWC")
def _max_pool(site: Site) -> Tensor:
    data = site.tensor()
    order = tuple(range(data.ids.ndim))
    is_last = has(site.node, Trait.CHANNELS_LAST)
    data = data.transpose(*channels_first(order)) if is_last else data
    taps = windows(data.ids, _window(site, data), -1)
    result = site.build.maximum(data.moved(taps.reshape(*taps.shape[: len(order)], -1)))
    return result.transpose(*channels_last(order)) if is_last else result


@reads("AveragePool")
def _average_pool(site: Site) -> Tensor:
    data = site.tensor()
    window, probe = _window(site, data), np.ones((1, 1, *data.ids.shape[2:]), np.int32)
    pixels = windows(probe, window, 0).sum(axis=tuple(range(probe.ndim, 2 * probe.ndim - 2)))
    divisors = np.rint(pixels / site.run(probe))
    return site.build.affine(_window_sums(site, data, window), 1 / divisors)


@reads(QuantAvgPool2d)
def _quantised_average(site: Site) -> Tensor:
    op, data = site.op, site.tensor()
    data = data.transpose(0, 3, 1, 2) if op.layout == "NHWC" else data
    window = Window((op.kernel,) * 2, (op.stride,) * 2, (1, 1), (0, 0), (0, 0))
    result = _shifted(site, site.build.round(_window_sums(site, data, window), np.rint), op.shift)
    return result.transpose(0, 2, 3, 1) if op.layout == "NHWC" else result


@reads(Pool)
def _pool_layer(site: Site) -> Tensor:
    op, build = site.op, site.build
    taps = site.tensor().reshape(-1, op.taps, op.channels)
    if op.function == "MaxPool":
        return build.maximum(taps.transpose(0, 2, 1))
    if op.function not in ("AccPool", "AvgPool", "QuantAvgPool"):
        raise UnreadError(f"has the function {op.function}")
    taps = build.round(taps, np.trunc) if op.function == "QuantAvgPool" else taps
    sums = build.dot(taps.transpose(2, 0, 1), np.ones((op.channels, 1, op.taps)))
    sums = sums.reshape(op.channels, -1).transpose(1, 0)
    if op.function == "QuantAvgPool":
        return _shifted(site, sums, op.shift)
    return build.affine(sums, 1 / op.taps if op.function == "AvgPool" else 1.0)


@reads(GlobalAccPool, StreamingMaximum)
def _global_layer(site: Site) -> Tensor:
    channels = site.tensor().reshape(-1, site.op.pixels, site.op.channels).transpose(0, 2, 1)
    is_maximum = isinstance(site.op, StreamingMaximum)
    return site.build.maximum(channels) if is_maximum else site.build.total(channels)


@reads("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "GlobalAveragePool", "GlobalMaxPool")
def _reduce(site: Site) -> Tensor:
    build, data, name = site.build, site.tensor(), kind(site.node)
    rank = data.ids.ndim
    given = (
        range(2, rank)
        if name.startswith("Global")
        else site.constant(1, site.attrs.get("axes", ()))
    )
    if not len(given) and site.attrs.get("noop_with_empty_axes"):
        return data
    axes = sorted({int(axis) % rank for axis in given}) or list(range(rank))
    rows = rows_of(data, axes)
    if name == "ReduceMin":
        result = build.affine(build.maximum(build.affine(rows, -1.0)), -1.0)
    elif has(site.node, Trait.MAXIMUM):
        result = build.maximum(rows)
    else:
        result = build.affine(
            build.total(rows), 1.0 if name == "ReduceSum" else 1 / rows.ids.shape[-1]
        )
    kept = [1 if axis in axes else size for axis, size in enumerate(data.ids.shape)]
    return result.reshape(*kept) if site.attrs.get("keepdims", 1) else result


@reads("TopK")
def _top(site: Site) -> list[Tensor | None]:
    count, axis = site.constant(1, site.attrs.get("k")).item(), site.attrs.get("axis", -1)
    if not site.attrs.get("sorted", 1):
        raise UnreadError("leaves the order of its results open")
    scores = site.build.affine(site.tensor(), 1.0 if site.attrs.get("largest", 1) else -1.0)
    rows = rows_of(scores, [axis % scores.ids.ndim])
    key = ("largest", count, site.attrs.get("largest", 1))
    values = site.build.rows(rows.reshape(-1, rows.ids.shape[-1]), count, "opaque", key)
    results = values.reshape(*rows.ids.shape[:-1], count), site.build.ranks(rows, count)
    return [each._replace(ids=np.moveaxis(each.ids, -1, axis)) for each in results]


@reads("ArgMax", "ArgMin")
def _arg(site: Site) -> Tensor:
    scores = site.build.affine(site.tensor(), 1.0 if kind(site.node) == "ArgMax" else -1.0)
    axis = site.attrs.get("axis", 0) % scores.ids.ndim
    rows = rows_of(scores, [axis])
    if site.attrs.get("select_last_index"):
        labels = site.build.ranks(rows._replace(ids=rows.ids[..., ::-1]), 1)
        labels = site.build.affine(labels, -1.0, rows.ids.shape[-1] - 1.0)
    else:
        labels = site.build.ranks(rows, 1)
    ids = np.moveaxis(labels.ids, -1, axis) if site.attrs.get("keepdims", 1) else labels.ids[..., 0]
    return labels._replace(ids=ids)


@reads(LabelSelect)
def _labels(site: Site) -> Tensor:
    return site.build.ranks(site.tensor(), site.op.k)


def rows_of(data: Tensor, axes: list[int]) -> Tensor:
    """The tensor with these axes as one, at the end."""
    moved = np.moveaxis(data.ids, axes, range(-len(axes), 0))
    return data._replace(ids=moved.reshape(*moved.shape[: moved.ndim - len(axes)], -1))


def _window(site: Site, data: Tensor) -> Window:
    if runtimes_disagree(site.node, data.ids.shape[2:]):
        raise UnreadError("is padded in one way by onnxruntime and in another by ONNX")
    return Window.of(site.attrs, data.ids.shape[2:])


def _window_sums(site: Site, data: Tensor, window: Window) -> Tensor:
    channels = data.ids.shape[1]
    return convolved(site, data, np.ones((channels, 1, *window.kernel)), window, channels)


def _shifted(site: Site, sums: Tensor, bits: int) -> Tensor:
    return site.build.round(site.build.affine(sums, 2.0**-bits), np.floor)
