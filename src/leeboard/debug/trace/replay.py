"""Replaying one side on the other's tensors, so that an error shows where it starts.

After each node, the result is compared with its counterpart and then replaced by it. So the next
node computes from what the other side had, which needs only a recording of that side: it may be
a simulator or a device. A second, free run gives the error that has built up.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from leeboard.debug.trace.counterparts import Matcher, stacked
from leeboard.debug.trace.fitting import Reading
from leeboard.debug.trace.records import Element, TensorDiff
from leeboard.debug.trace.structure import quantiser_chain, role
from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenNode
from leeboard.invariants.values.run import executor_of
from leeboard.numerics.arrays import differs, is_whole, rms
from leeboard.numerics.executor import Execution
from leeboard.numerics.rounding import FLOAT32_EPSILON, RoundingBounds
from leeboard.numerics.ties import DOUBT, beyond_rounding, is_stepped, step_range, tied_labels
from leeboard.ops.catalogue import has
from leeboard.ops.traits import Trait
from leeboard.report.trace_records import MAX_PAIRS, Verdict

# How closely a fitted scale is known, in epsilons of the tensor's size.
_FIT_EPSILONS = 16


@dataclass(frozen=True)
class _Local:
    """The elements that a node gets wrong by itself, and those that are rounding ties."""

    wrong: Array
    ties: Array
    note: str = ""


class Replay:
    """A second run of one side. `free` are its own runs of the samples that `matcher` recorded."""

    def __init__(self, matcher: Matcher, free: Sequence[Execution], first_sample: int) -> None:
        self._matcher, self._first_sample = matcher, first_sample
        self._executor = executor_of(matcher.ours.snapshot)
        self._free, self._random = [run.values for run in free], free[0].random
        self._values = [dict(values) for values in self._free]
        arrays = [*self._free[0].values(), *matcher.recorded[0].values()]
        halved = any(getattr(array, "dtype", None) == np.float16 for array in arrays)
        self._epsilon = float(np.finfo(np.float16).eps) if halved else FLOAT32_EPSILON
        self._bounds = [
            RoundingBounds(self._executor, values, (), (self._epsilon, 1))
            for values in self._values
        ]
        # The pairs that agree only up to a fitted scale.
        self.rescaled: set[tuple[str, str]] = set()

    def comparisons(self) -> Iterator[TensorDiff]:
        runs = [Execution(values) for values in self._values]
        steps = [self._executor.steps(run, None, free) for run, free in zip(runs, self._free)]
        for node, *_ in zip(*steps):
            # The other side's values can be beyond an op, as an index out of range is.
            if any(failure.node is node for run in runs for failure in run.failures):
                continue
            for name in node.outputs:
                value = stacked(self._values, name)
                if value is None or name in self._random:
                    continue
                with np.errstate(all="ignore"):
                    found = self._compare(node, name, value)
                if found:
                    yield found

    def _compare(self, node: FrozenNode, name: str, value: Array) -> TensorDiff | None:
        for other in self._matcher.candidates(node, name, value, self._values):
            maker = self._matcher.theirs.graph.producers.get(other.name, node)
            pair = TensorDiff(name, other.name, node.label, maker.label, "fault")
            if other.reading is None:
                shapes = value.shape[1:], self._matcher.recorded[0][other.name].shape
                return replace(pair, note="shapes {} and {}".format(*map(list, shapes)))
            local = self._judge(node, name, value, other.reading, other.name)
            if local.wrong.any() and not other.certain:
                continue
            self._matcher.taken.add(other.name)
            measured = self._measure(pair, value, other.reading, local)
            self._adopt(node, name, value, other.reading, local)
            if other.reading.rescaled:
                self.rescaled.add((name, other.name))
            return measured
        return None

    def _judge(
        self, node: FrozenNode, name: str, value: Array, reading: Reading, other: str
    ) -> _Local:
        theirs = reading.values
        grid = self._matcher.theirs.grids.get(other, 0.0) / 2
        slack = grid + (self._fit_error(value, theirs) if reading.rescaled else 0)
        apart = partial(beyond_rounding, value, theirs, self._epsilon)
        wrong, none = apart(slack), np.zeros(value.shape, bool)
        if not wrong.any():
            return _Local(none, none)
        if (tied := self._ties(node, name, theirs)) is not None:
            return _Local(wrong & ~tied, wrong & tied)
        bound = np.stack([np.broadcast_to(each[name], value.shape[1:]) for each in self._bounds])
        wrong, unruled = apart(slack + bound), self._bounds[0].estimated.get(name)
        if wrong.any() and unruled and not apart(slack + DOUBT * bound).any():
            return _Local(none, none, f"not judged: the rounding of {unruled.label} is estimated")
        return _Local(wrong, none)

    def _ties(self, node: FrozenNode, name: str, theirs: Array) -> Array | None:
        """Where `theirs` is a level or a label that rounding could give; None for any other op."""
        if has(node, Trait.RANKS) and name == node.outputs[-1]:
            return np.stack([tied_labels(b, node, row) for b, row in zip(self._bounds, theirs)])
        chain = quantiser_chain(self._matcher.ours.graph, node)
        if name != node.outputs[0] or not is_stepped(chain[0], self._values[0]):
            return None
        ends = np.array([step_range(each, chain) for each in self._bounds], np.float64)
        low, high = ends[:, 0], ends[:, 1]
        # The other side's levels may have been read through a fitted scale.
        margin = (high - low) / 100
        return np.asarray((low - margin <= theirs) & (theirs <= high + margin))

    def _fit_error(self, ours: Array, theirs: Array) -> Array | float:
        if is_whole(ours) and is_whole(theirs):
            return 0.0
        return np.asarray(_FIT_EPSILONS * FLOAT32_EPSILON * (np.abs(ours) + rms(ours)))

    def _adopt(
        self, node: FrozenNode, name: str, value: Array, reading: Reading, local: _Local
    ) -> None:
        """Carry on with the other side's values; a fitted scale is too rough to replace all."""
        theirs = reading.values
        if reading.rescaled:
            theirs = np.where(local.wrong | local.ties, theirs, value)
        if not reading.rescaled or role(node) == "quantiser":
            for bounds in self._bounds:
                bounds.share(name)
        if differs(value, theirs).any():
            for values, row in zip(self._values, theirs):
                dtype = values[name].dtype
                values[name] = np.asarray(row if dtype.kind == "f" else np.rint(row)).astype(dtype)

    def _measure(
        self, pair: TensorDiff, value: Array, reading: Reading, local: _Local
    ) -> TensorDiff:
        theirs = reading.values
        name, apart = pair.tensor_a, local.wrong | local.ties
        changed = any(a.get(name) is not b.get(name) for a, b in zip(self._free, self._values))
        free = stacked(self._free, name) if changed else None
        if free is None or free.shape != value.shape:
            free = value
        else:
            first, second = (
                beyond_rounding(free, each, self._epsilon, self._fit_error(free, each))
                for each in (theirs, value)
            )
            apart |= first & second
        errors = _errors(free, theirs)
        is_fault = bool(local.wrong.any())
        ranked = np.where(local.wrong, _errors(value, theirs), -1) if is_fault else errors
        worst, stride = None, value.size // (MAX_PAIRS - 1) + 1
        shown = list(zip(free.flat[::stride].tolist(), theirs.flat[::stride].tolist()))
        if is_fault or errors.any():
            place = np.unravel_index(int(np.argmax(ranked)), value.shape)
            ends = float((value if is_fault else free)[place]), float(theirs[place])
            worst = Element(self._first_sample + int(place[0]), tuple(map(int, place[1:])), *ends)
            shown.append(ends)
        return replace(
            pair,
            verdict=_verdict(local, apart, errors),
            note=", ".join(filter(None, (reading.how, local.note))),
            elements=value.size,
            mismatches=int(apart.sum()),
            ties=int(local.ties.sum()),
            max_error=float(errors.max(initial=0)),
            total_error=float(errors.sum()),
            signal=float(np.square(free[np.isfinite(free)]).sum()),
            noise=float(np.square(errors).sum()),
            worst=worst,
            points=tuple(shown),
        )


def _errors(ours: Array, theirs: Array) -> Array:
    """The absolute differences. A NaN on one side alone is an infinite error."""
    errors = np.nan_to_num(np.abs(ours - theirs), nan=np.inf, posinf=np.inf)
    return np.where(differs(ours, theirs), errors, 0.0)


def _verdict(local: _Local, apart: Array, errors: Array) -> Verdict:
    if local.wrong.any():
        return "fault"
    if local.ties.any():
        return "tie"
    if apart.any():
        return "inherited"
    return "close" if errors.any() else "equal"
