"""Functions on a GraphSurgeon graph, whose caller cleans up."""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import onnx

from leeboard.interop.libraries.adapter import Transform, beyond

_NAME = "onnx_graphsurgeon"


def own_copy(function: Callable[..., Any]) -> ModuleType | None:
    """The GraphSurgeon that a function's package carries within itself, as onnxslim does."""
    package = f"{function.__module__}".partition(".")[0]
    used = getattr(function, "__globals__", {}).values()
    inner = [name for name in sys.modules if name.startswith(f"{package}.")]
    names = [*(each.__name__ for each in used if isinstance(each, ModuleType)), *inner]
    return next((sys.modules[name] for name in names if name.endswith(f".{_NAME}")), None)


def on_graph(edit: Callable[[Any, onnx.GraphProto], object], library: Any = None) -> Transform:
    """Infer shapes, import, call `edit` with both graphs, clean up, sort, and export."""

    def run(model: onnx.ModelProto, edit: Callable[..., object]) -> onnx.ModelProto:
        from leeboard.graph.surgeon import from_surgeon, keep_shell, to_surgeon

        model = _with_shapes(model)
        graph = to_surgeon(model, library)
        if isinstance(result := edit(graph, model.graph), type(graph)):
            graph = keep_shell(result, model)
        return from_surgeon(graph.cleanup().toposort())

    return beyond(lambda m: run(m, lambda *_: None), lambda m: run(m, edit), "GraphSurgeon")


def _with_shapes(model: onnx.ModelProto) -> onnx.ModelProto:
    try:
        return onnx.shape_inference.infer_shapes(model)
    except onnx.shape_inference.InferenceError:  # as for a domain that is not imported
        return model
