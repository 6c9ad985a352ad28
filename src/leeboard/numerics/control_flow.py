"""`If`, `Loop` and `Scan` in Python, for bodies with ops that onnxruntime does not know."""

from collections.abc import Callable, Sequence

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenGraph, FrozenNode
from leeboard.ops.base import UnsupportedOpError

# Runs a body on its inputs, and gives its outputs.
RunBody = Callable[[FrozenGraph, Sequence[Array]], list[Array]]

_MOST_ITERATIONS = 100_000


def run_control_flow(node: FrozenNode, inputs: Sequence[Array | None], run: RunBody) -> list[Array]:
    given = [array for array in inputs if array is not None]
    if node.op_type == "If":
        return run(node.attrs["then_branch" if given[0].item() else "else_branch"], [])
    if node.op_type == "Loop":
        return _loop(node, inputs, run)
    if node.op_type == "Scan" and len(given) == len(inputs):
        return _scan(node, given, run)
    raise UnsupportedOpError(node, "its body holds ops that onnxruntime does not know")


def _loop(node: FrozenNode, inputs: Sequence[Array | None], run: RunBody) -> list[Array]:
    trips, condition, *rest = inputs
    carried = [array for array in rest if array is not None]
    going = np.array(True) if condition is None else condition
    rows: list[list[Array]] = []
    while (trips is None or len(rows) < trips.item()) and (condition is None or going.item()):
        if len(rows) == _MOST_ITERATIONS:
            raise UnsupportedOpError(node, f"it loops more than {_MOST_ITERATIONS:,} times")
        going, *results = run(node.attrs["body"], [np.array(len(rows), np.int64), going, *carried])
        rows.append(results[len(carried) :])
        carried = results[: len(carried)]
    if not rows and len(node.outputs) > len(carried):
        raise UnsupportedOpError(node, "a loop that never runs leaves its outputs' shapes open")
    return carried + [np.stack(column) for column in zip(*rows)]


def _scan(node: FrozenNode, inputs: Sequence[Array], run: RunBody) -> list[Array]:
    def setting(name: str, place: int) -> int:
        return int(node.attrs[name][place]) if name in node.attrs else 0

    kept = len(inputs) - node.attrs["num_scan_inputs"]
    states = list(inputs[:kept])
    scanned = [
        np.moveaxis(array, setting("scan_input_axes", place), 0)[
            :: -1 if setting("scan_input_directions", place) else 1
        ]
        for place, array in enumerate(inputs[kept:])
    ]
    rows = []
    for slices in zip(*scanned):
        results = run(node.attrs["body"], [*states, *map(np.asarray, slices)])
        states = results[:kept]
        rows.append(results[kept:])
    return states + [
        np.stack(
            column[:: -1 if setting("scan_output_directions", place) else 1],
            axis=setting("scan_output_axes", place),
        )
        for place, column in enumerate(zip(*rows))
    ]
