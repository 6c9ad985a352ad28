"""A disputed layer, cut out of both graphs, and the search for an input on which the two differ.

The executor has the last word: a witness counts only if the real nodes show the difference.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from leeboard.graph.dtypes import Array, numpy_dtype
from leeboard.graph.frozen import Declaration, FrozenModel, TensorType
from leeboard.graph.partitions import subgraph
from leeboard.graph.samples import Feed
from leeboard.graph.traversal import reachable
from leeboard.invariants.proof.aiming import Aim
from leeboard.invariants.proof.blocks import (
    Block,
    Constants,
    Input,
    Mapped,
    Rows,
    Scaled,
    Tensor,
    unscaled,
)
from leeboard.invariants.proof.evaluation import Variables, evaluate, needed, work_of
from leeboard.invariants.proof.functions import Mode
from leeboard.invariants.proof.numbering import Dispute, Numbering
from leeboard.invariants.proof.numbers import Side
from leeboard.invariants.proof.pointwise import pieces
from leeboard.invariants.snapshot import Snapshot
from leeboard.numerics.executor import Executor
from leeboard.numerics.rounding import RoundingBounds
from leeboard.numerics.ties import DOUBT, beyond_rounding, tied_labels
from leeboard.ops.base import InvalidNodeError, UnsupportedOpError
from leeboard.ops.catalogue import has
from leeboard.ops.traits import Trait

# Candidates are screened in batches, until so many were tried or so much work was done.
_BATCH, _FEWEST_CANDIDATES, _MOST_CANDIDATES, _WORK = 8, 48, 256, 2**30
# How many are run by the executor: of those that passed, and where there is no screen.
_MOST_RUNS, _CALIBRATING_RUNS = 12, 4


@dataclass(frozen=True)
class LayerWitness:
    """The layer in both graphs, an input for each, and an element of their outputs that differs.

    `expected` is what the second would give if it were equal to the first.
    """

    models: tuple[FrozenModel, FrozenModel]
    feeds: tuple[Feed, Feed]
    tensors: tuple[str, str]
    indices: tuple[tuple[int, ...], tuple[int, ...]]
    values: tuple[float, float]
    expected: float
    # Its place among the dispute's elements.
    element: int


class Layer:
    """The nodes of one graph from the cuts that both have to the tensor that holds `elements`.

    An `output` that is itself a cut has none before it, unless the layer goes `past_output`.
    """

    def __init__(
        self,
        numbering: Numbering,
        side: Side,
        snapshot: Snapshot,
        elements: Array,
        output: tuple[str, Array] | None,
        past_output: bool = False,
    ) -> None:
        self.side, self.snapshot, self.elements = side, snapshot, elements
        self.block = None if output else side.form.block_of(elements[0])
        shared = (
            numbering.counterparts
            if side.base
            else {each: each for each in numbering.counterparts.values()}
        )
        ends = _bases(side.form.tensors[output[0]]) if output and past_output else {self.block}
        self._shared = {
            own: theirs
            for own, theirs in shared.items()
            if own not in ends or isinstance(own, Input)
        }
        self.tensor, self.places = output or self._holder()
        graph, tensors = snapshot.graph, side.form.tensors
        behind = reachable(
            [self.tensor] if self.tensor else [],
            lambda name: (
                ()
                if self._is_start(name) or name not in graph.producers
                else graph.producers[name].reads
            ),
        )
        self.starts = [name for name in tensors if name in behind and self._is_start(name)]
        made = behind.difference(self.starts)
        self.nodes = [node for node in snapshot.main.nodes if made.intersection(node.outputs)]
        self.blocks = {b for name in self.starts for b in _bases(tensors[name])}
        self.cuts = {self._shared[each] for each in self.blocks}
        for block in (block for name in self.starts for block in tensors[name].blocks):
            numbering.number(side, block)

    @cached_property
    def model(self) -> FrozenModel:
        graph = subgraph(self.snapshot.graph, self.nodes, self.starts, [self.tensor])
        ports = [tuple(map(self._declared, names)) for names in (self.starts, [self.tensor])]
        return replace(self.snapshot.model, graph=replace(graph, inputs=ports[0], outputs=ports[1]))

    def feed(self, variables: Variables, point: Array) -> Feed:
        feed = {}
        for name, declared in self.model.graph.inputs:
            ids, dtype = self.side.form.tensors[name].ids, numpy_dtype(declared.dtype or "float32")
            values = variables.values(self.side, ids.ravel(), point[None]).reshape(ids.shape)
            feed[name] = (values if dtype.kind == "f" else np.rint(values)).astype(dtype)
        return feed

    def run(self, feed: Feed) -> RoundingBounds:
        return RoundingBounds(self._executor, self._executor.tensors(feed))

    def levels(self, variables: Variables, point: Array, which: Array) -> Array:
        """Some of the elements, as the real nodes compute them at a point."""
        result = self._executor.run(self.feed(variables, point))[self.tensor]
        (scale, bias), grid = self.scaling(which), self.block.limits.grid.min() if self.block else 1
        return np.asarray(
            np.rint((result.ravel()[self.places[which]] - bias) / scale / grid) * grid
        )

    def scaling(self, which: Array) -> tuple[Array, Array]:
        """The scale and bias that take these of the elements to the values in the tensor."""
        scale, bias = np.ones(len(which)), np.zeros(len(which))
        tensor = self.side.form.tensors[self.tensor]
        for block, where, local in pieces(tensor.moved(tensor.ids.ravel()[self.places[which]])):
            if isinstance(block, Scaled) and self.block:
                function = block.function.take(block.channel[local])
                scale[where], bias[where] = function.scale, function.bias
        return scale, bias

    @cached_property
    def _executor(self) -> Executor:
        return Executor(self.model, self.nodes)

    def _declared(self, name: str) -> Declaration:
        dtype = self.snapshot.main.type_of(name).dtype or "float32"
        return Declaration(name, TensorType(dtype, self.side.form.tensors[name].ids.shape))

    def _holder(self) -> tuple[str, Array]:
        """The first tensor that holds the block's elements, and each one's place in it, or -1."""
        assert self.block is not None
        for name, tensor in self.side.form.tensors.items():
            places = np.full(self.block.size, -1)
            for block, where, local in pieces(tensor) if self.block in _bases(tensor) else ():
                if unscaled(block) is self.block:
                    own = (
                        block.sources[local] - self.block.start
                        if isinstance(block, Scaled)
                        else local
                    )
                    places[own] = np.arange(tensor.ids.size)[where]
            # Of a ranking's two outputs, and of a split's parts, only some hold the elements.
            if (places := places[self.elements - self.block.start]).max() >= 0:
                return name, places
        return "", np.full(len(self.elements), -1)

    def _is_start(self, name: str) -> bool:
        """Whether the tensor is the first to hold the levels of a cut."""
        tensors, maker = self.side.form.tensors, self.snapshot.graph.producers.get(name)
        if (
            name not in tensors
            or not (bases := _bases(tensors[name]))
            or not bases <= self._shared.keys()
        ):
            return False
        earlier = [
            _bases(tensors[read]) for read in (maker.reads if maker else ()) if read in tensors
        ]
        return not earlier or not bases <= set().union(*earlier)


class DisputedLayer:
    """`sampled` counts the inputs on which the two layers were compared, and `witness` differs."""

    def __init__(
        self, numbering: Numbering, snapshots: tuple[Snapshot, Snapshot], dispute: Dispute
    ) -> None:
        self.dispute, self._numbering, self.sampled = dispute, numbering, 0
        self._seems_shuffled = False
        outputs = (
            list(zip(dispute.tensors, dispute.places))
            if dispute.tensors and dispute.places
            else [None] * 2
        )
        sides, elements = (numbering.before, numbering.after), (dispute.before, dispute.after)
        parts = list(zip(sides, snapshots, elements, outputs))
        self.before, self.after = (Layer(numbering, *each) for each in parts)
        if dispute.tensors and not (self.before.nodes or self.after.nodes):
            self.before, self.after = (Layer(numbering, *each, past_output=True) for each in parts)
        self._layers = self.before, self.after
        self._held = (self.before.places >= 0) & (self.after.places >= 0)

    @property
    def is_separable(self) -> bool:
        """Whether it starts at the same cuts in both graphs, and ends in a tensor in each."""
        return bool(self._held.any() and self.before.cuts and self.before.cuts == self.after.cuts)

    @property
    def is_surely_paired(self) -> bool:
        """Samples alone do not confirm a pairing by place: the levels may be constant on them."""
        old, new = ((e.tensor, e.side.form.tensors.get(e.tensor)) for e in self._layers)
        if self._seems_shuffled or not (self.sampled and old[1] and new[1]):
            return False
        stayed = old[0] == new[0] and old[1].ids.shape == new[1].ids.shape
        return stayed or not self._numbering.is_wholesale(self.dispute)

    @property
    def may_have_twins(self) -> bool:
        """Whether two values that it takes for independent may be one.

        Two functions of one sum can agree, up to a scale, on the few values that it takes. The
        later graph's elements may then be paired with either, unless all have kept their places.
        """
        old, new = self._numbering.before.number, self._numbering.after.number
        for block in self.before.blocks:
            if isinstance(block, Mapped):
                numbers, roots = old[block.span], old[block.sources]
                if any(np.array_equal(numbers, new[each.span]) for each in self.after.blocks):
                    continue
                pairs = np.unique(np.stack([roots, numbers])[:, numbers > 0], axis=1)
                if not np.diff(pairs[0]).all():
                    return True
        return False

    @cached_property
    def variables(self) -> Variables:
        return Variables(
            [
                (each.side, block)
                for each in self._layers
                for block in each.side.form.blocks
                if block in each.blocks
            ]
        )

    def calibrated(self) -> Dispute:
        """The dispute, with the scale and offset that most of its levels have on a few inputs."""
        if not self.is_separable:
            return self.dispute
        which, random = np.flatnonzero(self._held), np.random.default_rng(0)
        points = [self.variables.random(style, random) for style in range(_CALIBRATING_RUNS)]
        try:
            old, new = (
                np.concatenate([layer.levels(self.variables, point, which) for point in points])
                for layer in self._layers
            )
        except (InvalidNodeError, UnsupportedOpError):
            return self.dispute
        scale, fits = self.dispute.scale, []
        for each in (scale, -scale, float(np.ptp(new) / np.ptp(old)) if np.ptp(old) else scale):
            offsets, counts = np.unique(np.round(new - each * old, 2), return_counts=True)
            fits.append((counts.max(), each, float(offsets[counts.argmax()])))
        _, scale, offset = max(fits, key=lambda fit: fit[0] * bool(fit[1]))
        return (
            replace(self.dispute, scale=scale, offset=offset)
            if np.isfinite(offset)
            else self.dispute
        )

    def aim(self) -> Aim:
        return Aim(self._numbering, self.dispute, self.variables)

    @cached_property
    def witness(self) -> LayerWitness | None:
        if not self.is_separable:
            return None
        plans = [
            needed(
                each.side.form,
                [each.block] if each.block else each.side.form.tensors[each.tensor].blocks,
                each.blocks,
            )
            for each in self._layers
        ]
        points, runs = self.aim().points(), 0
        if plans[0] is None or plans[1] is None:
            most, plans = _MOST_RUNS, []
        else:
            most = np.clip(
                _WORK // (1 + work_of([*plans[0], *plans[1]])), _FEWEST_CANDIDATES, _MOST_CANDIDATES
            )
        while self.sampled < most and runs < _MOST_RUNS:
            batch = np.array(list(islice(points, min(max(self.sampled, 2), _BATCH))))
            self.sampled += len(batch)
            suspects = self._screened(batch, plans) if plans else np.ones((len(batch), 1), bool)
            for point, where in zip(batch, suspects & self._held):
                if where.any() and self.variables.is_on_grids(point):
                    runs += 1
                    try:
                        if found := self._confirmed(point, np.flatnonzero(where)):
                            return found
                    except (InvalidNodeError, UnsupportedOpError):
                        self.sampled = 0
                        return None
        return None

    def _screened(self, points: Array, plans: list[list[Block] | None]) -> Array:
        """For each point, the disputed elements that differ there by more than a tie."""
        bands = []
        for layer, plan in zip(self._layers, plans):
            block, side = layer.block, layer.side
            blocks = [
                each for each in plan or () if not (each is block and isinstance(each, Mapped))
            ]
            values = evaluate(side.form, blocks, self.variables.given(side, points))
            if isinstance(block, Mapped):
                local = layer.elements - block.start
                roots = values[:, block.sources[local]].T
                low, high = block.function.take(block.channel[local]).bounds(
                    roots, roots, Mode.POINT
                )
                bands.append(np.array([low.T, high.T]))
            else:
                facts, own = side.facts(layer.elements), values[:, layer.elements]
                error = (np.abs(own) * facts.relative + facts.slack) * (block is None)
                bands.append(np.array([own - error, own + error]))
        low, high = np.sort(bands[0] * self.dispute.scale + self.dispute.offset, axis=0)
        return np.asarray((low > bands[1][1]) | (high < bands[1][0]))

    def _confirmed(self, point: Array, which: Array) -> LayerWitness | None:
        feeds = self.before.feed(self.variables, point), self.after.feed(self.variables, point)
        runs = [layer.run(feed) for layer, feed in zip(self._layers, feeds)]
        results = [run.values[layer.tensor] for run, layer in zip(runs, self._layers)]
        if any(
            r.size != e.side.form.tensors[e.tensor].ids.size for r, e in zip(results, self._layers)
        ):
            return None
        places = [layer.places[which] for layer in self._layers]
        old, new = (each.ravel()[at].astype(np.float64) for each, at in zip(results, places))
        (old_scale, old_bias), (scale, bias) = (layer.scaling(which) for layer in self._layers)
        ratio = self.dispute.scale * scale / old_scale
        expected = (old - old_bias) * ratio + self.dispute.offset * scale + bias
        level = np.abs(scale) * self.after.block.limits.grid.min() / 2 if self.after.block else 0
        if not (apart := np.abs(expected - new) > level).any():
            return None
        if isinstance(self.after.block, Mapped) and results[0].size == results[1].size:
            # The same levels in other places may show only that the elements are paired wrongly.
            ordered = [np.sort(each, axis=None).astype(np.float64) for each in results]
            mapped = np.sort((ordered[0] - old[0]) * ratio[0] + expected[0])
            if np.all(np.abs(mapped - ordered[1]) <= np.min(level)):
                self._seems_shuffled = True
                return None
        if isinstance(self.after.block, Rows):
            apart &= ~self._tied(runs, results, places)
        else:
            bounds = [
                np.broadcast_to(run[layer.tensor], result.shape).ravel()[at]
                for run, layer, result, at in zip(runs, self._layers, results, places)
            ]
            if any(layer.tensor in run.estimated for run, layer in zip(runs, self._layers)):
                bounds = [DOUBT * each for each in bounds]
            epsilon = runs[0].epsilon(self.before.tensor)
            apart &= beyond_rounding(
                expected, new, epsilon, bounds[0] * np.abs(ratio) + bounds[1] + level
            )
        if not (apart := apart & np.isfinite(expected)).any():
            return None
        at = int(apart.argmax())
        first, second = (
            tuple(map(int, np.unravel_index(p[at], r.shape))) for p, r in zip(places, results)
        )
        return LayerWitness(
            (self.before.model, self.after.model),
            feeds,
            (self.before.tensor, self.after.tensor),
            (first, second),
            (float(old[at]), float(new[at])),
            float(expected[at]),
            int(which[at]),
        )

    def _tied(self, runs: list[RoundingBounds], results: list[Array], places: list[Array]) -> Array:
        """Where either graph cannot tell the score of its own label from that of the other's."""
        tied = np.zeros(len(places[0]), bool)
        for own, layer in enumerate(self._layers):
            maker = layer.snapshot.graph.producers[layer.tensor]
            if has(maker, Trait.RANKS) and not maker.domain:
                labels = results[own].copy()
                labels.flat[places[own]] = results[1 - own].flat[places[1 - own]]
                scores = runs[own].values[maker.inputs[0]]
                if (
                    results[0].size == results[1].size
                    and len(places[own]) < labels.size
                    and scores.size
                ):
                    labels = results[1 - own].reshape(labels.shape)
                tied |= tied_labels(runs[own], maker, labels).ravel()[places[own]]
        return tied


def _bases(tensor: Tensor) -> set[Block]:
    return {unscaled(each) for each in tensor.blocks if not isinstance(unscaled(each), Constants)}
