from pathlib import Path
from typing import Any

import click

from leeboard.cli import options, searching
from leeboard.diagnostics.finding import Severity


@click.command("bisect")
@click.argument("spec", metavar="PASS")
@click.option("--good", required=True, metavar="REV", help="A commit without the fault.")
@click.option("--bad", required=True, metavar="REV", help="A later commit that has it.")
@searching.search_options
@options.fail_on_option
@options.format_option("text", "json")
def command(
    spec: str,
    good: str,
    bad: str,
    save_to: Path,
    fail_on: Severity,
    output_format: str,
    **search: Any,
) -> int:
    """Find the first commit at which a pass goes wrong.

    Commits that cannot be imported are skipped. The working tree, the index and HEAD stay as they
    are. The exit status is 1 if a commit is found, and 0 if the pass is sound at --bad.
    """
    from leeboard.cli.formats import text
    from leeboard.cli.output import emit_findings
    from leeboard.diagnostics.wording import printable
    from leeboard.lint.bisection import Bisector
    from leeboard.lint.project import Project

    campaign = searching.make_campaign(search, always_tell=output_format == "text")
    found = Bisector(Project.around(Path.cwd()), campaign, fail_on, save_to).run(spec, good, bad)
    if output_format == "text":
        lines = [f"first bad commit: {found.first_bad} {found.subject}"]
        lines += [f"  or {commit}, which could not be tested" for commit in found.suspects]
        shown = lines if found.first_bad else [f"no fault of {spec} was found at {bad}"]
        text.echo("\n".join(map(printable, shown)) + "\n")
    extra = {
        "first_bad_commit": found.first_bad,
        "untestable_before": list(found.suspects),
        "tested": dict(found.marks),
    }
    emit_findings(found.findings, output_format, fail_on, extra)
    return int(found.first_bad is not None)
