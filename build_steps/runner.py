"""Runs the steps of a build, with a checkpoint after each."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from leeboard.artifacts import reproducer
from leeboard.artifacts.folder import LOG, REPORT, OutputFolder, checkpoint, locked_folder
from leeboard.artifacts.manifest import MANIFEST, Manifest, StepRecord, digest, installed_versions
from leeboard.build_steps.build import Build, Progress
from leeboard.build_steps.config import BuildConfig
from leeboard.build_steps.plan import Plan, PlannedStep, plan_steps
from leeboard.build_steps.project import Project
from leeboard.build_steps.proving import check_tables, prove_step
from leeboard.build_steps.resume import reconcile, resumable, step_settings
from leeboard.build_steps.steps.deployment import require_feasible_shell
from leeboard.build_steps.verify.proofs import StepProver
from leeboard.build_steps.verify.verifier import Verifier
from leeboard.diagnostics.codes.checks import NotChecked
from leeboard.diagnostics.finding import DriftError, Finding
from leeboard.graph.bridges import as_ir
from leeboard.graph.io import load_proto, model_files
from leeboard.graph.source_nodes import mark_source_nodes
from leeboard.hardware.toolchain import script_fields
from leeboard.invariants.contract import Contract
from leeboard.passes.folding import FoldingFile, read_folding_file
from leeboard.passes.manager import PassManager
from leeboard.passes.rewriter import REWRITES
from leeboard.support.errors import LeeboardError

log = logging.getLogger(__name__)

_REPRODUCER = "reproducer"


class Observer:
    """Is told how a build gets on. This one shows nothing."""

    def step_started(self, name: str, number: int, total: int) -> None: ...

    def step_ended(self, seconds: float, succeeded: bool) -> None: ...

    def say(self, doing: str) -> None: ...

    def bar(self, name: str) -> Progress | None:
        return None


@dataclass(frozen=True)
class BuildResult:
    """What a run of the steps gave. `verification` is what `verification.json` holds."""

    manifest: Manifest
    findings: list[Finding]
    verification: dict[str, Any]
    check_seconds: float


def run_build(
    project: Project,
    root: Path,
    observer: Observer,
    last: Callable[[OutputFolder], None] | None = None,
) -> BuildResult:
    """Build into `root`. A faulty pass or a failed verification ends it with status `failed`.

    Bad input raises `LeeboardError`, and leaves an earlier, complete build in `root` as it was.
    `last` runs at the end, while the folder is still locked.
    """
    plan = plan_steps(project.config, project.home)
    sources = model_files(project.model)
    config, manifest, passes = _starting_point(project, root, plan, sources[1:])
    verifier = Verifier(config, root)
    files = _read_files(config)
    settings = step_settings(plan.steps, config, sources[1:])
    passes.report([*project.notes, *plan.findings, *verifier.left_out])
    if not config.check_passes:
        passes.report([NotChecked.finding("check_passes is off: no pass was checked")])
    with locked_folder(root) as folder:
        folder.protect([*sources, *config.files.values(), *filter(None, [project.config_file])])
        kept = {name for step in manifest.steps for name in step.files}
        build = Build(config, folder, passes, verifier, *files, bar=observer.bar, say=observer.say)
        build.prover = StepProver(passes) if verifier.backends else None
        try:
            folder.set_aside(kept | {MANIFEST, LOG} if kept else ())
            folder.claim(
                MANIFEST, LOG, REPORT, *(f"{_REPRODUCER}/{name}" for name in reproducer.FILES)
            )
            with _logging_to(root / LOG):
                _run_steps(build, manifest, plan, settings, observer)
        except BaseException as error:
            if isinstance(error, LeeboardError) and not folder.restore() and manifest.steps:
                manifest.status = "failed"
                with suppress(LeeboardError):
                    _save(build, manifest)
            for finding in folder.findings():
                log.warning("%s", finding)
            raise
        if last is not None:
            last(folder)
    findings = [*folder.findings(), *passes.findings]
    return BuildResult(manifest, findings, verifier.to_json(), passes.check_seconds)


def _starting_point(
    project: Project, root: Path, plan: Plan, external_data: list[Path]
) -> tuple[BuildConfig, Manifest, PassManager]:
    """The settings, the manifest so far, and the model that the first step to run starts from."""
    config, start = project.config, project.model
    manifest = Manifest(start.name, digest(start.read_bytes()), config.synth_clk_period_ns)
    earlier: list[Finding] = []
    if done := [step.name for step in plan.steps[: plan.chosen.start]]:
        before = resumable(root, done, manifest.model_digest)
        manifest.steps, manifest.declined = before.steps[: len(done)], before.declined
        settings = step_settings(plan.steps, config, external_data)
        config, changes = reconcile(config, manifest, settings)
        manifest.versions, manifest.clock_ns = before.versions, config.synth_clk_period_ns
        earlier = [each for each in before.findings if each.step in done] + changes
        start = root / checkpoint(done[-1])
    manifest.versions |= installed_versions()
    model = load_proto(start)
    if not done:
        mark_source_nodes(model)
    passes = PassManager(
        as_ir(model),
        check=config.check_passes,
        fail_on=config.fail_on,
        reproducer_dir=root / _REPRODUCER,
        prove=False,
    )
    passes.findings.extend(earlier)
    passes.declined.update({node: (by, why) for node, (by, why) in manifest.declined.items()})
    return config, manifest, passes


def _read_files(config: BuildConfig) -> tuple[FoldingFile | None, FoldingFile | None]:
    """What can be found wrong before the first step is, so that nothing is built in vain."""
    Contract.of(config.allow)
    script_fields(config.synth_clk_period_ns, config.fpga_part)
    _ = config.target
    require_feasible_shell(config)
    folding, styles = config.folding_config_file, config.specialize_layers_config_file
    return (
        read_folding_file(folding) if folding else None,
        read_folding_file(styles, "specialisation file") if styles else None,
    )


def _run_steps(
    build: Build, manifest: Manifest, plan: Plan, settings: list[dict[str, Any]], observer: Observer
) -> None:
    steps, chosen = plan.steps, plan.chosen
    if manifest.steps:
        _save(build, manifest)
    saved: tuple[object, bytes] = (None, b"")
    for number in chosen:
        step, started = steps[number], time.perf_counter()
        observer.step_started(step.name, number + 1, len(steps))
        log.info("[%d/%d] %s", number + 1, len(steps), step.name)
        ran, succeeded = len(build.passes.history), False
        try:
            _run_step(build, step)
            prove_step(build, step.name)
            if number + 1 == chosen.stop:
                check_tables(build, [each.entry for each in steps[: number + 1]])
            if saved[0] is not build.passes.model:
                saved = build.passes.model, build.passes.to_proto().SerializeToString()
            build.folder.write(checkpoint(step.name), saved[1])
            succeeded = True
        except DriftError as error:
            log.info("%s", error)
            manifest.status = "failed"
        finally:
            seconds = time.perf_counter() - started
            observer.step_ended(seconds, succeeded)
        if not succeeded:
            _save(build, manifest)
            return
        history, written = build.passes.history[ran:], build.folder.take_written()
        record = StepRecord(step.name, round(seconds, 3), history, written, settings[number])
        manifest.steps.append(record)
        if number + 1 == chosen.stop:
            stitched = any(each.name == "step_create_stitched_ip" for each in manifest.steps)
            manifest.status = "complete" if stitched or number + 1 == len(steps) else "stopped"
        _save(build, manifest)


def _run_step(build: Build, step: PlannedStep) -> None:
    build.passes.step = step.name
    if step.function is not None:
        step.function(build)
    build.passes.allow = Contract.of(build.config.allow)
    build.passes.run(*step.extras)
    build.passes.allow = Contract()


def _save(build: Build, manifest: Manifest) -> None:
    manifest.findings = [*build.folder.findings(), *build.passes.findings]
    present = {node.name for node in build.passes.model.graph.nodes}
    manifest.declined |= {n: why for n, why in build.passes.declined.items() if n in present}
    manifest.versions |= build.verifier.tool_versions
    build.folder.write_json(MANIFEST, manifest.to_json())
    build.folder.take_written()


@contextmanager
def _logging_to(path: Path) -> Iterator[None]:
    """Everything, down to single rewrites, whatever the terminal shows."""
    logger, handler = logging.getLogger("leeboard"), _QuietFileHandler(path, errors="replace")
    level, propagate = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(REWRITES)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate
        with suppress(OSError):
            handler.close()


class _QuietFileHandler(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk is reported by the next file that cannot be written, without a traceback."""
