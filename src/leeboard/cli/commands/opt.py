from pathlib import Path

import click

from leeboard.cli import options
from leeboard.diagnostics.finding import Severity


@click.command("opt")
@click.argument("model", type=options.PATH)
@click.option(
    "-p",
    "--passes",
    required=True,
    multiple=True,
    metavar="PASS[,PASS...]",
    help="Our pass names, tidy, streamline, or module:name(arguments).",
)
@click.option("-o", "--output", required=True, type=options.PATH, help="The model to write.")
@click.option("--execute", is_flag=True, help="Also run the graph before and after each pass.")
@click.option("--check/--no-check", default=True, help="Check after every pass (the default).")
@options.allow_option
@options.fail_on_option
@options.format_option()
@options.verbose_option
def command(
    model: Path,
    passes: tuple[str, ...],
    output: Path,
    execute: bool,
    check: bool,
    allow: tuple[str, ...],
    fail_on: Severity,
    output_format: str,
) -> int:
    """Run passes on a model, checking the graph after each.

    If a pass fails, OUTPUT is not written; the last good model and a reproducer are left in
    OUTPUT's name plus `.reproducer`. If OUTPUT is MODEL, the original is kept beside it.
    """
    import sys
    from contextlib import redirect_stdout, suppress

    from leeboard.cli.destinations import module_files, require_writable
    from leeboard.cli.output import emit_findings
    from leeboard.graph.io import save_proto
    from leeboard.invariants import Contract, DriftError
    from leeboard.passes import PassManager
    from leeboard.passes.lookup import parse_pipeline
    from leeboard.support.files import same_file, unused_path, write_file

    require_writable(output, *module_files(",".join(passes)), data_of=model)
    # Whatever a user's pass prints must not end up in a JSON document.
    with redirect_stdout(sys.stderr), suppress(DriftError):
        stages = parse_pipeline(",".join(passes))
        manager = PassManager(
            model,
            allow=Contract.of(allow),
            check=check,
            execute=execute,
            fail_on=fail_on,
            reproducer_dir=output.with_name(f"{output.name}.reproducer"),
        )
        manager.run(*stages)
        if same_file(output, model):
            copy = unused_path(output.parent, f"{output.stem}.orig", output.suffix)
            write_file(copy, model.read_bytes())
            click.echo(f"{model} is replaced; the original is kept as {copy}", err=True)
        save_proto(manager.to_proto(), output)
    extra = {"passes": manager.history}
    return emit_findings(manager.findings, output_format, fail_on, extra, subject=model)
