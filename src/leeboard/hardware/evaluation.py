"""The Python back end of an accelerator: its layers in numpy, on many frames at once."""

from collections.abc import Sequence

import numpy as np

from leeboard.graph.dtypes import Array, numpy_dtype
from leeboard.hardware.design import Design, Layer, Link

# Frames go through together while no stream has more elements than this, and so stays in the cache.
_ELEMENTS_AT_ONCE = 1 << 22


def evaluate(design: Design, inputs: Sequence[Array], kept: Sequence[Link]) -> dict[str, Array]:
    """The values of the `kept` links by tensor name. All arrays are [frames, *shape]."""
    step = max(_ELEMENTS_AT_ONCE // max(link.stream.size for link in design.links), 1)
    wiring = [(each, design.links_into(each), design.links_from(each)) for each in design.layers]
    parts: dict[str, list[Array]] = {link.tensor: [] for link in kept}
    for first in range(0, len(inputs[0]), step):
        live = {link.tensor: a[first : first + step] for link, a in zip(design.inputs, inputs)}
        for name in parts.keys() & live.keys():
            parts[name].append(live[name])
        for layer, reads, writes in wiring:
            for link, array in zip(writes, _run(layer, [live.pop(each.tensor) for each in reads])):
                live[link.tensor] = array
                if link.tensor in parts:
                    parts[link.tensor].append(array)
    return {name: np.concatenate(arrays) for name, arrays in parts.items()}


def _run(layer: Layer, inputs: list[Array]) -> list[Array]:
    """No layer that we build mixes the rows of its first axis, so the frames are stacked on it."""
    op = layer.op
    stacked = [
        array.reshape(-1, *(stream.shape[1:] or stream.shape))
        for array, stream in zip(inputs, op.in_streams)
    ]
    own = op.out_dtype(None)
    dtype = numpy_dtype(own) if own else inputs[0].dtype
    with np.errstate(all="ignore"):
        return [
            result.reshape(-1, *stream.shape).astype(dtype, copy=False)
            for result, stream in zip(op.compute([*stacked, *layer.constants]), op.out_streams)
        ]
