import os
from pathlib import Path

import click

from leeboard.cli import adoption, options
from leeboard.diagnostics.codes.checks import NotChecked
from leeboard.diagnostics.finding import Severity


@click.command("watch", context_settings={"allow_interspersed_args": False})
@click.argument("arguments", metavar="-- COMMAND...", nargs=-1, required=True)
@options.allow_option
@click.option("--execute", is_flag=True, help="Also run the graphs, and compare their values.")
@options.prove_option
@click.option("--stop", is_flag=True, help="Raise in the flow at the first finding that fails.")
@click.option(
    "--timeout", type=float, metavar="SECONDS", help="Stop a transformation that runs longer."
)
@click.option("--reproducer-dir", type=options.PATH, help="Save the models around each error here.")
@click.option(
    "--record",
    type=options.PATH,
    metavar="DIR",
    help="Save small graphs that each transformation changed here, for `lint --models`.",
)
@adoption.suppression_options
@options.fail_on_option
@options.format_option()
def command(
    arguments: tuple[str, ...],
    allow: tuple[str, ...],
    execute: bool,
    prove: bool,
    stop: bool,
    timeout: float | None,
    reproducer_dir: Path | None,
    record: Path | None,
    ignore: tuple[str, ...],
    baseline: Path | None,
    new_baseline: Path | None,
    fail_on: Severity,
    output_format: str,
) -> int:
    """Run a Python flow unchanged, checking FINN's steps, qonnx's transformations and
    GraphSurgeon's exports in every process that it starts.

    The exit status is 1 for a finding, and otherwise the command's own.
    """
    from leeboard.cli.output import emit_findings
    from leeboard.diagnostics.suppressions import load_suppressions
    from leeboard.hooks.recording.folder import Recording
    from leeboard.hooks.session import Settings
    from leeboard.hooks.watching import watch
    from leeboard.invariants import Contract

    suppressions = load_suppressions(ignore, baseline, use_baseline=new_baseline is None)
    settings = Settings(
        Contract.of(allow),
        fail_on if stop and not new_baseline else None,
        execute,
        suppressions,
        timeout,
        reproducer_dir and reproducer_dir.absolute(),
        prove,
    )
    recording = Recording.at(record) if record else None
    keep_stdout = output_format in ("text", "github")
    root = recording.root if recording else None
    watched = watch(arguments, settings, keep_stdout=keep_stdout, record=root)
    if new_baseline:
        suppressions = adoption.accept(watched.findings, suppressions, new_baseline)
    findings = suppressions.keep(watched.findings)
    extra = {
        "checks": watched.checks,
        "command_status": watched.status,
        "suppressed": len(watched.findings) - len(findings),
    }
    if recording:
        extra["recorded"] = len(recording.files())
        click.echo(recording.summary(), err=True)
    if not watched.checks:
        message = "the command ran no FINN step, qonnx transformation or GraphSurgeon export"
        fix = "run Python without -I, -E or -S, and let it inherit PYTHONPATH"
        findings.append(NotChecked.finding(message, severity="warning", fix=fix))
    if watched.status:
        click.echo(f"the command ended with status {watched.status}", err=True)
    script = next(map(Path, filter(os.path.isfile, [*arguments[1:], arguments[0]])), None)
    return emit_findings(findings, output_format, fail_on, extra, subject=script) or watched.status
