"""Which of a module's classes, functions and objects are passes."""

import ast
import inspect
import re
import textwrap
from collections.abc import Callable
from types import ModuleType
from typing import Any

from leeboard.interop.libraries import onnx_ir, onnxoptimizer, onnxscript, onnxslim
from leeboard.interop.libraries.functions import takes_two_files, takes_two_graphs
from leeboard.passes.base import Pass, RewritePass

_MODEL_TYPE = re.compile(r"ModelProto|ModelWrapper|\b(gs|graph|\w*surgeon)\.Graph\b|\bModel\b")
_MODEL_NAME = re.compile(r"(?i)(\w+_)?(model|graph|wrapper|proto)(_\w+)?|m|g|mw|net")
_EDITS_A_NODE = re.compile(
    r"\.(inputs?|outputs?|attrs|attribute|op|op_type)(\[.*\])?( = |\.(clear|pop|insert|append)\()"
    r"|\.(erase|replace_all_uses_with)\("
)


def passes_in(module: ModuleType) -> list[str]:
    """The names of the public passes that a module defines; what it imports is found in its own."""
    if module.__name__ == onnxoptimizer.MODULE:
        return onnxoptimizer.default_passes()
    public = {
        name: item
        for name, item in vars(module).items()
        if name in getattr(module, "__all__", [name]) and name[0] != "_"
    }
    objects = _pass_objects(module, public)
    rules = [rule for item in objects.values() for rule in onnxscript.rules_of(item)]
    # A rule's class is tested through the rules that the module makes of it.
    made = {type(onnxscript.author_of(rule)) for rule in rules}
    code = [
        name
        for name, item in public.items()
        if (isinstance(item, type) or inspect.isfunction(item)) and item not in made
        if item.__module__ == module.__name__
        if _is_pass_class(item) or _is_pass(item) or (onnxscript.is_factory(item) and not rules)
    ]
    return [*code, *objects]


def needs_arguments(item: object) -> bool:
    """Whether it is a class of which no pass can be made without them."""
    if not isinstance(item, type):
        return False
    return not (_accepts(item) or (onnxslim.is_matcher(item) and _accepts(item, 1)))


def _pass_objects(module: ModuleType, public: dict[str, Any]) -> dict[str, Any]:
    """Rules and onnx-ir's passes. A set of rules counts unless each of them does by itself."""
    found = {
        name: item
        for name, item in public.items()
        if not isinstance(item, type) and (onnxscript.rules_of(item) or onnx_ir.is_pass(item))
    }
    assigned = _assigned(module) if found else set()
    alone = [item for item in found.values() if onnxscript.rules_of(item) == [item]]
    return {
        name: item
        for name, item in found.items()
        if name in assigned
        if item in alone or not all(each in alone for each in onnxscript.rules_of(item) or [item])
    }


def _assigned(module: ModuleType) -> set[str]:
    try:
        nodes = ast.walk(ast.parse(inspect.getsource(module)))
    except OSError:
        return set(vars(module))
    return {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}


def _is_pass_class(item: object) -> bool:
    if not isinstance(item, type) or inspect.isabstract(item):
        return False
    if issubclass(item, RewritePass):
        return item.rewrite is not RewritePass.rewrite or item.run is not RewritePass.run
    if issubclass(item, Pass):
        return item.run is not Pass.run
    if onnxslim.is_matcher(item):
        return "rewrite" in vars(item) and item.__name__ != "PatternMatcher"
    if onnx_ir.is_pass(item) or onnxscript.is_rule_class(item):
        return item.__name__ not in ("Sequential", "PassManager")
    return any(base.__name__ == "Transformation" for base in item.__mro__[1:])


def _is_pass(item: object) -> bool:
    """A function that needs only a model, and gives one back or edits it."""
    if not inspect.isfunction(item) or item.__module__.startswith("leeboard."):
        return False
    signature = inspect.signature(item)
    first = next(iter(signature.parameters.values()), None)
    if takes_two_graphs(item):
        gives_a_graph = re.search(r"_empty|^None$|Graph\b", str(signature.return_annotation))
        return _accepts(item, None, None) and bool(gives_a_graph)
    if takes_two_files(item):
        return _accepts(item, None, None) and "model" in " ".join(signature.parameters)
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
    if (body := _definition(function)) is None:
        return True
    values = [node.value for node in ast.walk(body) if isinstance(node, ast.Return) and node.value]
    if values:
        return any(_looks_like_a_model(value, parameter) for value in values)
    called = (function.__globals__.get(name) for name in function.__code__.co_names)
    helpers = [f for f in called if inspect.isfunction(f) and f.__module__ == function.__module__]
    bodies = filter(None, (body, *map(_definition, helpers)))
    text = "\n".join(line for each in bodies for line in ast.unparse(each).splitlines()[1:])
    edit = rf"\b{parameter}\b.*(\.(append|extend|insert|remove|set_\w+|cleanup)\(|[^=!<>]= )"
    return bool(re.search(edit, text) or _EDITS_A_NODE.search(text))


def _definition(function: Callable[..., Any]) -> ast.stmt | None:
    try:
        return ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    except (OSError, SyntaxError):
        return None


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
