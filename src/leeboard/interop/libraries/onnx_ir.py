"""onnx-ir's passes, and functions of its models."""

from collections.abc import Callable
from typing import Any

import onnx

from leeboard.graph.bridges import as_ir, as_proto
from leeboard.interop.libraries.adapter import Adapter, Transform, beyond, derives


def is_pass(item: object) -> bool:
    return derives(item, "onnx_ir", "PassBase")


def adapter_of(target: object) -> Adapter | None:
    if not is_pass(target):
        return None
    first, *others = _members(target)
    return Adapter(first, "ir", on_ir(lambda model: _call(target, model)), tuple(others))


def on_ir(edit: Callable[[Any], object], clean_up: Callable[[Any], object] = id) -> Transform:
    """`edit` returns the new model, or the same one; `clean_up` follows it."""

    def run(model: onnx.ModelProto, edit: Callable[[Any], object]) -> onnx.ModelProto:
        result = edit(as_ir(model))
        clean_up(result)
        return as_proto(result)

    return beyond(lambda m: run(m, lambda same: same), lambda m: run(m, edit), "onnx-ir")


def _members(target: Any) -> list[object]:
    """The passes in a `Sequential` or a `PassManager`, at any depth; any other pass is its own."""
    if not derives(target, "onnx_ir", "Sequential"):
        return [target]
    inner = [member for each in target.passes for member in _members(each)]
    return inner if type(target).__module__.startswith("onnx_ir.") else [target, *inner]


def _call(target: Any, model: Any) -> Any:
    from onnx_ir.passes import PassError, PreconditionError

    try:
        return target(model).model
    except (PassError, PreconditionError) as error:
        # A pass manager wraps the error that knows the line at fault.
        cause: BaseException = error
        while isinstance(cause, PassError) and cause.__cause__:
            cause = cause.__cause__
        if isinstance(cause, PreconditionError):
            raise NotImplementedError(str(cause.__cause__ or cause)) from cause
        raise cause from None
