"""What Leeboard needs to know of a pass of another library."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import onnx

from leeboard.graph.to_proto import copy_proto
from leeboard.support.errors import LeeboardError

Form = Literal["proto", "wrapper", "surgeon", "ir", "file"]
Transform = Callable[[onnx.ModelProto], onnx.ModelProto]


@dataclass(frozen=True)
class Adapter:
    """`transform` runs the pass on a model, which it may edit.

    `target` is the function or object that the pass's author wrote. `parts` holds what else the
    pass is made of and that code does not lead to: more functions and objects, and names of ops.
    `name` is given where that of `target` would not tell the pass from others.
    """

    target: object
    form: Form
    transform: Transform
    parts: tuple[object, ...] = ()
    name: str | None = None


def derives(item: object, package: str, *names: str) -> bool:
    """Whether an object or class has one of these classes as a base, without importing it."""
    bases = (item if isinstance(item, type) else type(item)).__mro__
    return any(b.__name__ in names and b.__module__.partition(".")[0] == package for b in bases)


def beyond(round_trip: Transform, transform: Transform, library: str) -> Transform:
    """`transform`, but the model comes back as it was if only the library's round trip changed it.

    So a caller's clean-up does not count as the pass firing, and a model that the library cannot
    even load is refused, and is no crash of the pass.
    """

    def run(model: onnx.ModelProto) -> onnx.ModelProto:
        try:
            idle = round_trip(copy_proto(model))
        except LeeboardError:
            raise
        except Exception as error:  # each library has errors of its own
            said = " ".join(str(error).split())
            raise LeeboardError(
                f"{library} cannot load this model: {type(error).__name__}: {said}",
                "run `leeboard check` on it, or give the pass another model",
            ) from error
        result = transform(copy_proto(model))
        return model if result == idle else result

    return run
