"""Finding the other side's counterpart of a tensor that has just been replayed."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from leeboard.debug.trace import structure
from leeboard.debug.trace.fitting import Reading, agreement, best_fit, best_layout, layouts
from leeboard.debug.trace.sides import Side
from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenNode
from leeboard.graph.views import origins
from leeboard.numerics.arrays import is_numeric, is_whole
from leeboard.numerics.ties import source_levels
from leeboard.ops.catalogue import has, kind
from leeboard.ops.qonnx.multithreshold import MultiThreshold
from leeboard.ops.qonnx.quantisers import Quantiser
from leeboard.ops.registry import custom_op
from leeboard.ops.traits import Trait

Samples = Sequence[Mapping[str, Array]]
# Two tensors that agree in this share of their elements are taken for the same one.
_MOST = 0.55


@dataclass(frozen=True)
class Counterpart:
    """A tensor of the other side that may be ours. `reading` is None if the sizes differ.

    If it is `certain`, a difference is a fault; otherwise it only shows that the guess is wrong.
    """

    name: str
    reading: Reading | None
    certain: bool


@dataclass(frozen=True)
class Suspects:
    """On each side, the tensors between a fault and the last ones that agreed."""

    ours: Collection[str] = ()
    theirs: Collection[str] = ()


def stacked(samples: Samples, name: str) -> Array | None:
    """A tensor as float64 with a row for each sample, if every sample has it as numbers."""
    arrays = [np.asarray(v) if isinstance(v := s.get(name), np.generic) else v for s in samples]
    numeric = [array for array in arrays if is_numeric(array)]
    if len(numeric) < len(arrays) or len({array.shape for array in numeric}) > 1:
        return None
    return np.stack(numeric).astype(np.float64)


@dataclass
class Matcher:
    """Finds counterparts: by `twins` if the graphs have one structure, and else by values."""

    ours: Side
    theirs: Side
    recorded: Samples
    twins: Mapping[str, str] | None
    suspects: Suspects
    taken: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        a, b = self.ours.graph, self.theirs.graph
        self._depths = structure.depths(a)
        self._by_depth: dict[int, list[str]] = {}
        for name, depth in structure.depths(b).items():
            if name in b.producers and name in self.recorded[0]:
                self._by_depth.setdefault(depth, []).append(name)
        self._origins = origins(a)
        self._by_origin = {
            o.tensor: (n, o) for n, o in reversed(origins(b).items()) if n in b.producers
        }
        self._outputs = structure.output_pairs(a, b)
        self._lacks_host = self.theirs.lacks_host and not self.ours.lacks_host

    def candidates(
        self, node: FrozenNode, name: str, value: Array, replayed: Samples
    ) -> Iterator[Counterpart]:
        """The tensor's possible counterparts, the likeliest first."""
        if self.twins is not None:
            yield from self._known(self.twins.get(name, ""), value)
            return
        yield from self._by_annotation(node, name, value, replayed)
        if name in self._outputs and (not self._lacks_host or has(node, Trait.RANKS)):
            yield from self._known(self._outputs[name], value)
        if name in self._depths and value.size and value.min() != value.max():
            yield from self._by_values(node, name, value)

    def _known(self, name: str, value: Array) -> Iterator[Counterpart]:
        theirs = stacked(self.recorded, name)
        if theirs is None:
            return
        if theirs.size != value.size:
            yield Counterpart(name, None, certain=True)
        elif self.theirs.grids.get(name) == 0 and not is_whole(value):
            yield Counterpart(name, best_fit(value, theirs)[1], certain=True)
        elif theirs.shape == value.shape:
            yield Counterpart(name, Reading(theirs), certain=True)
        else:
            yield Counterpart(name, best_layout(value, theirs), certain=True)

    def _by_annotation(
        self, node: FrozenNode, name: str, value: Array, replayed: Samples
    ) -> Iterator[Counterpart]:
        own = self._origins.get(name)
        other, origin = self._by_origin.get(own.tensor if own else name, ("", None))
        theirs = stacked(self.recorded, other)
        if origin is None or theirs is None or theirs.size != value.size or other in self.taken:
            return
        view = origin.view.then(own.view.inverse()) if own else origin.view
        levels = np.stack([view.apply(row) for row in theirs]).reshape(value.shape)
        how = "" if view.keeps_order else "channels moved"
        if own:
            yield Counterpart(other, Reading(levels, how), certain=True)
        elif isinstance(op := custom_op(node), Quantiser | MultiThreshold):
            ours = np.stack([source_levels(node, values) for values in replayed])
            step = _step(op, [replayed[0][each] for each in node.inputs], ours, value)
            scaled = value + (levels - ours) * step
            how = ", ".join(filter(None, (how, "integer levels")))
            yield Counterpart(other, Reading(scaled, how), certain=True)

    def _by_values(self, node: FrozenNode, name: str, value: Array) -> Iterator[Counterpart]:
        makers, our_role = self.theirs.graph.producers, structure.role(node)
        near = {
            other: theirs
            for other in self._by_depth.get(self._depths[name], ())
            if np.size(self.recorded[0][other]) == value[0].size
            and (theirs := stacked(self.recorded, other)) is not None
        }
        order = sorted(
            near, key=lambda n: (n in self.taken, kind(makers[n]) != kind(node), n != name)
        )
        for other in order:
            for reading in layouts(near[other], value.shape):
                if _looks_equal(value, reading.values):
                    yield Counterpart(other, reading, certain=False)
        peers = {
            other: near[other]
            for other in order
            if other not in self.taken
            and structure.role(makers[other]) == our_role
            and (our_role or kind(makers[other]) == kind(node) or other == name)
        }
        yield from self._by_likeness(name, value, peers, may_rescale=our_role is not None)

    def _by_likeness(
        self, name: str, value: Array, peers: Mapping[str, Array], *, may_rescale: bool
    ) -> Iterator[Counterpart]:
        """Peers that mostly agree. A suspect is not rescaled if that hides all of the fault."""
        suspects = [n for n in peers if name in self.suspects.ours and n in self.suspects.theirs]
        fits = [(*best_fit(value, theirs), n) for n, theirs in peers.items() if may_rescale]
        for share, reading, other in sorted(fits, key=lambda fit: -fit[0]):
            unscaled = other in suspects and share == 1 and not is_whole(peers[other])
            if share >= _MOST and not unscaled:
                is_end = self._lacks_host and other in self._outputs.values()
                yield Counterpart(other, reading, certain=other in suspects or is_end)
        for other in suspects:
            is_spoken_for = other in self._outputs.values() and not self._lacks_host
            if not is_spoken_for and (is_whole(value) or not is_whole(peers[other])):
                yield Counterpart(other, best_layout(value, peers[other]), certain=True)


def _step(
    op: Quantiser | MultiThreshold, inputs: list[Array], levels: Array, value: Array
) -> Array:
    if isinstance(op, Quantiser):
        return op.step(inputs)
    return np.asarray(1.0 if np.array_equal(levels, value) else op.out_scale)


def _looks_equal(ours: Array, theirs: Array) -> bool:
    stride = ours.size // 512 | 1
    return agreement(ours.flat[::stride], theirs.flat[::stride]) > 0.9
