"""The code that a pass is made of, and which of its lines one call runs."""

import dis
import inspect
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import FrameType, FunctionType, ModuleType
from typing import Any

from leeboard.graph.traversal import breadth_first
from leeboard.isolation.frames import code_objects, is_library, is_own

# A file, and a line of it.
Line = tuple[str, int]
# A file, the line that ran before, and the line that ran next. A call comes from line 0.
Arc = tuple[str, int, int]


def own_definitions(target: Any) -> list[Any]:
    """The class or function of a pass, then its base classes and the helpers that it calls."""
    target = inspect.unwrap(getattr(target, "func", target))
    first = target if isinstance(target, type | FunctionType) else type(target)
    root = first.__mro__[-2] if isinstance(first, type) and first is not object else None

    def own_uses(item: Any) -> list[Any]:
        used = _uses(item, root)
        return [each for each in used if is_own(str(each.__module__), first.__module__)]

    return breadth_first([first], own_uses)


def _uses(item: Any, root: type | None) -> Iterator[Any]:
    """A class of another module counts as a helper unless it is a pass, with the same `root`."""
    if isinstance(item, type):
        yield from item.__bases__
        for function in _methods(item):
            yield from _uses(function, root)
        return
    names = [name for code in code_objects(item) for name in code.co_names]
    spaces = [item.__globals__]
    spaces += [vars(found) for n in names if type(found := item.__globals__.get(n)) is ModuleType]
    for used in (space[name] for space in spaces for name in names if name in space):
        if inspect.isfunction(used) or (
            isinstance(used, type) and used.__module__ == item.__module__
        ):
            yield used
        elif isinstance(used, type) and "__subclasses__" in names and root not in used.__mro__:
            yield from type.__subclasses__(used)


def _methods(cls: type) -> list[FunctionType]:
    members = (
        getattr(each, "__func__", getattr(each, "fget", each)) for each in vars(cls).values()
    )
    return list(filter(inspect.isfunction, members))


def lines_of(definitions: Collection[Any]) -> frozenset[Line]:
    """The lines of these classes and functions that a call could run. A constructor has run."""
    functions = [
        f for each in definitions for f in (_methods(each) if isinstance(each, type) else [each])
    ]
    return frozenset(
        (_resolved(code.co_filename), line)
        for function in map(inspect.unwrap, functions)
        if inspect.isfunction(function) and not function.__name__.endswith("init__")
        for code in code_objects(function)
        for _, line in dis.findlinestarts(code)
        if line and line != code.co_firstlineno and not code.co_filename.startswith("<")
    )


@cache
def _resolved(file: str | Path) -> str:
    return str(Path(file).resolve())


class LineTracer:
    """Records the branches that calls take in the files of a pass.

    Those are the `files`, and any of the `package` whose code is the pass's own.
    """

    def __init__(self, files: Collection[str | Path], package: str | None = None) -> None:
        self._files, self._package = set(map(_resolved, files)), package
        # The real path of each file that is traced, and "" for each that is not.
        self._paths: dict[str, str] = {}
        self.arcs: set[Arc] = set()
        # How many lines ran, which measures the call's work alike on every machine.
        self.steps = 0

    @contextmanager
    def tracing(self) -> Iterator[None]:
        self.arcs, self.steps = set(), 0
        debugger = sys.gettrace()
        sys.settrace(self._on_call())
        try:
            yield
        finally:
            sys.settrace(debugger)

    def _on_call(self) -> Callable[[FrameType, str, Any], Any]:
        paths, add = self._paths, self.arcs.add
        importing = 0

        def on_call(frame: FrameType, _event: str, _argument: object) -> Any:
            nonlocal importing
            known = paths.get(frame.f_code.co_filename)
            if known == "":
                return None
            code, last = frame.f_code, 0
            if not (file := known or paths.setdefault(code.co_filename, self._path_of(frame))):
                return None
            # A module runs once, so what it does says nothing about a graph.
            if code.co_name == "<module>":
                importing += 1
                return on_import
            if importing:
                return None

            def on_line(frame: FrameType, event: str, _argument: object) -> Any:
                nonlocal last
                if event == "line":
                    add((file, last, last := frame.f_lineno))
                    self.steps += 1
                return on_line

            return on_line

        def on_import(_frame: FrameType, event: str, _argument: object) -> Any:
            nonlocal importing
            importing -= event == "return"
            return on_import

        return on_call

    def _path_of(self, frame: FrameType) -> str:
        file, module = frame.f_code.co_filename, str(frame.f_globals.get("__name__"))
        is_packaged = self._package == module.partition(".")[0] and is_own(module, module, file)
        is_wanted = is_packaged and not is_library(module)
        return _resolved(file) if is_wanted or _resolved(file) in self._files else ""


@contextmanager
def untraced() -> Iterator[None]:
    """A block that runs at full speed, as none of it is the pass's own code."""
    tracer = sys.gettrace()
    sys.settrace(None)
    try:
        yield
    finally:
        sys.settrace(tracer)
