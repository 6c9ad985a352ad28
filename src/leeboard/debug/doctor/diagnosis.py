"""The result of one of the doctor's checks."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["ok", "absent", "skipped", "warning", "error"]


@dataclass(frozen=True)
class Diagnosis:
    """Only what is optional can be `absent`, and only an `error` makes the machine unhealthy."""

    topic: Literal["packages", "runtimes", "tools", "folders"]
    name: str
    status: Status
    detail: str = ""
    fix: str | None = None
    version: str | None = None


def gist(output: str) -> str:
    """The line of a program's output, or of an exception, that says most."""
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    telling = [line for line in lines if "error" in line.lower()] or lines[-1:]
    return telling[0][:200] if telling else "it printed nothing"
