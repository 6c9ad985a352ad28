from pathlib import Path

import click

from leeboard.cli import adoption, options
from leeboard.diagnostics.finding import Severity
from leeboard.support.errors import LeeboardError


@click.command("check")
@click.argument("paths", metavar="MODEL... | BUILD_DIR", nargs=-1, required=True, type=options.PATH)
@options.allow_option
@click.option("--execute", is_flag=True, help="Also run the graphs, and compare their values.")
@options.prove_option
@click.option(
    "--reproducer-dir",
    type=options.PATH,
    default="leeboard-witness",
    show_default=True,
    help="Where to save the input that refutes a step.",
)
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
    prove: bool,
    reproducer_dir: Path,
    inputs: Path | None,
    target: str | None,
    ignore: tuple[str, ...],
    baseline: Path | None,
    new_baseline: Path | None,
    fail_on: Severity,
    output_format: str,
) -> int:
    """Check one model, each model against the one before, or a whole build.

    BUILD_DIR is an output folder of FINN, finn-plus or Leeboard. A file named after a standard
    step is judged by that step's contract. --inputs implies --execute.
    """
    from leeboard.cli.formats import text
    from leeboard.cli.output import emit_findings
    from leeboard.cli.witnesses import with_witnesses
    from leeboard.diagnostics.suppressions import load_suppressions
    from leeboard.interop.flow_folder import read_build
    from leeboard.interop.timeline import check_build, check_checkpoints, named_checkpoints
    from leeboard.invariants.contract import Contract
    from leeboard.invariants.snapshot import snapshot_of
    from leeboard.invariants.targets import check_target, load_target

    suppressions = load_suppressions(ignore, baseline, use_baseline=new_baseline is None)
    limits = None if target is None else load_target(target)
    contract = Contract.of(allow)
    if not any(path.is_dir() for path in paths):
        checkpoints = named_checkpoints(paths)
        found = check_checkpoints(
            checkpoints, contract, execute=execute, inputs=inputs, prove=prove
        )
    elif len(paths) == 1:
        found = check_build(
            read_build(paths[0]), contract, execute=execute, inputs=inputs, prove=prove
        )
    else:
        raise LeeboardError(
            "a build folder cannot be checked together with other paths",
            "name one build folder, or only model files",
        )
    if prove and len(found.steps) < 2:
        raise LeeboardError(
            "--prove compares models, and there is only one", "name a second, or a build's folder"
        )
    tables, extra = [], {}
    if limits is not None:
        report = check_target(snapshot_of(found.steps[-1].path), limits)
        found, tables, extra = found.adding(report.findings), [report.table()], report.to_json()
    if new_baseline:
        suppressions = adoption.accept(found.findings, suppressions, new_baseline)
    timeline = with_witnesses(found.without(suppressions), reproducer_dir)
    if prove:
        extra["proof"] = timeline.proof.to_json()
        if timeline.proof.verdict == "proved":
            tables.append(str(timeline.proof))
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
