"""Other people's transformations, as passes: they get a copy, and are judged by structure."""

import copy
import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

import onnx

from leeboard.graph.bridges import as_proto, as_wrapper
from leeboard.interop.known_contracts import library_contract, transformation_contract
from leeboard.interop.libraries import adapter_of, onnxscript, onnxslim
from leeboard.interop.libraries.adapter import Adapter, Form, Transform
from leeboard.interop.libraries.functions import on_model
from leeboard.invariants.contract import Contract
from leeboard.isolation.loops import Capped
from leeboard.passes.base import Pass
from leeboard.support.errors import LeeboardError


@dataclass(frozen=True)
class ForeignPass:
    """A qonnx `Transformation`, another library's pass, or a function of a model in `form`.

    `target`, `transform` and `parts` are those of its `Adapter`.
    """

    target: Any
    name: str
    spec: str
    form: Form
    transform: Transform = field(compare=False)
    contract: Contract = field(default_factory=Contract)
    parts: tuple[object, ...] = field(default=(), compare=False)
    idempotent: ClassVar[bool] = False

    def __str__(self) -> str:
        return self.spec


AnyPass = Pass | ForeignPass


def target_of(subject: AnyPass) -> object:
    """What the pass's author wrote: an object, a function or a `functools.partial`."""
    return subject.target if isinstance(subject, ForeignPass) else subject


def parts_of(subject: AnyPass) -> tuple[object, ...]:
    """The target, then the functions, objects and op names that its code does not lead to."""
    return target_of(subject), *(subject.parts if isinstance(subject, ForeignPass) else ())


def is_ours(subject: AnyPass | None) -> bool:
    """Whether the pass is one of Leeboard's own."""
    return isinstance(subject, Pass) and type(subject).__module__.startswith("leeboard.")


def home_module(subject: AnyPass) -> str:
    target = target_of(subject)
    return str(getattr(getattr(target, "func", target), "__module__", ""))


def is_transformation(candidate: object) -> bool:
    """Whether it is a qonnx `Transformation`, found out without importing qonnx."""
    return any(base.__name__ == "Transformation" for base in type(candidate).__mro__)


def instance_of(kind: type, *args: Any, **kwargs: Any) -> Any:
    """The pass of a class, made as its library makes it."""
    if onnxscript.is_rule_class(kind):
        return kind.rule(*args, **kwargs)  # type: ignore[attr-defined]
    make = functools.partial(onnxslim.made, kind) if onnxslim.is_matcher(kind) else kind
    return make(*args, **kwargs)


def as_pass(target: object, spec: str | None = None) -> AnyPass:
    """Make a pass of a Leeboard pass, another library's, either one's class, or a function."""
    if isinstance(target, type):
        try:
            target = instance_of(target)
        except TypeError as error:
            raise LeeboardError(
                f"{spec or target} needs arguments: {error}", "give them, as in module:Name(k=5)"
            ) from error
    if isinstance(target, Pass | ForeignPass):
        return target
    adapter: Adapter | None
    if is_transformation(target):
        adapter = Adapter(target, "wrapper", functools.partial(_transformed, target))
    elif not (adapter := target if isinstance(target, Adapter) else adapter_of(target)):
        raise LeeboardError(
            f"{spec or target} is a {type(target).__name__}, not a pass",
            "name a function that takes a model, or a pass of Leeboard, qonnx, onnx-ir, "
            "onnxscript or onnxslim",
        )
    named = getattr(adapter.target, "func", adapter.target)
    named = named if hasattr(named, "__name__") else type(named)
    name = adapter.name or named.__name__
    # A rule or a set of them has no name but that of its variable.
    if spec and target is not adapter.target:
        name = spec.partition("(")[0].rpartition(":")[2].rpartition(".")[2]
    contract = Contract.of(getattr(target, "leeboard_allow", ()))
    contract |= Contract.of(getattr(adapter.target, "leeboard_allow", ()))
    if is_transformation(target):
        contract |= transformation_contract(target)
    contract |= library_contract(str(named.__module__), name)
    spec = spec or f"{named.__module__}:{name}"
    return ForeignPass(
        adapter.target, name, spec, adapter.form, adapter.transform, contract, adapter.parts
    )


def wrapper_pass(
    function: Callable[[Any], object], name: str, spec: str, contract: Contract
) -> ForeignPass:
    """A pass of a function that is known to take a `ModelWrapper`."""
    return ForeignPass(function, name, spec, "wrapper", on_model(function, as_wrapper), contract)


def _transformed(transformation: object, model: onnx.ModelProto) -> onnx.ModelProto:
    return as_proto(as_wrapper(model).transform(Capped(copy.copy(transformation)), False))
