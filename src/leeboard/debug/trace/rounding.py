"""Which differences of a replayed tensor float rounding explains."""

from collections.abc import Mapping, Sequence

import numpy as np

from leeboard.debug.trace.structure import role
from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenModel, FrozenNode
from leeboard.invariants.values.arrays import is_whole, rms
from leeboard.numerics.rounding import RoundingBounds
from leeboard.numerics.ties import equal_scores
from leeboard.ops.execute import run_node
from leeboard.support.errors import LeeboardError

# What a few operations in another order may cost, in units of the last place.
_LAST_PLACES = 16
# The bounds cover one reordering of the source; another flow's kernels may have several.
_OTHER_KERNELS = 4
# Bounds do not pass through local functions or sequences. Only the last places are allowed there.
_NO_BOUND = (LeeboardError, AttributeError)


def differs(ours: Array, theirs: Array) -> Array:
    return np.asarray((ours != theirs) & ((ours == ours) | (theirs == theirs)))


def beyond_noise(ours: Array, theirs: Array, epsilon: float, slack: Array | float = 0.0) -> Array:
    """Where two float64 arrays differ by more than their last places. Integers get no allowance."""
    unequal = differs(ours, theirs)
    if not unequal.any() or (not np.any(slack) and is_whole(ours) and is_whole(theirs)):
        return unequal
    reach = _LAST_PLACES * epsilon * (np.abs(ours) + rms(ours)) + slack
    errors = np.abs(ours - theirs)
    return np.asarray(unequal & ~((errors <= reach) & np.isfinite(errors)))


class Rounding:
    """The reach of rounding in each sample's replay, from the last tensors known to be shared."""

    def __init__(self, model: FrozenModel, samples: Sequence[Mapping[str, Array]]) -> None:
        self._model, self._samples = model, samples
        self.shared: set[str] = set()
        self._bounds = [RoundingBounds(model, values, self.shared) for values in samples]

    def slack(self, name: str) -> Array:
        shape = np.shape(self._samples[0][name])
        try:
            bounds = [np.broadcast_to(each[name], shape) for each in self._bounds]
        except _NO_BOUND:
            return np.zeros(())
        return np.asarray(_OTHER_KERNELS * np.stack(bounds))

    def ties(self, node: FrozenNode, name: str, theirs: Array) -> Array | None:
        """Where `theirs` is a level or label that rounding could give; None for any other op."""
        try:
            return self._ties(node, name, theirs)
        except _NO_BOUND:
            return None

    def _ties(self, node: FrozenNode, name: str, theirs: Array) -> Array | None:
        each = list(zip(theirs, self._samples, self._bounds))
        if node.op_type in ("TopK", "ArgMax") and name == node.outputs[-1]:
            allowed = [
                equal_scores(node, np.nan_to_num(labels).astype(np.int64), values, bounds)
                for labels, values, bounds in each
            ]
            return np.stack([np.broadcast_to(one, theirs.shape[1:]) for one in allowed])
        if role(node) != "quantiser" and node.op_type not in ("QuantizeLinear", "Round", "Floor"):
            return None
        return np.stack([self._between_ends(node, *sample) for sample in each])

    def _between_ends(
        self, node: FrozenNode, theirs: Array, values: Mapping[str, Array], bounds: RoundingBounds
    ) -> Array:
        chain = self._chain(node)
        source, ends = chain[0].inputs[0], []
        for end in bounds.extremes(source):
            trial = {**values, source: end}
            for link in chain:
                trial.update(run_node(link, trial, self._model.opsets))
            ends.append(trial[node.outputs[0]].astype(np.float64))
        low, high = np.minimum(*ends), np.maximum(*ends)
        margin = (high - low) / 100
        return np.asarray((low - margin <= theirs) & (theirs <= high + margin))

    def _chain(self, node: FrozenNode) -> list[FrozenNode]:
        """QCDQ spreads one quantiser over up to three nodes."""
        chain = [node]
        while chain[0].op_type in ("DequantizeLinear", "Clip"):
            maker = self._model.graph.producers.get(chain[0].inputs[0])
            if maker is None or maker.op_type not in ("QuantizeLinear", "Clip"):
                break
            chain.insert(0, maker)
        return chain
