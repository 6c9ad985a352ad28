"""Other people's transformations, as passes: they get a copy, and are judged by structure."""

import copy
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import onnx

from leeboard.graph.bridges import as_ir, as_proto, as_wrapper
from leeboard.interop.known_contracts import transformation_contract
from leeboard.invariants.contract import Contract
from leeboard.isolation.loops import Capped
from leeboard.passes.base import Pass
from leeboard.support.errors import LeeboardError

Form = Literal["proto", "wrapper", "surgeon", "ir"]


@dataclass(frozen=True)
class ForeignPass:
    """A pass whose `target` is a qonnx `Transformation`, or a function of a model in `form`."""

    target: Any
    name: str
    spec: str
    form: Form
    contract: Contract = field(default_factory=Contract)
    idempotent: ClassVar[bool] = False

    def __str__(self) -> str:
        return self.spec

    def transform(self, model: onnx.ModelProto) -> onnx.ModelProto:
        """Apply the target to `model`, which it may edit."""
        if is_transformation(self.target):
            return as_proto(as_wrapper(model).transform(Capped(copy.copy(self.target)), False))
        argument = _CONVERSIONS[self.form](model)
        result = self.target(argument)
        if isinstance(result, tuple) and result:
            result = result[0]
        return as_proto(argument if result is None or isinstance(result, bool) else result)


AnyPass = Pass | ForeignPass


def target_of(subject: AnyPass) -> object:
    """What the pass's author wrote: an object, a function or a `functools.partial`."""
    return subject.target if isinstance(subject, ForeignPass) else subject


def home_module(subject: AnyPass) -> str:
    target = target_of(subject)
    return str(getattr(getattr(target, "func", target), "__module__", ""))


def is_transformation(candidate: object) -> bool:
    """Whether it is a qonnx `Transformation`, found out without importing qonnx."""
    return any(base.__name__ == "Transformation" for base in type(candidate).__mro__)


def as_pass(target: object, spec: str | None = None) -> AnyPass:
    """Make a pass of a Leeboard pass, a `Transformation`, either one's class, or a function."""
    if isinstance(target, type):
        try:
            target = target()
        except TypeError as error:
            raise LeeboardError(
                f"{spec or target} needs arguments: {error}", "give them, as in module:Name(k=5)"
            ) from error
    if isinstance(target, Pass | ForeignPass):
        return target
    named = getattr(target, "func", target)
    named = named if hasattr(named, "__name__") else type(named)
    spec = spec or f"{named.__module__}:{named.__name__}"
    declared = Contract.of(getattr(target, "leeboard_allow", ()))
    if is_transformation(target):
        contract = transformation_contract(target) | declared
        return ForeignPass(target, named.__name__, spec, "wrapper", contract)
    if not callable(target):
        raise LeeboardError(
            f"{spec} is a {type(target).__name__}, not a pass",
            "name a Leeboard pass, a qonnx Transformation, or a function that takes a model",
        )
    return ForeignPass(target, named.__name__, spec, _form(target), declared)


# What gives away the form that a function takes: its annotation, or else what it does with it.
_ANNOTATED: dict[Form, str] = {
    "proto": r"ModelProto",
    "wrapper": r"ModelWrapper",
    "surgeon": r"graphsurgeon|\bgs\.Graph",
    "ir": r"onnx_ir|\bir\.Model",
}
_USED: dict[Form, str] = {
    "surgeon": r"\.(nodes|cleanup|toposort|tensors|inputs|outputs|fold_constants|layer)\b",
    "wrapper": r"\.(transform|[gs]et_(tensor|initializer|nodes)\w*|find_\w+|make_new_\w+|model)\b",
}


def _form(function: Callable[..., Any]) -> Form:
    try:
        first = next(iter(inspect.signature(function).parameters.values()))
    except (StopIteration, ValueError) as error:
        raise LeeboardError(
            f"{function} takes no model", "name a function from a model to a model"
        ) from error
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


def _to_surgeon(model: onnx.ModelProto) -> Any:
    from leeboard.graph.surgeon import to_surgeon

    return to_surgeon(model)


_CONVERSIONS: dict[Form, Callable[[onnx.ModelProto], Any]] = {
    "proto": lambda model: model,
    "wrapper": as_wrapper,
    "surgeon": _to_surgeon,
    "ir": as_ir,
}
