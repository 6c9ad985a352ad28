"""Findings that a project has chosen to live with: by pattern, or by a baseline file."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from leeboard.diagnostics.baseline import Baseline, read_baseline
from leeboard.diagnostics.code import all_codes
from leeboard.diagnostics.finding import Finding
from leeboard.support.documents import Document, read_document
from leeboard.support.errors import LeeboardError, suggest

_FIELDS = ("rule", "step", "tensor")


@dataclass(frozen=True)
class Ignore:
    """Shell patterns. `step` also matches the pass, and `tensor` its former name or the node."""

    rule: str = "*"
    step: str = "*"
    tensor: str = "*"

    def __post_init__(self) -> None:
        if not any(_fits(self.rule, name) for name in all_codes()):
            raise LeeboardError(f"no rule is named {self.rule!r}", suggest(self.rule, all_codes()))

    @classmethod
    def parse(cls, text: str) -> "Ignore":
        """From `RULE[:STEP[:TENSOR]]`, where an empty part matches anything."""
        parts = [part.strip() for part in text.split(":", 2)]
        if not any(parts):
            raise LeeboardError("a suppression is empty", "write RULE[:STEP[:TENSOR]]")
        return cls(*(part or "*" for part in parts))

    def matches(self, finding: Finding) -> bool:
        return (
            _fits(self.rule, finding.rule)
            and _fits(self.step, finding.step, finding.pass_name)
            and _fits(self.tensor, finding.tensor, finding.was, finding.node)
        )


@dataclass(frozen=True)
class Suppressions:
    ignores: tuple[Ignore, ...] = ()
    baseline: Baseline | None = None

    def keep(self, findings: Iterable[Finding]) -> list[Finding]:
        """The findings that are not suppressed."""
        kept = [f for f in findings if not any(ignore.matches(f) for ignore in self.ignores)]
        return self.baseline.new(kept) if self.baseline else kept


def load_suppressions(
    ignore: Iterable[str] = (),
    baseline: str | os.PathLike[str] | None = None,
    *,
    use_baseline: bool = True,
) -> Suppressions:
    """The patterns and the baseline given, with those of the nearest pyproject.toml."""
    ignores = [Ignore.parse(text) for text in ([ignore] if isinstance(ignore, str) else ignore)]
    if project := _project():
        settings = project.data["tool"]["leeboard"]
        ignores += _project_ignores(project, settings.get("ignore", []))
        named = settings.get("baseline")
        if named is not None and not isinstance(named, str):
            where = project.where("leeboard", "baseline")
            raise LeeboardError(f"{where}: baseline is not a path", "put the file's name in quotes")
        baseline = baseline or (named and project.path.parent / named)
    accepted = read_baseline(Path(baseline)) if baseline and use_baseline else None
    return Suppressions(tuple(ignores), accepted)


def _fits(pattern: str, *names: str | None) -> bool:
    # A name such as `x[0]` is also a pattern that does not match itself.
    return any(name == pattern or fnmatchcase(name or "", pattern) for name in names)


def _project() -> Document | None:
    """The nearest pyproject.toml from the current folder up, if it has our table."""
    here = Path.cwd()
    candidates = (folder / "pyproject.toml" for folder in (here, *here.parents))
    path = next((path for path in candidates if path.is_file()), None)
    if path is None or b"leeboard" not in path.read_bytes().replace(b"\0", b""):
        return None
    project = read_document(path, "project file")
    tools = project.data.get("tool")
    return project if isinstance(tools, dict) and isinstance(tools.get("leeboard"), dict) else None


def _project_ignores(project: Document, entries: object) -> list[Ignore]:
    listed: Sequence[object] = entries if isinstance(entries, list) else [entries]
    try:
        return [_ignore(entry) for entry in listed]
    except LeeboardError as error:
        where = project.where("leeboard", "ignore")
        raise LeeboardError(f"{where}: {error.cause}", error.remedy) from error


def _ignore(entry: object) -> Ignore:
    if isinstance(entry, str):
        return Ignore.parse(entry)
    if not isinstance(entry, Mapping) or not all(isinstance(v, str) for v in entry.values()):
        raise LeeboardError(
            f"cannot read the suppression {entry!r}",
            'write "RULE[:STEP[:TENSOR]]", or { rule = "...", step = "...", tensor = "..." }',
        )
    for key in entry.keys() - {*_FIELDS, "reason"}:
        raise LeeboardError(f"a suppression has no {key!r}", suggest(key, [*_FIELDS, "reason"]))
    if not entry.keys() & set(_FIELDS):
        raise LeeboardError("a suppression is empty", "give it a rule, a step or a tensor")
    return Ignore(*(entry.get(field, "*").strip() for field in _FIELDS))
