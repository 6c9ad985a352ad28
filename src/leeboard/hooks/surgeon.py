"""The checked forms of GraphSurgeon's `import_onnx` and `export_onnx`."""

import functools
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from leeboard.hooks.blame import blamed
from leeboard.hooks.capture import Capture, CapturedRun
from leeboard.hooks.session import captures, findings_of, harmless, position, report, sessions
from leeboard.hooks.transformations import present_step
from leeboard.invariants.contract import Contract
from leeboard.invariants.engine import inspect

_ORIGIN = "leeboard_imported_from"
_NAME = "GraphSurgeon"


def checked_import(original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def import_onnx(onnx_model: Any, *args: Any, **kwargs: Any) -> Any:
        graph = original(onnx_model, *args, **kwargs)
        if _user_call():
            with harmless(_NAME):
                setattr(graph, _ORIGIN, captures.of(onnx_model).model)
        return graph

    return import_onnx


def checked_export(original: Callable[..., Any]) -> Callable[..., Any]:
    """The export is checked against the model that the graph was imported from, if it was."""

    @functools.wraps(original)
    def export_onnx(graph: Any, *args: Any, **kwargs: Any) -> Any:
        model = original(graph, *args, **kwargs)
        if source := _user_call():
            sessions[0].tick()
            with harmless(_NAME):
                origin = vars(graph).get(_ORIGIN)
                judge_edit(_NAME, origin and Capture(origin), captures.of(model), source)
        return model

    return export_onnx


def judge_edit(name: str | None, before: Capture | None, after: Capture, source: str) -> None:
    """Check edits that cannot be replayed; `source` is the line at which they were handed over."""
    run = CapturedRun(name, before or after, after, Contract())
    found = findings_of(run, run.contract) if before else inspect(after.snapshot)
    placed = blamed(run, found, run.contract, present_step())
    report([replace(finding, source=source) for finding in placed])


def _user_call() -> str | None:
    """The line that called our caller, unless it is ours, or inside something that is checked."""
    frame = sys._getframe(2)
    ours = str(frame.f_globals.get("__name__")).startswith("leeboard.")
    if ours or not sessions or position.inner is not None or position.step:
        return None
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"
