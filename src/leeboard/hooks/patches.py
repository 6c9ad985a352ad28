"""Putting the checked functions into qonnx and GraphSurgeon, for as long as a session is open."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import ModuleType
from typing import Any

from leeboard.hooks.imports import when_imported
from leeboard.hooks.session import Session, captures, sessions
from leeboard.hooks.surgeon import checked_export, checked_import
from leeboard.hooks.transformations import checked_transform

_lock = threading.RLock()
_undo = ExitStack()


def open_session(session: Session) -> None:
    with _lock:
        sessions.append(session)
        if len(sessions) == 1:
            _undo.callback(when_imported("qonnx.core.modelwrapper", _patch_qonnx))
            _undo.callback(when_imported("onnx_graphsurgeon", _patch_surgeon))


def close_session(session: Session) -> None:
    with _lock:
        sessions.remove(session)
        if not sessions:
            _undo.close()
            captures.last = None


@contextmanager
def opened(session: Session) -> Iterator[None]:
    if session in sessions:
        yield
        return
    open_session(session)
    try:
        yield
    finally:
        close_session(session)


def _patch_qonnx(module: ModuleType) -> None:
    _wrap(module.ModelWrapper, "transform", checked_transform)


def _patch_surgeon(module: ModuleType) -> None:
    _wrap(module, "import_onnx", checked_import)
    _wrap(module, "export_onnx", checked_export)


def _wrap(owner: object, name: str, checked: Callable[[Any], Any]) -> None:
    original = getattr(owner, name)
    setattr(owner, name, checked(original))
    _undo.callback(setattr, owner, name, original)
