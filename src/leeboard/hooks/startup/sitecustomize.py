"""Run at the start of each Python process under `leeboard watch`, which puts it on PYTHONPATH.

It loads nothing of Leeboard until the process imports a library that is watched.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys
from types import ModuleType

_HERE = os.path.dirname(os.path.abspath(__file__))
_HOOKS = os.path.dirname(_HERE)
_SPOOL = os.environ.get("LEEBOARD_WATCH", "")
_BUILDER = "finn.builder.build_dataflow"
_WATCHED = ("qonnx.core.modelwrapper", "onnx_graphsurgeon", _BUILDER)


def _run(spec: importlib.machinery.ModuleSpec | None) -> ModuleType:
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module
    spec.loader.exec_module(module)
    return module


def _start(module: ModuleType) -> None:
    try:
        # The flow may have an environment of its own, with our libraries but without us.
        if "leeboard" not in sys.modules:
            package = os.path.join(os.path.dirname(_HOOKS), "__init__.py")
            _run(importlib.util.spec_from_file_location("leeboard", package))
        watched = importlib.import_module("leeboard.hooks.watched")
        watched.start(_SPOOL)
        if module.__name__ == _BUILDER and hasattr(module, "resolve_build_steps"):
            watched.check_builds(_SPOOL, module)
    except Exception as error:
        with open(os.path.join(_SPOOL, "failure"), "w", encoding="utf-8") as file:
            file.write(f"{sys.executable}: {type(error).__name__}: {error}")


def _install() -> None:
    # The environment's own sitecustomize, which this one hides, still has to run.
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]
    if os.path.isdir(_SPOOL):
        path = os.path.join(_HOOKS, "imports.py")
        imports = _run(importlib.util.spec_from_file_location("_leeboard_imports", path))
        for name in _WATCHED:
            imports.when_imported(name, _start)
    if hidden := importlib.machinery.PathFinder.find_spec("sitecustomize"):
        _run(hidden)


if __name__ == "sitecustomize":
    _install()
