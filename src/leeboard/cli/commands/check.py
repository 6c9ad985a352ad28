from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from leeboard.cli import adoption, options
from leeboard.support.errors import LeeboardError

if TYPE_CHECKING:
    from leeboard.diagnostics.finding import Severity
    from leeboard.interop.timeline import Timeline


@click.command("check")
@click.argument("paths", metavar="MODEL... | BUILD_DIR", nargs=-1, required=True, type=options.PATH)
@options.allow_option
@click.option("--execute", is_flag=True, help="Also run the graphs, and compare their values.")
@options.inputs_option
@click.option("--target", metavar="NAME|FILE", help="Check the last model against a back end.")
@adoption.suppression_options
@options.fail_on_option
@options.format_option()
@options.verbose_option
def command(
    paths: tuple[Path, ...],
    allow: tuple[str, ...],
    execute: bool,
    inputs: Path | None,
    target: str | None,
    ignore: tuple[str, ...],
    baseline: Path | None,
    new_baseline: Path | None,
    fail_on: "Severity",
    output_format: str,
) -> int:
    """Check one model, each model against the one before, or a whole build.

    BUILD_DIR is an output folder of FINN, finn-plus or Leeboard. A file named after a standard
    step is judged by that step's contract. --inputs implies --execute.
    """
    from leeboard.cli.formats import text
    from leeboard.cli.output import emit_findings
    from leeboard.diagnostics.suppressions import load_suppressions

    suppressions = load_suppressions(ignore, baseline, use_baseline=new_baseline is None)
    found, tables, extra = _check(paths, allow, execute, inputs, target)
    if new_baseline:
        suppressions = adoption.accept(found.findings, suppressions, new_baseline)
    timeline = found.without(suppressions)
    if paths[0].is_dir() or len(paths) > 2:
        tables.insert(0, text.timeline_table(timeline, fail_on))
    if output_format == "text":
        for table in tables:
            text.echo(f"{table}\n")
    culprit = timeline.first_at_fault(fail_on)
    extra |= {
        "steps": [step.to_json() for step in timeline.steps],
        "first_step_at_fault": culprit and (culprit.step or str(culprit.path)),
        "suppressed": len(found.findings) - len(timeline.findings),
    }
    models = {step.step: step.path for step in timeline.steps}
    return emit_findings(timeline.findings, output_format, fail_on, extra, models=models)


def _check(
    paths: tuple[Path, ...],
    allow: tuple[str, ...],
    execute: bool,
    inputs: Path | None,
    target: str | None,
) -> tuple["Timeline", list[str], dict[str, Any]]:
    """The timeline and, for a target, its table as text and as JSON."""
    if target is None:
        return _timeline(paths, allow, execute, inputs), [], {}
    from leeboard.invariants.snapshot import snapshot_of
    from leeboard.invariants.targets import check_target, load_target

    limits = load_target(target)
    timeline = _timeline(paths, allow, execute, inputs)
    report = check_target(snapshot_of(timeline.steps[-1].path), limits)
    return timeline.adding(report.findings), [report.table()], report.to_json()


def _timeline(
    paths: tuple[Path, ...], allow: tuple[str, ...], execute: bool, inputs: Path | None
) -> "Timeline":
    from leeboard.interop.flow_folder import read_build
    from leeboard.interop.timeline import check_build, check_checkpoints, named_checkpoints
    from leeboard.invariants.contract import Contract

    contract = Contract.of(allow)
    if not any(path.is_dir() for path in paths):
        return check_checkpoints(named_checkpoints(paths), contract, execute=execute, inputs=inputs)
    if len(paths) > 1:
        raise LeeboardError(
            "a build folder cannot be checked together with other paths",
            "name one build folder, or only model files",
        )
    return check_build(read_build(paths[0]), contract, execute=execute, inputs=inputs)
