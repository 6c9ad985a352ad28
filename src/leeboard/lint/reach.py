"""In a worker: the code that a pass is made of, and the files that it depends on."""

import ast
import functools
import inspect
import sys
from collections.abc import Iterable, Iterator
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

from leeboard.graph.traversal import reachable
from leeboard.isolation.frames import is_installed
from leeboard.isolation.own_code import own_definitions
from leeboard.lint.records import LineRange

# A module that calls one of these with a computed name may load any module beside it.
_LOADERS = ("import_module", "__import__", "iter_modules", "walk_packages")


def imported_files(modules: Iterable[str]) -> frozenset[Path]:
    """The files that modules import, at any depth and in functions too, but for installed ones.

    A package's `__init__` counts for each of its modules, but what it imports does not: it often
    gathers every pass, and each would then depend on all the others.
    """
    names = [name.split(".") for name in reachable(filter(None, modules), _imports_of)]
    files = (_file_of(".".join(parts[: n + 1])) for parts in names for n in range(len(parts)))
    return frozenset(file.resolve() for file in files if file)


@functools.cache
def _places_of(name: str) -> tuple[Path | None, tuple[Path, ...]]:
    """A module's file and, for a package, its folders; found without running any of it."""
    package, _, last = name.rpartition(".")
    if not package:
        try:
            spec = None if name in sys.stdlib_module_names else find_spec(name)
        except (ImportError, ValueError):
            spec = None
        if spec is None:
            return None, ()
        origin = Path(spec.origin) if spec.origin and spec.has_location else None
        folders = map(Path, spec.submodule_search_locations or ())
        own = None if origin is None or is_installed(origin) else origin
        return own, tuple(folder for folder in folders if not is_installed(folder))
    inner = tuple(folder / last for folder in _places_of(package)[1] if (folder / last).is_dir())
    choices = [folder / "__init__.py" for folder in inner]
    choices += [folder / f"{last}.py" for folder in _places_of(package)[1]]
    return next((file for file in choices if file.is_file()), None), inner


def _file_of(name: str) -> Path | None:
    return _places_of(name)[0]


@functools.cache
def _imports_of(name: str) -> frozenset[str]:
    file = _file_of(name)
    if file is None or file.suffix != ".py":
        return frozenset()
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):
        return frozenset()
    package = name if file.name == "__init__.py" else name.rpartition(".")[0]
    found: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for parts in (alias.name.split(".") for alias in node.names):
                found |= {".".join(parts), parts[0]}
        elif isinstance(node, ast.ImportFrom):
            origin = _absolute("." * node.level + (node.module or ""), package)
            inner = [f"{origin}.{alias.name}" for alias in node.names]
            found.update(each if _file_of(each) else origin for each in inner if origin)
        elif isinstance(node, ast.Call) and called_name(node) in _LOADERS:
            found.update(_loaded(node, package, file))
    return frozenset(each for each in found if each and _file_of(each))


def called_name(call: ast.Call) -> str:
    """`f`, of both `f(...)` and `a.b.f(...)`."""
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))


def _loaded(call: ast.Call, package: str, file: Path) -> Iterator[str]:
    first = call.args[0] if call.args else None
    if isinstance(first, ast.Constant) and isinstance(first.value, str):
        yield _absolute(first.value, package)
        return
    for beside in file.parent.glob("**/*.py" if package else "*.py"):
        parts = beside.relative_to(file.parent).with_suffix("").parts
        yield ".".join(part for part in (package, *parts) if part not in ("", "__init__"))


def _absolute(name: str, package: str) -> str:
    try:
        return resolve_name(name, package)
    except ImportError:
        return ""


def own_code(target: Any) -> tuple[LineRange, ...]:
    """The definition of a pass, then its base classes and the functions that it calls."""
    return tuple(filter(None, map(_lines_of, own_definitions(target))))


def _lines_of(item: Any) -> LineRange | None:
    try:
        lines, first = inspect.getsourcelines(item)
        file = inspect.getsourcefile(inspect.unwrap(item))
    except (OSError, TypeError):
        return None
    return LineRange(Path(file).resolve(), first, first + len(lines) - 1) if file else None
