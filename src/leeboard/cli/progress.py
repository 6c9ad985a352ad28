"""Showing on standard error how a build or a simulation gets on."""

import sys
import time
from collections.abc import Callable
from typing import Any

import click

from leeboard.build_steps.runner import Observer


def progress_bar(name: str) -> Callable[[int, int], None] | None:
    """A callback that draws a bar once a job has taken a second; None if nobody is watching."""
    if not sys.stderr.isatty():
        return None
    from tqdm import tqdm

    bars: list[Any] = []

    def update(done: int, total: int) -> None:
        if not bars:
            layout = "{desc} {percentage:3.0f}% |{bar}| {elapsed}<{remaining}"
            bars.append(tqdm(desc=name, total=total, delay=1, leave=False, bar_format=layout))
        bars[0].update(min(done, total) - bars[0].n)
        if done >= total:
            bars[0].close()

    return update


class StepPrinter(Observer):
    """One line for each step. On a terminal it shows while the step runs, then gets its time."""

    def __init__(self) -> None:
        self._line, self._started = "", 0.0

    def step_started(self, name: str, number: int, total: int) -> None:
        self._line, self._started = f"[{number}/{total}] {name}", time.monotonic()
        if sys.stderr.isatty():
            click.echo(f"{self._line}…\r", err=True, nl=False)

    def step_ended(self, seconds: float, succeeded: bool) -> None:
        clear = "\x1b[2K\r" if sys.stderr.isatty() else ""
        outcome = "" if succeeded else "  stopped"
        click.echo(f"{clear}{self._line + '…':<44}{seconds:6.2f} s{outcome}", err=True)

    def say(self, doing: str) -> None:
        clear = "\x1b[2K\r" if sys.stderr.isatty() else ""
        click.echo(
            f"{clear}{self._line}: {doing}, from {time.monotonic() - self._started:.0f} s", err=True
        )

    def bar(self, name: str) -> Callable[[int, int], None] | None:
        return progress_bar(name)
