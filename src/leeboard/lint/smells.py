"""Source rules: ways of writing a pass that have caused real faults.

Correct code can have any of them, so each is a note, and a warning only beside a fault of the
kind that it causes.
"""

import ast
import functools
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from leeboard.diagnostics.code import all_codes
from leeboard.diagnostics.finding import Finding
from leeboard.lint.reach import called_name
from leeboard.lint.records import LineRange

Function = ast.FunctionDef | ast.AsyncFunctionDef
Hits = Iterator[tuple[ast.expr, str]]

# The position and the keyword at which each of these takes a new tensor's element type.
_DTYPE_PLACES = {
    "make_tensor_value_info": (1, "elem_type"),
    "make_tensor_type_proto": (0, "elem_type"),
    "set_tensor_shape": (2, "dtype"),
    "Variable": (1, "dtype"),
    "TensorType": (0, "dtype"),
    "_replace": (0, "dtype"),
}
_DTYPE = re.compile(
    r"(?i)([\w.]*\b(TensorProto|DataType|np|numpy)\.|')?"
    r"(b?float\d*|double|u?int\d+|bool_?)'?|\d+"
)
_REPEATED_FIELD = re.compile(r"(.+\.)?\w*(graph|g)\.(node|initializer|value_info|input|output)")
_MINDS_READERS = re.compile(r"(?i)consumers|readers|fork|shared|unique|users|\buses\b|successors")
_WAIVER = re.compile(r"#\s*leeboard:\s*ignore(?:\[([\w, -]*)\])?")


class Smell(NamedTuple):
    rule: str
    line: int
    message: str
    code: str


class SourceRule(NamedTuple):
    """A search for a smell, and the faults that make it more than a suspicion."""

    find: Callable[[Function], Hits]
    causes: tuple[str, ...]


def _hard_coded_dtypes(function: Function) -> Hits:
    origin_of = _origins(function)
    for value in _element_types(function):
        origin = origin_of(value)
        is_variable = isinstance(origin, ast.Name) and not origin.id.isupper()
        if _DTYPE.fullmatch(text := ast.unparse(origin)) and not is_variable:
            yield origin, f"a new tensor is always {text}, whatever the one it stands for is"


def _element_types(function: Function) -> Iterator[ast.expr]:
    for node in ast.walk(function):
        if isinstance(node, ast.Call) and called_name(node) in _DTYPE_PLACES:
            position, keyword = _DTYPE_PLACES[called_name(node)]
            yield from node.args[position:][:1]
            yield from (each.value for each in node.keywords if each.arg == keyword)
        elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]).endswith(".elem_type"):
            yield node.value


def _shared_constants_edited(function: Function) -> Hits:
    if _MINDS_READERS.search(ast.unparse(function)):
        return
    origin_of = _origins(function)
    for call in _calls(function):
        if called_name(call) == "set_initializer" and call.args:
            origin = origin_of(call.args[0])
            is_edit = bool(re.fullmatch(r"[\w.]+\.input\[.+\]", ast.unparse(origin)))
        else:
            is_edit = called_name(call) == "CopyFrom" and "from_array" in ast.unparse(call)
            is_edit &= not re.search(r"\.add\(\)|\.t$", ast.unparse(call.func).rpartition(".")[0])
        if is_edit:
            yield call, "a constant is overwritten with no look at which other nodes read it"


def _removals_while_iterating(function: Function) -> Hits:
    for loop in (node for node in ast.walk(function) if isinstance(node, ast.For)):
        walked = loop.iter
        if isinstance(walked, ast.Call) and called_name(walked) == "enumerate" and walked.args:
            walked = walked.args[0]
        field = ast.unparse(walked)
        if _REPEATED_FIELD.fullmatch(field):
            for call in _removals(loop.body, field):
                yield call, f"an entry is removed from {field} in a loop over it, which skips one"


def _removals(block: Sequence[ast.stmt], field: str) -> Iterator[ast.Call]:
    """Those after which the loop goes on."""
    if block and isinstance(block[-1], ast.Break | ast.Return):
        return
    for statement in block:
        if isinstance(statement, ast.Expr):
            yield from (c for c in _calls(statement) if ast.unparse(c.func) == f"{field}.remove")
        for inner in ("body", "orelse"):
            yield from _removals(getattr(statement, inner, ()), field)


def _first_inputs_only(function: Function) -> Hits:
    message = "only the first matching input is replaced, and a node can read a tensor twice"
    origin_of = _origins(function)
    for node in ast.walk(function):
        if isinstance(node, ast.Subscript) and _is_input_store(node):
            if re.search(r"\.inputs?\)?\.index\(", ast.unparse(origin_of(node.slice))):
                yield node, message
        elif isinstance(node, ast.For) and re.search(r"\.inputs?\b", ast.unparse(node.iter)):
            for branch in (each for each in node.body if isinstance(each, ast.If)):
                stores = [n for n in ast.walk(branch) if _is_input_store(n)]
                if stores and isinstance(branch.body[-1], ast.Break):
                    yield branch.test, message


def _is_input_store(node: ast.AST) -> bool:
    is_store = isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)
    return is_store and getattr(getattr(node, "value", None), "attr", "") in ("input", "inputs")


SOURCE_RULES = {
    "hard-coded-dtype": SourceRule(_hard_coded_dtypes, ("dtype-drift", "runtime-mismatch")),
    "shared-constant-edited": SourceRule(_shared_constants_edited, ("value-change",)),
    "removal-while-iterating": SourceRule(_removals_while_iterating, ("not-idempotent",)),
    "first-input-only": SourceRule(_first_inputs_only, ("dangling-tensor", "value-change")),
}


@functools.cache
def smells_in(source: bytes) -> tuple[Smell, ...]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return ()
    lines = source.splitlines()
    found = {
        Smell(rule, node.lineno, message, ast.unparse(node))
        for function in ast.walk(tree)
        if isinstance(function, Function)
        for rule, each in SOURCE_RULES.items()
        for node, message in each.find(function)
    }
    kept = (smell for smell in found if not _is_waived(smell.rule, lines[smell.line - 1]))
    return tuple(sorted(kept, key=lambda smell: (smell.line, smell)))


def source_findings(
    code: Sequence[LineRange], faults: Collection[str], former: Callable[[Path], Path] | None
) -> Iterator[Finding]:
    """The smells in a pass's `code`, less those that the `former` version of each file had."""
    for file in dict.fromkeys(part.file for part in code):
        source, old_source = _read(file), _read(former(file)) if former else b""
        present, lines = smells_in(source), source.splitlines()
        gained = Counter((s.rule, s.code) for s in present)
        gained -= Counter((s.rule, s.code) for s in smells_in(old_source))
        old_lines = set(map(bytes.strip, old_source.splitlines()))
        # Of equal smells, the new ones are those on a line that the base lacks.
        for smell in sorted(present, key=lambda each: lines[each.line - 1].strip() in old_lines):
            key = smell.rule, smell.code
            gained[key] -= 1
            is_inside = any(s.file == file and s.first <= smell.line <= s.last for s in code)
            if is_inside and gained[key] >= 0:
                yield _finding(smell, file, faults)


def _finding(smell: Smell, file: Path, faults: Collection[str]) -> Finding:
    cause = next((rule for rule in SOURCE_RULES[smell.rule].causes if rule in faults), None)
    return all_codes()[smell.rule].finding(
        smell.message,
        severity="warning" if cause else "note",
        source=f"{file}:{smell.line}",
        why=cause and f"the pass has a {cause} fault, which this can cause",
    )


def _read(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""


def _is_waived(rule: str, line: bytes) -> bool:
    waiver = _WAIVER.search(line.decode(errors="replace"))
    return waiver is not None and (waiver[1] is None or rule in re.split(r"[, ]+", waiver[1]))


def _calls(node: ast.AST) -> Iterator[ast.Call]:
    return (each for each in ast.walk(node) if isinstance(each, ast.Call))


def _origins(function: Function) -> Callable[[ast.expr], ast.expr]:
    """Maps a local name that has only one value to that value, and anything else to itself."""
    nodes = list(ast.walk(function))
    stores = Counter(
        n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
    )
    stores.update(node.arg for node in nodes if isinstance(node, ast.arg))
    values = {
        target.id: node.value
        for node in nodes
        if isinstance(node, ast.Assign)
        for target in node.targets
        if isinstance(target, ast.Name) and stores[target.id] == 1
    }
    return lambda node: values.get(node.id, node) if isinstance(node, ast.Name) else node
