"""Giving both sides the same samples, whatever their inputs' names, layouts and containers."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from math import prod
from pathlib import Path

import numpy as np

from leeboard.build_steps.verify.samples import generated_samples
from leeboard.debug.trace.sides import Side
from leeboard.graph.annotations import Layout, declared_layout
from leeboard.graph.dtypes import Array, numpy_dtype
from leeboard.graph.frozen import Declaration, TensorType
from leeboard.graph.samples import Feed, load_arrays, split_samples
from leeboard.invariants.values.inputs import MOST_ELEMENTS, generate_feeds
from leeboard.ops.infer import shapes_conflict
from leeboard.support.errors import LeeboardError

_GENERATED = 3


def load_feeds(sides: Sequence[Side], inputs: Path | None) -> tuple[list[Side], list[Feed]]:
    """Samples for the first side. Those of an accelerator alone strip all sides of their hosts."""
    if inputs is None:
        return list(sides), _generated(sides[0])
    arrays = load_arrays(inputs)
    readings = [(list(sides), side) for side in sides[:2]]
    bare = [replace(side, parent=None) for side in sides]
    if all(side.lacks_host and not side.recorder for side in bare):
        readings.append((bare, bare[0]))
    readings.sort(key=lambda each: any(n not in arrays for n, _ in each[1].interface.fed_inputs))
    refusals = []
    for chosen, side in readings:
        try:
            samples = split_samples(arrays, side.interface, str(inputs))
        except LeeboardError as error:
            refusals.append(error)
            continue
        names = [name for name, _ in side.graph.fed_inputs]
        feeds = [dict(zip(names, sample.values())) for sample in samples]
        return chosen, carried_over(feeds, side, chosen[0])
    raise refusals[0]


def _generated(side: Side) -> list[Feed]:
    def is_plain(shape: tuple[int, ...] | None) -> bool:
        return shape is not None and min(shape, default=0) >= 0 and prod(shape) <= MOST_ELEMENTS

    if all(is_plain(declared.static_shape) for _, declared in side.graph.fed_inputs):
        return generated_samples(side.graph)
    return list(islice(generate_feeds(side.snapshot, gentle=True), _GENERATED))


def paired_by_name(ours: Sequence[Declaration], theirs: Sequence[Declaration]) -> list[int]:
    """For each of our ports, the place of theirs: by name if all names agree, else in order."""
    names = [name for name, _ in theirs]
    if sorted(names) == sorted(name for name, _ in ours):
        return [names.index(name) for name, _ in ours]
    return list(range(min(len(ours), len(theirs))))


def carried_over(feeds: Sequence[Feed], source: Side, target: Side) -> list[Feed]:
    given, wanted = source.graph.fed_inputs, target.graph.fed_inputs
    if len(given) != len(wanted):
        raise LeeboardError(
            f"{source.name} has {len(given)} inputs, and {target.name} has {len(wanted)}",
            "cut both at the same tensors with `leeboard extract`",
        )
    places = paired_by_name(target.interface.fed_inputs, source.interface.fed_inputs)

    def carried(feed: Feed, name: str, port: Declaration) -> Array:
        layouts = declared_layout(source.graph, name), declared_layout(target.graph, port.name)
        return _adapted(_in_layout(feed[name], *layouts, port.type), port, target.name)

    return [
        {port.name: carried(feed, given[place].name, port) for port, place in zip(wanted, places)}
        for feed in feeds
    ]


def _in_layout(array: Array, old: Layout | None, new: Layout | None, wanted: TensorType) -> Array:
    """Where axes are equally long, only the annotations can tell that they were reordered."""
    if not (old and new and sorted(new) == sorted(set(old)) and len(new) == np.ndim(array)):
        return array
    moved = array.transpose([old.index(axis) for axis in new])
    return array if shapes_conflict(moved.shape, wanted.shape) else moved


def _adapted(array: Array, port: Declaration, owner: str) -> Array:
    if not isinstance(array, np.ndarray):
        return array
    declared: TensorType = port.type
    if declared.dtype not in (None, "string"):
        array = array.astype(numpy_dtype(declared.dtype or ""), copy=False)
    moved = [np.moveaxis(array, 1, -1), np.moveaxis(array, -1, 1)] if array.ndim > 2 else []
    for reading in (array, *moved):
        if not shapes_conflict(reading.shape, declared.shape):
            return reading
    if declared.size == array.size:
        return array.reshape(declared.static_shape or ())
    raise LeeboardError(
        f"input {port.name!r} of {owner} is {declared}, but the other's is {list(array.shape)}",
        "compare models of one network; an accelerator needs its dataflow_parent.onnx beside it",
    )
