"""Findings and timelines for a terminal."""

import os
import sys
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from leeboard.diagnostics.finding import SEVERITIES, Finding, Severity
from leeboard.diagnostics.wording import counted, described, printable

if TYPE_CHECKING:
    from leeboard.interop.timeline import Timeline

_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}
# From this many like findings on, the first stands for them all.
_GROUP = 3
_NAMES_SHOWN = 6


def echo(output: str) -> None:
    """Print, in colour only on a terminal, and whatever the terminal's encoding."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    colour = False if os.environ.get("NO_COLOR") else None
    click.echo(output.encode(encoding, "backslashreplace").decode(encoding), color=colour)


def report(findings: Sequence[Finding], suppressed: int = 0) -> str:
    groups: dict[object, list[Finding]] = {}
    for f in findings:
        groups.setdefault((f.rule, f.severity, f.step, f.pass_name, f.source), []).append(f)
    blocks = []
    for first, *rest in groups.values():
        if len(rest) + 1 >= _GROUP and all(f.tensor or f.node for f in rest):
            blocks.append(f"{_block(first)}\n{_also(rest)}")
        else:
            blocks += map(_block, (first, *rest))
    closing = tally(findings) + (f" ({suppressed} suppressed)" if suppressed else "")
    return "\n\n".join([*blocks, closing])


def tally(findings: Sequence[Finding], nothing: str = "no findings") -> str:
    counts = Counter(finding.severity for finding in findings)
    parts = [counted(counts[s], s) for s in SEVERITIES if counts[s]]
    return ", ".join(parts) or nothing


def timeline_table(timeline: "Timeline", fail_on: Severity) -> str:
    """One line for each step, with the first that is at fault marked."""
    culprit = timeline.first_at_fault(fail_on)
    names = [
        printable(s.step or s.path.name) + (" (custom)" if s.custom else "") for s in timeline.steps
    ]
    width = max(map(len, names))
    lines = [click.style(f"{'step':<{width}}  nodes  result", bold=True)]
    for name, step in zip(names, timeline.steps):
        gravest = min((f.severity for f in step.findings), key=SEVERITIES.index, default="")
        result = tally(step.findings, "ok") + (f"; {step.proof.verdict}" if step.proof else "")
        result += "  <- first at fault" if step is culprit else ""
        coloured = click.style(result, fg=_COLOURS.get(gravest, "green"))
        lines.append(f"{name:<{width}}  {step.nodes:>5}  {coloured}")
    return "\n".join(lines)


def _block(finding: Finding) -> str:
    label, _, rest = described(finding).partition(":")
    return f"{click.style(label, fg=_COLOURS[finding.severity], bold=True)}:{rest}"


def _also(findings: Sequence[Finding]) -> str:
    names = [printable(finding.tensor or finding.node or "") for finding in findings]
    hidden = ", ... (--format json lists all)" if len(names) > _NAMES_SHOWN else ""
    return f"  also    {len(names)} more: {', '.join(names[:_NAMES_SHOWN])}{hidden}"
