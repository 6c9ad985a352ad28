"""The side of `leeboard watch` that runs inside each of the flow's processes."""

import functools
import json
import os
import pickle
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from leeboard.diagnostics.finding import Finding
from leeboard.diagnostics.wording import printable
from leeboard.hooks.patches import open_session
from leeboard.hooks.session import Session, Settings
from leeboard.hooks.steps import CheckedStep

SETTINGS_FILE = "settings.pickle"
RECORDS_FILE = "records.jsonl"
# It is there if graphs are to be recorded, and holds the path of their folder.
RECORDING_FILE = "recording"


class _WatchedSession(Session):
    """Appends a line to a shared file for each check and each finding, which outlives a crash."""

    def __init__(self, settings: Settings, spool: Path) -> None:
        super().__init__(settings)
        self._spool = spool
        self._stream = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _session, (str(self._spool),)

    def add(self, findings: Sequence[Finding]) -> list[Finding]:
        for finding in findings:
            self._record(finding.to_json())
        return super().add(findings)

    def show(self, finding: Finding) -> None:
        """One line now; `watch` prints it in full when the flow has ended."""
        self.write(printable(f"leeboard: {finding.severity}[{finding.rule}]: {finding.message}"))

    def tick(self) -> None:
        self._record(None)

    def _record(self, record: object) -> None:
        # A process that outlives `watch` finds the folder gone.
        with suppress(FileNotFoundError), (self._spool / RECORDS_FILE).open("ab", 0) as file:
            file.write(f"{json.dumps(record)}\n".encode())


@functools.cache
def _session(spool: str) -> Session:
    # `watch` has just written the file, in a folder that only its user can reach.
    settings = pickle.loads(Path(spool, SETTINGS_FILE).read_bytes())
    return _WatchedSession(settings, Path(spool))


@functools.cache
def start(spool: str) -> None:
    """Guard the rest of the process, and record it if asked to."""
    open_session(_session(spool))
    if (wish := Path(spool, RECORDING_FILE)).exists():
        from leeboard.hooks.recording.folder import Recording
        from leeboard.hooks.recording.recorder import Recorder

        Recorder(Recording(Path(os.fsdecode(wish.read_bytes())))).start()


def check_builds(spool: str, builder: ModuleType) -> None:
    """Make FINN's builder check each step that it runs."""
    session = _session(spool)
    resolve = builder.resolve_build_steps

    @functools.wraps(resolve)
    def resolve_build_steps(*args: Any, **kwargs: Any) -> list[Any]:
        steps = resolve(*args, **kwargs)
        return [s if isinstance(s, CheckedStep) else CheckedStep(s, session) for s in steps]

    vars(builder)["resolve_build_steps"] = resolve_build_steps
