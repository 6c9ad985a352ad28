"""Checking the arrays of a run against what the graph declares of them."""

from collections.abc import Iterator, Mapping

import numpy as np

from leeboard.graph.dtypes import dtype_of
from leeboard.graph.frozen import UNKNOWN, format_shape
from leeboard.invariants.scope import Scope
from leeboard.invariants.snapshot import Snapshot
from leeboard.invariants.values.bodies import scope_values
from leeboard.invariants.values.outcome import Mismatch
from leeboard.numerics.arrays import is_numeric
from leeboard.numerics.executor import Values
from leeboard.ops.catalogue import has, kind
from leeboard.ops.infer import shapes_conflict
from leeboard.ops.traits import Trait

# Ops whose output's shape may depend on the values of other inputs, but not of the first.
_SHAPED_BY_OTHERS = Trait.SELECTS | Trait.PADS | Trait.RESIZES


def shaped_by_values(snapshot: Snapshot) -> set[str]:
    """The tensors whose shape may depend on what the inputs hold, and not only on their sizes."""
    scope = snapshot.main
    varying = {name for name, _ in snapshot.graph.fed_inputs}
    found: set[str] = set()
    for node in scope.nodes:
        reads = scope.reads(node)
        deciding = reads[1:] if has(node, _SHAPED_BY_OTHERS) else reads
        for name in node.outputs:
            shape = scope.derived.get(name, UNKNOWN).shape
            open_shape = shape is None or None in shape
            if not found.isdisjoint(reads) or (open_shape and not varying.isdisjoint(deciding)):
                found.add(name)
        if not has(node, Trait.READS_SHAPE) and not varying.isdisjoint(reads):
            varying.update(node.outputs)
    return found


def mismatches(snapshot: Snapshot, main: Values) -> Iterator[Mismatch]:
    sizes = {
        dim: size
        for name, declared in snapshot.graph.fed_inputs
        if isinstance(array := main.get(name), np.ndarray)
        for dim, size in zip(declared.shape or (), array.shape)
        if isinstance(dim, str)
    }
    for scope, values in scope_values(snapshot, main):
        # A function names its dims without knowing its caller.
        yield from _mismatches(scope, values, {} if " in function " in scope.where else sizes)


def _mismatches(scope: Scope, values: Values, sizes: Mapping[str, int]) -> Iterator[Mismatch]:
    graph, derived = scope.graph, scope.derived
    # What a MultiThreshold can give is known exactly, and judged without running it.
    counts: set[str] = set()
    for name, node in graph.producers.items():
        moves_counts = has(node, Trait.REORDERS) and not counts.isdisjoint(node.inputs)
        if kind(node) == "MultiThreshold" or moves_counts:
            counts.add(name)
        array = values.get(name)
        if not isinstance(array, np.ndarray):
            continue
        dtype, shape, _ = graph.declared.get(name, UNKNOWN)
        if dtype is not None and dtype != dtype_of(array):
            yield Mismatch(scope, name, "dtype", dtype, dtype_of(array))
        bound = shape and tuple(
            sizes.get(dim, dim) if isinstance(dim, str) else dim for dim in shape
        )
        # Where the op's definition bears the declaration out, it is the kernel that errs.
        borne_out = shape is not None and derived.get(name, UNKNOWN).static_shape == shape
        if shapes_conflict(bound, array.shape) and not borne_out:
            aspect = "shape" if shapes_conflict(shape, array.shape) else "dim"
            yield Mismatch(scope, name, aspect, format_shape(shape), format_shape(array.shape))
        datatype = scope.stepped_datatype(name)
        if datatype and is_numeric(array) and name not in counts:
            outside = array[~datatype.allows(array)]
            if outside.size:
                yield Mismatch(scope, name, "datatype", datatype.name, str(outside[0]))
