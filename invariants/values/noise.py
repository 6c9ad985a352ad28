"""How far rounding alone can move each tensor of a run.

The graph is run again with an error of one rounding's size put on the result of every float op.
How far a tensor then moves takes in cancellation, depth and conditioning, as no fixed tolerance
can. Integer arithmetic is exact, so it gets no error and no tolerance.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenNode
from leeboard.invariants.values.arrays import is_real, is_whole, rms
from leeboard.invariants.values.run import Run, run_graph
from leeboard.invariants.values.ties import STEP_OPS
from leeboard.ops.catalogue import kind, kinds_with
from leeboard.ops.traits import Trait

# Tolerance over the spread that the trials show: millions of elements must all stay within it.
_MARGIN = 6

_EXACT = {*kinds_with(Trait.REORDERS)} | (
    {"Concat", "Split", "Slice", "Pad"}
    | {"Gather", "Expand", "Tile", "Im2Col", "Where", "Constant", "Dropout", "TopK"}
    | {"Relu", "Neg", "Abs", "Min", "Max", "Clip", "MaxPool", "MaxPoolNHWC", "ReduceMax"}
)
_RELATIVE = frozenset({"Mul", "Div", "Cast", "Sqrt", "Reciprocal", "Exp", "DequantizeLinear"})
_SUMS = frozenset({"Add", "Sub", "Sum", "Mean"})
_PRODUCTS = frozenset({"MatMul", "Gemm", "Conv", "ConvTranspose"})


class Noise:
    """Each `shake` is one more trial. No op is taken to round more coarsely than by `finest`."""

    def __init__(self, run: Run, finest: float) -> None:
        self._run = run
        self._shaker = _Shaker(run, finest)
        self._trials: list[Mapping[str, Any]] = []

    def shake(self) -> None:
        self._trials.append(run_graph(self._run.snapshot, self._run.feed, self._shaker).values)

    def tolerance(self, name: str) -> Array | None:
        base = self._run.values.get(name)
        if not is_real(base) or not self._trials:
            return None
        spread: Array = np.zeros(base.shape)
        for trial in self._trials:
            if is_real(moved := trial.get(name)) and moved.shape == base.shape:
                spread = np.fmax(spread, np.nan_to_num(np.abs(moved.astype(np.float64) - base)))
        # The zeros after a Relu barely move, and say nothing of the other elements.
        telling = spread[(spread > 0) & (base != 0)]
        typical = np.median(telling) if telling.size else 0
        return np.asarray(_MARGIN * (spread + typical))


class _Shaker:
    """Perturbs float results, and holds every discrete choice as the undisturbed run made it."""

    def __init__(self, run: Run, finest: float) -> None:
        self._run, self._finest = run, finest
        self._random = np.random.default_rng(0)

    def __call__(self, node: FrozenNode, values: Mapping[str, Any]) -> dict[str, Any]:
        amended = {}
        for name in node.outputs:
            base, value = self._run.values.get(name), values.get(name)
            if base is None:
                continue
            if not is_real(value) or name in self._run.random or value.shape != np.shape(base):
                amended[name] = base
            elif kind(node) in STEP_OPS:
                amended[name] = self._shaken(base, np.abs(base))
            elif kind(node) not in _EXACT:
                amended[name] = self._shaken(value, _magnitude(node, values, value))
        return amended

    def _shaken(self, value: Array, magnitude: Array) -> Array:
        if is_whole(value):
            return value
        limits = np.finfo(value.dtype)
        unit = min(float(limits.eps), self._finest)
        error = (magnitude + float(limits.tiny)) * unit
        signs = self._random.integers(0, 2, value.shape, dtype=np.int8) * 2 - 1
        return np.asarray(value + error * signs).astype(value.dtype)


def _magnitude(node: FrozenNode, values: Mapping[str, Any], result: Array) -> Array:
    """The size of the numbers that the op adds up, which its rounding errors are relative to."""
    own: Array = np.abs(result).astype(np.result_type(result, np.float32))
    operands = [values[name] for name in node.inputs if is_real(values.get(name))]
    if kind(node) in _RELATIVE or not operands or not result.size:
        return own
    if kind(node) in _SUMS:
        return np.asarray(np.maximum(own, sum(np.abs(each) for each in operands) / 2))
    terms, term = max(operands[0].size / result.size, 1), rms(operands[0])
    if kind(node) in _PRODUCTS and len(operands) > 1:
        data, weights = operands[:2]
        terms = weights.size / len(weights) if weights.ndim > 2 else data.shape[-1]
        term *= rms(weights)
    elif kind(node).endswith("Normalization") and len(operands) > 2:
        # The bias may cancel what it is added to.
        terms, term = 1, rms(operands[2])
    elif "Sum" not in node.op_type:
        term = term / terms if terms > 1 else 0
    # Half precision is summed in float32, so there the errors of a long sum do not pile up.
    pile = 1 if result.dtype == np.float16 else max(np.sqrt(terms) / 8, 1)
    return np.asarray((own + max(rms(result), term * np.sqrt(terms))) * pile / 2)
