"""The Python back end of an accelerator: its layers in numpy, on many frames at once."""

from collections.abc import Sequence

import numpy as np

from leeboard.graph.dtypes import Array, numpy_dtype
from leeboard.graph.frozen import UNKNOWN, Declaration, FrozenGraph, FrozenModel, FrozenNode
from leeboard.hardware.design import Design, Link
from leeboard.numerics.executor import Executor, Values

# Frames go through together while no stream has more elements than this, and so stays in the cache.
_ELEMENTS_AT_ONCE = 1 << 22


def evaluate(design: Design, inputs: Sequence[Array], kept: Sequence[Link]) -> dict[str, Array]:
    """The values of the `kept` links by tensor name. All arrays are [frames, *shape]."""
    step = max(_ELEMENTS_AT_ONCE // max(link.stream.size for link in design.links), 1)
    executor = _StackedExecutor(design, kept)
    parts = [
        executor.run({link.tensor: a[at : at + step] for link, a in zip(design.inputs, inputs)})
        for at in range(0, len(inputs[0]), step)
    ]
    return {link.tensor: np.concatenate([part[link.tensor] for part in parts]) for link in kept}


class _StackedExecutor(Executor):
    """Runs layers on frames that are stacked on the first axis, whose rows no layer mixes."""

    def __init__(self, design: Design, kept: Sequence[Link]) -> None:
        nodes = tuple(layer.node for layer in design.layers)
        outputs = tuple(Declaration(link.tensor, UNKNOWN) for link in kept)
        super().__init__(FrozenModel(FrozenGraph(nodes, (), outputs), {}), nodes)
        self._layers = {id(layer.node): layer for layer in design.layers}

    def compute(self, node: FrozenNode, values: Values) -> dict[str, Array]:
        layer = self._layers[id(node)]
        op, own = layer.op, layer.op.out_dtype(None)
        stacked = [
            values[name].reshape(-1, *(stream.shape[1:] or stream.shape))
            for name, stream in layer.reads
        ]
        dtype = numpy_dtype(own) if own else stacked[0].dtype
        for slot, constant in layer.constants.items():
            stacked.insert(slot, constant.array)
        with np.errstate(all="ignore"):
            results = op.compute(stacked)
            return {
                name: result.reshape(-1, *stream.shape).astype(dtype, copy=False)
                for name, result, stream in zip(node.outputs, results, op.out_streams)
            }
