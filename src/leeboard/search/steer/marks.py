"""What a graph has that a pass could trip over, and which of those things it is known to."""

from collections import Counter
from collections.abc import Hashable

from leeboard.graph.frozen import FrozenModel
from leeboard.ops.catalogue import has
from leeboard.ops.registry import base_op_type
from leeboard.ops.traits import Trait

_ENOUGH_TRIES = 5


def structure_of(model: FrozenModel) -> frozenset[str]:
    graph = model.graph
    reads = Counter(name for node in graph.nodes for name in set(node.reads))
    forked = {name for name, count in reads.items() if count > 1}
    operands = [[name for name in node.inputs if name] for node in graph.nodes]
    ports = [found for _, found in graph.fed_inputs]
    outputs = [name for name, _ in graph.outputs]
    captured = [name for n in graph.nodes for inner in n.subgraphs for name in inner.outer_reads]
    fixed = set(graph.constants)
    for node in graph.nodes:
        if fixed.issuperset(node.reads):
            fixed.update(node.outputs)
    holds = {
        "a repeated input": any(len(set(names)) < len(names) for names in operands),
        "a shared constant": any(name in graph.constants for name in forked),
        "a fork": any(name not in graph.constants for name in forked),
        "an output that is read": any(name in graph.consumers for name in outputs),
        "a constant output": any(name in fixed for name in outputs),
        "a subgraph": any(node.subgraphs for node in graph.nodes),
        "a constant in a subgraph": any(name in graph.constants for name in captured),
        "a result in a subgraph": any(name in graph.producers for name in captured),
        "a dynamic dim": any(found.static_shape is None for found in ports),
        "annotations": bool(graph.annotations),
        "another type": any(found.dtype != "float32" for found in ports if found.shape),
        "an undeclared tensor": not graph.declared.keys() >= graph.producers.keys(),
    }
    return frozenset(mark for mark, present in holds.items() if present)


def new_structure(model: FrozenModel, original: FrozenModel) -> frozenset[str]:
    """What `model` has and `original` lacks. An input's type is not new if a node gave it."""
    graph = original.graph
    given = {found.dtype for name, found in graph.declared.items() if name in graph.producers}
    new = structure_of(model) - structure_of(original)
    if all(found.dtype in (*given, "float32") for _, found in model.graph.fed_inputs):
        return new - {"another type"}
    return new


def ops_of(model: FrozenModel) -> frozenset[str]:
    return frozenset(base_op_type(node.op_type) for node in model.graph.nodes)


def settings_of(model: FrozenModel) -> Hashable:
    """What a pass's checks mostly ask of its ops: a bias, padding, a sign, a scalar."""
    graph = model.graph
    found: set[Hashable] = set()
    for node in graph.nodes:
        found.add((node.op_type, len(node.inputs), any(node.attrs.get("pads", ()))))
        found.add(node.attrs.get("auto_pad"))
        stored = [graph.constants[name].array for name in node.inputs if name in graph.constants]
        if has(node, Trait.ELEMENTWISE):
            found.update((bool((each < 0).any()), each.size > 1) for each in stored[:1])
    return frozenset(found)


class FailureRates:
    """The failures so far by structure, to tell when more graphs would only show a known one.

    A fault that is easy to hit hides those behind it, and takes up the time that they need.
    """

    def __init__(self) -> None:
        self._tried: Counter[str | None] = Counter()
        self._failed: Counter[str | None] = Counter()

    def record(self, marks: frozenset[str], failed: bool) -> None:
        self._tried.update((None, *marks))
        if failed:
            self._failed.update((None, *marks))

    def would_repeat(self, marks: frozenset[str]) -> bool:
        for mark in marks:
            tried, failed = self._tried[mark], self._failed[mark]
            elsewhere = (self._failed[None] - failed) / max(self._tried[None] - tried, 1)
            if failed >= _ENOUGH_TRIES and failed / tried > max(0.5, 1.3 * elsewhere):
                return True
        return False
