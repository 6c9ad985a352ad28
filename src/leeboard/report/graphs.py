"""A checkpoint as the page draws it: nodes, and tensors with their types. No weight is read."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from leeboard.diagnostics.wording import layout_letters
from leeboard.graph import annotations
from leeboard.graph.bridges import freeze
from leeboard.graph.constant import Constant
from leeboard.graph.frozen import UNKNOWN, FrozenGraph, FrozenNode, RawAttribute, format_shape
from leeboard.invariants.scope import Scope
from leeboard.invariants.snapshot import Snapshot
from leeboard.ops.catalogue import is_hardware
from leeboard.ops.infer import merge_types, shapes_conflict
from leeboard.report.records import GraphView, NodeView, Role, TensorView

# Larger constants are weights. Smaller ones help to tell like nodes apart, and cost nothing.
_LARGEST_COMPARED = 1024
_LONGEST_ATTRIBUTE = 80


class _Weights(Constant):
    """A constant that equals any other of its type and shape, so that matching never hashes it."""

    digest = ""

    def __init__(self, constant: Constant) -> None:
        vars(self).update(vars(constant))


def read_scope(path: Path) -> Scope:
    model = freeze(path)
    constants = tuple(
        (name, _Weights(constant) if constant.size > _LARGEST_COMPARED else constant)
        for name, constant in model.graph.initializers
    )
    return Snapshot(replace(model, graph=replace(model.graph, initializers=constants))).main


def view_graph(scope: Scope) -> GraphView:
    graph = scope.graph
    used = (name for node in scope.nodes for name in (*scope.reads(node), *node.outputs))
    ends = [[name for name, _ in ports] for ports in (graph.fed_inputs, graph.outputs)]
    names = [name for name in dict.fromkeys((*ends[0], *used, *ends[1])) if name]
    places = {name: place for place, name in enumerate(names)}
    roles: dict[str, Role] = dict.fromkeys(graph.constants, "constant")
    roles.update((name, "output") for name in ends[1])
    roles.update((name, "input") for name in ends[0])
    return GraphView(
        tuple(_node(node, scope, places) for node in scope.nodes),
        tuple(_tensor(name, roles.get(name, ""), scope) for name in names),
    )


def _node(node: FrozenNode, scope: Scope, places: dict[str, int]) -> NodeView:
    return NodeView(
        node.label,
        node.op_type,
        is_hardware(node),
        tuple([places[name] for name in scope.reads(node) if name]),
        tuple([places[name] for name in node.outputs if name]),
        tuple([(key, _attribute(value)) for key, value in node.attrs.items()]),
    )


def _attribute(value: Any) -> str:
    if isinstance(value, FrozenGraph):
        return f"a graph of {len(value.nodes)} nodes"
    if isinstance(value, Constant):
        return f"{value.dtype}{format_shape(value.shape)}"
    if isinstance(value, RawAttribute):
        return f"{len(value.serialised)} bytes"
    if isinstance(value, tuple):
        text = f"[{', '.join(map(_attribute, value[:_LONGEST_ATTRIBUTE]))}]"
    else:
        text = f"{value:.7g}" if isinstance(value, float) else str(value)
    return text if len(text) <= _LONGEST_ATTRIBUTE else f"{text[:_LONGEST_ATTRIBUTE]}…"


def _tensor(name: str, role: Role, scope: Scope) -> TensorView:
    """A tensor as it is declared, since that is what drifts, and what other tools believe."""
    derived = scope.types.get(name, UNKNOWN)
    declared = scope.graph.declared.get(name, derived)
    shown = declared if declared == derived else merge_types(declared, derived)
    conflict = shown != derived and (
        derived.dtype not in (None, shown.dtype) or shapes_conflict(derived.shape, shown.shape)
    )
    notes = scope.graph.annotations.get(name, {})
    return TensorView(
        name,
        role,
        shown.dtype or "",
        "" if shown.shape is None else format_shape(shown.shape),
        notes.get(annotations.DATATYPE, ""),
        layout_letters(notes.get(annotations.LAYOUT)),
        str(derived) if conflict else "",
    )
