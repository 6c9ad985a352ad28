"""The arrays inside subgraphs and functions, which a run of the whole graph does not show."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenGraph, FrozenNode
from leeboard.invariants.scope import Scope
from leeboard.invariants.snapshot import Snapshot
from leeboard.numerics.control_flow import run_control_flow
from leeboard.numerics.executor import Values, body_tensors
from leeboard.ops.base import InvalidNodeError, UnsupportedOpError
from leeboard.ops.functions import Functions, called_function, function_table

# A loop's second round is the first that reads what the body itself computed.
_MOST_VISITS = 3


class _SeenEnoughError(Exception):
    """Ends a loop whose body has been looked at often enough."""


def scope_values(snapshot: Snapshot, main: Values) -> Iterator[tuple[Scope, Values]]:
    """The main graph's arrays, then those of the first few entries into each body that ran."""
    entries = _Entries(function_table(snapshot.model))
    entries.found.append((snapshot.main, main))
    unproven = snapshot.memo(_unproven)
    for scope, values in entries.found:
        yield scope, values
        for node in scope.nodes if scope.children else ():
            bodies = list(scope.children.get(id(node), {}).values())
            ran = all(name in values for name in node.outputs if name)
            if ran and any(unproven[id(body)] for body in bodies):
                # Whatever stops a body here, the node as a whole did run.
                with suppress(InvalidNodeError, UnsupportedOpError, _SeenEnoughError, LookupError):
                    entries.follow(node, bodies, values)


def _unproven(snapshot: Snapshot) -> dict[int, bool]:
    """By each scope's `id`: whether it, or one inside it, declares more than inference shows."""
    found: dict[int, bool] = {}
    # A body stands for fewer nodes than any graph around it, and so comes first.
    for scope in sorted(snapshot.scopes, key=lambda each: each.expanded):
        inner = (found.get(id(body)) for each in scope.children.values() for body in each.values())
        found[id(scope)] = bool(scope.misdeclared or scope.graph.annotations) or any(inner)
    return found


class _Entries:
    """The entries into bodies so far, each with its tensors."""

    def __init__(self, functions: Functions) -> None:
        self.found: list[tuple[Scope, Values]] = []
        self._functions = functions
        self._visits: Counter[int] = Counter()

    def follow(self, node: FrozenNode, bodies: Sequence[Scope], values: Values) -> None:
        def run_body(graph: FrozenGraph, inputs: Sequence[Array]) -> list[Array]:
            return self._run(next(each for each in bodies if each.graph is graph), inputs, values)

        given = [values.get(name) for name in node.inputs]
        if called_function(node, self._functions):
            self._run(bodies[0], given, {})
        elif all(each is None or hasattr(each, "shape") for each in given):
            run_control_flow(node, given, run_body)

    def _run(self, body: Scope, inputs: Sequence[Any], outer: Values) -> list[Array]:
        self._visits[id(body)] += 1
        if self._visits[id(body)] > _MOST_VISITS:
            raise _SeenEnoughError
        graph = replace(body.graph, nodes=tuple(body.nodes))
        values = body_tensors(graph, inputs, outer, body.opsets, self._functions)
        self.found.append((body, values))
        return [values[name] for name, _ in body.graph.outputs]
