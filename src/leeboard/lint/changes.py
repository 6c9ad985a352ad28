"""What a change does to a project's Python files: which lines differ, and which definitions.

Definitions are followed by name alone, so one may count as affected that is not; never the reverse,
short of names that are computed.
"""

import ast
import difflib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

# The methods that say nothing about who calls them.
_COMMON_METHODS = ("apply", "run", "call")
# Any other decorator may register what it decorates, which is then called without its name.
_PLAIN_DECORATORS = frozenset({"dataclass", "cache", "lru_cache", "contextmanager", "wraps"})


class Definition(NamedTuple):
    """A statement of a module, or a method. One that binds no name has the name ""."""

    name: str
    owner: str
    text: str
    names: frozenset[str]
    attributes: frozenset[str]
    lines: range


@dataclass(frozen=True)
class FileChange:
    """`new` and `old` are the lines that differ on each side. Where the other side has lines that
    this one lacks, `near_new` and `near_old` have those on either side of the gap.
    """

    new: frozenset[int] = frozenset()
    old: frozenset[int] = frozenset()
    near_new: frozenset[int] = frozenset()
    near_old: frozenset[int] = frozenset()


def changed_lines(new: Path, old: Path) -> FileChange:
    before, after = (_text(file).splitlines() for file in (old, new))
    found: list[set[int]] = [set(), set(), set(), set()]
    for tag, *ends in difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        for side, (start, end) in enumerate((ends[2:], ends[:2])) if tag != "equal" else ():
            found[side].update(range(start + 1, end + 1))
            found[side + 2].update((start, start + 1) if start == end else ())
    return FileChange(*map(frozenset, found))


@dataclass
class Impact:
    """The definitions that differ or use one that does, by file; and the files that count whole."""

    affected: dict[Path, set[Definition]] = field(default_factory=dict)
    whole: set[Path] = field(default_factory=set)

    def reaches(self, file: Path, line: int) -> bool:
        return any(line in each.lines for each in self.affected.get(file, ()))

    def binds(self, files: Collection[Path], name: str) -> bool:
        return any(each.name == name for file in files for each in self.affected.get(file, ()))


def impact_of(
    changed: Mapping[Path, Path], files: Collection[Path], *, methods_only: bool = False
) -> Impact:
    """What the `changed` files, each with its old version, do to them and to `files`.

    With `methods_only`, only changed methods are followed: a pass can call those of a class that
    it never imports, as it does those of a custom op.
    """
    impact, exported = Impact(), set[str]()
    local: dict[Path, set[str]] = {}
    for file, former in changed.items():
        new, old = _definitions(file), _definitions(former)
        same = {each[:3] for each in new} & {each[:3] for each in old}
        differing = [each for each in (*new, *old) if each[:3] not in same]
        if not methods_only and (not differing or any(not each.name for each in differing)):
            impact.whole.add(file)
        for each in differing:
            if each.owner or not methods_only:
                impact.affected.setdefault(file, set()).update({each} & set(new))
                # What one side imports and the other does not, no other module has used on both.
                is_shared = each.lines or sum(each[:2] == other[:2] for other in differing) > 1
                _spread(each, local.setdefault(file, set()), exported if is_shared else set())
    texts_of = {file: _text(file) for file in {*files, *changed} if file.suffix == ".py"}
    count = -1
    while count != (count := len(exported) + sum(map(len, local.values()))):
        for file, text in texts_of.items():
            if file in local or any(name in text for name in exported):
                _follow(file, impact, local.setdefault(file, set()), exported, methods_only)
    return impact


def _follow(
    file: Path, impact: Impact, local: set[str], exported: set[str], methods_only: bool
) -> None:
    affected = impact.affected.setdefault(file, set())
    for each in _definitions(file):
        is_part = each.name in local and not each.owner and each.text.startswith("class ")
        if each in affected or not (is_part or each.names & local or each.attributes & exported):
            continue
        affected.add(each)
        _spread(each, local, exported)
        if not each.name and not methods_only:
            impact.whole.add(file)


def _spread(definition: Definition, local: set[str], exported: set[str]) -> None:
    """Mark the names under which other code uses an affected definition."""
    name = definition.owner or definition.name
    local.update(filter(None, [name]))
    exported.update(filter(None, [name]))
    is_common = definition.name.startswith("__") or definition.name in _COMMON_METHODS
    if definition.owner and not is_common:
        exported.add(definition.name)


def _text(file: Path) -> str:
    return file.read_text(errors="replace") if file.is_file() else ""


def _definitions(file: Path) -> tuple[Definition, ...]:
    return _parsed(_text(file))


@cache
def _parsed(source: str) -> tuple[Definition, ...]:
    try:
        body = ast.parse(source).body
    except (SyntaxError, ValueError):
        return (Definition("", "", source, frozenset(), frozenset(), range(0)),)
    lines = source.splitlines()
    return tuple(each for statement in body for each in _of_statement(statement, lines))


def _of_statement(statement: ast.stmt, lines: list[str]) -> Iterator[Definition]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        origin = getattr(statement, "module", "")
        for alias in statement.names:
            name = (alias.asname or alias.name.partition(".")[0]).strip("*")
            used = frozenset([alias.name] if isinstance(statement, ast.ImportFrom) else [])
            text = f"import {alias.name} from {origin}"
            yield Definition(name, "", text, frozenset(), used, range(0))
    elif isinstance(statement, ast.ClassDef):
        methods = [each for each in statement.body if isinstance(each, ast.FunctionDef)]
        yield from (_definition(each.name, statement.name, [each], lines) for each in methods)
        rest: list[ast.stmt | ast.expr] = [
            *statement.bases,
            *(each for each in statement.body if each not in methods),
        ]
        head = _definition(statement.name, "", rest, lines)
        span = _span(statement)
        yield head._replace(text=f"class {head.text}", lines=span)
        if _registers(statement):
            yield _definition("", "", [statement], lines)
    elif isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
        yield _definition(statement.name, "", [statement], lines)
        if _registers(statement):
            yield _definition("", "", [statement], lines)
    elif isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign):
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        bound = [n.id for each in targets for n in ast.walk(each) if isinstance(n, ast.Name)]
        yield from (_definition(name, "", [statement], lines) for name in bound)
    elif not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)):
        yield _definition("", "", [statement], lines)


def _registers(statement: ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    called = (getattr(each, "func", each) for each in statement.decorator_list)
    return not _PLAIN_DECORATORS.issuperset(ast.unparse(n).rpartition(".")[2] for n in called)


def _span(node: ast.stmt | ast.expr) -> range:
    first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
    return range(first, (node.end_lineno or node.lineno) + 1)


def _definition(
    name: str, owner: str, parts: Collection[ast.stmt | ast.expr], lines: list[str]
) -> Definition:
    nodes = [node for part in parts for node in ast.walk(part)]
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    attributes |= {node.name for node in nodes if isinstance(node, ast.alias)}
    spans = [_span(part) for part in parts]
    text = "\n".join(line for span in spans for line in lines[span.start - 1 : span.stop - 1])
    return Definition(
        name, owner, text, frozenset(names), frozenset(attributes), [*spans, range(0)][0]
    )
