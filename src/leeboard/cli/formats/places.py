"""The file and line that a finding is shown at."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from leeboard.diagnostics.finding import Finding
from leeboard.lint.project import Project

ModelFiles = Mapping[str | None, Path]


class Place(NamedTuple):
    """A file and a line. A `path` in the repository is relative to its top, as code hosts need."""

    path: Path
    line: int | None


def place_of(finding: Finding, models: ModelFiles) -> Place | None:
    """The line that wrote the fault, or else the model that has it."""
    if finding.source:
        file, _, line = finding.source.rpartition(":")
        if file and line.isdecimal():
            return Place(_relative(Path(file)), int(line) or None)
    path = finding.source or models.get(finding.step) or models.get(None)
    return Place(_relative(Path(path)), None) if path else None


def default_place(subject: Path | None) -> Place:
    """For a finding with no place of its own: what the command worked on, or else the project."""
    return Place(_relative(subject or Project.around(Path.cwd()).file or Path.cwd()), None)


def _relative(path: Path) -> Path:
    path, root = Path(os.path.abspath(path)), Project.around(Path.cwd()).root
    return path.relative_to(root) if path.is_relative_to(root) else path
