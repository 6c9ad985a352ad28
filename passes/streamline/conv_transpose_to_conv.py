import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import onnx_ir as ir

from leeboard.graph.dtypes import Array
from leeboard.graph.from_ir import frozen_node
from leeboard.graph.ir_values import input_of, optional_input, static_shape
from leeboard.ops.windows import transposed_window
from leeboard.passes.base import RewritePass
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.chain import compact
from leeboard.passes.streamline.integers import STREAMLINING
from leeboard.passes.streamline.weights import Weights, integer_weights


class _Axis(NamedTuple):
    """One spatial axis of the Conv. Each of its pixels gives `phases` of the result, and the first
    `skipped` of all those are dropped. `places` has the phase and the tap of each given tap.
    """

    phases: int
    taps: int
    dilation: int
    before: int
    after: int
    skipped: int
    places: list[tuple[int, int]]

    @classmethod
    def of(cls, size: int, out: int, kernel: int, stride: int, gap: int, pad: int) -> "_Axis":
        reach, shift = (kernel - 1) * gap, -pad % stride
        # Phases that start with the result save a crop, but are not worth another tap.
        shift = shift if (reach + shift) // stride == reach // stride else 0
        split = [divmod(tap * gap + shift, stride) for tap in range(kernel)]
        span, dilation = split[-1][0], math.gcd(*(back for back, _ in split)) or 1
        before = max(span - (pad + shift) // stride, 0)
        after = max((pad + shift + out - 1) // stride - size + 1, 0)
        skipped = pad + shift - (span - before) * stride
        places = [(phase, (span - back) // dilation) for back, phase in split]
        return cls(stride, span // dilation + 1, dilation, before, after, skipped, places)


@dataclass(frozen=True)
class ConvTransposeToConv(RewritePass):
    """A ConvTranspose of stride `s` is a Conv with `s` times the outputs and an `s`th of the taps
    on each axis, whose channels are then spread over pixels. No zeros are put between the pixels.

    A depthwise one stays depthwise, on a copy of its input for each of those phases.
    """

    op_types = ("ConvTranspose",)
    contract = STREAMLINING

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        source, result = input_of(node, 0), node.outputs[0]
        before, after = static_shape(source), static_shape(result)
        if not before or not after or 0 in after or node.domain or optional_input(node, 2):
            return None
        weights = integer_weights(input_of(node, 1))
        if isinstance(weights, str):
            return rewriter.decline(node, weights)
        assert source.dtype is not None
        container = source.dtype.numpy()
        groups, kernel = node.attributes.get_int("group", 1), weights.levels.shape[2:]
        window = transposed_window(frozen_node(node).attrs, before[2:], kernel, after[2:])
        geometry = before[2:], after[2:], kernel, window.stride, window.dilation, window.before
        axes = list(map(_Axis.of, *geometry))
        phases = [axis.phases for axis in axes]
        levels, scale = _by_phase(weights, groups, axes)
        outer = groups
        if 1 < groups == before[1] == after[1] and math.prod(phases) > 1:
            source = rewriter.apply("Concat", *[source] * math.prod(phases), axis=1)
            levels, scale = levels.swapaxes(0, 1), scale.swapaxes(0, 1)
            groups, outer = groups * math.prod(phases), 1
        levels, scale = (a.reshape(-1, *a.shape[3:]).astype(container) for a in (levels, scale))
        filters = rewriter.apply("Mul", levels, compact(scale))
        sums = rewriter.apply(
            "Conv",
            source,
            filters,
            group=groups,
            kernel_shape=[axis.taps for axis in axes],
            dilations=[axis.dilation for axis in axes],
            pads=[*(axis.before for axis in axes), *(axis.after for axis in axes)],
        )
        spread = _spread(rewriter, sums, outer, phases)
        rewriter.replace(result, _cropped(rewriter, spread, [a.skipped for a in axes], after[2:]))
        return rewriter.succeed(node, sums.producer())


def _by_phase(weights: Weights, groups: int, axes: list[_Axis]) -> tuple[Array, Array]:
    """Levels and scales as [groups, phases, outputs of a group, inputs of a group, *taps]."""
    inputs, outputs = weights.levels.shape[:2]
    shape = (groups, *(a.phases for a in axes), outputs, inputs // groups, *(a.taps for a in axes))

    def rearranged(array: Array, fill: Array) -> Array:
        result = np.empty(shape)
        result[:] = fill
        for tap, (phase, place) in _taps(axes):
            given: Any = (..., *tap)
            wanted: Any = (slice(None), *phase, ..., *place)
            result[wanted] = by_group(array[given])
        return result.reshape(groups, -1, *shape[1 + len(axes) :])

    def by_group(matrix: Array) -> Array:
        return matrix.reshape(groups, -1, outputs).swapaxes(1, 2)

    scale, ones = np.broadcast_to(weights.scale, weights.levels.shape), (1,) * len(axes)
    first = by_group(scale.reshape(inputs, outputs, -1)[..., 0]).reshape(
        groups, *ones, outputs, -1, *ones
    )
    return rearranged(weights.levels, np.zeros(())), rearranged(scale, first)


def _taps(axes: list[_Axis]) -> Iterator[tuple[tuple[int, ...], tuple[tuple[int, ...], ...]]]:
    """Each tap of the given kernel, with its phases and its place in the new one."""
    for tap in itertools.product(*(range(len(axis.places)) for axis in axes)):
        yield tap, tuple(zip(*(axis.places[at] for axis, at in zip(axes, tap))))


def _spread(rewriter: Rewriter, sums: ir.Value, groups: int, phases: list[int]) -> ir.Value:
    """From channels that are [groups, *phases, outputs of a group] to phases between pixels."""
    if math.prod(phases) == 1:
        return sums
    (batch, channels, *image), rank = static_shape(sums) or (), len(phases)
    channels //= math.prod(phases)
    shape = batch, groups, *phases, channels // groups, *image
    pairs = (axis for at in range(rank) for axis in (rank + 3 + at, 2 + at))
    split = rewriter.apply("Reshape", sums, np.array(shape, np.int64))
    moved = rewriter.apply("Transpose", split, perm=[0, 1, rank + 2, *pairs])
    shape = batch, channels, *np.multiply(image, phases)
    return rewriter.apply("Reshape", moved, np.array(shape, np.int64))


def _cropped(
    rewriter: Rewriter, image: ir.Value, starts: list[int], sizes: tuple[int, ...]
) -> ir.Value:
    if (static_shape(image) or ())[2:] == sizes:
        return image
    ends, axes = np.add(starts, sizes).tolist(), list(range(2, 2 + len(sizes)))
    if rewriter.opset < 10:
        return rewriter.apply("Slice", image, starts=starts, ends=ends, axes=axes)
    return rewriter.apply("Slice", image, *(np.array(n, np.int64) for n in (starts, ends, axes)))
