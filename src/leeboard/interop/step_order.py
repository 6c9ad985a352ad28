"""Ordering the checkpoints of a build that left no record of its steps.

Standard steps take their usual order. A custom step goes where it makes the shortest detour
between its neighbours' graphs, and never against the direction in which a build moves.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from leeboard.graph.bridges import freeze
from leeboard.interop.known_contracts import STANDARD_STEPS
from leeboard.ops.catalogue import is_hardware, kind
from leeboard.ops.registry import base_op_type


@dataclass(frozen=True)
class _Outline:
    """A graph's features, and its `progress`: counts that a build only ever raises."""

    features: Counter[object]
    progress: tuple[int, ...]

    def distance(self, other: "_Outline") -> int:
        return ((self.features - other.features) + (other.features - self.features)).total()

    def setbacks(self, later: "_Outline") -> int:
        return sum(now > then for now, then in zip(self.progress, later.progress))


def infer_order(
    known: Sequence[str], others: Sequence[str], files: Mapping[str, Path]
) -> list[str]:
    """`known`, in its order, with each of `others` put in its likeliest place."""
    order = list(known)
    for name in (name for name in STANDARD_STEPS if name in others):
        later = STANDARD_STEPS[STANDARD_STEPS.index(name) + 1 :]
        order.insert(next((i for i, step in enumerate(order) if step in later), len(order)), name)
    custom = [name for name in others if name not in order]
    if not custom:
        return order
    outlines = {name: _outline(files[name]) for name in (*order, *custom)}
    order = order or [custom.pop(0)]
    while custom:
        # The nearest first, so that a run of custom steps grows outwards from a standard one.
        name = min(custom, key=lambda new: min(outlines[new].distance(outlines[s]) for s in order))
        custom.remove(name)
        order.insert(_best_place(outlines[name], [outlines[step] for step in order]), name)
    return order


def _best_place(new: _Outline, chain: Sequence[_Outline]) -> int:
    """Of equal places the first: an idle step is more often a standard one than a custom one."""

    def cost(place: int) -> tuple[int, int]:
        stretch = [*chain[max(place - 1, 0) : place], new, *chain[place : place + 1]]
        links = list(pairwise(stretch))
        saved = stretch[0].distance(stretch[2]) if len(stretch) == 3 else 0
        return sum(a.setbacks(b) for a, b in links), sum(a.distance(b) for a, b in links) - saved

    return min(range(len(chain) + 1), key=cost)


def _outline(path: Path) -> _Outline:
    graph = freeze(path).graph
    features: Counter[object] = Counter()
    for node in graph.nodes:
        features.update([("op", node.op_type), ("node", node.name)])
        features.update((node.op_type, key, repr(value)) for key, value in node.attrs.items())
    features.update(graph.declared.items())
    features.update(constant.digest for constant in graph.constants.values())
    features.update(hash(item) for entry in graph.annotations.values() for item in entry.items())
    hardware = [node.op_type for node in graph.nodes if is_hardware(node)]
    kinds = Counter(map(kind, graph.nodes))
    progress = (
        -sum(count for name, count in kinds.items() if name.endswith("Quant")),
        -kinds["BatchNormalization"],
        -kinds["Conv"],
        bool(hardware),
        any(name != base_op_type(name) for name in hardware),
        bool(kinds["StreamingFIFO"]),
    )
    return _Outline(features, progress)
