"""In a worker: from the names of passes, modules and packages to the passes themselves."""

import os
import pkgutil
import re
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from leeboard.isolation.frames import is_installed
from leeboard.isolation.workers import Watch
from leeboard.lint.reach import imported_files, own_code
from leeboard.lint.records import Listing, Subject, Unloadable
from leeboard.passes.base import FixedPoint
from leeboard.passes.foreign import AnyPass, parts_of
from leeboard.passes.lookup import load_module, parse_pass, parse_pipeline
from leeboard.passes.recognising import needs_arguments, passes_in
from leeboard.support.errors import LeeboardError

_NOT_PASSES = re.compile(r"__main__|conftest|setup|tests?|test_\w+|\w+_test|third_party|\..+")
_IMPORT_SECONDS = 30.0


def discover(entry: str, watch: Watch) -> Listing:
    """The passes that an entry names: a pass, a pipeline, a module, package, file or folder."""
    if modules := _modules(entry):
        found = Listing()
        for module in modules:
            _walk(module, found, watch)
        if found == Listing():
            remedy = "name the pass itself, as module:name"
            found.broken.append(Unloadable(entry, f"{entry} holds no pass", remedy))
        return found
    spec = re.sub(r"^[^(:]+\.py(?=:)", lambda file: _portable(file[0]), entry)
    try:
        stages = list(_flattened(parse_pipeline(spec)))
    except (Exception, SystemExit) as error:  # the user's code may raise anything
        return Listing(broken=[_unloadable(entry, error)])
    subjects = [_subject(stage, is_named=len(stages) == 1) for stage in stages]
    # A pass object whose options are no literals can be found only by its own name.
    is_object = len(subjects) == 1 and re.fullmatch(r"[^(,]+:[\w.]+", spec)
    return Listing([replace(subjects[0], spec=spec)] if is_object else subjects)


def _modules(entry: str) -> list[str]:
    """The module or the files that an entry names; none if it names passes."""
    if os.sep in entry and os.path.isdir(entry):
        files = [file.relative_to(entry) for file in sorted(Path(entry).rglob("*.py"))]
        wanted = [f for f in files if not any(map(_NOT_PASSES.fullmatch, (*f.parts, f.stem)))]
        return [_portable(str(Path(entry, file))) for file in wanted] or [entry]
    if entry.endswith(".py") and (os.sep in entry or os.path.isfile(entry)):
        return [_portable(entry)]
    return [entry] if _is_module(entry) else []


def _portable(file: str) -> str:
    """A file of the project goes by a relative path, which leads to the base's version there."""
    return os.path.relpath(file) if Path(file).is_relative_to(Path.cwd()) else file


def _walk(name: str, found: Listing, watch: Watch) -> None:
    watch.allow(_IMPORT_SECONDS)
    try:
        module = load_module(name)
    except (Exception, SystemExit) as error:
        found.broken.append(_unloadable(name, error))
        return
    for attribute in passes_in(module):
        spec, item = f"{name}:{attribute}", vars(module).get(attribute)
        if needs_arguments(item):
            found.needy.append(_described(spec, attribute, [item], is_named=False))
            continue
        try:
            made = parse_pass(spec)
        except (Exception, SystemExit) as error:
            found.broken.append(_unloadable(spec, error))
        else:
            found.subjects.append(_subject(made, is_named=False))
    for inner in [] if name.endswith(".py") and os.path.isfile(name) else _inner_modules(module):
        _walk(f"{name}.{inner}", found, watch)


def _is_module(entry: str) -> bool:
    """A word without a dot may also be one of our passes or pipelines."""
    if not re.fullmatch(r"\w+(\.\w+)*", entry):
        return False
    return "." in entry or find_spec(entry) is not None


def _inner_modules(package: ModuleType) -> list[str]:
    folders = list(getattr(package, "__path__", ()))
    names = {each.name for each in pkgutil.iter_modules(folders)}
    names |= {file.parent.name for folder in folders for file in Path(folder).glob("*/*.py")}
    return sorted(n for n in names if n.isidentifier() and not _NOT_PASSES.fullmatch(n))


def _flattened(stages: Any) -> Iterator[AnyPass]:
    for stage in stages:
        yield from _flattened(stage.passes) if isinstance(stage, FixedPoint) else [stage]


def _subject(found: AnyPass, is_named: bool) -> Subject:
    return _described(found.spec, found.name, parts_of(found), is_named=is_named)


def _described(spec: str, name: str, parts: Sequence[Any], *, is_named: bool) -> Subject:
    written = [part for part in parts if not isinstance(part, str)]
    code = tuple(dict.fromkeys(lines for part in written for lines in own_code(part)))
    module, colon, _ = spec.partition("(")[0].partition(":")
    homes = [load_module(module).__name__ if colon else type(parts[0]).__module__]
    homes += [getattr(part, "__module__", "") for part in written]
    files = imported_files(homes) | {part.file for part in code}
    return Subject(spec, name, code, files, is_named)


def _unloadable(entry: str, error: BaseException) -> Unloadable:
    origin = error.__cause__ or error
    frames = traceback.extract_tb(origin.__traceback__)
    places = [(frame.filename, frame.lineno) for frame in frames if frame.name == "<module>"]
    if isinstance(origin, SyntaxError) and origin.filename:
        places.append((origin.filename, origin.lineno))
    own = [f"{file}:{line}" for file, line in places if not is_installed(file)]
    source = own[-1] if own else None
    if isinstance(error, LeeboardError):
        return Unloadable(entry, error.cause, error.remedy, source)
    cause = f"cannot import {entry}: {type(error).__name__}: {error}"
    return Unloadable(entry, cause, "mend it, or install what it imports", source)
