"""Comparing what two graphs computed from one sample, and finding where they first part."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import format_shape
from leeboard.invariants.change import Change
from leeboard.invariants.values.arrays import is_numeric, is_real, readings
from leeboard.invariants.values.noise import Noise
from leeboard.invariants.values.outcome import Divergence
from leeboard.invariants.values.run import Run, run_graph
from leeboard.invariants.values.ties import TieBreaker

# What was, what is, and how much of the tensor that concerns.
Difference = tuple[str, str, str]

_EPSILONS = {"float16": 2.0**-10, "float32": 2.0**-23, "float64": 2.0**-52}
# Within this many roundings of its own size an element agrees, with no closer look.
_PLAINLY_CLOSE = 4
_NOISE_TRIALS = 3


class Comparison:
    def __init__(self, change: Change, before: Run, after: Run) -> None:
        self._change, self._before, self._after = change, before, after
        allows = change.contract.allows
        retyped = any(old.type.dtype != new.type.dtype for _, old, new in change.ports())
        self._coarser = allows("precision") or (allows("interface") and retyped)
        graphs = [before.snapshot, after.snapshot][: 1 + self._coarser]
        dtypes = {each.dtype for graph in graphs for each in graph.types.values()}
        self._epsilon = max((e for d, e in _EPSILONS.items() if d in dtypes), default=2.0**-23)
        self._noise = Noise(before, self._epsilon), Noise(after, self._epsilon)
        # For each output that differs, the first tensor that does on the way to it.
        self._firsts: dict[str, str] = {}

    def divergences(self, pairs: Mapping[str, str], sample: str) -> Iterator[Divergence]:
        """`pairs` takes each tensor that has to agree to the one that it was."""
        for _ in self._allowances():
            if not any(self._difference(was, now) for now, was in pairs.items()):
                return
        for now, was in pairs.items():
            if difference := self._difference(was, now):
                first = self._first(now)
                if first != now:
                    was = self._change.matching.was[first]
                    difference = self._difference(was, first, inner=True) or difference
                yield Divergence(first, was, now, *difference, sample, self._changed_by(first))

    def _allowances(self) -> Iterator[None]:
        """Allow for more of what rounding can do, step by step, since each step costs a run."""
        yield
        change, before = self._change, self._before
        now = {was: name for name, was in reversed(list(change.matching.was.items()))}
        lenient = self._coarser or change.contract.allows("rounding")
        ties = TieBreaker(self._after, now, before.snapshot.model.opsets, self._epsilon, lenient)
        self._before = run_graph(before.snapshot, before.feed, ties)
        self._noise = Noise(self._before, self._epsilon), Noise(self._after, self._epsilon)
        yield
        for noise in self._noise[::-1] * _NOISE_TRIALS:
            noise.shake()
            yield

    def _first(self, output: str) -> str:
        """Walk up from the output until tensors agree; those with no match tell nothing."""
        graph, was = self._after.snapshot.graph, self._change.matching.was
        differing, pending, seen = [output], [output], {output}
        for name in pending:
            producer = graph.producers.get(name)
            for read in producer.reads if producer else ():
                if read in seen or read not in graph.producers or read in self._fixed:
                    continue
                seen.add(read)
                if read in self._firsts:
                    differing.append(self._firsts[read])
                    continue
                if self._tells(read):
                    if not self._difference(was[read], read, inner=True):
                        continue
                    differing.append(read)
                pending.append(read)
        return self._firsts.setdefault(output, min(differing, key=self._places.__getitem__))

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self._after.values)}

    def _tells(self, name: str) -> bool:
        """Whether a tensor should agree with its match, as one flattened in a new layout cannot."""
        was = self._change.matching.was.get(name, "")
        if was not in self._before.values or name not in self._after.values:
            return False
        flattened = [
            np.shape(run.values[node.inputs[0]])
            for run, tensor in ((self._before, was), (self._after, name))
            if (node := run.snapshot.graph.producers.get(tensor))
            and node.op_type in ("Flatten", "Reshape")
        ]
        return len(set(flattened)) < 2

    @cached_property
    def _fixed(self) -> set[str]:
        """The tensors that no input affects, which a pass is free to recompute."""
        scope = self._after.snapshot.main
        fixed = set(scope.constants)
        for node in scope.nodes:
            if fixed.issuperset(node.reads):
                fixed.update(node.outputs)
        return fixed

    def _changed_by(self, tensor: str) -> tuple[str, ...]:
        """The constants behind the tensor's producer that are not what they were."""
        scope, was = self._after.snapshot.main, self._change.matching.was
        known = self._change.before.main.constants
        pending, seen = [tensor], {tensor}
        changed: dict[str, None] = {}
        for name in pending:
            producer = scope.graph.producers.get(name)
            for read in producer.reads if producer else ():
                if read in scope.constants:
                    old = was.get(read, read)
                    if known.get(old) != scope.constants[read]:
                        changed[read if old == read else f"{read} (was {old})"] = None
                elif read in self._fixed and read not in seen:
                    seen.add(read)
                    pending.append(read)
        return tuple(changed)

    def _difference(self, was: str, now: str, inner: bool = False) -> Difference | None:
        old, new = self._before.values.get(was), self._after.values.get(now)
        drawn = was in self._before.random, now in self._after.random
        if old is None or new is None or all(drawn):
            return None
        if any(drawn):
            before, after = ("random" if each else "fixed" for each in drawn)
            return before, after, "one graph draws it at random, and the other does not"
        bounds = self._noise[0].tolerance(was), self._noise[1].tolerance(now)
        movable = inner or self._change.contract.allows("interface")
        return self._values_differ(old, new, bounds, movable)

    def _values_differ(
        self, old: Any, new: Any, bounds: tuple[Array | None, Array | None], movable: bool
    ) -> Difference | None:
        if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
            old, new = (np.array([each[key] for key in old], np.float32) for each in (old, new))
        if isinstance(old, list) and isinstance(new, list):
            if len(old) != len(new):
                return f"{len(old)} tensors", f"{len(new)} tensors", "its length differs"
            found = (self._values_differ(a, b, (_loose(a), None), False) for a, b in zip(old, new))
            return next(filter(None, found), None)
        if not isinstance(old, np.ndarray) or not isinstance(new, np.ndarray):
            return type(old).__name__, type(new).__name__, "its kind differs"
        if old.size != new.size or not (movable or old.shape == new.shape):
            return format_shape(old.shape), format_shape(new.shape), "its shape differs"
        slack = np.zeros(new.shape, np.float32) if bounds[1] is None else bounds[1]
        found_first = None
        for view, own_slack in zip(readings(new, old.shape), readings(slack, old.shape)):
            bound = own_slack if bounds[0] is None else own_slack + bounds[0]
            apart = self._apart(old, view, bound)
            if not apart.any():
                return None
            found_first = found_first or _described(old, view, apart)
            if not movable:
                break
        return found_first

    def _apart(self, old: Array, new: Array, bound: Array) -> Array:
        """Where the graph before gave NaN or infinity, it promised nothing."""
        if not (is_numeric(old) and is_numeric(new) and (is_real(old) or is_real(new))):
            return np.asarray(old != new)
        if np.array_equal(old, new):
            return np.zeros((), bool)
        first, second = old.astype(np.float64), new.astype(np.float64)
        # Whole numbers are counts and labels, which no rounding excuses.
        rounded = (first != np.rint(first)) | (second != np.rint(second))
        own = max(_EPSILONS.get(old.dtype.name, self._epsilon), self._epsilon * self._coarser)
        bound = bound + _PLAINLY_CLOSE * own * np.abs(first) * rounded
        return np.asarray(np.isfinite(first) & ~(np.abs(first - second) <= bound))


def _loose(element: Any) -> Array | None:
    """The tolerance for a tensor inside a sequence, which the noise does not reach."""
    if not is_real(element):
        return None
    return np.asarray(64 * np.finfo(element.dtype).eps * np.abs(element).max(initial=0))


def _described(old: Array, new: Array, apart: Array) -> Difference:
    distance = np.abs(old.astype(float) - new) if is_numeric(old) and is_numeric(new) else apart
    worst = np.unravel_index(np.argmax(np.where(apart, distance, -1)), old.shape)
    place = [int(index) for index in worst]
    detail = f"{int(apart.sum())} of {old.size} values differ, most at {place}"
    return str(old[worst]), str(new[worst]), detail
