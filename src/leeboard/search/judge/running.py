"""Running a pass once: quietly, repeatably, and for a limited time."""

import random
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from importlib import import_module
from typing import NamedTuple
from unittest.mock import patch

from leeboard.diagnostics.code import all_codes
from leeboard.graph.bridges import as_wrapper, freeze
from leeboard.graph.frozen import FrozenModel
from leeboard.graph.to_proto import model_proto
from leeboard.isolation.replay import quietly
from leeboard.isolation.time_limits import OverdueError, time_limit
from leeboard.passes.applying import Applied, apply_pass
from leeboard.passes.foreign import AnyPass

# onnxruntime's log levels; it starts at the first.
_WARNING, _FATAL = 2, 4


class Attempt(NamedTuple):
    """One call of a pass: what it did and left, or else its `error`."""

    applied: Applied | None = None
    after: FrozenModel | None = None
    error: BaseException | None = None
    seconds: float = 0.0


def run_pass(subject: AnyPass, model: FrozenModel, cpu_seconds: float) -> Attempt:
    proto = model_proto(model)
    started = time.process_time()
    try:
        with repeatably(), time_limit(cpu_seconds):
            applied = apply_pass(subject, proto)
            return Attempt(applied, freeze(applied.model), None, time.process_time() - started)
    except (Exception, SystemExit, OverdueError) as error:  # whatever the pass does is a result
        return Attempt(error=error)


def warm_up() -> None:
    """Load what every worker needs. No runtime session is made: its threads would not fork."""
    for module in ("onnxruntime", "networkx", "qonnx.core.modelwrapper"):
        import_module(module)
    all_codes()
    import_module("onnx.defs").has("Relu")


def wrapped(model: FrozenModel, *, cleaned: bool = False) -> FrozenModel | None:
    """What qonnx's `ModelWrapper` makes of a model with no pass at all; None if it fails."""
    try:
        with repeatably():
            wrapper = as_wrapper(model_proto(model))
            return freeze(wrapper.cleanup() if cleaned else wrapper)
    except Exception:  # qonnx raises anything on a graph that it cannot sort
        return None


def without_cleanup() -> AbstractContextManager[object]:
    """Switch off the clean-up that follows every `ModelWrapper.transform`, nested ones too."""
    return patch("qonnx.core.modelwrapper.ModelWrapper.cleanup", lambda wrapper: wrapper)


@contextmanager
def repeatably() -> Iterator[None]:
    with quietly(), ExitStack() as stack:
        if runtime := sys.modules.get("onnxruntime"):
            runtime.set_default_logger_severity(_FATAL)
            stack.callback(runtime.set_default_logger_severity, _WARNING)
        # qonnx names new tensors at random. That is no fault of a pass, and a seed must replay.
        if basics := sys.modules.get("qonnx.util.basic"):
            stack.enter_context(patch.object(basics, "random", random.Random(0)))
        yield
