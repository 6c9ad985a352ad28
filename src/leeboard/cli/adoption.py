"""The options with which `check` and `watch` accept the findings of an existing flow."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from leeboard.cli.options import PATH, combined
from leeboard.diagnostics.finding import Finding
from leeboard.support.errors import LeeboardError

if TYPE_CHECKING:
    from leeboard.diagnostics.suppressions import Suppressions

suppression_options = combined(
    click.option(
        "--ignore",
        multiple=True,
        metavar="RULE[:STEP[:TENSOR]]",
        help="Suppress findings; each part is a shell pattern. Repeatable.",
    ),
    click.option("--baseline", type=PATH, help="Suppress the findings in this file."),
    click.option(
        "--write-baseline",
        "new_baseline",
        type=PATH,
        help="Accept all present findings, and record them in this file.",
    ),
)


def accept(findings: Sequence[Finding], suppressions: "Suppressions", path: Path) -> "Suppressions":
    """Write a baseline of what the patterns leave, and return suppressions that include it."""
    from leeboard.diagnostics.baseline import read_baseline, write_baseline
    from leeboard.diagnostics.wording import counted

    if path.is_file() and path.stat().st_size and b'"accepted"' not in path.read_bytes():
        raise LeeboardError(f"{path} exists, and is not a baseline", "name another file")
    accepted = suppressions.keep(findings)
    write_baseline(path, accepted)
    click.echo(f"wrote {path}, which accepts {counted(len(accepted), 'finding')}", err=True)
    return replace(suppressions, baseline=read_baseline(path))
