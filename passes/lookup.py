"""From the text that names passes (`tidy`, `FoldConstants`, `module:Name(k=5)`) to passes."""

import ast
import functools
import os
import re
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from leeboard.interop.libraries import onnxoptimizer, onnxscript
from leeboard.interop.libraries.functions import with_arguments
from leeboard.passes.base import FixedPoint, Pass, RewritePass
from leeboard.passes.foreign import AnyPass, as_pass, instance_of
from leeboard.passes.modules import module_in
from leeboard.support.discovery import classes_in
from leeboard.support.errors import LeeboardError, suggest

_SPEC = re.compile(
    r"(?:(?P<module>[\w.]+|[^(]+\.py):)?(?P<name>[\w.-]+)\s*(?P<arguments>\(.*\))?", re.DOTALL
)
_PIPELINES = {"tidy": "leeboard.passes.tidy", "streamline": "leeboard.passes.streamline"}


@functools.cache
def our_passes() -> dict[str, type[Pass]]:
    """Every pass in the folders of `leeboard.passes`, by class name."""
    found = set(classes_in("leeboard.passes", Pass)) - {Pass, RewritePass}
    return dict(sorted((each.__name__, each) for each in found))


def parse_pipeline(text: str) -> list[AnyPass | FixedPoint]:
    """The passes of a comma-separated list."""
    stages: list[AnyPass | FixedPoint] = []
    for spec in split_specs(text):
        if spec in _PIPELINES:
            stages.extend(import_module(_PIPELINES[spec]).PIPELINE)
        else:
            stages.append(parse_pass(spec))
    if not stages:
        raise LeeboardError("no pass is named", "name at least one, such as tidy")
    return stages


def parse_pass(spec: str) -> AnyPass:
    """One of our passes, by class name or in kebab case, or `module:name`."""
    match = _SPEC.fullmatch(spec.strip())
    if not match:
        raise LeeboardError(
            f"cannot read {spec!r} as a pass",
            "write NAME, module:name, file.py:name or module:Name(k=5)",
        )
    module, name = match["module"], match["name"]
    target = import_object(module, name) if module else _ours(name)
    if match["arguments"]:
        args, kwargs = _literals(match["arguments"], spec)
        try:
            target = _with_arguments(target, args, kwargs)
        except (TypeError, ValueError, AssertionError) as error:
            raise LeeboardError(f"bad arguments in {spec}: {error}", "mend them") from error
    return as_pass(target, spec.strip())


def load_module(module: str) -> ModuleType:
    """A module by its name, if it is installed or in the current folder, or by its file."""
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    name = module_in(Path(module)) if module.endswith(".py") and os.path.isfile(module) else module
    if os.sep in name:
        raise LeeboardError(f"there is no file {module}", "check the path")
    try:
        return import_module(name)
    except Exception as error:  # the user's module may raise anything
        raise LeeboardError(
            f"cannot import {module}: {type(error).__name__}: {error}",
            "run from the folder that holds it, or install it and what it imports",
        ) from error


def import_object(module: str, name: str) -> Any:
    """An attribute of a module, or a pass that onnxoptimizer knows by this name."""
    found: Any = load_module(module)
    if module == onnxoptimizer.MODULE and not hasattr(found, name):
        if name not in (known := onnxoptimizer.all_passes()):
            raise LeeboardError(f"{module} has no pass {name!r}", suggest(name, known))
        return onnxoptimizer.named(name)
    for part in name.split("."):
        if not hasattr(found, part):
            public = [each for each in dir(found) if not each.startswith("_")]
            raise LeeboardError(f"{module} has no {name!r}", suggest(part, public))
        found = getattr(found, part)
    return found


def split_specs(text: str) -> list[str]:
    """Split at the commas that are outside brackets and quotes."""
    specs, depth = [""], 0
    for token in re.findall(r"""'[^']*'|"[^"]*"|.""", text, re.DOTALL):
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if token == "," and depth == 0:
            specs.append("")
        else:
            specs[-1] += token
    return [spec.strip() for spec in specs if spec.strip()]


def _ours(name: str) -> type[Pass]:
    by_key = {known.lower(): found for known, found in our_passes().items()}
    key = re.sub("[-_]", "", name).lower()
    if key not in by_key:
        raise LeeboardError(
            f"there is no pass {name!r}", suggest(name, [*_PIPELINES, *our_passes()])
        )
    return by_key[key]


def _with_arguments(target: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    if isinstance(target, type):
        return instance_of(target, *args, **kwargs)
    if onnxscript.returns_rules(target):
        return target(*args, **kwargs)
    return with_arguments(target, args, kwargs)


def _literals(arguments: str, spec: str) -> tuple[list[Any], dict[str, Any]]:
    try:
        call = ast.parse(f"f{arguments}", mode="eval").body
        if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name):
            raise ValueError(arguments)
        keywords = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
        return [ast.literal_eval(argument) for argument in call.args], keywords
    except (SyntaxError, ValueError, TypeError) as error:
        raise LeeboardError(
            f"the arguments in {spec} are not Python literals",
            "use numbers, quoted strings, True, False, None, lists and dicts",
        ) from error
