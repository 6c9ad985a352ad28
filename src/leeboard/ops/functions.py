"""Calls of local functions."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import onnx

from leeboard.graph.frozen import FrozenFunction, FrozenGraph, FrozenModel, FrozenNode, RawAttribute

Functions = Mapping[tuple[str, str, str], FrozenFunction]

# Real models nest subgraphs and calls a handful deep.
MAX_NESTING = 64


def function_table(model: FrozenModel) -> Functions:
    return {(each.domain, each.name, each.overload): each for each in model.functions}


def called_function(node: FrozenNode, functions: Functions) -> FrozenFunction | None:
    return functions.get((node.domain, node.op_type, node.overload))


def bound_body(function: FrozenFunction, call: FrozenNode) -> FrozenGraph:
    """The body with the call's attributes filled in, and its omitted inputs left out."""
    given = [*call.inputs, *[""] * len(function.body.inputs)]
    omitted = {name for (name, _), actual in zip(function.body.inputs, given) if not actual}
    return _bind(function.body, {**function.defaults, **call.attrs}, omitted)


def _bind(graph: FrozenGraph, arguments: Mapping[str, Any], omitted: set[str]) -> FrozenGraph:
    def bound(value: Any) -> Any:
        if isinstance(value, FrozenGraph):
            return _bind(value, arguments, omitted)
        if isinstance(value, RawAttribute):
            reference = onnx.AttributeProto.FromString(value.serialised).ref_attr_name
            return arguments.get(reference) if reference else value
        return value

    nodes = [
        node._replace(
            inputs=tuple("" if name in omitted else name for name in node.inputs),
            attrs={
                key: found
                for key, value in node.attrs.items()
                if (found := bound(value)) is not None
            },
        )
        for node in graph.nodes
    ]
    return replace(graph, nodes=tuple(nodes))
