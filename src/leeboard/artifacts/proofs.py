"""OUT/report/proofs/: the verdict on each step that changed the graph, and on the memory files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from leeboard.artifacts.folder import checkpoint
from leeboard.artifacts.manifest import Manifest
from leeboard.support.documents import read_document, require_known_version

FORMAT_VERSION = 1
TABLES = "tables"
_RANKS = ("refuted", "unknown", "proved")

Verdict = Mapping[str, Any]


def proof_file(name: str) -> str:
    """`name` is that of a step, or `TABLES`."""
    return f"report/proofs/{name}.json"


def read_proofs(root: Path, manifest: Manifest) -> dict[str, Verdict]:
    """The verdict on each step, a failed one too. It is empty for a build that proved nothing."""
    failed = [f.step for f in manifest.findings if f.step and f.severity == "error"]
    names = dict.fromkeys((*(step.name for step in manifest.steps), *failed))
    stored = {name: found for name in names if (found := _stored(root, name))}
    verdicts: dict[str, Verdict] = {}
    previous = None
    for step in manifest.steps if stored else ():
        own = step.files.get(checkpoint(step.name))
        if own == previous:
            verdicts[step.name] = {"verdict": "proved", "exact": True}
        else:
            reason = "it was built with --verify none, or by an earlier release"
            verdicts[step.name] = {"verdict": "unknown", "node": None, "reason": reason}
        previous = own
    return verdicts | stored


def build_proof(root: Path, manifest: Manifest) -> dict[str, Any] | None:
    """The gravest of the steps' verdicts, with all of them, and the count of files read back."""
    if not (steps := read_proofs(root, manifest)):
        return None
    tables = _stored(root, TABLES) or {"verdict": "proved", "exact": True, "files": 0}
    verdicts = [*steps.values(), tables]
    gravest = min(verdicts, key=lambda each: (_RANKS.index(each["verdict"]), each.get("exact")))
    own = {key: value for key, value in gravest.items() if key != "files"}
    return {**own, "steps": steps, "files_read_back": tables.get("files", 0)}


def _stored(root: Path, name: str) -> Verdict | None:
    if not (path := root / proof_file(name)).is_file():
        return None
    document = read_document(path, "proof").data
    require_known_version(document, FORMAT_VERSION, path)
    known = document.get("verdict") in _RANKS
    return (
        {key: value for key, value in document.items() if key != "format_version"}
        if known
        else None
    )
