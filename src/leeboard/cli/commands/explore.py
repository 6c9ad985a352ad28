from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from leeboard.cli import options

_BOARDS_SHOWN = 2


@click.command("explore")
@click.argument("model", type=options.PATH, metavar="MODEL|PROJECT_DIR|CONFIG")
@click.option("--board", help="Show only what fits this board.")
@options.network_options
@click.option(
    "--points",
    type=click.IntRange(min=1),
    default=10,
    show_default=True,
    help="The most points to show.",
)
@click.option("-o", "--html", type=options.PATH, help="Also write the report, with the chart.")
@options.format_option("text", "json")
@options.verbose_option
def command(model: Path, points: int, html: Path | None, output_format: str, **flags: Any) -> int:
    """Show frame rate against resources, with the command that builds each choice."""
    import json
    import sys
    from contextlib import redirect_stdout
    from dataclasses import replace
    from tempfile import TemporaryDirectory

    from leeboard.build_steps.exploring import points_of, up_to_folding
    from leeboard.build_steps.project import open_project
    from leeboard.build_steps.runner import run_build
    from leeboard.cli.destinations import require_page
    from leeboard.cli.formats.text import echo
    from leeboard.cli.output import emit_findings
    from leeboard.cli.progress import StepPrinter
    from leeboard.report import render_build
    from leeboard.support.files import write_file

    prefix = _build_command(model, flags)
    project = up_to_folding(open_project(model, flags.pop("config_file"), flags))
    if html:
        require_page(html, project.model, project.config_file)
    with TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
        root, printer = Path(scratch, "explored"), StepPrinter()
        result = run_build(project, root, printer)
        has_failed = result.manifest.status == "failed"
        found, more = ([], []) if has_failed else points_of(root, project.config, points, printer)
        for each in found:
            each["command"] = f"{prefix} --target-fps {each['target_fps']} -o OUT"
        if html:
            write_file(root / "report" / "exploration.json", json.dumps({"points": found}))
            write_file(html, render_build(root))
    # The reproducer of a faulty pass went with the scratch folder; a build writes it again.
    status, findings = 0, [replace(each, reproducer=None) for each in (*result.findings, *more)]
    if findings or output_format == "json":
        status = emit_findings(findings, output_format, project.config.fail_on, {"points": found})
    if found and output_format == "text":
        echo("\n".join([*_table(found), f"To build one: {prefix} --target-fps N -o OUT"]))
    return status


def _build_command(model: Path, flags: Mapping[str, Any]) -> str:
    import shlex

    given = (each for each in command.params if flags.get(each.name or "") is not None)
    words = [word for each in given for word in (each.opts[0], str(flags[each.name or ""]))]
    return shlex.join(["leeboard", "build", str(model), *words])


def _table(points: Sequence[Mapping[str, Any]]) -> list[str]:
    from leeboard.diagnostics.wording import abridged, table
    from leeboard.hardware.resources import REPORT_KEYS

    kinds = [kind for kind in REPORT_KEYS if any(each["resources"][kind] for each in points)]
    rows = [
        (
            each["target_fps"],
            *(f"{each[key]:,.0f}" for key in ("cycles_per_frame", "latency_cycles")),
            *(f"{each['resources'][kind]:,}" for kind in kinds),
            abridged(each["fits"], _BOARDS_SHOWN) or "no known board",
        )
        for each in points
    ]
    return table([("--target-fps", "cycles a frame", "latency", *kinds, "fits"), *rows])
