"""The input values at which a graph's first quantisers and comparisons change their answer."""

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenNode
from leeboard.invariants.snapshot import Snapshot
from leeboard.numerics.arrays import is_numeric
from leeboard.ops.catalogue import has, kind
from leeboard.ops.traits import Trait

_COMPARING = frozenset(
    {"MultiThreshold", "Thresholding", "Clip", "Min", "Max"}
    | {"Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Equal"}
)
_SCALING = frozenset({"Quant", "Trunc", "QuantizeLinear"})
# Halves and wholes, in steps of a quantiser: where rounding to nearest, and up or down, turn.
_TURNS = np.arange(-8, 9) / 2


def boundary_values(snapshot: Snapshot, name: str) -> list[Array]:
    """Those of the nodes that read the tensor as it is, in whatever arrangement."""
    found = []
    pending, seen = [name], {name}
    for tensor in pending:
        for node in snapshot.graph.consumers.get(tensor, ()):
            if not has(node, Trait.REORDERS) and node.op_type != "Relu":
                found += _edges(snapshot, node)
            elif node.inputs[0] == tensor:
                pending += [output for output in node.outputs if output not in seen]
                seen.update(node.outputs)
    return found


def _edges(snapshot: Snapshot, node: FrozenNode) -> list[Array]:
    op, constants = kind(node), snapshot.main.constants
    if op in ("Sign", "BipolarQuant"):
        return [np.array([-1.0, 0.0, 1.0])]
    if op in ("Round", "Floor", "Ceil"):
        return [_TURNS]
    if op not in _COMPARING | _SCALING:
        return []
    operands = node.inputs[1:2] if op in _SCALING else node.inputs
    arrays = [constants[name].array for name in operands if name in constants]
    numbers = [array.astype(np.float64) for array in arrays if is_numeric(array)]
    return [np.outer(np.unique(each), _TURNS) for each in numbers] if op in _SCALING else numbers
