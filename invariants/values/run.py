"""One run of a graph that may be broken: it goes as far as it can, and keeps every tensor."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from leeboard.graph.frozen import FrozenNode
from leeboard.graph.samples import Feed
from leeboard.invariants.snapshot import Snapshot
from leeboard.invariants.values.outcome import Failure
from leeboard.ops.base import InvalidNodeError, UnsupportedOpError
from leeboard.ops.execute import is_random, run_node
from leeboard.ops.functions import function_table

# Given a node and the values so far, its own included, gives those to carry on with in their place.
Amend = Callable[[FrozenNode, Mapping[str, Any]], Mapping[str, Any]]


@dataclass
class Run:
    """`random` holds the tensors that depend on a random draw."""

    snapshot: Snapshot
    feed: Feed
    values: dict[str, Any]
    failures: list[Failure] = field(default_factory=list)
    random: set[str] = field(default_factory=set)


def run_graph(snapshot: Snapshot, feed: Feed, amend: Amend | None = None) -> Run:
    functions = function_table(snapshot.model)
    constants = {name: constant.array for name, constant in snapshot.graph.initializers}
    run = Run(snapshot, feed, constants | feed)
    values = run.values
    unreached: set[str] = set()
    for node in snapshot.main.nodes:
        reads = node.reads
        if not unreached.isdisjoint(reads):
            unreached.update(node.outputs)
            continue
        try:
            values.update(run_node(node, values, snapshot.model.opsets, functions))
        except (InvalidNodeError, UnsupportedOpError) as error:
            inner = error.node is not node and isinstance(error, InvalidNodeError)
            run.failures.append(InvalidNodeError(node, error.cause) if inner else error)
            unreached.update(node.outputs)
            continue
        drawn = not run.random.isdisjoint(reads) and node.op_type not in ("Shape", "Size")
        if drawn or is_random(node, values, functions):
            run.random.update(node.outputs)
        if amend is not None:
            values.update(amend(node, values))
    return run
