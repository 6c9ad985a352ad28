"""The steps of a folder with their findings: as our manifest records them, or checked now."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from leeboard.artifacts.folder import checkpoint
from leeboard.artifacts.manifest import MANIFEST, Manifest, read_manifest
from leeboard.artifacts.proofs import read_proofs
from leeboard.diagnostics.finding import Finding
from leeboard.diagnostics.suppressions import load_suppressions
from leeboard.interop.flow_folder import MODELS_FOLDER, read_build
from leeboard.interop.timeline import check_build
from leeboard.invariants.contract import Contract
from leeboard.support.documents import read_document


@dataclass(frozen=True)
class Stage:
    """One model of the timeline. With no `path`, it is the model of the stage before.

    With no `contract`, it has that of its step.
    """

    step: str
    path: Path | None
    findings: tuple[Finding, ...] = ()
    contract: Contract | None = None
    detail: str = ""
    seconds: float | None = None
    passes: tuple[str, ...] = ()
    proof: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Source:
    """A folder as the page reads it. `loose` holds the findings that belong to no stage."""

    root: Path
    title: str
    status: str
    facts: tuple[tuple[str, str], ...]
    stages: tuple[Stage, ...]
    loose: tuple[Finding, ...] = ()
    gaps: tuple[str, ...] = ()
    manifest: Manifest | None = None


def read_source(folder: Path, prove: bool = False) -> Source:
    root = folder.resolve().parent if folder.resolve().name == MODELS_FOLDER else folder
    path = root / MANIFEST
    if path.is_file() and "format_version" in read_document(path, "build manifest").data:
        return _recorded(root, read_manifest(root))
    return _checked(folder, prove)


def _checked(folder: Path, prove: bool) -> Source:
    build = read_build(folder)
    found = check_build(build, prove=prove)
    timeline = found.without(load_suppressions())
    stages = tuple(
        Stage(
            s.step or s.path.stem,
            s.path,
            s.findings,
            s.contract,
            "custom" if s.custom else "",
            proof=s.proof.to_json() if s.proof else None,
        )
        for s in timeline.steps
    )
    order = build.order_from.name if build.order_from else "the graphs themselves"
    facts = [("order of steps from", order)]
    if suppressed := len(found.findings) - len(timeline.findings):
        facts.append(("findings suppressed", str(suppressed)))
    return Source(build.root, build.root.resolve().name, "", tuple(facts), stages)


def _recorded(root: Path, manifest: Manifest) -> Source:
    findings = manifest.findings
    stages = list(_finished(root, manifest))
    saved = {stage.step for stage in stages}
    gaps = [
        f"The checkpoint of {step.name} is missing, so its changes show at the next step."
        for step in manifest.steps
        if step.name not in saved
    ]
    finished = {step.name for step in manifest.steps}
    for step in dict.fromkeys(f.step for f in findings if f.step and f.step not in finished):
        stages += _failed(root, step, [f for f in findings if f.step == step], bool(stages))
    proofs, last = read_proofs(root, manifest), {stage.step: stage for stage in stages}
    stages = [replace(s, proof=proofs.get(s.step)) if last[s.step] is s else s for s in stages]
    shown = {stage.step for stage in stages}
    loose = tuple(finding for finding in findings if finding.step not in shown)
    facts = (("clock", f"{manifest.clock_ns} ns"), *manifest.versions.items())
    title = f"{root.resolve().name} · {manifest.model}"
    return Source(root, title, manifest.status, facts, tuple(stages), loose, tuple(gaps), manifest)


def _finished(root: Path, manifest: Manifest) -> Iterator[Stage]:
    previous = None
    for step in manifest.steps:
        name = checkpoint(step.name)
        if not (root / name).is_file():
            continue
        # Half of the steps only write files; the manifest says so without a model being read.
        content = (step.files.get(name, name), (root / name).stat().st_size)
        yield Stage(
            step.name,
            None if content == previous else root / name,
            tuple(finding for finding in manifest.findings if finding.step == step.name),
            seconds=step.seconds,
            passes=tuple(step.passes),
        )
        previous = content


def _failed(root: Path, step: str, findings: list[Finding], has_model: bool) -> list[Stage]:
    """The stages of a step that left no checkpoint: the two models around its faulty pass."""
    folder = root / "reproducer"
    before, after, record = (folder / n for n in ("before.onnx", "after.onnx", "reproducer.json"))
    culprit = next((finding for finding in findings if finding.reproducer), None)
    if culprit is None or not before.is_file():
        return [Stage(step, None, tuple(findings), detail="failed, not saved")] if has_model else []
    first = Stage(step, before, tuple(findings), detail=f"before {culprit.pass_name}")
    if not after.is_file():
        return [first]
    words = read_document(record, "reproducer").data.get("allow", ()) if record.is_file() else ()
    cited = tuple(finding for finding in findings if finding.reproducer)
    second = Stage(step, after, cited, Contract.of(words), f"after {culprit.pass_name}")
    return [replace(first, findings=tuple(f for f in findings if not f.reproducer)), second]
