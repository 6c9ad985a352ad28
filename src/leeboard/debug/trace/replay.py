"""Replaying one side on the other's tensors, so that an error shows where it starts.

After each node, the result is compared with its counterpart and then replaced by it. So the next
node computes from what the other side had, which needs only a recording of that side: it may be
a simulator or a device. A second, free run gives the error that has built up.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from leeboard.debug.trace.counterparts import Counterpart, Matcher, stacked
from leeboard.debug.trace.records import Comparison, Element
from leeboard.debug.trace.rounding import Rounding, beyond_noise, differs
from leeboard.debug.trace.structure import role
from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenNode
from leeboard.invariants.values.run import Run
from leeboard.ops.base import InvalidNodeError
from leeboard.ops.execute import run_node
from leeboard.ops.functions import function_table
from leeboard.report.trace_records import MAX_PAIRS, Verdict


@dataclass(frozen=True)
class _Local:
    """The elements that a node gets wrong by itself, and those that are rounding ties."""

    wrong: Array
    ties: Array


class Replay:
    """`free` holds the replayed side's own runs of the samples that `matcher` has recorded."""

    def __init__(self, matcher: Matcher, free: Sequence[Run], first_sample: int) -> None:
        self._matcher, self._first_sample = matcher, first_sample
        self._model = matcher.ours.model
        self._functions = function_table(self._model)
        self._free = [run.values for run in free]
        self._random = free[0].random
        self._values = [dict(values) for values in self._free]
        self._changed: set[str] = set()
        self._rounding = Rounding(self._model, self._values)
        arrays = [*self._free[0].values(), *matcher.recorded[0].values()]
        halved = any(getattr(array, "dtype", None) == np.float16 for array in arrays)
        self._epsilon = float(np.finfo(np.float16).eps / 4 if halved else np.finfo(np.float32).eps)
        # The pairs that agree only up to a fitted scale.
        self.rescaled: set[tuple[str, str]] = set()

    def comparisons(self) -> Iterator[Comparison]:
        for node in self._matcher.ours.snapshot.main.nodes:
            self._recompute(node)
            for name in node.outputs:
                value = stacked(self._values, name)
                if value is None or name in self._random:
                    continue
                with np.errstate(all="ignore"):
                    found = self._compare(node, name, value)
                if found:
                    yield found

    def _recompute(self, node: FrozenNode) -> None:
        if self._changed.isdisjoint(node.reads):
            return
        self._changed.update(node.outputs)
        opsets = self._matcher.ours.snapshot.main.opsets_of(node)
        for values in self._values:
            if all(name in values for name in node.outputs if name):
                try:
                    values.update(run_node(node, values, opsets, self._functions))
                except InvalidNodeError:
                    # The other side's values can be beyond this op, as an index out of range is.
                    self._random = self._random | set(node.outputs)

    def _compare(self, node: FrozenNode, name: str, value: Array) -> Comparison | None:
        for other in self._matcher.candidates(node, name, value, self._values):
            maker = self._matcher.theirs.graph.producers.get(other.name, node)
            pair = Comparison(name, other.name, node.label, maker.label, "fault")
            if other.reading is None:
                shapes = value.shape[1:], self._matcher.recorded[0][other.name].shape
                return replace(pair, note="shapes {} and {}".format(*map(list, shapes)))
            local = self._judge(node, name, value, other)
            if local.wrong.any() and not other.certain:
                continue
            self._matcher.taken.add(other.name)
            measured = self._measure(pair, value, other, local)
            self._adopt(node, name, value, other, local)
            return measured
        return None

    def _judge(self, node: FrozenNode, name: str, value: Array, other: Counterpart) -> _Local:
        assert other.reading is not None
        theirs = other.reading.values
        grid = self._matcher.theirs.grids.get(other.name, 0.0) / 2
        wrong = beyond_noise(value, theirs, self._epsilon, grid)
        if not wrong.any():
            return _Local(wrong, wrong)
        allowed = self._rounding.ties(node, name, theirs)
        if allowed is not None:
            return _Local(wrong & ~allowed, wrong & allowed)
        slack = self._rounding.slack(name) + grid
        return _Local(beyond_noise(value, theirs, self._epsilon, slack), np.zeros_like(wrong))

    def _adopt(
        self, node: FrozenNode, name: str, value: Array, other: Counterpart, local: _Local
    ) -> None:
        """Carry on with the other side's values; a fitted scale is too rough to replace all."""
        assert other.reading is not None
        theirs = other.reading.values
        if other.reading.rescaled:
            theirs = np.where(local.wrong | local.ties, theirs, value)
            self.rescaled.add((name, other.name))
        if not other.reading.rescaled or role(node) == "quantiser":
            self._rounding.shared.add(name)
        if differs(value, theirs).any():
            self._changed.add(name)
            for values, row in zip(self._values, theirs):
                dtype = values[name].dtype
                values[name] = np.asarray(row if dtype.kind == "f" else np.rint(row)).astype(dtype)

    def _measure(
        self, pair: Comparison, value: Array, other: Counterpart, local: _Local
    ) -> Comparison:
        assert other.reading is not None
        theirs = other.reading.values
        free = stacked(self._free, pair.tensor_a) if pair.tensor_a in self._changed else None
        if free is None or free.shape != value.shape:
            free, apart = value, local.wrong | local.ties
        else:
            apart = beyond_noise(free, theirs, self._epsilon) & beyond_noise(
                free, value, self._epsilon
            )
            apart |= local.wrong | local.ties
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
            note=other.reading.how,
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
    """A NaN on one side alone is an infinite error."""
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
