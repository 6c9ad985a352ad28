"""Text that is safe to show: a model's names must not drive a terminal or a CI log."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from leeboard.diagnostics.finding import Finding
from leeboard.graph.annotations import parse_layout


def printable(text: str) -> str:
    """With control characters, line ends and direction marks written as escapes."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def abridged(names: Sequence[str], most: int) -> str:
    """`a, b and 3 more`."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")


def table(rows: Iterable[Iterable[object]], indent: str = "") -> list[str]:
    """Lines with aligned columns."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return [indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


@lru_cache(maxsize=256)
def layout_letters(annotation: str | None) -> str:
    """`NHWC` for qonnx's `['N', 'H', 'W', 'C']`; empty if there is no layout."""
    return "".join(parse_layout(annotation) or ())


def described(finding: Finding) -> str:
    """The finding's own text, in which only the layout has line ends."""
    fields: dict[str, Any] = {
        name: printable(value) for name, value in vars(finding).items() if isinstance(value, str)
    }
    safe = replace(finding, **fields, effects=tuple(map(printable, finding.effects)))
    return "\n".join(map(printable, str(safe).split("\n")))
