"""A model in ONNX's text syntax, with the comments for annotations that `parse_model` reads."""

import json
import re
from typing import Any

import numpy as np

from leeboard.graph import annotations
from leeboard.graph.constant import Constant
from leeboard.graph.frozen import FrozenGraph, FrozenModel, FrozenNode, TensorType

_SPELT = {"float32": "float", "float64": "double"}
_BRIEF_VALUES = 12


def model_text(model: FrozenModel, *, brief: bool = False) -> str:
    """`brief` is for reading: long constants are cut short, and float16 is shown as numbers."""
    imports = ", ".join(f'"{domain}": {version}' for domain, version in model.opsets.items())
    lines = [f"<ir_version: {model.ir_version}, opset_import: [{imports}]>"]
    for name, entries in model.graph.annotations.items():
        layout = annotations.parse_layout(entries.get(annotations.LAYOUT)) or ()
        if words := f"{entries.get(annotations.DATATYPE, '')} {''.join(layout)}".strip():
            lines.append(f"# {name}: {words}")
    return "\n".join(lines + _graph(model.graph, brief)) + "\n"


def _graph(graph: FrozenGraph, brief: bool) -> list[str]:
    sides = [", ".join(_typed(*entry) for entry in side) for side in (graph.inputs, graph.outputs)]
    inner = [f"{_typed(n, _type(c))} = {_values(c, brief)}" for n, c in graph.initializers]
    inner += [
        _typed(name, found)
        for name, found in graph.value_info
        if name not in graph.constants or found != _type(graph.constants[name])
    ]
    lines = [f"{_name(graph.name)} ({sides[0]}) => ({sides[1]})"]
    if inner:
        lines += ("<" + ",\n ".join(inner) + ">").splitlines()
    body = [f"  {line}" for node in graph.nodes for line in _node(node, brief).splitlines()]
    return [*lines, "{", *body, "}"]


def _node(node: FrozenNode, brief: bool) -> str:
    attrs = ", ".join(f"{key} = {_attribute(value, brief)}" for key, value in node.attrs.items())
    outputs, inputs = (", ".join(map(_name, side)) for side in (node.outputs, node.inputs))
    op = f"{node.domain}.{node.op_type}" if node.domain else node.op_type
    label = f"[{_name(node.name)}] " if node.name and brief else ""
    return f"{label}{outputs} = {op}{f' <{attrs}>' if attrs else ''} ({inputs})"


def _attribute(value: Any, brief: bool) -> str:
    if isinstance(value, Constant):
        return f"{_typed('', _type(value))}{_values(value, brief)}"
    if isinstance(value, FrozenGraph):
        return "\n  ".join(_graph(value, brief))
    if isinstance(value, tuple | list):
        return f"[{', '.join(_attribute(each, brief) for each in value)}]"
    if isinstance(value, float):
        return str(np.float32(value))
    return json.dumps(value) if isinstance(value, str) else repr(value)


def _type(constant: Constant) -> TensorType:
    return TensorType(constant.dtype, constant.shape)


def _typed(name: str, found: TensorType) -> str:
    dtype = _SPELT.get(found.dtype or "", found.dtype or "?")
    dims = ",".join("?" if dim is None else str(dim) for dim in found.shape or ())
    return f"{dtype}{'' if found.shape == () else f'[{dims}]'} {_name(name)}"


def _values(constant: Constant, brief: bool) -> str:
    flat = constant.array.reshape(-1)
    # The text syntax takes a float16 as its bits.
    if constant.dtype == "float16" and not brief:
        flat = flat.view(np.uint16)
    shown = flat[:_BRIEF_VALUES] if brief else flat
    items = [str(int(each)) if constant.dtype == "bool" else str(each) for each in shown]
    return "{" + ", ".join(items + ["..."] * (len(shown) < len(flat))) + "}"


def _name(name: str) -> str:
    return name if re.fullmatch(r"([A-Za-z_]\w*)?", name, re.ASCII) else json.dumps(name)
