"""Comparing what two graphs computed from one sample, and finding the first difference."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import format_shape
from leeboard.graph.traversal import breadth_first, downstream
from leeboard.invariants.change import Change
from leeboard.invariants.snapshot import Snapshot
from leeboard.invariants.values.outcome import Divergence
from leeboard.invariants.values.quantisation import distance
from leeboard.invariants.values.run import executor_of
from leeboard.invariants.values.ties import TieBreaker
from leeboard.numerics.arrays import is_numeric, is_real, readings
from leeboard.numerics.executor import Execution
from leeboard.numerics.rounding import FLOAT32_EPSILON, RoundingBounds
from leeboard.numerics.ties import DOUBT, beyond_rounding, is_stepped

# What was, what is, and how much of the tensor that concerns.
Difference = tuple[str, str, str]

_EPSILONS = {name: float(np.finfo(name).eps) for name in ("float16", "float32", "float64")}


class RunComparison:
    """The runs before and after a pass, on one sample. `gaps` says what it could not judge.

    `leeway` is how far the contract lets each element of a tensor before the pass move.
    """

    def __init__(
        self, change: Change, before: Execution, after: Execution, leeway: Mapping[str, Array]
    ) -> None:
        self._change, self._before, self._after, self._leeway = change, before, after, leeway
        self.gaps: dict[str, None] = {}
        allows = change.contract.allows
        retyped = any(old.type.dtype != new.type.dtype for _, old, new in change.ports())
        self._coarser = allows("precision") or (allows("interface") and retyped)
        graphs = (change.before, change.after) if self._coarser else (change.before,)
        dtypes = {each.dtype for graph in graphs for each in graph.types.values()}
        # No op is excused for rounding more coarsely than by this.
        self._epsilon = max(
            (_EPSILONS[d] for d in _EPSILONS if d in dtypes), default=FLOAT32_EPSILON
        )
        self._bounds: tuple[RoundingBounds, RoundingBounds] | None = None
        # For each output that differs, the first tensor that does on the way to it.
        self._firsts: dict[str, str] = {}

    def divergences(self, pairs: Mapping[str, str], sample: str) -> Iterator[Divergence]:
        """`pairs` takes each tensor that has to agree to the one that it was."""
        if not any(self._difference(was, now) for now, was in pairs.items()):
            return
        self._allow_for_rounding()
        for now, was in pairs.items():
            if difference := self._difference(was, now):
                first = self._first(now)
                if first != now:
                    was = self._change.matching.was[first]
                    difference = self._difference(was, first, inner=True) or difference
                yield Divergence(first, was, now, *difference, sample, self._changed_by(first))

    def _allow_for_rounding(self) -> None:
        """Replay the graph before the pass with its ties settled, and bound both graphs' errors."""
        change, earlier = self._change, self._before.values
        self._before = Execution(dict(earlier))
        after = self._bounds_of(change.after, self._after)
        before = self._bounds_of(change.before, self._before, self._epsilon if self._coarser else 0)
        now = {was: name for name, was in reversed(list(change.matching.was.items()))}
        ties = TieBreaker(before, after, now, self._coarser or change.contract.allows("rounding"))
        for _ in before.executor.steps(self._before, ties, earlier):
            pass
        if self._coarser:
            before = self._bounds_of(change.before, self._before)
        self._bounds = before, after

    def _bounds_of(self, snapshot: Snapshot, run: Execution, finest: float = 0) -> RoundingBounds:
        """Ties are settled, so a stepped op passes no error on."""
        nodes = [node for node in snapshot.main.nodes if node.outputs]
        settled = [node.outputs[0] for node in nodes if is_stepped(node, run.values)]
        return RoundingBounds(executor_of(snapshot), run.values, settled, (finest, self._epsilon))

    def _first(self, output: str) -> str:
        """The earliest tensor that differs on the way to `output`, among those with a match."""
        graph, was = self._change.after.graph, self._change.matching.was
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
                if self._should_agree(read):
                    if not self._difference(was[read], read, inner=True):
                        continue
                    differing.append(read)
                pending.append(read)
        return self._firsts.setdefault(output, min(differing, key=self._places.__getitem__))

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self._after.values)}

    def _should_agree(self, name: str) -> bool:
        """Whether a tensor should agree with its match, as one flattened in a new layout cannot.

        Nor can a new quantiser's levels, or its input: the quantiser may do the work of a Relu.
        """
        was = self._change.matching.was.get(name, "")
        if was not in self._before.values or name not in self._after.values:
            return False
        if self._leeway and self._is_at_a_quantiser(was, name):
            return False
        flattened = [
            np.shape(run.values[node.inputs[0]])
            for graph, run, tensor in (
                (self._change.before.graph, self._before, was),
                (self._change.after.graph, self._after, name),
            )
            if (node := graph.producers.get(tensor)) and node.op_type in ("Flatten", "Reshape")
        ]
        return len(set(flattened)) < 2

    def _is_at_a_quantiser(self, was: str, name: str) -> bool:
        readers = self._change.after.graph.consumers.get(name, ())
        values = [
            self._after.values.get(n) for n in (name, *(r.outputs[0] for r in readers if r.outputs))
        ]
        in_bytes = (is_numeric(each) and each.dtype.name in ("int8", "uint8") for each in values)
        return is_real(self._before.values[was]) and any(in_bytes)

    @cached_property
    def _fixed(self) -> set[str]:
        """The tensors that no input affects, which a pass is free to recompute."""
        graph = self._change.after.graph
        return set(graph.defined - downstream(graph, dict(graph.fed_inputs)))

    def _changed_by(self, tensor: str) -> tuple[str, ...]:
        """The constants behind the tensor's producer that are not what they were."""
        scope, was = self._change.after.main, self._change.matching.was
        known = self._change.before.main.constants
        makers = scope.graph.producers
        opened = (self._fixed - scope.constants.keys() | {tensor}) & makers.keys()
        behind = breadth_first([tensor], lambda name: makers[name].reads if name in opened else ())
        return tuple(
            name if was.get(name, name) == name else f"{name} (was {was[name]})"
            for name in behind[1:]
            if name in scope.constants and known.get(was.get(name, name)) != scope.constants[name]
        )

    def _difference(self, was: str, now: str, inner: bool = False) -> Difference | None:
        old, new = self._before.values.get(was), self._after.values.get(now)
        drawn = was in self._before.random, now in self._after.random
        if old is None or new is None or all(drawn):
            return None
        if any(drawn):
            first, second = ("random" if each else "fixed" for each in drawn)
            return first, second, "one graph draws it at random, and the other does not"
        if was in self._leeway and is_numeric(new) and new.shape == old.shape:
            new = np.where(distance(old, new) > self._leeway[was], new, old)
        movable = inner or self._change.contract.allows("interface")
        difference = self._values_differ(old, new, (0.0, 0.0), movable)
        if difference is None or self._bounds is None:
            return difference
        before, after = self._bounds
        # One graph's bounds are mostly enough, and each costs several runs.
        if not self._values_differ(old, new, (before[was], 0.0), movable):
            return None
        difference = self._values_differ(old, new, (before[was], after[now]), movable)
        unruled = before.estimated.get(was) or after.estimated.get(now)
        if difference and unruled:
            doubt = DOUBT * before[was], DOUBT * after[now]
            if not self._values_differ(old, new, doubt, movable):
                if not inner:
                    why = f"the rounding of {unruled.label} ({unruled.op_type}) is only estimated"
                    self.gaps[f"{now} differs slightly, and was not judged: {why}"] = None
                return None
        return difference

    def _values_differ(
        self, old: Any, new: Any, bounds: tuple[Array | float, Array | float], movable: bool
    ) -> Difference | None:
        if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
            old, new = (np.array([each[key] for key in old], np.float32) for each in (old, new))
        if isinstance(old, list) and isinstance(new, list):
            if len(old) != len(new):
                return f"{len(old)} tensors", f"{len(new)} tensors", "its length differs"
            found = (self._values_differ(a, b, bounds, False) for a, b in zip(old, new))
            return next(filter(None, found), None)
        if not isinstance(old, np.ndarray) or not isinstance(new, np.ndarray):
            return type(old).__name__, type(new).__name__, "its kind differs"
        if old.size != new.size or not (movable or old.shape == new.shape):
            return format_shape(old.shape), format_shape(new.shape), "its shape differs"
        slack = np.broadcast_to(bounds[1], new.shape)
        found_first = None
        for view, own_slack in zip(readings(new, old.shape), readings(slack, old.shape)):
            apart = self._apart(old, view, own_slack + bounds[0])
            if not apart.any():
                return None
            found_first = found_first or _described(old, view, apart)
            if not movable:
                break
        return found_first

    def _apart(self, old: Array, new: Array, bound: Array) -> Array:
        """Where the arrays differ. A NaN or infinity before the pass promised nothing."""
        if not (is_numeric(old) and is_numeric(new) and (is_real(old) or is_real(new))):
            return np.asarray(old != new)
        own = self._epsilon if self._coarser else _EPSILONS.get(old.dtype.name, self._epsilon)
        return np.asarray(np.isfinite(old) & beyond_rounding(old, new, own, bound))


def _described(old: Array, new: Array, apart: Array) -> Difference:
    gap = np.abs(old.astype(float) - new) if is_numeric(old) and is_numeric(new) else apart
    worst = np.unravel_index(np.argmax(np.where(apart, gap, -1)), old.shape)
    place = [int(index) for index in worst]
    detail = f"{int(apart.sum())} of {old.size} values differ, most at {place}"
    return str(old[worst]), str(new[worst]), detail
