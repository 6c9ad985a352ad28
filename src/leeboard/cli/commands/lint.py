from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from leeboard.cli import adoption, options, searching
from leeboard.diagnostics.finding import Finding, Severity

if TYPE_CHECKING:
    from leeboard.lint.session import LintReport


@click.command("lint")
@click.argument("passes", metavar="[PASS]...", nargs=-1)
@click.option("--base", metavar="REV", help="Compare with the code at which HEAD left REV.")
@click.option("--shard", default="1/1", metavar="I/N", help="Take every Nth pass, from the Ith.")
@searching.search_options
@adoption.suppression_options
@options.fail_on_option
@options.format_option()
def command(
    passes: tuple[str, ...],
    base: str | None,
    shard: str,
    save_to: Path,
    ignore: tuple[str, ...],
    baseline: Path | None,
    new_baseline: Path | None,
    fail_on: Severity,
    output_format: str,
    **search: Any,
) -> int:
    """Property-test passes, and read their source for known slips.

    PASS is one of our passes, module:name, or a module or package for every pass in it. With none,
    they come from [tool.leeboard] passes in pyproject.toml. With --base, only the passes that the
    change touches are tested, and only the faults that it brings fail the run. Before a first
    commit, --base HEAD tests every pass.
    """
    from leeboard.cli.formats import text
    from leeboard.cli.output import emit_findings
    from leeboard.diagnostics.suppressions import load_suppressions
    from leeboard.lint.project import Project
    from leeboard.lint.selection import Shard
    from leeboard.lint.session import lint

    project = Project.around(Path.cwd())
    suppressions = load_suppressions(ignore, baseline, use_baseline=new_baseline is None)
    campaign = searching.make_campaign(search)
    report = lint(project, passes, campaign, base=base, shard=Shard.parse(shard), save_to=save_to)
    found = [fault.finding for fault in report.faults]
    if new_baseline:
        suppressions = adoption.accept(found, suppressions, new_baseline)
    findings = suppressions.keep(found)
    if output_format == "text":
        text.echo(_overview(report, findings, search["seed"]))
    extra = {
        "seed": search["seed"],
        "base": report.base,
        "passes": [summary.to_json() for summary in report.passes],
        "untouched": list(report.untouched),
        "suppressed": len(found) - len(findings),
    }
    return emit_findings(findings, output_format, fail_on, extra)


def _overview(report: "LintReport", findings: list[Finding], seed: int) -> str:
    """What was run, and the smallest graph of each fault."""
    from leeboard.diagnostics.wording import printable
    from leeboard.graph.text import model_text

    count = len(report.passes)
    heading = f"{count} {'pass' if count == 1 else 'passes'}, seed {seed}"
    if report.base:
        heading += f", against {report.base[:12]}; {len(report.untouched)} untouched"
    lines = [heading, *(line for each in report.passes for line in str(each).splitlines())]
    for fault in report.faults:
        finding, model = fault.finding, fault.before
        is_shown = finding.severity != "note" and finding in findings
        if is_shown and model and len(model.graph.nodes) <= searching.MOST_NODES_SHOWN:
            lines += ["", f"{finding.pass_name}, smallest graph for {finding.rule}:"]
            lines += [f"  {line}" for line in model_text(model, brief=True).splitlines()]
    return "\n".join(map(printable, lines)) + "\n"
