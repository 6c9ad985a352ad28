"""Running a pass once: quietly, repeatably, and for a limited time."""

import logging
import random
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from importlib import import_module
from typing import NamedTuple

import onnx

from leeboard.diagnostics.code import all_codes
from leeboard.graph.bridges import as_wrapper, freeze
from leeboard.graph.frozen import FrozenModel
from leeboard.graph.to_proto import model_proto
from leeboard.isolation.own_code import LineTracer
from leeboard.isolation.replay import quietly
from leeboard.isolation.time_limits import OverdueError, time_limit
from leeboard.passes.applying import Applied, apply_pass
from leeboard.passes.foreign import AnyPass, is_transformation, target_of
from leeboard.search.judge.nesting import InnerCall, Nesting

# onnxruntime's log levels; it starts at the first.
_WARNING, _FATAL = 2, 4


class Attempt(NamedTuple):
    """One call of a pass: what it did and left, or else its `error`.

    A pass on a `ModelWrapper` made `call_count` inner calls, of which `calls` changed the graph or
    raised. Unless it `has_edited`, all changes are theirs.
    """

    applied: Applied | None = None
    after: FrozenModel | None = None
    error: BaseException | None = None
    seconds: float = 0.0
    has_edited: bool = True
    calls: Sequence[InnerCall] = ()
    call_count: int = 0


def serialised(model: FrozenModel) -> bytes:
    """The model as protobuf. It is kept with the model, which is run and sent more than once."""
    kept = vars(model.graph).get("serialised")
    if kept is None or kept[0] is not model.opsets:
        raw = model_proto(model).SerializeToString(deterministic=True)
        kept = vars(model.graph)["serialised"] = model.opsets, raw
    return bytes(kept[1])


def run_pass(
    subject: AnyPass, model: FrozenModel, cpu_seconds: float, tracer: LineTracer | None = None
) -> Attempt:
    raw = serialised(model)
    proto = onnx.ModelProto.FromString(raw)
    started, nesting = time.process_time(), Nesting(None)
    try:
        with repeatably(), time_limit(cpu_seconds), ExitStack() as stack:
            if is_flow := getattr(subject, "form", "") == "wrapper":
                if not is_transformation(target_of(subject)):
                    nesting = Nesting(as_wrapper(proto).model)
                stack.enter_context(nesting.watching())
            with tracer.tracing() if tracer else nullcontext():
                applied = apply_pass(subject, proto)
            result = applied.model
            if is_flow and isinstance(result, onnx.ModelProto):
                nesting.look_at(result)
                after = model if nesting.is_as_given(result) else freeze(result)
            else:
                is_same = isinstance(result, onnx.ModelProto) and result.SerializeToString() == raw
                after = model if is_same else freeze(result)
    except (Exception, SystemExit, OverdueError) as error:  # whatever the pass does is a result
        return Attempt(error=error, calls=nesting.calls, call_count=nesting.count)
    has_edited = after is not model and (nesting.has_edited or not is_flow)
    seconds = time.process_time() - started
    return Attempt(applied, after, None, seconds, has_edited, nesting.calls, nesting.count)


def warm_up() -> None:
    """Load what every worker needs. No runtime session is made: its threads would not fork."""
    for module in ("onnxruntime", "networkx", "qonnx.core.modelwrapper"):
        import_module(module)
    all_codes()
    import_module("onnx.defs").has("Relu")


@contextmanager
def repeatably() -> Iterator[None]:
    with quietly(), ExitStack() as stack:
        if runtime := sys.modules.get("onnxruntime"):
            runtime.set_default_logger_severity(_FATAL)
            stack.callback(runtime.set_default_logger_severity, _WARNING)
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable()
        # qonnx names new tensors at random. That is no fault of a pass, and a seed must replay.
        if basics := sys.modules.get("qonnx.util.basic"):
            stack.callback(setattr, basics, "random", basics.random)
            vars(basics)["random"] = random.Random(0)
        yield
