"""OUT/manifest.json: what was built, by which versions, and how far it got."""

import json
import platform
from dataclasses import asdict, dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

import xxhash

from leeboard import __version__
from leeboard.diagnostics.finding import Finding
from leeboard.support.documents import require_known_version
from leeboard.support.errors import LeeboardError

FORMAT_VERSION = 3
MANIFEST = "manifest.json"
_LIBRARIES = ("numpy", "onnx", "onnx-ir", "onnxruntime", "qonnx")


@dataclass(frozen=True)
class StepRecord:
    """A finished step.

    `files` maps each file that it wrote, relative to the folder, to its digest. `settings` holds
    what its result depends on; a key that is missing there is unknown.
    """

    name: str
    seconds: float
    passes: list[str]
    files: dict[str, str]
    settings: dict[str, Any]


@dataclass
class Manifest:
    """`declined` keeps, for a resumed build, why passes left nodes on the host."""

    model: str
    model_digest: str
    clock_ns: float
    status: Literal["running", "stopped", "failed", "complete"] = "running"
    format_version: int = FORMAT_VERSION
    versions: dict[str, str] = field(default_factory=dict)
    steps: list[StepRecord] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    declined: dict[str, tuple[str, str]] = field(default_factory=dict)

    def setting(self, key: str) -> Any:
        """The value that the last step to depend on a setting ran with; None if there is none."""
        return next((s.settings[key] for s in reversed(self.steps) if key in s.settings), None)

    def to_json(self) -> dict[str, Any]:
        findings = [finding.to_json() for finding in self.findings]
        return {"format_version": self.format_version, **asdict(self), "findings": findings}


def digest(content: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(content)


def file_digest(path: Path) -> str | None:
    """None for anything but a regular file. The file need not fit in memory."""
    if not path.is_file():
        return None
    state = xxhash.xxh3_128()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            state.update(block)
    return state.hexdigest()


def installed_versions() -> dict[str, str]:
    libraries = {name: metadata.version(name) for name in _LIBRARIES}
    return {"leeboard": __version__, "python": platform.python_version(), **libraries}


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise LeeboardError(
            f"{folder} is not a Leeboard build: it has no {MANIFEST}",
            "name the folder that `leeboard build -o` wrote",
        )
    try:
        document = json.loads(path.read_bytes())
        require_known_version(document, FORMAT_VERSION, folder)
        known = {key: document[key] for key in Manifest.__dataclass_fields__ if key in document}
        if document["format_version"] == 1:
            for step in document["steps"]:
                step["settings"] = _settings_of_version_1(step, document["clock_ns"])
        known["steps"] = [StepRecord(**step) for step in document["steps"]]
        known["findings"] = list(map(Finding.from_json, document.get("findings", ())))
        return Manifest(**known)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise LeeboardError(f"{path} is damaged: {error!r}", "build again") from error


def _settings_of_version_1(step: dict[str, Any], clock_ns: float) -> dict[str, Any]:
    """Version 1 recorded only the clock, but a pass that did not run shows an unset key."""
    by_pass = {"topk": "InsertTopK", "input_datatype": "DeclareInput"}
    if step["name"] == "step_tidy_up":
        return {key: None for key, name in by_pass.items() if name not in step["passes"]}
    return {"synth_clk_period_ns": clock_ns}
