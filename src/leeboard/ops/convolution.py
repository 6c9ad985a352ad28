"""Conv in float64, for which onnxruntime has no kernel."""

import itertools
from typing import Any

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenNode
from leeboard.ops.windows import Window


def conv_float64(
    node: FrozenNode, image: Array, weights: Array, bias: Array | None = None
) -> Array:
    """One matrix product for each kernel position, in any number of spatial axes."""
    kernel, groups = weights.shape[2:], node.attrs.get("group", 1)
    window = Window.of(node.attrs, image.shape[2:], kernel)
    padded = np.pad(image.astype(np.float64), ((0, 0), (0, 0), *zip(window.before, window.after)))
    counts = window.counts(image.shape[2:])
    blocks = weights.astype(np.float64).reshape(groups, -1, *weights.shape[1:])
    every: Any = slice(None)
    total: Array = np.zeros((len(image), groups, blocks.shape[1], int(np.prod(counts))))
    for tap in itertools.product(*map(range, kernel)):
        picks = [
            slice(at * gap, at * gap + (count - 1) * step + 1, step)
            for at, gap, count, step in zip(tap, window.dilation, counts, window.stride)
        ]
        pixels = padded[(every, every, *picks)].reshape(len(image), groups, weights.shape[1], -1)
        total += np.ascontiguousarray(blocks[(every, every, every, *tap)]) @ pixels
    result = total.reshape(len(image), len(weights), *counts)
    return result if bias is None else result + bias.reshape(-1, *[1] * len(kernel))
