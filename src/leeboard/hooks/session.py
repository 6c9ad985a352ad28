"""What a hook was asked to do, what it has found, and where the present thread stands."""

import io
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from leeboard.diagnostics.codes.checks import NotChecked
from leeboard.diagnostics.finding import SEVERITIES, DriftError, Finding, Severity, at_least
from leeboard.diagnostics.suppressions import Suppressions
from leeboard.diagnostics.wording import described
from leeboard.hooks.capture import CaptureCache, CapturedRun
from leeboard.invariants.contract import Contract
from leeboard.invariants.engine import compare
from leeboard.support.errors import LeeboardError, suggest


@dataclass(frozen=True)
class Settings:
    """A hook's options. `fail_on` is the least severity that raises; None only reports."""

    allow: Contract
    fail_on: Severity | None
    execute: bool
    suppressions: Suppressions
    timeout: float | None
    reproducer_dir: Path | None
    prove: bool = False

    def __post_init__(self) -> None:
        if self.fail_on not in (None, *SEVERITIES):
            raise LeeboardError(
                f"fail_on cannot be {self.fail_on!r}", suggest(str(self.fail_on), SEVERITIES)
            )
        if self.timeout is not None and not 0 < self.timeout < 1e8:
            raise LeeboardError(f"the timeout cannot be {self.timeout}", "give a number of seconds")


class Session:
    """One use of a hook. `findings` holds all that was found and not suppressed, notes too."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.findings: list[Finding] = []
        self.reproducers = 0
        self._found: list[Finding] = []
        # FINN puts its log in the place of sys.stderr for the length of each step.
        self._stream = sys.stderr if isinstance(sys.stderr, io.TextIOBase) else None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.settings,)

    def add(self, findings: Sequence[Finding]) -> list[Finding]:
        """Keep and return those that are not suppressed; a baseline counts over the whole run."""
        self._found += findings
        kept = {id(finding) for finding in self.settings.suppressions.keep(self._found)}
        new = [finding for finding in findings if id(finding) in kept]
        self.findings += new
        return new

    def show(self, finding: Finding) -> None:
        self.write(described(finding))

    def write(self, text: str) -> None:
        stream = self._stream if self._stream and not self._stream.closed else sys.__stderr__
        with suppress(OSError, ValueError):
            print(text, file=stream, flush=True)

    def tick(self) -> None:
        """Called for each step, transformation and export that is checked."""


class _Step(Protocol):
    name: str

    def add(self, run: CapturedRun) -> None: ...


class _Position(threading.local):
    """The step and the transformation that a thread is in.

    `inner` gathers the contract words of what the running transformation calls; it is None
    outside one. During a replay, `observer` is told of each inner run.
    """

    def __init__(self) -> None:
        self.step: _Step | None = None
        self.inner: set[str] | None = None
        self.replaying = False
        self.observer: Callable[[CapturedRun], None] | None = None


# The open sessions, outermost first. They cover every thread; the innermost decides.
sessions: list[Session] = []
position = _Position()
captures = CaptureCache()


def allowed() -> Contract:
    return Contract.of(*(session.settings.allow.words for session in sessions))


def findings_of(run: CapturedRun, contract: Contract) -> list[Finding]:
    if run.after is run.before:
        return []
    execute = any(session.settings.execute for session in sessions)
    prove = any(session.settings.prove for session in sessions) or None
    ends = run.before.snapshot, run.after.snapshot
    return compare(*ends, contract | allowed(), execute=execute, prove=prove)


def report(findings: Sequence[Finding], *, may_raise: bool = True) -> None:
    """Hand findings to each session, from the inside out, show them, and raise if asked to."""
    if not findings or not sessions:
        return
    for session in reversed(sessions):
        findings = session.add(findings)
    innermost = sessions[-1]
    for finding in at_least(findings, "warning"):
        innermost.show(finding)
    fail_on = innermost.settings.fail_on
    if may_raise and fail_on and at_least(findings, fail_on):
        raise DriftError(findings)


@contextmanager
def harmless(name: str) -> Iterator[None]:
    """A failure of the checker is told, and never ends the user's flow."""
    try:
        yield
    except DriftError:
        raise
    except Exception as error:
        message = f"{name} could not be checked: {type(error).__name__}: {error}"
        step = position.step.name if position.step else None
        report([NotChecked.finding(message, severity="warning", step=step)], may_raise=False)
