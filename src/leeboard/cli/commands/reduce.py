import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from leeboard.cli import options, searching
from leeboard.support.errors import LeeboardError

if TYPE_CHECKING:
    from leeboard.debug.reduction import Oracle
    from leeboard.graph.frozen import FrozenModel
    from leeboard.search.reduce.reducer import Reduction

_SECONDS = click.FloatRange(min=0, max=1e7, min_open=True)


@click.command("reduce")
@click.argument("model", type=options.PATH)
@click.option("--pass", "spec", metavar="PASS", help="Keep this pass's fault.")
@click.option("--target", metavar="NAME|FILE", help="Keep what this back end cannot take.")
@click.option("--command", "shell", metavar="CMD", help="Keep this failing; {} is the model.")
@click.option("-o", "--output", required=True, type=options.PATH, help="The model to write.")
@click.option("--match", metavar="REGEX", help="The command fails if it prints this.")
@click.option(
    "--timeout", type=_SECONDS, default=60, metavar="SECONDS", help="For a run of the command: 60."
)
@click.option(
    "--budget", type=_SECONDS, default=600, metavar="SECONDS", help="For the whole search: 600."
)
@searching.memory_option
@options.allow_option
@options.format_option("text", "json")
def command(model: Path, output: Path, budget: float, output_format: str, **failure: Any) -> int:
    """Shrink a model, by nodes, dims and constants, while it fails in the same way.

    Give one of --pass, --target and --command. On Ctrl-C, the smallest model so far is written.
    """
    from leeboard.cli.destinations import module_files, require_writable
    from leeboard.graph.from_proto import freeze_proto
    from leeboard.graph.io import load_proto, save_proto
    from leeboard.graph.to_proto import model_proto
    from leeboard.search.reduce.reducer import Reducer

    original = freeze_proto(load_proto(model))
    named = f"{failure['target'] or ''} {failure['shell'] or ''}".split()
    require_writable(
        output, model, *module_files(failure["spec"] or ""), *map(Path, named), data_of=model
    )
    reducer = Reducer(original, _oracle(**failure), _tell)
    # At once, so that a place that cannot be written is found before the search.
    save_proto(model_proto(original), output)
    try:
        reducer.run(budget)
    finally:
        save_proto(model_proto(reducer.result.model), output)
    _print(original, reducer.result, output, output_format)
    return 0


def _oracle(
    spec: str | None,
    target: str | None,
    shell: str | None,
    match: str | None,
    timeout: float,
    memory: int,
    allow: tuple[str, ...],
) -> "Oracle":
    from leeboard.debug.reduction import CommandOracle, PassOracle, TargetOracle
    from leeboard.isolation.workers import Pool, warm_up

    if [spec, target, shell].count(None) != 2:
        raise LeeboardError(
            "reduce keeps exactly one failure", "give one of --pass, --target and --command"
        )
    if (match is not None and shell is None) or (allow and spec is None):
        raise LeeboardError("--match goes with --command, and --allow with --pass", "leave it out")
    if target is not None:
        return TargetOracle(target)
    if shell is not None:
        return CommandOracle(shell, match, timeout, Pool())
    warm_up()
    return PassOracle(spec or "", allow, Pool(megabytes=memory))


def _tell(model: "FrozenModel", edit: str) -> None:
    from leeboard.diagnostics.wording import printable

    if sys.stderr.isatty():
        click.echo(printable(f"{len(model.graph.nodes):>5} nodes: still fails {edit}"), err=True)


def _print(original: "FrozenModel", found: "Reduction", output: Path, output_format: str) -> None:
    import json

    from leeboard.cli.formats import text
    from leeboard.diagnostics.wording import printable
    from leeboard.graph.text import model_text

    before, after = len(original.graph.nodes), len(found.model.graph.nodes)
    if output_format == "json":
        finding = found.failure.finding
        document = {
            "output": str(output),
            "nodes_before": before,
            "nodes_after": after,
            "failure": found.failure.description,
            "findings": [finding.to_json()] if finding else [],
            "vanishes": list(found.vanishes),
            "trials": found.trials,
            "minimal": found.is_minimal,
        }
        text.echo(json.dumps(document, indent=2))
        return
    lines = [f"wrote {output}: {after} of {before} nodes, after {found.trials} trials"]
    if not found.is_minimal:
        lines.append("the time ran out; reduce the output again to go on")
    if after <= searching.MOST_NODES_SHOWN:
        lines += ["", *model_text(found.model, brief=True).splitlines()]
    lines += ["", found.failure.description, *(f"  {edit}" for edit in found.vanishes)]
    text.echo("\n".join(map(printable, lines)))
