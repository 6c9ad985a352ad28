"""In a worker: from the names of passes, modules and packages to the passes themselves."""

import ast
import inspect
import pkgutil
import re
import textwrap
import traceback
from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from leeboard.isolation.frames import is_installed
from leeboard.isolation.workers import Watch
from leeboard.lint.reach import imported_files, own_code
from leeboard.lint.records import Listing, Subject, Unloadable
from leeboard.passes.base import FixedPoint, Pass, RewritePass
from leeboard.passes.foreign import AnyPass, target_of
from leeboard.passes.lookup import parse_pass, parse_pipeline
from leeboard.support.errors import LeeboardError

_MODEL_TYPE = re.compile(r"ModelProto|ModelWrapper|\b(gs|graph|\w*surgeon)\.Graph\b|\bModel\b")
_MODEL_NAME = re.compile(r"(?i)(\w+_)?(model|graph|wrapper|proto)(_\w+)?|m|g|mw|net")
_NOT_PASSES = re.compile(r"__main__|conftest|setup|tests?|test_\w+")
_IMPORT_SECONDS = 30.0


def discover(entry: str, watch: Watch) -> Listing:
    """The passes that an entry names: a pass, a pipeline, a module or a package."""
    found = Listing()
    if _is_module(entry):
        _walk(entry, found, watch)
        if found == Listing():
            remedy = "name the pass itself, as module:name"
            found.broken.append(Unloadable(entry, f"{entry} holds no pass", remedy))
        return found
    try:
        stages = list(_flattened(parse_pipeline(entry)))
    except (Exception, SystemExit) as error:  # the user's code may raise anything
        return Listing(broken=[_unloadable(entry, error)])
    subjects = [_subject(stage, is_named=len(stages) == 1) for stage in stages]
    # A pass object whose options are no literals can be found only by its own name.
    is_object = len(subjects) == 1 and re.fullmatch(r"[\w.]+:[\w.]+", entry)
    return Listing([replace(subjects[0], spec=entry)] if is_object else subjects)


def _walk(name: str, found: Listing, watch: Watch) -> None:
    watch.allow(_IMPORT_SECONDS)
    try:
        module = import_module(name)
    except (Exception, SystemExit) as error:
        found.broken.append(_unloadable(name, error))
        return
    for attribute, item in list(vars(module).items()):
        if not (_is_offered(module, attribute, item) and (_is_pass_class(item) or _is_pass(item))):
            continue
        spec = f"{name}:{attribute}"
        try:
            if isinstance(item, type) and not _accepts(item):
                found.needy.append(_described(spec, item.__name__, item, is_named=False))
            else:
                found.subjects.append(_subject(parse_pass(spec), is_named=False))
        except (Exception, SystemExit) as error:
            found.broken.append(_unloadable(spec, error))
    for inner in _inner_modules(module):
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
    return _described(found.spec, found.name, target_of(found), is_named=is_named)


def _described(spec: str, name: str, target: Any, *, is_named: bool) -> Subject:
    code = own_code(target)
    module, colon, _ = spec.partition("(")[0].partition(":")
    homes = [module if colon else type(target).__module__, getattr(target, "__module__", "")]
    files = imported_files(homes) | {part.file for part in code}
    return Subject(spec, name, code, files, is_named)


def _is_offered(module: ModuleType, attribute: str, item: object) -> bool:
    """Defined here and public; what a module only imports is found in its own."""
    is_public = attribute in getattr(module, "__all__", [attribute]) and attribute[0] != "_"
    is_code = isinstance(item, type) or inspect.isfunction(item)
    return is_public and is_code and item.__module__ == module.__name__


def _is_pass_class(item: object) -> bool:
    if not isinstance(item, type) or inspect.isabstract(item):
        return False
    if issubclass(item, RewritePass):
        return item.rewrite is not RewritePass.rewrite or item.run is not RewritePass.run
    if issubclass(item, Pass):
        return item.run is not Pass.run
    return any(base.__name__ == "Transformation" for base in item.__mro__[1:])


def _is_pass(item: object) -> bool:
    """A function that needs only a model, and gives one back or edits it."""
    if not inspect.isfunction(item) or item.__module__.startswith("leeboard."):
        return False
    signature = inspect.signature(item)
    first = next(iter(signature.parameters.values()), None)
    if first is None or not _accepts(item, None):
        return False
    if first.annotation is first.empty:
        takes_model = _MODEL_NAME.fullmatch(first.name)
    else:
        takes_model = _MODEL_TYPE.search(str(first.annotation))
    returned = signature.return_annotation
    if returned in (signature.empty, None, "None"):
        return bool(takes_model) and _gives_a_model(item, first.name)
    return bool(takes_model and _MODEL_TYPE.search(str(returned)))


def _gives_a_model(function: Callable[..., Any], parameter: str) -> bool:
    try:
        body = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    except (OSError, SyntaxError):
        return True
    values = [node.value for node in ast.walk(body) if isinstance(node, ast.Return) and node.value]
    if not values:
        edit = rf"\b{parameter}\b.*(\.(append|extend|insert|remove|set_\w+|cleanup)\(|[^=!<>]= )"
        return bool(re.search(edit, "\n".join(ast.unparse(body).splitlines()[1:])))
    return any(_looks_like_a_model(value, parameter) for value in values)


def _looks_like_a_model(value: ast.expr, parameter: str) -> bool:
    if isinstance(value, ast.Tuple) and value.elts:
        return _looks_like_a_model(value.elts[0], parameter)
    if isinstance(value, ast.Name):
        return value.id in (parameter, "result", "out") or bool(_MODEL_NAME.fullmatch(value.id))
    if not isinstance(value, ast.Call):
        return False
    hands_on = any(isinstance(each, ast.Name) and each.id == parameter for each in value.args)
    makers = ("transform", "cleanup", "toposort", "make_model", "export_onnx")
    return hands_on or ast.unparse(value.func).endswith(makers)


def _accepts(function: Callable[..., Any], *arguments: object) -> bool:
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        return False
    return True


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
