"""Running a graph that may be broken: it goes as far as it can, and keeps every tensor."""

from collections.abc import Mapping

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenNode
from leeboard.invariants.snapshot import Snapshot
from leeboard.numerics.arrays import is_numeric
from leeboard.numerics.executor import Executor, Values
from leeboard.ops.base import InvalidNodeError, UnsupportedOpError

# No op may be told by its operands to make a larger tensor.
_MOST_ELEMENTS = 2**28


class GuardedExecutor(Executor):
    """The executor of a snapshot. It refuses a node that is too much to run."""

    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(snapshot.model, snapshot.main.nodes)
        self._scope = snapshot.main

    def compute(self, node: FrozenNode, values: Values) -> dict[str, Array]:
        try:
            if excess := self._scope.excess_of(node) or _oversize(node, values):
                raise UnsupportedOpError(node, excess)
            return super().compute(node, values)
        except (InvalidNodeError, UnsupportedOpError) as error:
            # What inference says of a node is plainer than what onnxruntime says.
            if known := self._scope.invalid.get(id(node)):
                raise InvalidNodeError(node, known.problem) from error
            if error.node is not node and isinstance(error, InvalidNodeError):
                raise InvalidNodeError(node, error.cause) from error
            raise

    def opsets_of(self, node: FrozenNode) -> Mapping[str, int]:
        return self._scope.opsets_of(node)


def executor_of(snapshot: Snapshot) -> Executor:
    return snapshot.memo(GuardedExecutor)


def _oversize(node: FrozenNode, values: Values) -> str | None:
    """Why the result is too large. Only a few ops make a tensor of any size from a few numbers."""
    if node.op_type not in ("ConstantOfShape", "Expand", "Tile", "Range") or not node.inputs:
        return None
    given = [each for each in map(values.get, node.inputs) if is_numeric(each)]
    if len(given) != len(node.inputs):
        return None
    with np.errstate(all="ignore"):
        if node.op_type == "Range":
            plain = [each.size for each in given] == [1, 1, 1]
            size = ((given[1].astype(float) - given[0]) / given[2]).item() if plain else 0
        else:
            size = given[-1].prod(dtype=float) * (given[0].size if node.op_type == "Tile" else 1)
    return f"it asks for over {_MOST_ELEMENTS:,} elements" if size > _MOST_ELEMENTS else None
