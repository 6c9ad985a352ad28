"""The file and line that a finding is shown at."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from leeboard.invariants.finding import Finding

ModelFiles = Mapping[str | None, Path]


class Place(NamedTuple):
    """`path` is relative if it lies under the current folder, as code hosts need it."""

    path: Path
    line: int | None


def place_of(finding: Finding, models: ModelFiles) -> Place | None:
    """The line that wrote the fault, or else the model that has it."""
    if finding.source:
        file, _, line = finding.source.rpartition(":")
        if file and line.isdecimal():
            return Place(_relative(Path(file)), int(line) or None)
        return Place(_relative(Path(finding.source)), None)
    model = models.get(finding.step) or models.get(None)
    return Place(_relative(model), None) if model else None


def _relative(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
