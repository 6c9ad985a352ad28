"""A site cut out of its model: small, with enough context that the transformation still fires."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import onnx

from leeboard.graph.bridges import freeze
from leeboard.graph.frozen import FrozenGraph, FrozenModel
from leeboard.graph.to_proto import model_proto
from leeboard.graph.traversal import sorted_nodes
from leeboard.hooks.recording.sites import Site, changed_nodes
from leeboard.invariants.snapshot import Snapshot
from leeboard.search.reduce import cuts, dims
from leeboard.search.reduce.reducer import Failure, Reducer

# How many nodes away from the change the cut is made; the first that is enough is taken.
_CONTEXTS = (1, 2, 4, 8)
# What sizes above these become. None is 1, which would make a constant for each channel a scalar.
_SMALL_SIZES = (4, 6, 8, 5, 7, 10, 12)
# The lint runs each graph many times, so one with a larger tensor is not kept.
_MOST_ELEMENTS = 2**16

# The outputs of each node of a site, by which it is known in every cut.
_Results = set[tuple[str, ...]]


@dataclass(frozen=True)
class Cutter:
    """Cuts sites out of `model`. `again` runs the transformation, and may edit its argument.

    `annotations` says whether a change to annotations alone counts as firing.
    """

    model: FrozenModel
    again: Callable[[onnx.ModelProto], object]
    annotations: bool
    is_late: Callable[[], bool]

    @cached_property
    def _snapshot(self) -> Snapshot:
        return Snapshot(self.model)

    def excerpt(self, site: Site) -> bytes | None:
        """A valid model on which the transformation changes the site; None if there is none."""
        everything = frozenset(range(len(self.model.graph.nodes)))
        results = {self.model.graph.nodes[place].outputs for place in site.places}
        for region in dict.fromkeys(site.near.around(site.places, steps) for steps in _CONTEXTS):
            cut = cuts.without_nodes(self._snapshot, everything - region)
            if cut and (effects := self._effects(cut := _standalone(cut), results)):
                small = self._shrunk(cut, effects[0], results)
                return model_proto(small).SerializeToString() if _is_small(small.graph) else None
        return None

    def _shrunk(self, cut: FrozenModel, effect: Failure, results: _Results) -> FrozenModel:
        reducer: Reducer = Reducer(
            Snapshot(cut),
            effect,
            lambda model, _: self._effects(model, results),
            lambda: self.is_late() and _is_small(reducer.best.graph),
        )
        reducer.run([_shrink_activations])
        return reducer.best.model

    def _effects(self, model: FrozenModel, results: _Results) -> list[Failure]:
        """The ops that the transformation leaves, if it changes a node with one of `results`."""
        proto = model_proto(model)
        try:
            onnx.checker.check_model(proto)
            after = freeze(self.again(proto)).graph
        except Exception:  # the transformation may raise anything on a piece of its graph
            return []
        changed = changed_nodes(model.graph, after, annotations=self.annotations)
        if results.isdisjoint(model.graph.nodes[place].outputs for place in changed):
            return []
        return [Failure(frozenset(Counter(node.op_type for node in after.nodes).items()), "fires")]


def _standalone(model: FrozenModel) -> FrozenModel:
    """With what ONNX asks for and qonnx does not: sorted nodes, and an import of each domain."""
    domains = {node.domain: 1 for graph in model.graph.walk() for node in graph.nodes}
    ordered = cuts.with_graph(model, nodes=tuple(sorted_nodes(model.graph)), name="recorded")
    return replace(ordered, opsets={**domains, **model.opsets}, ir_version=max(model.ir_version, 4))


def _is_small(graph: FrozenGraph) -> bool:
    return all((found.size or 0) <= _MOST_ELEMENTS for found in graph.declared.values())


def _shrink_activations(reducer: Reducer) -> None:
    """Unlike sizes stay unlike, so that a pass that confuses two axes still shows it."""
    for old in _activation_sizes(reducer.best.graph):
        model, sizes = reducer.best.model, dims.sizes_in(reducer.best.graph)
        if old not in sizes or old <= max(_SMALL_SIZES):
            continue
        limit = dims.weight(model.graph)
        free = [size for size in _SMALL_SIZES if size not in sizes][:2]
        starts = [model] if (plain := dims.unfolded(model)) == model else [model, plain]
        ways = (way for start in starts for new in free for way in dims.resized(start, old, new))
        reducer.attempt((way for way in ways if dims.weight(way.graph) < limit), "smaller", None)


def _activation_sizes(graph: FrozenGraph) -> list[int]:
    """Smallest first, as a larger size is often a multiple that shrinks with it.

    A size that only constants have, such as a number of thresholds, follows from a datatype.
    """
    shapes = [found.shape or () for n, found in graph.declared.items() if n not in graph.constants]
    return sorted({dim for shape in shapes for dim in shape if isinstance(dim, int)})
