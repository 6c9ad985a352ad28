"""Running a command so that every Python process in it is guarded."""

import json
import os
import pickle
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from leeboard.diagnostics.finding import Finding
from leeboard.hooks.session import Settings
from leeboard.hooks.watched import RECORDING_FILE, RECORDS_FILE, SETTINGS_FILE
from leeboard.support.errors import LeeboardError

_STDERR = 2


@dataclass(frozen=True)
class Watched:
    """A command's exit status, as a shell gives it, and its findings, the suppressed ones too."""

    status: int
    checks: int
    findings: tuple[Finding, ...]


def watch(
    command: Sequence[str],
    settings: Settings,
    *,
    keep_stdout: bool = True,
    record: Path | None = None,
) -> Watched:
    """Without `keep_stdout`, what the command prints goes to standard error."""
    with tempfile.TemporaryDirectory(prefix="leeboard-watch-") as folder:
        spool = Path(folder)
        (spool / SETTINGS_FILE).write_bytes(pickle.dumps(settings, protocol=4))
        (spool / RECORDS_FILE).touch()
        if record:
            (spool / RECORDING_FILE).write_bytes(os.fsencode(record))
        paths = [str(Path(__file__).with_name("startup")), os.environ.get("PYTHONPATH")]
        added = {"LEEBOARD_WATCH": folder, "PYTHONPATH": os.pathsep.join(filter(None, paths))}
        status = _run(command, os.environ | added, None if keep_stdout else _STDERR)
        if (spool / "failure").exists():
            raise LeeboardError(
                f"the checker could not start in {(spool / 'failure').read_text('utf-8')}",
                "install leeboard into the environment that the command runs in",
            )
        # The last piece is empty, or a line that a killed process did not finish.
        lines = (spool / RECORDS_FILE).read_text("ascii").split("\n")[:-1]
    records = [json.loads(line) for line in lines]
    findings = [Finding.from_json(record) for record in records if record]
    return Watched(status, records.count(None), tuple(dict.fromkeys(findings)))


def _run(command: Sequence[str], environment: dict[str, str], stdout: int | None) -> int:
    try:
        process = subprocess.Popen(command, env=environment, stdout=stdout)
    except OSError as error:
        raise LeeboardError(
            f"cannot run {command[0]}: {error.strerror}",
            "give a whole command, as in: leeboard watch -- python build.py",
        ) from error
    # Ctrl-C reaches the command from the terminal; we stay, to tell what was found until then.
    handlers = {
        signal.SIGINT: signal.signal(signal.SIGINT, lambda *_: None),
        signal.SIGTERM: signal.signal(signal.SIGTERM, lambda *_: process.terminate()),
    }
    try:
        status = process.wait()
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return status if status >= 0 else 128 - status
