"""Errors that are the user's to mend. The command line prints them and exits with status 2."""

import difflib
import shutil
from collections.abc import Iterable


class LeeboardError(Exception):
    """Bad input, bad usage or a missing tool: what is wrong, and what to do about it."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause}\n  fix: {self.remedy}" if self.remedy else self.cause


class MissingToolError(LeeboardError):
    """A program that the job needs is not installed."""


def closest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` is most likely a misspelling of."""
    by_lower = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(word.lower(), by_lower, n=1)
    return by_lower[matches[0]] if matches else None


def suggest(word: str, choices: Iterable[str]) -> str:
    """A remedy for an unknown name: the nearest choice, or else all of them."""
    names = list(choices)
    match = closest(word, names)
    return f"did you mean '{match}'?" if match else f"choose from {', '.join(names)}"


def find_tool(*names: str, purpose: str, package: str) -> str:
    """The path of the first of `names` on PATH."""
    for name in names:
        if path := shutil.which(name):
            return path
    raise MissingToolError(
        f"{purpose} needs {' or '.join(names)}, which is not on PATH",
        f"install it (Debian and Ubuntu: apt install {package})",
    )
