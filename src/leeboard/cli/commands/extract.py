from pathlib import Path

import click

from leeboard.cli import options


@click.command("extract")
@click.argument("model", type=options.PATH)
@click.option(
    "--from", "starts", multiple=True, metavar="NAME", help="Start at this tensor or node."
)
@click.option("--to", "ends", multiple=True, metavar="NAME", help="End at this tensor or node.")
@click.option("--expose", multiple=True, metavar="NAME", help="Make this tensor an output too.")
@click.option("--expose-all", is_flag=True, help="Make every computed tensor an output.")
@options.inputs_option
@click.option("-o", "--output", required=True, type=options.PATH, help="The .onnx file to write.")
@options.format_option("text", "json")
@options.verbose_option
def command(
    model: Path,
    starts: tuple[str, ...],
    ends: tuple[str, ...],
    expose: tuple[str, ...],
    expose_all: bool,
    inputs: Path | None,
    output: Path,
    output_format: str,
) -> int:
    """Cut out the part of a model between tensors, or expose inner tensors as outputs.

    Names may be repeated. With --inputs, what the cut's inputs hold on those samples is written
    beside the output, as NAME.inputs.npz.
    """
    import json

    from leeboard.cli.destinations import require_writable
    from leeboard.cli.formats.text import echo
    from leeboard.debug import extract
    from leeboard.debug.trace.feeds import load_feeds
    from leeboard.debug.trace.sides import open_side
    from leeboard.diagnostics.wording import counted, printable
    from leeboard.graph.io import save_proto
    from leeboard.graph.samples import save_arrays
    from leeboard.graph.to_proto import model_proto

    if not (starts or ends or expose or expose_all):
        raise click.UsageError("say what to extract, with --from, --to, --expose or --expose-all")
    samples = output.parent / f"{output.stem}.inputs.npz" if inputs else None
    for written in (output, samples):
        require_writable(written, inputs, model, data_of=model)
    side = open_side(model)
    part = extract.cut(side.own, starts, ends) if starts or ends else side.own
    part = extract.expose(part, list(part.graph.producers) if expose_all else expose)
    if samples:
        (side,), feeds = load_feeds([side], inputs)
        save_arrays(samples, extract.captured(side.model, part, feeds))
    save_proto(model_proto(part), output)
    facts = {
        "nodes": len(part.graph.nodes),
        "inputs": [name for name, _ in part.graph.fed_inputs],
        "outputs": [name for name, _ in part.graph.outputs],
        "captured": samples and str(samples),
    }
    if output_format == "json":
        echo(json.dumps(facts, indent=2))
        return 0
    nodes = counted(len(part.graph.nodes), "node")
    echo(f"Wrote {nodes} to {output}" + (f", and {samples}" if samples else ""))
    for what, ports in (("input ", part.graph.fed_inputs), ("output", part.graph.outputs)):
        for name, declared in ports:
            echo(printable(f"  {what}  {name}  {declared}"))
    return 0
