"""Ranges through ops that move, pad, join and pool values."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.ops.finn import attention, image, plumbing, rearranging, reductions, retired, shell
from leeboard.ops.finn.base import HardwareOp, WireOp
from leeboard.ops.own.global_max import StreamingMaximum
from leeboard.ops.own.interpolate import InterpolatingOp
from leeboard.ops.qonnx.average_pool import QuantAvgPool2d
from leeboard.ops.qonnx.channels_last import ChannelsLast
from leeboard.ops.qonnx.im2col import Im2Col
from leeboard.ops.qonnx.markers import DebugMarker
from leeboard.ops.ranges.interval import UNBOUNDED, Range, Reach, between
from leeboard.ops.ranges.site import SMALL, Site, transfer


def with_value(data: Range, value: float) -> Range:
    """The range after some elements, all equal to `value`, have been added to each channel."""
    gap = np.abs(data.high - value)
    step = np.where((gap > 0) & ((gap < data.step) | (data.step == 0)), gap, data.step)
    low, high = np.minimum(data.low, value), np.maximum(data.high, value)
    whole = data.whole and float(value).is_integer()
    return between(low, high, whole, min(data.reach, Reach.SOME), step)


def has_inner_window(
    sizes: Sequence[int],
    margins: Sequence[int],
    kernel: Sequence[int],
    strides: Sequence[int],
    dilations: Sequence[int],
) -> bool:
    """Whether some window reads no padding, so that all its weights meet data."""
    return all(
        -margin % stride + (taps - 1) * dilation < size
        for size, margin, taps, stride, dilation in zip(sizes, margins, kernel, strides, dilations)
    )


def window_channels(windows: Range, channels: int) -> Range:
    """From an interval for each tap and channel, back to one for each channel."""
    windows = windows.along(-1)
    if windows.low.size % channels or not windows.low.ndim:
        return windows.hull()
    return windows.moved(lambda array: array.reshape(-1, channels)).along(-1)


def _padded(data: Range, value: float, pads: Sequence[int], inner: Sequence[int]) -> Range:
    """An NHWC image with a border, whose inside stays free for the window that follows."""
    if not any(pads):
        return data
    data = data.along(-1)
    result = with_value(data, value)
    if data.reach == Reach.FREE and (data.low <= value).all() and (data.high >= value).all():
        return replace(result, margins=tuple(pads[:2]), inner=tuple(inner))
    return result


def _windows(data: Range, op: Im2Col | image.SlidingWindow, channels: int) -> Range:
    geometry = op.kernel, op.stride, op.dilation
    clear = bool(data.margins) and has_inner_window(data.inner, data.margins, *geometry)
    if data.reach == Reach.SOME and not data.margins and op.stride != (1, 1):
        data = data.at_most(Reach.BOUND)
    taps = op.kernel[0] * op.kernel[1]
    windows = data.along(-1, channels).moved(lambda array: np.tile(array, taps))
    return replace(windows, free_rows=clear)


def _selection(data: Range) -> Range:
    """Some of the elements, in any order, perhaps more than once."""
    alike = not data.low.ndim and data.reach >= Reach.EACH
    return data.hull().at_most(Reach.EACH if alike else Reach.BOUND)


def _pooled(data: Range) -> Range:
    """The elements of a window reach their bounds together only if they are free."""
    return data if data.reach == Reach.FREE else data.at_most(Reach.BOUND)


def _shifted_sum(data: Range, terms: int, shift: int) -> Range:
    data = _pooled(data)
    low, high = (np.floor(np.rint(end * terms) / 2**shift) for end in (data.low, data.high))
    return between(low, high, True, data.reach)


def _concatenate(site: Site, axis: int, sizes: Sequence[int]) -> Range:
    parts = [operand.range.along(axis, size) for operand, size in zip(site.operands, sizes)]
    whole, reach = all(part.whole for part in parts), min(part.reach for part in parts)
    if sum(sizes) > SMALL:
        low, high = min(part.min for part in parts), max(part.max for part in parts)
        return between(low, high, whole, min(reach, Reach.SOME))
    low_high_step = [
        np.concatenate(
            [np.broadcast_to(getattr(part, field), size) for part, size in zip(parts, sizes)]
        ).reshape(-1, *[1] * (-axis - 1))
        for field in ("low", "high", "step")
    ]
    reach = reach if site.independent else min(reach, Reach.EACH)
    return between(low_high_step[0], low_high_step[1], whole, reach, low_high_step[2])


def _split(data: Range, axis: int, sizes: Sequence[int]) -> list[Range]:
    data = data.along(axis, sum(sizes))
    if not data.low.ndim:
        return [data if data.reach >= Reach.EACH else data.at_most(Reach.BOUND)] * len(sizes)

    def part(start: int, size: int) -> Range:
        return data.moved(lambda array: array[start : start + size].reshape(-1, *[1] * (-axis - 1)))

    return [part(sum(sizes[:place]), size) for place, size in enumerate(sizes)]


@transfer("Identity", DebugMarker, shell.TLastMarker)
def _identity(site: Site, op: object = None) -> Range:
    return site.data


@transfer(WireOp, shell.CheckSum)
def _carry(site: Site, op: HardwareOp) -> list[Range]:
    data, streams = site.data, op.out_streams
    if data.low.ndim and site.operands[0].type.shape != streams[0].shape:
        data = data.hull()
    return [data] * len(streams)


@transfer("Reshape", "Flatten", "Squeeze", "Unsqueeze")
def _reshape(site: Site) -> Range:
    source, target = site.operands[0].type, site.outputs[0]
    before, after = source.static_shape, target.static_shape
    if not site.data.low.ndim or before is None or after is None or math.prod(before) > SMALL:
        return site.data.hull().at_most(Reach.FREE)
    return site.data.moved(lambda array: np.broadcast_to(array, before).reshape(after))


@transfer("Transpose")
def _transpose(site: Site) -> Range:
    if not site.data.low.ndim:
        return site.data.at_most(Reach.FREE)
    rank = site.operands[0].rank

    def move(array: Array) -> Array:
        return array.reshape((1,) * (rank - array.ndim) + array.shape).transpose(order)

    order = site.attr("perm", tuple(reversed(range(rank))))
    return site.data.moved(move)


@transfer("Slice", "Gather", "GatherElements", "Expand", "Tile", "DepthToSpace", "SpaceToDepth")
@transfer(image.Upsample, retired.DownSampler, attention.SelectToken, attention.SplitHeads)
@transfer(rearranging.Crop, rearranging.Transposing)
def _select(site: Site, op: object = None) -> list[Range]:
    return [_selection(site.data)] * len(site.outputs)


@transfer("Resize", "Upsample")
def _resize(site: Site) -> Range:
    mode = site.attr("mode", "nearest")
    if site.attr("coordinate_transformation_mode", "") == "tf_crop_and_resize" or mode == "cubic":
        return UNBOUNDED
    return _selection(site.data) if mode == "nearest" else between(site.data.min, site.data.max)


@transfer(InterpolatingOp)
def _interpolate(site: Site, op: InterpolatingOp) -> Range:
    data = site.data
    return between(data.min * op.denominator, data.max * op.denominator, data.whole)


@transfer(rearranging.Lookup)
def _lookup(site: Site, op: rearranging.Lookup) -> Range:
    return site.operands[1].range.hull().at_most(Reach.SOME)


@transfer("Pad")
def _pad(site: Site) -> Range:
    pads = site.operands[1].values if site.optional(1) else np.array(site.attr("pads", ()))
    data = _selection(site.data) if (pads < 0).any() else site.data.hull()
    if site.attr("mode", "constant") != "constant" or not (pads > 0).any():
        return data.at_most(Reach.EACH)
    given = site.optional(2)
    return with_value(data, float(given.values.item()) if given else site.attr("value", 0.0))


@transfer(image.Padding)
def _pad_in_hardware(site: Site, op: image.Padding) -> Range:
    return _padded(site.data, 0, op.pads, op.image)


@transfer(rearranging.PixelPadding)
def _pad_between(site: Site, op: rearranging.PixelPadding) -> Range:
    spread = op.out_streams[0].size > op.in_streams[0].size
    return with_value(site.data.along(-1, op.channels), 0) if spread else site.data


@transfer(Im2Col)
def _im2col(site: Site, op: Im2Col) -> Range:
    _, height, width, channels = site.operands[0].shape
    return _windows(_padded(site.data, op.pad_value, op.pads, (height, width)), op, channels)


@transfer(image.SlidingWindow)
def _sliding_window(site: Site, op: image.SlidingWindow) -> Range:
    return _windows(site.data, op, op.channels)


@transfer("Concat")
def _concat(site: Site) -> Range:
    axis = site.axis(0)
    sizes = [(operand.type.shape or (None,) * -axis)[axis] for operand in site.operands]
    # A length that is unknown counts as too long for an interval at each place.
    return _concatenate(site, axis, [n if isinstance(n, int) else SMALL + 1 for n in sizes])


@transfer(plumbing.Concat)
def _concat_in_hardware(site: Site, op: plumbing.Concat) -> Range:
    return _concatenate(site, -1, op.parts)


@transfer("Split")
def _split_standard(site: Site) -> list[Range]:
    axis = site.axis(0)
    sizes = [(output.shape or (None,) * -axis)[axis] for output in site.outputs]
    known = [size for size in sizes if isinstance(size, int)]
    return (
        _split(site.data, axis, known) if known == sizes else [_selection(site.data)] * len(sizes)
    )


@transfer(plumbing.Split)
def _split_in_hardware(site: Site, op: plumbing.Split) -> list[Range]:
    return _split(site.data, -1, op.parts)


def _channels_first(site: Site) -> Range:
    spatial = site.operands[0].rank - 2
    return site.data.along(-1 - spatial).moved(lambda array: array.reshape(-1, *[1] * spatial))


@transfer("MaxPool", "GlobalMaxPool")
def _max_pool(site: Site) -> Range:
    return _pooled(_channels_first(site))


@transfer(ChannelsLast, retired.StreamingMaxPool)
def _max_pool_last(site: Site, op: object) -> Range:
    return _pooled(site.data.along(-1)) if "MaxPool" in site.node.op_type else UNBOUNDED


@transfer("AveragePool", "GlobalAveragePool")
def _average_pool(site: Site) -> Range:
    data = _pooled(_channels_first(site))
    if any(site.attr("pads", ())) or str(site.attr("auto_pad", "")).startswith("SAME"):
        data = with_value(data, 0).at_most(Reach.BOUND)
    terms = math.prod(site.attr("kernel_shape", None) or site.operands[0].shape[2:])
    return between(data.low, data.high, data.whole and terms == 1, data.reach, data.step / terms)


@transfer(QuantAvgPool2d)
def _quant_average_pool(site: Site, op: QuantAvgPool2d) -> Range:
    data = site.data.along(-1) if op.layout == "NHWC" else _channels_first(site)
    return _shifted_sum(data, op.kernel**2, op.shift)


@transfer(reductions.Pool)
def _pool(site: Site, op: reductions.Pool) -> Range:
    def pool(windows: Range) -> Range:
        data = window_channels(windows, op.channels)
        if op.function == "QuantAvgPool":
            return _shifted_sum(data, op.taps, op.shift)
        if op.function == "AccPool":
            return _sum(data, op.taps)
        return _pooled(data) if op.function == "MaxPool" else UNBOUNDED

    return site.data.over_rows(pool)


@transfer(reductions.GlobalAccPool)
def _global_sum(site: Site, op: reductions.GlobalAccPool) -> Range:
    return _sum(site.data.along(-1, op.channels), op.pixels)


@transfer(StreamingMaximum)
def _global_max(site: Site, op: StreamingMaximum) -> Range:
    return _pooled(site.data.along(-1, op.channels))


def _sum(data: Range, terms: int) -> Range:
    data = _pooled(data)
    return between(data.low * terms, data.high * terms, data.whole, data.reach, data.step)


@transfer("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin")
def _reduce(site: Site) -> Range:
    data, before, after = _pooled(site.data.hull()), site.operands[0].type, site.outputs[0]
    if site.node.op_type in ("ReduceMax", "ReduceMin"):
        return data
    if not before.size or not after.size:
        return UNBOUNDED
    terms = before.size // after.size
    if site.node.op_type == "ReduceSum":
        return _sum(data, terms)
    return between(data.low, data.high, data.whole and terms == 1, data.reach, data.step / terms)


def _indices(count: int) -> Range:
    return between(0, count - 1, True, Reach.SOME, 1)


@transfer("TopK")
def _top_k(site: Site) -> list[Range]:
    return [site.data.hull().at_most(Reach.BOUND), _indices(site.operands[0].shape[site.axis(-1)])]


@transfer("ArgMax", "ArgMin")
def _arg_extreme(site: Site) -> Range:
    return _indices(site.operands[0].shape[site.axis(0)])


@transfer(reductions.LabelSelect)
def _label_select(site: Site, op: reductions.LabelSelect) -> Range:
    return _indices(op.labels)
