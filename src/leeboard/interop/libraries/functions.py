"""Plain functions as passes: which form of a model each takes, told by its signature and code."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any

import onnx

from leeboard.graph.bridges import as_proto, as_wrapper
from leeboard.interop.libraries import onnxoptimizer, onnxruntime, onnxslim
from leeboard.interop.libraries.adapter import Adapter, Form, Transform, beyond
from leeboard.interop.libraries.files import CalibrationReader, on_files
from leeboard.interop.libraries.onnx_ir import on_ir
from leeboard.interop.libraries.surgeon import on_graph, own_copy
from leeboard.support.errors import LeeboardError

# What gives away the form that a function takes: its annotation, or else what it does with it.
_ANNOTATED: dict[Form, str] = {
    "proto": r"ModelProto",
    "wrapper": r"ModelWrapper",
    "surgeon": r"graphsurgeon|\bgs\.Graph",
    "ir": r"onnx_ir|\bir\.Model|ProtoOrIr",
}
_USED: dict[Form, str] = {
    "surgeon": r"\.(nodes|cleanup|toposort|tensors|inputs|outputs|fold_constants|layer)\b",
    "wrapper": r"\.(transform|[gs]et_(tensor|initializer|nodes)\w*|find_\w+|make_new_\w+|model)\b",
}
_GRAPH_PROTO = re.compile(r"GraphProto|^(onnx_graph|graph_proto) ")
_INPUT_FILE = re.compile(r"\bstr\b|[Pp]ath|file|input")
_OUTPUT_FILE = re.compile(r"model_out(put)?|(out(put)?|dst)(_model|_path|_file)+")
_READER = "calibration_data_reader"


def adapter_of(function: Callable[..., Any]) -> Adapter:
    if takes_two_graphs(function):
        return Adapter(function, "surgeon", on_graph(function, own_copy(_inner(function))))
    if takes_two_files(function):
        return Adapter(function, "file", _between_files(function))
    form = _form(function)
    if form == "ir":
        return Adapter(function, form, on_ir(functools.partial(_result, function)))
    if form == "surgeon":
        return Adapter(function, form, _on_one_graph(function))
    transform = on_model(function, as_wrapper if form == "wrapper" else as_proto)
    if str(getattr(_inner(function), "__module__", "")).partition(".")[0] == "onnxslim":
        transform = onnxslim.keeping_inputs(transform)
    return Adapter(function, form, transform, _ops_of_named_passes(function))


def on_model(function: Callable[..., Any], convert: Callable[[onnx.ModelProto], Any]) -> Transform:
    return lambda model: as_proto(_result(function, convert(model)))


def with_arguments(function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    """The function with literal arguments, which follow those that Leeboard gives it."""
    signature = inspect.signature(function)
    given = 2 if takes_two_graphs(function) or takes_two_files(function) else 1
    values = signature.bind_partial(*[None] * given, *args, **kwargs).arguments
    for name, value in values.items():
        # No literal is a member of an enumeration, so its name stands for it.
        members = getattr(type(signature.parameters[name].default), "__members__", {})
        if name in kwargs and isinstance(value, str) and value in members:
            kwargs[name] = members[value]

    @functools.wraps(function)
    def bound(*models: Any, **more: Any) -> Any:
        return function(*models, *args, **kwargs, **more)

    return bound


def takes_two_graphs(function: Callable[..., Any]) -> bool:
    """Whether it is `f(graph, onnx_graph)`: GraphSurgeon's graph, and the `GraphProto`."""
    second = _parameters(function)[1:2]
    return any(_GRAPH_PROTO.search(f"{each.name} {each.annotation}") for each in second)


def takes_two_files(function: Callable[..., Any]) -> bool:
    """Whether it is `f(model_input, model_output)`."""
    given = [each for each in _parameters(function) if each.kind <= each.POSITIONAL_OR_KEYWORD]
    if len(given) < 2 or not _INPUT_FILE.search(f"{given[0].name} {given[0].annotation}"):
        return False
    return bool(_OUTPUT_FILE.fullmatch(given[1].name))


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:  # a built-in one may not say
        return []


def _inner(function: Any) -> Any:
    return inspect.unwrap(getattr(function, "func", function))


def _form(function: Callable[..., Any]) -> Form:
    if not (parameters := _parameters(function)):
        raise LeeboardError(f"{function} takes no model", "name a function from a model to a model")
    first = parameters[0]
    for form, pattern in _ANNOTATED.items():
        if re.search(pattern, str(first.annotation)):
            return form
    try:
        source = inspect.getsource(getattr(function, "func", function))
    except (OSError, TypeError):
        return "proto"
    for form, pattern in _USED.items():
        if re.search(rf"(?<![\w.]){re.escape(first.name)}{pattern}", source):
            return form
    return "proto"


def _result(function: Callable[..., Any], argument: Any) -> Any:
    """The model that a function returns, also beside a flag; or else the one that it edited."""
    result = function(argument)
    if isinstance(result, tuple) and result:
        result = result[0]
    if type(result).__name__ == "PassResult":
        return result.model
    return argument if result is None or isinstance(result, int) else result


def _on_one_graph(function: Callable[..., Any]) -> Transform:
    """A function of the graph alone cleans up for itself, unless it is part of a tool that does."""
    if library := own_copy(_inner(function)):
        return on_graph(lambda graph, _: function(graph), library)

    def run(model: onnx.ModelProto, edit: Callable[[Any], object]) -> onnx.ModelProto:
        from leeboard.graph.surgeon import to_surgeon

        return as_proto(_result(edit, to_surgeon(model)))

    return beyond(lambda m: run(m, lambda _: None), lambda m: run(m, function), "GraphSurgeon")


def _between_files(function: Callable[..., Any]) -> Transform:
    needs_samples = any(each.name == _READER for each in _parameters(function))
    needs_samples &= _READER not in getattr(function, "keywords", {})

    def convert(source: str, result: str) -> None:
        function(source, result, **({_READER: CalibrationReader(source)} if needs_samples else {}))

    transform = on_files(convert)
    is_onnxruntimes = str(_inner(function).__module__).startswith("onnxruntime.")
    return onnxruntime.as_its_tool(transform) if is_onnxruntimes or needs_samples else transform


def _ops_of_named_passes(function: Callable[..., Any]) -> tuple[str, ...]:
    if getattr(_inner(function), "__module__", "") != onnxoptimizer.MODULE:
        return ()
    return tuple(op for name in onnxoptimizer.default_passes() for op in onnxoptimizer.ops_in(name))
