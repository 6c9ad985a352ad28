"""A finding: all that its reader needs, as text and as JSON."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


@dataclass(frozen=True)
class Finding:
    """`source` is `file:line`, `reproducer` a folder, and `was` the tensor's name before the pass.

    One cause is one finding: `effects` lists what follows from it downstream.
    """

    rule: str
    severity: Severity
    message: str
    step: str | None = None
    pass_name: str | None = None
    tensor: str | None = None
    node: str | None = None
    before: str | None = None
    after: str | None = None
    source: str | None = None
    reproducer: str | None = None
    was: str | None = None
    why: str | None = None
    fix: str | None = None
    effects: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        fields = {"pass" if key == "pass_name" else key: value for key, value in vars(self).items()}
        return fields | {"effects": list(self.effects)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Finding":
        fields: dict[str, Any] = stored | {"pass_name": stored["pass"]}
        fields["effects"] = tuple(stored["effects"])
        return cls(**{key: fields[key] for key in cls.__dataclass_fields__ if key in fields})

    def __getitem__(self, key: str) -> Any:
        return self.to_json()[key]

    def __str__(self) -> str:
        place = ", ".join(filter(None, [self.step, self.pass_name and f"pass {self.pass_name}"]))
        source = Path(self.source).name if self.source and place else self.source
        rows = [
            ("step", f"{place} ({source})" if source else place) if place else ("source", source),
            ("tensor", f"{self.tensor} (was {self.was})" if self.was else self.tensor),
            ("node", None if self.node and self.node in self.message else self.node),
            ("why", self.why),
            *(("effect", effect) for effect in self.effects),
            ("fix", self.fix),
            ("replay", self.reproducer and _replay_command(Path(self.reproducer))),
        ]
        lines = [f"{self.severity}[{self.rule}]: {self.message}"]
        return "\n".join(lines + [f"  {label:<8}{text}" for label, text in rows if text])


# The interface calls this field `pass`, which Python allows only through getattr.
setattr(Finding, "pass", property(lambda finding: finding.pass_name))


def _replay_command(folder: Path) -> str:
    """The command that `save_reproducer` saved with the models."""
    try:
        return (folder / "replay.sh").read_text().splitlines()[-1]
    except (OSError, IndexError):
        return shlex.quote(str(folder))


def at_least(findings: Iterable[Finding], severity: Severity) -> list[Finding]:
    """The findings that are as grave as `severity`, or graver."""
    limit = SEVERITIES.index(severity)
    return [finding for finding in findings if SEVERITIES.index(finding.severity) <= limit]


class DriftError(Exception):
    """A pass broke its contract, or left a graph that contradicts itself."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = list(findings)
        super().__init__(self.findings)

    def __str__(self) -> str:
        return "\n".join(str(finding) for finding in self.findings)
