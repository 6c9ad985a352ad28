"""Findings as text that is safe to show: a model's names must not drive a terminal or a CI log."""

from dataclasses import replace
from typing import Any

from leeboard.invariants.finding import Finding


def printable(text: str) -> str:
    """With control characters, line ends and direction marks written as escapes."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def described(finding: Finding) -> str:
    """The finding's own text, in which only the layout has line ends."""
    fields: dict[str, Any] = {
        name: printable(value) for name, value in vars(finding).items() if isinstance(value, str)
    }
    safe = replace(finding, **fields, effects=tuple(map(printable, finding.effects)))
    return "\n".join(map(printable, str(safe).split("\n")))
