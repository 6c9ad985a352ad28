"""One run of a graph that may be broken: it goes as far as it can, and keeps every tensor."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from leeboard.graph.frozen import FrozenNode
from leeboard.graph.samples import Feed
from leeboard.invariants.scope import Scope
from leeboard.invariants.snapshot import Snapshot
from leeboard.invariants.values.arrays import is_numeric
from leeboard.invariants.values.outcome import Failure
from leeboard.ops.base import InvalidNodeError, UnsupportedOpError
from leeboard.ops.execute import is_random, run_node
from leeboard.ops.functions import function_table

# Given a node and the values so far, its own included, gives those to carry on with in their place.
Amend = Callable[[FrozenNode, Mapping[str, Any]], Mapping[str, Any]]

# No op may be told by its operands to make a larger tensor.
_MOST_ELEMENTS = 2**28


@dataclass
class Run:
    """`random` holds the tensors that depend on a random draw."""

    snapshot: Snapshot
    feed: Feed
    values: dict[str, Any]
    failures: list[Failure] = field(default_factory=list)
    random: set[str] = field(default_factory=set)


def run_graph(snapshot: Snapshot, feed: Feed, amend: Amend | None = None) -> Run:
    scope, functions = snapshot.main, function_table(snapshot.model)
    constants = {name: constant.array for name, constant in snapshot.graph.initializers}
    run = Run(snapshot, feed, constants | feed)
    values = run.values
    unreached: set[str] = set()
    for node in scope.nodes:
        reads = node.reads
        if not unreached.isdisjoint(reads):
            unreached.update(node.outputs)
            continue
        try:
            if excess := scope.excess_of(node) or _oversize(node, values):
                raise UnsupportedOpError(node, excess)
            values.update(run_node(node, values, scope.opsets_of(node), functions))
        except (InvalidNodeError, UnsupportedOpError) as error:
            run.failures.append(_failure(node, error, scope))
            unreached.update(node.outputs)
            continue
        drawn = not run.random.isdisjoint(reads) and node.op_type not in ("Shape", "Size")
        if drawn or is_random(node, values, functions):
            run.random.update(node.outputs)
        if amend is not None:
            values.update(amend(node, values))
    return run


def _oversize(node: FrozenNode, values: Mapping[str, Any]) -> str | None:
    """Only a few ops make a tensor of any size out of a few numbers."""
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


def _failure(node: FrozenNode, error: Failure, scope: Scope) -> Failure:
    """What inference says of a node is plainer than what onnxruntime says."""
    if known := scope.invalid.get(id(node)):
        return known
    inner = error.node is not node and isinstance(error, InvalidNodeError)
    return InvalidNodeError(node, error.cause) if inner else error
