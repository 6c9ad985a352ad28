import json
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from leeboard.cli import options, searching
from leeboard.support.errors import LeeboardError

if TYPE_CHECKING:
    from leeboard.search.reduce.reducer import Reducer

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
    from leeboard.debug.reduction import oracle_for
    from leeboard.diagnostics.wording import printable
    from leeboard.graph.from_proto import freeze_proto
    from leeboard.graph.frozen import FrozenModel
    from leeboard.graph.io import load_proto, save_proto
    from leeboard.graph.to_proto import model_proto
    from leeboard.invariants.snapshot import Snapshot
    from leeboard.search.reduce.edits import FOR_COMMAND
    from leeboard.search.reduce.reducer import Reducer

    def tell(smaller: FrozenModel, edit: str) -> None:
        if sys.stderr.isatty():
            line = f"{len(smaller.graph.nodes):>5} nodes: still fails {edit}"
            click.echo(printable(line), err=True)

    original = freeze_proto(load_proto(model))
    named = f"{failure['target'] or ''} {failure['shell'] or ''}".split()
    require_writable(
        output, model, *module_files(failure["spec"] or ""), *map(Path, named), data_of=model
    )
    oracle = oracle_for(**failure)
    if not (failures := oracle.failures(original, None)):
        raise LeeboardError(
            f"there is nothing to reduce: {oracle.name} finds no fault with this model",
            "name a model on which it fails",
        )
    # At once, so that a place that cannot be written is found before the search.
    save_proto(model_proto(original), output)
    # On the clock, as a user's command may wait for something.
    end = time.monotonic() + budget
    reducer = Reducer(
        Snapshot(original),
        failures[0],
        oracle.failures,
        lambda: time.monotonic() > end,
        progress=tell,
    )
    try:
        reducer.run(FOR_COMMAND)
    finally:
        save_proto(model_proto(reducer.best.model), output)
    _print(reducer, output, output_format)
    return 0


def _print(found: "Reducer", output: Path, output_format: str) -> None:
    from leeboard.cli.formats import text
    from leeboard.diagnostics.wording import printable
    from leeboard.graph.text import model_text

    before, after = len(found.original.graph.nodes), len(found.best.graph.nodes)
    if output_format == "json":
        finding = found.failure.finding
        document = {
            "output": str(output),
            "nodes_before": before,
            "nodes_after": after,
            "failure": found.failure.description,
            "findings": [finding.to_json()] if finding else [],
            "vanishes": list(found.vanishes.values()),
            "trials": found.trials,
            "minimal": found.is_minimal,
        }
        text.echo(json.dumps(document, indent=2))
        return
    lines = [f"wrote {output}: {after} of {before} nodes, after {found.trials} trials"]
    if not found.is_minimal:
        lines.append("the time ran out; reduce the output again to go on")
    if after <= searching.MOST_NODES_SHOWN:
        lines += ["", *model_text(found.best.model, brief=True).splitlines()]
    lines += ["", found.failure.description, *(f"  {edit}" for edit in found.vanishes.values())]
    text.echo("\n".join(map(printable, lines)))
