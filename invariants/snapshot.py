"""A model at one moment, with what can be derived from it, each thing at most once."""

import gc
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, TypeVar, cast

from leeboard.graph.bridges import freeze
from leeboard.graph.frozen import FrozenGraph, FrozenModel, TensorType
from leeboard.invariants.scope import Scope, ScopeTree
from leeboard.ops.functions import function_table
from leeboard.ops.qonnx.threshold_layouts import with_threshold_layouts

T = TypeVar("T")
S = TypeVar("S", bound="Analysed")


class Analysed:
    """Something of which several rules need the same analyses."""

    @cached_property
    def _memo(self) -> dict[Any, Any]:
        return {}

    def memo(self: S, analysis: Callable[[S], T]) -> T:
        """`analysis(self)`, computed once."""
        if analysis not in self._memo:
            self._memo[analysis] = analysis(self)
        return cast(T, self._memo[analysis])


class Snapshot(Analysed):
    def __init__(self, model: FrozenModel) -> None:
        self.model = model

    @cached_property
    def graph(self) -> FrozenGraph:
        """The main graph, with the channel axes that its thresholds leave open filled in."""
        return with_threshold_layouts(self.model).graph

    @cached_property
    def scopes(self) -> Sequence[Scope]:
        """The main graph first, then every subgraph and every local function."""
        tree = ScopeTree(function_table(self.model))
        Scope(self.graph, self.model.opsets, tree)
        entered = {scope.where for scope in tree.scopes}
        for function in self.model.functions:
            if (where := f" in function {function.name}") not in entered:
                Scope(function.body, function.opsets, tree, where)
        return tree.scopes

    @property
    def main(self) -> Scope:
        return self.scopes[0]

    @property
    def types(self) -> Mapping[str, TensorType]:
        """What each producer derives; the declaration fills in only what it leaves unknown."""
        return self.main.types


@contextmanager
def without_collections() -> Iterator[None]:
    """The checks make many small records that all stay alive, so collecting only scans them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@without_collections()
def snapshot_of(model: object) -> Snapshot:
    """Of a path, or of a model in any library's form."""
    return Snapshot(freeze(model))
