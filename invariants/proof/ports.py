"""Pairing the elements of two graphs' inputs and outputs."""

import math
from collections.abc import Iterator

import numpy as np

from leeboard.graph.datatypes import Datatype, named_datatype
from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import Declaration
from leeboard.invariants.change import Change
from leeboard.invariants.proof.blocks import MOST_ELEMENTS
from leeboard.invariants.proof.reader import Port
from leeboard.invariants.snapshot import Snapshot
from leeboard.numerics.arrays import readings


class IncomparableError(Exception):
    """The graphs' interfaces do not correspond. The message says how."""


def paired_inputs(change: Change) -> Iterator[tuple[list[Port], list[Port]]]:
    """The ports of both graphs, in each layout that the contract leaves open."""
    inputs = change.matching.inputs
    if inputs.added:
        raise IncomparableError(f"input {inputs.added[0].name} is new")
    pairs = [*inputs.pairs, *((lost, lost._replace(name="")) for lost in inputs.lost)]
    choices = [_layouts(change, old, new) for old, new in pairs]
    for turn in range(max(map(len, choices), default=1)):
        chosen = [each[min(turn, len(each) - 1)] for each in choices]
        yield [each[0] for each in chosen], [each[1] for each in chosen]


def paired_outputs(change: Change) -> list[tuple[str, str]]:
    outputs = change.matching.outputs
    if outputs.lost and not change.contract.allows("interface"):
        raise IncomparableError(f"output {outputs.lost[0].name} is gone")
    if not outputs.pairs:
        raise IncomparableError("no output corresponds to an earlier one")
    return [(old.name, new.name) for old, new in outputs.pairs]


def arrangements(old: Array, new: Array, movable: bool) -> list[Array]:
    """The ways to lay the later graph's array over the earlier one's."""
    if old.size == new.size:
        return list(readings(new, old.shape))[: None if movable else 1]
    is_one_of_a_batch = new.shape[:1] == (1,) and new.shape[1:] == old.shape[1:]
    return [np.broadcast_to(new, old.shape)] if movable and is_one_of_a_batch else []


def _layouts(change: Change, old: Declaration, new: Declaration) -> list[tuple[Port, Port]]:
    movable = change.contract.allows("interface")
    first, second = _shape(old, new), _shape(new, old)
    if max(math.prod(first), size := math.prod(second)) > MOST_ELEMENTS // 8 or not size:
        raise IncomparableError(f"input {old.name} is empty, or too large")
    datatype = _datatype(change.before, old)
    if datatype is None and (movable or change.contract.allows("datatypes")):
        datatype = _datatype(change.after, new)
    elif (
        datatype
        and (own := _datatype(change.after, new))
        and (own.min > datatype.min or own.max < datatype.max or own.step > datatype.step)
    ):
        raise IncomparableError(f"input {new.name} takes {own}, and took {datatype}")
    places = np.arange(size).reshape(second)
    found = arrangements(np.broadcast_to(0, first), places, movable and first != second)
    if not found:
        raise IncomparableError(f"input {new.name} is {new.type}, and was {old.type}")
    return [
        (Port(old.name, size, datatype, each), Port(new.name, size, datatype, places))
        for each in found
    ]


def _shape(port: Declaration, twin: Declaration) -> tuple[int, ...]:
    """A size that is open is the other graph's; a batch that is open in both is 1."""
    shape, other = port.type.shape, twin.type.shape or ()
    if shape is None or port.type.dtype in (None, "string"):
        raise IncomparableError(
            f"input {port.name} is {port.type}, and a proof needs numbers of a known shape"
        )
    sizes = []
    for axis, size in enumerate(shape):
        if not isinstance(size, int) and len(other) == len(shape):
            size = other[axis]
        if not isinstance(size, int) and axis:
            raise IncomparableError(
                f"input {port.name} is {port.type}, and a proof needs fixed sizes"
            )
        sizes.append(size if isinstance(size, int) and size >= 0 else 1)
    return tuple(sizes)


def _datatype(snapshot: Snapshot, port: Declaration) -> Datatype | None:
    dtype = port.type.dtype or ""
    own = "BINARY" if dtype == "bool" else dtype.upper() if "int" in dtype else ""
    return snapshot.main.stepped_datatype(port.name) or (named_datatype(own) if own else None)
