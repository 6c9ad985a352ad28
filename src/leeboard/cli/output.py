"""Printing findings, in the format that was asked for."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from leeboard.cli.formats import github, junit, sarif, text
from leeboard.cli.formats.places import ModelFiles
from leeboard.diagnostics.finding import Finding, Severity, at_least


def emit_findings(
    findings: Sequence[Finding],
    output_format: str,
    fail_on: Severity,
    extra: Mapping[str, Any] | None = None,
    *,
    models: ModelFiles | None = None,
    subject: Path | None = None,
) -> int:
    """Print the findings, and return the exit status.

    `extra` adds keys to a JSON document; its `suppressed`, a count, is also told on a terminal.
    `models` gives each step's file, where a finding that has no source line is shown.
    SARIF shows any other at `subject`, the file that the command worked on.
    """
    extra, files = extra or {}, models or {}
    if output_format == "json":
        output = json.dumps({"findings": [f.to_json() for f in findings], **extra}, indent=2)
    elif output_format == "sarif":
        output = json.dumps(sarif.document(findings, files, subject), indent=2)
    elif output_format == "junit":
        output = junit.document(findings, fail_on, files)
    elif output_format == "github":
        output = "\n".join([*github.annotations(findings, files), text.tally(findings)])
    else:
        output = text.report(findings, extra.get("suppressed", 0))
    text.echo(output)
    return 1 if at_least(findings, fail_on) else 0
