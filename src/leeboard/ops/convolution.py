"""Conv in float64, for which onnxruntime has no kernel."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenNode
from leeboard.ops.arithmetic import window_count


def conv_float64(
    node: FrozenNode, image: Array, weights: Array, bias: Array | None = None
) -> Array:
    """One matrix product for each kernel position, in any number of spatial axes."""
    kernel, groups = weights.shape[2:], node.attrs.get("group", 1)
    strides = node.attrs.get("strides") or (1,) * len(kernel)
    dilations = node.attrs.get("dilations") or (1,) * len(kernel)
    pads = _pads(node, image.shape[2:], kernel, strides, dilations)
    padded = np.pad(image.astype(np.float64), ((0, 0), (0, 0), *pads))
    counts = list(map(window_count, padded.shape[2:], kernel, strides, dilations))
    blocks = weights.astype(np.float64).reshape(groups, -1, *weights.shape[1:])
    every: Any = slice(None)
    total: Array = np.zeros((len(image), groups, blocks.shape[1], int(np.prod(counts))))
    for tap in itertools.product(*map(range, kernel)):
        picks = [
            slice(at * gap, at * gap + (count - 1) * step + 1, step)
            for at, gap, count, step in zip(tap, dilations, counts, strides)
        ]
        pixels = padded[(every, every, *picks)].reshape(len(image), groups, weights.shape[1], -1)
        total += np.ascontiguousarray(blocks[(every, every, every, *tap)]) @ pixels
    result = total.reshape(len(image), len(weights), *counts)
    return result if bias is None else result + bias.reshape(-1, *[1] * len(kernel))


def _pads(node: FrozenNode, *axes: Sequence[int]) -> list[tuple[int, int]]:
    mode, rank = node.attrs.get("auto_pad", "NOTSET"), len(axes[0])
    if not mode.startswith("SAME"):
        given = node.attrs.get("pads") or (0,) * 2 * rank
        return list(zip(given[:rank], given[rank:]))
    pads = []
    for size, kernel, stride, dilation in zip(*axes):
        total = max((-(-size // stride) - 1) * stride + (kernel - 1) * dilation + 1 - size, 0)
        lead = (total + (mode == "SAME_LOWER")) // 2
        pads.append((lead, total - lead))
    return pads
