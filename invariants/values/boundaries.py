"""The input values at which a graph's first quantisers and comparisons change their answer."""

from collections.abc import Iterator

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenNode
from leeboard.graph.traversal import breadth_first
from leeboard.invariants.snapshot import Snapshot
from leeboard.numerics.arrays import is_numeric
from leeboard.ops.catalogue import has, kind
from leeboard.ops.traits import Trait

# Halves and wholes, in steps of a quantiser: where rounding to nearest, and up or down, turn.
_TURNS = np.arange(-8, 9) / 2


def boundary_values(snapshot: Snapshot, name: str) -> list[Array]:
    """The boundaries of the nodes that read the tensor as it is, in whatever arrangement."""
    consumers = snapshot.graph.consumers

    def keeps(node: FrozenNode) -> bool:
        return has(node, Trait.REORDERS) or kind(node) == "Relu"

    def passed_on(tensor: str) -> Iterator[str]:
        for node in consumers.get(tensor, ()):
            yield from node.outputs if keeps(node) and node.inputs[0] == tensor else ()

    readers = (
        node for each in breadth_first([name], passed_on) for node in consumers.get(each, ())
    )
    return [edge for node in readers for edge in _edges(snapshot, node)]


def _edges(snapshot: Snapshot, node: FrozenNode) -> list[Array]:
    op, constants = kind(node), snapshot.main.constants
    if op in ("Sign", "BipolarQuant"):
        return [np.array([-1.0, 0.0, 1.0])]
    compares = has(node, Trait.COMPARES)
    if not compares and (not has(node, Trait.STEPPED) or op == "FloatQuant"):
        return []
    if not compares and not has(node, Trait.QUANTISER):
        return [_TURNS]
    operands = node.inputs if compares else node.inputs[1:2]
    arrays = [constants[name].array for name in operands if name in constants]
    numbers = [array.astype(np.float64) for array in arrays if is_numeric(array)]
    return numbers if compares else [np.outer(np.unique(each), _TURNS) for each in numbers]
