"""Printing findings, in the format that was asked for."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import click

from leeboard.invariants.finding import Finding, Severity, at_least


def emit_findings(
    findings: Sequence[Finding],
    output_format: str,
    fail_on: Severity,
    extra: Mapping[str, Any] | None = None,
) -> int:
    """Print the findings, and return the exit status. `extra` adds keys to a JSON document."""
    if output_format == "json":
        document = {"findings": [finding.to_json() for finding in findings], **(extra or {})}
        click.echo(json.dumps(document, indent=2))
    else:
        for finding in findings:
            click.echo(finding)
    return 1 if at_least(findings, fail_on) else 0
