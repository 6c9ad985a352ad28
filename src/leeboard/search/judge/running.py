"""Running a pass once: quietly, repeatably, and for a limited time."""

import io
import random
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import dataclass
from typing import Any

import numpy as np

from leeboard.graph.bridges import as_ir, as_wrapper, freeze
from leeboard.graph.frozen import FrozenModel
from leeboard.graph.to_proto import model_proto
from leeboard.invariants.matching.provenance import Provenance
from leeboard.isolation.watchdog import OverdueError, time_limit
from leeboard.passes.base import Pass
from leeboard.passes.foreign import ForeignPass
from leeboard.passes.rewriter import Rewriter

# onnxruntime's log levels; it starts at the first.
_WARNING, _FATAL = 2, 4


@dataclass(frozen=True)
class Run:
    """Either `after` or `error` is set. `edits` is what a pass of ours told its rewriter."""

    after: FrozenModel | None = None
    error: BaseException | None = None
    provenance: Provenance | None = None
    edits: int | None = None
    seconds: float = 0.0


def run_pass(subject: Pass | ForeignPass, model: FrozenModel, limit: float) -> Run:
    """`limit` is in CPU seconds."""
    proto = model_proto(model)
    started = time.process_time()
    try:
        with quietly(), time_limit(limit):
            if isinstance(subject, ForeignPass):
                return Run(freeze(subject.transform(proto)), seconds=time.process_time() - started)
            rewriter = Rewriter(as_ir(proto))
            subject.run(rewriter)
            provenance = rewriter.provenance() if rewriter.edits else None
            spent = time.process_time() - started
            return Run(freeze(rewriter.model), None, provenance, rewriter.edits, spent)
    except (Exception, SystemExit, OverdueError) as error:  # whatever the pass does is a result
        return Run(error=error)


def wrapped(model: FrozenModel, *, cleaned: bool = False) -> FrozenModel | None:
    """What qonnx's `ModelWrapper` makes of a model with no pass at all; None if it fails."""
    try:
        with quietly():
            wrapper = as_wrapper(model_proto(model))
            return freeze(wrapper.cleanup() if cleaned else wrapper)
    except Exception:  # qonnx raises anything on a graph that it cannot sort
        return None


@contextmanager
def without_cleanup() -> Iterator[None]:
    """Switch off the clean-up that follows every `ModelWrapper.transform`, nested ones too."""
    from qonnx.core.modelwrapper import ModelWrapper

    with _replaced(ModelWrapper, "cleanup", lambda wrapper: wrapper):
        yield


@contextmanager
def quietly() -> Iterator[None]:
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("ignore")
        stack.enter_context(redirect_stdout(io.StringIO()))
        stack.enter_context(np.errstate(all="ignore"))
        if runtime := sys.modules.get("onnxruntime"):
            runtime.set_default_logger_severity(_FATAL)
            stack.callback(runtime.set_default_logger_severity, _WARNING)
        # qonnx names new tensors at random. That is no fault of a pass, and a seed must replay.
        if basics := sys.modules.get("qonnx.util.basic"):
            stack.enter_context(_replaced(basics, "random", random.Random(0)))
        yield


@contextmanager
def _replaced(owner: object, name: str, stand_in: Any) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, stand_in)
    try:
        yield
    finally:
        setattr(owner, name, original)
