"""The search: try each edit, keep those after which the model fails as before, and repeat."""

import time
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from leeboard.debug.reduction import Failure, Oracle
from leeboard.graph.constant import Constant
from leeboard.graph.dtypes import Array, is_float
from leeboard.graph.frozen import FrozenModel
from leeboard.graph.likeness import fingerprint
from leeboard.invariants.engine import static_flaws
from leeboard.invariants.snapshot import Snapshot
from leeboard.search.reduce import cuts, dims
from leeboard.support.errors import LeeboardError


@dataclass(frozen=True)
class Reduction:
    """`vanishes` tells the edits of `model` after which the failure is gone.

    It `is_minimal` unless the search was cut short.
    """

    model: FrozenModel
    failure: Failure
    vanishes: tuple[str, ...]
    trials: int
    is_minimal: bool


class _OutOfTimeError(Exception):
    pass


class Reducer:
    """No edit may bring a flaw of a kind that the model did not have."""

    def __init__(
        self, model: FrozenModel, oracle: Oracle, progress: Callable[[FrozenModel, str], None]
    ) -> None:
        self._oracle, self._progress = oracle, progress
        self._original = self._best = Snapshot(model)
        self._flaws = _flaws(self._best)
        failures = oracle.failures(model, None)
        if not failures:
            raise LeeboardError(
                f"there is nothing to reduce: {oracle.name} finds no fault with this model",
                "name a model on which it fails",
            )
        self._failure = failures[0]
        self._tried: dict[Hashable, list[Failure] | None] = {}
        self._vanishes: dict[Hashable, str] = {}
        self._trials = 1
        self._deadline = float("inf")
        self._is_minimal = False

    @property
    def result(self) -> Reduction:
        """The best so far; it can be read after an interrupt."""
        vanishes = tuple(self._vanishes.values())
        return Reduction(self._best.model, self._failure, vanishes, self._trials, self._is_minimal)

    def run(self, seconds: float) -> Reduction:
        """`seconds` is on the clock, as a user's command may wait for something."""
        self._deadline = time.monotonic() + seconds
        try:
            start = None
            while start is not self._best:
                start = self._best
                self._by_nodes()
                self._by_bypasses()
                self._by_outputs()
                self._by_dims()
                self._by_constants()
            self._try_without_the_last()
            self._is_minimal = True
        except _OutOfTimeError:
            pass
        return self.result

    def _by_nodes(self) -> None:
        """Halves, then quarters and so on: a fault that needs few nodes takes log n trials."""
        run = len(self._best.graph.nodes)
        while run > 1:
            run, start = (min(run, len(self._best.graph.nodes)) + 1) // 2, 0
            while gone := self._best.graph.nodes[start : start + run]:
                smaller = cuts.without_nodes(self._best, range(start, start + run))
                what = _named(gone[0].op_type, gone[0].name) if len(gone) == 1 else None
                edit = f"without {what or f'{len(gone)} nodes'}"
                if not self._first([smaller], edit, topic=what and gone[0].outputs):
                    start += run

    def _by_bypasses(self) -> None:
        for place in reversed(range(len(self._best.graph.nodes))):
            node = self._best.graph.nodes[place]
            edit = f"without {_named(node.op_type, node.name)}"
            self._first(cuts.bypassing(self._best, place), edit, topic=node.outputs)

    def _by_outputs(self) -> None:
        for name, _ in self._best.graph.outputs:
            if name in self._best.graph.consumers:
                smaller = cuts.without_output(self._best.model, name)
                self._first([smaller], f"when {name} is not an output", topic=("output", name))

    def _by_dims(self) -> None:
        self._first([dims.unfolded(self._best.model)], "with PE and SIMD at 1", topic="folding")
        for old in dims.sizes_in(self._best.graph):
            for new in dims.smaller_sizes(old) if old in dims.sizes_in(self._best.graph) else ():
                limit = dims.weight(self._best.graph)
                ways = dims.resized(self._best.model, old, new)
                lighter = (each for each in ways if dims.weight(each.graph) < limit)
                edit = f"with {new} in place of {old} ({self._where(old)})"
                if self._first(lighter, edit, topic=old):
                    break

    def _by_constants(self) -> None:
        """Integer constants are shapes, axes and indices, whose values are structure."""
        names = [n for n, c in self._best.graph.initializers if is_float(c.dtype) and c.size]
        for group in [names] * (len(names) > 1) + [[name] for name in names]:
            for value, word in ((1, "ones"), (0, "zeros")):
                constants = self._best.graph.constants
                varied = [name for name in group if not constants[name].memo("plain", _is_plain)]
                alone = varied[0] if len(varied) == 1 else None
                edit = f"with {alone or 'the constants'} all {word}"
                if varied and self._first([self._filled(varied, value)], edit, alone and edit):
                    break

    def _try_without_the_last(self) -> None:
        """One node cannot be taken from a graph of one node, but it can from the original."""
        if len(self._best.graph.nodes) > 1:
            return
        for last in self._best.graph.nodes:
            places = [
                n for n, e in enumerate(self._original.graph.nodes) if e.outputs == last.outputs
            ]
            if (rest := cuts.without_nodes(self._original, places)) is not None:
                edit = f"without {_named(last.op_type, last.name)}"
                self._note(self._outcome(rest), edit, last.outputs)

    def _filled(self, names: list[str], value: int) -> FrozenModel:
        graph = self._best.graph
        initializers = tuple(
            (name, Constant(np.full_like(constant.array, value)) if name in names else constant)
            for name, constant in graph.initializers
        )
        return replace(self._best.model, graph=replace(graph, initializers=initializers))

    def _where(self, size: int) -> str:
        graph = self._best.graph
        name, shape = next(
            (name, shape)
            for name in (*dict(graph.inputs), *graph.declared)
            if size in (shape := graph.declared[name].shape or () if name in graph.declared else ())
        )
        return f"axis {shape.index(size)} of {name}"

    def _first(self, models: Iterable[FrozenModel | None], edit: str, topic: Hashable) -> bool:
        """Go on with the first model that fails as before. A `topic` is told of once, if at all."""
        for model in filter(None, models):
            if model == self._best.model:
                continue
            found = self._outcome(model)
            if found and self._failure in found:
                self._best, self._failure = Snapshot(model), found[found.index(self._failure)]
                self._vanishes.clear()
                self._progress(model, edit)
                return True
            self._note(found, edit, topic)
        return False

    def _note(self, found: list[Failure] | None, edit: str, topic: Hashable) -> None:
        if found == [] and topic:
            self._vanishes[topic] = f"passes {edit}"
        elif found and topic and self._failure not in found:
            self._vanishes.setdefault(topic, f"fails in another way {edit}")

    def _outcome(self, model: FrozenModel) -> list[Failure] | None:
        """None for a model that the edit has broken."""
        if time.monotonic() > self._deadline:
            raise _OutOfTimeError
        key = fingerprint(model)
        if key not in self._tried:
            is_sound = _flaws(Snapshot(model)) <= self._flaws
            self._tried[key] = self._oracle.failures(model, self._failure) if is_sound else None
            self._trials += is_sound
        return self._tried[key]


def _flaws(snapshot: Snapshot) -> set[tuple[str, str]]:
    found = snapshot.memo(static_flaws)
    return {(flaw.rule, flaw.severity) for flaw in found if flaw.severity != "note"}


def _is_plain(array: Array) -> bool:
    return not array.any() or bool((array == 1).all())


def _named(op_type: str, name: str) -> str:
    return name if op_type in name else f"{op_type} {name}".strip()
