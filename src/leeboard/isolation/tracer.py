"""Watching a pass run line by line, until its graph takes on given values."""

import dis
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any

import onnx

from leeboard.graph.bridges import as_proto
from leeboard.isolation.frames import is_library
from leeboard.isolation.tensor_facts import Fact, Parts, parts_of

_WRITES = ("CALL", "STORE_ATTR", "STORE_SUBSCR", "STORE_SLICE", "DELETE_ATTR", "DELETE_SUBSCR")
_MODEL_CLASSES = {("onnx_graphsurgeon", "Graph"), ("onnx_ir", "Model"), ("qonnx", "ModelWrapper")}
# A pass often works on a copy of its model, and its helpers are given neither.
_MODELS_KEPT = 2
_CPU_SECONDS = 30


@dataclass
class Watchpoint:
    """A fact of a tensor, and the value to wait for. `hit` is the file and line that wrote it."""

    fact: Fact
    tensor: str
    wanted: object
    hit: tuple[str, int] | None = None

    def reached_by(self, parts: Parts) -> bool:
        return self.fact(parts, self.tensor) == self.wanted


class _Finished(BaseException):
    """Ends the replay; not an `Exception`, which the pass might catch."""


def renamings(run: Callable[[], object]) -> tuple[object, list[tuple[str, str]]]:
    """What `run` returns (None if it raises), and the old and new names of what qonnx renamed."""
    renamed = []

    def on_call(frame: FrameType, _event: str, _argument: object) -> None:
        if names := _renaming(frame):
            renamed.append(names)

    return _traced(run, on_call), renamed


def trace(run: Callable[[], object], watchpoints: Sequence[Watchpoint], nested: bool) -> None:
    """Run until every watchpoint is hit. `nested` says whether the model has subgraphs."""
    _traced(run, _Tracer(watchpoints, nested).on_call)


class _Tracer:
    def __init__(self, watchpoints: Sequence[Watchpoint], nested: bool) -> None:
        self.open = list(watchpoints)
        self.nested = nested
        self.models: list[object] = []
        self.already_faulty: list[object] = []
        self.deadline = time.process_time() + _CPU_SECONDS

    def on_call(self, frame: FrameType, _event: str, _argument: object) -> Any:
        if names := _renaming(frame):
            for point in self.open:
                point.tensor = names[1] if point.tensor == names[0] else point.tensor
        # A library writes what it is told to, so the line that calls it is to blame.
        if is_library(str(frame.f_globals.get("__name__"))):
            return None
        self._enter(frame.f_locals.values())
        writing_lines = _writing_lines(frame.f_code)
        last_line = 0

        def on_line(frame: FrameType, event: str, returned: object) -> Any:
            nonlocal last_line
            if last_line in writing_lines:
                visible = [*frame.f_locals.values(), returned if event == "return" else None]
                self._look(visible, (frame.f_code.co_filename, last_line))
            last_line = frame.f_lineno
            return on_line

        return on_line

    def _enter(self, arguments: Iterable[object]) -> None:
        """Take in a function's models, but for those that arrive with the fault."""
        for model in self._new_models(arguments):
            parts = self._parts(model)
            if parts and any(point.reached_by(parts) for point in self.open):
                self.already_faulty.append(model)
            else:
                self.models = [model, *self.models][:_MODELS_KEPT]

    def _new_models(self, values: Iterable[object]) -> list[object]:
        known = {id(model) for model in (*self.models, *self.already_faulty)}
        kinds: Iterable[tuple[object, type]] = ((value, type(value)) for value in values)
        return [value for value, kind in kinds if _is_model(kind) and id(value) not in known]

    def _parts(self, model: object) -> Parts | None:
        # Half way through an edit, a graph of another library may not export.
        with suppress(Exception):
            return parts_of(as_proto(model), self.nested)
        return None

    def _look(self, visible: list[object], line: tuple[str, int]) -> None:
        self.models = [*self._new_models(visible), *self.models][:_MODELS_KEPT]
        loose = Parts(
            [value for value in visible if isinstance(value, onnx.NodeProto)],
            [value for value in visible if isinstance(value, onnx.ValueInfoProto)],
            [value for value in visible if isinstance(value, onnx.TensorProto)],
        )
        self._settle(loose, [point for point in self.open if point.wanted], line)
        for parts in filter(None, map(self._parts, self.models)):
            self._settle(parts, self.open, line)
        if not self.open or time.process_time() > self.deadline:
            raise _Finished

    def _settle(self, parts: Parts, points: list[Watchpoint], line: tuple[str, int]) -> None:
        for point in points:
            if point.reached_by(parts):
                point.hit = line
        self.open = [point for point in self.open if point.hit is None]


def _traced(run: Callable[[], object], on_call: Callable[..., Any]) -> object:
    debugger = sys.gettrace()
    sys.settrace(on_call)
    try:
        return run()
    except (_Finished, SystemExit, Exception):
        return None
    finally:
        sys.settrace(debugger)


def _renaming(frame: FrameType) -> tuple[str, str] | None:
    code = frame.f_code
    if code.co_name != "rename_tensor" or code.co_varnames[1:3] != ("old_name", "new_name"):
        return None
    return frame.f_locals["old_name"], frame.f_locals["new_name"]


@lru_cache(maxsize=1024)
def _is_model(kind: type) -> bool:
    classes = {(base.__module__.partition(".")[0], base.__name__) for base in kind.__mro__}
    return kind is onnx.ModelProto or bool(classes & _MODEL_CLASSES)


@lru_cache(maxsize=1024)
def _writing_lines(code: CodeType) -> frozenset[int]:
    """The lines that call something, or store into something; after others we need not look."""
    writes = {step.offset for step in dis.get_instructions(code) if step.opname.startswith(_WRITES)}
    return frozenset(
        line
        for start, end, line in code.co_lines()
        if line and not writes.isdisjoint(range(start, end))
    )
