from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from leeboard.cli import options

if TYPE_CHECKING:
    from leeboard.debug.trace.records import Trace
    from leeboard.debug.trace.sides import Side


@click.command("trace")
@click.argument("a", type=options.PATH, metavar="A.onnx|BUILD_DIR")
@click.argument("b", type=options.PATH, required=False, metavar="[B.onnx|DUMP_DIR]")
@options.inputs_option
@click.option(
    "--rung",
    "stages",
    multiple=True,
    metavar="NAME",
    help="A stage of a build: reference, a step, python, cppsim or rtlsim. Twice, to compare two.",
)
@click.option("--up-to", metavar="NAME", help="Stop tracing the build at this stage.")
@click.option("--onnxruntime", is_flag=True, help="Compare A with onnxruntime's optimised form.")
@click.option("--mapping", type=options.PATH, help="Says which file of DUMP_DIR is which tensor.")
@click.option("--dump", type=options.PATH, help="Write every tensor to this folder, as .npy.")
@click.option("--html", type=options.PATH, help="Write the trace as a page.")
@click.option("--all", "every_tensor", is_flag=True, help="List the tensors that agree too.")
@options.format_option("text", "json")
@options.verbose_option
def command(html: Path | None, every_tensor: bool, output_format: str, **asked: Any) -> int:
    """Find the layer in which two models, or two stages of a build, first differ.

    A build folder alone is traced from its float reference to its Verilog.
    """
    import json

    from leeboard.cli.destinations import require_page
    from leeboard.cli.formats.text import echo
    from leeboard.debug.trace.summary import as_html, as_text
    from leeboard.support.files import write_file

    if html and html.suffix.lower() in (".onnx", ".npy", ".npz"):
        raise click.UsageError(f"--html would overwrite {html}; name an .html file")
    if html:
        require_page(html, *(asked[key] for key in ("a", "b", "inputs", "mapping")))
    trace = _trace(**asked)
    is_json = output_format == "json"
    if trace is None:
        folder = str(asked["dump"])
        echo(json.dumps({"dump": folder}) if is_json else f"Wrote the tensors to {folder}")
        return 0
    if html:
        write_file(html, as_html(trace))
    echo(json.dumps(trace.to_json(), indent=2) if is_json else as_text(trace, every_tensor))
    return 1 if trace.first_divergence else 0


def _trace(
    a: Path,
    b: Path | None,
    inputs: Path | None,
    stages: tuple[str, ...],
    up_to: str | None,
    onnxruntime: bool,
    mapping: Path | None,
    dump: Path | None,
) -> "Trace | None":
    """None if there is one side only, whose tensors were dumped."""
    from leeboard.debug.trace.compare import compare
    from leeboard.debug.trace.dumps import dump_side, write_dumps
    from leeboard.debug.trace.feeds import carried_over, load_feeds
    from leeboard.debug.trace.stages import BuildStages
    from leeboard.support.files import same_file

    dumps = b if b and b.is_dir() else None
    if mapping and not dumps:
        raise click.UsageError("--mapping describes a folder of dumps; name it as B")
    if a.is_dir() and not (b or stages or onnxruntime or dump):
        return BuildStages(a).trace(inputs, up_to)
    if up_to:
        raise click.UsageError("--up-to is for tracing a build folder, with nothing to compare")
    sides = _sides(a, None if dumps else b, stages, onnxruntime)
    count = len(sides) + bool(dumps)
    if count > 2 or (count < 2 and not dump):
        raise click.UsageError(
            f"a trace has two sides, not {count}: give A and B, a build folder, or two of --rung"
        )
    if dumps and not inputs:
        raise click.UsageError("give --inputs the samples from which the dumps were made")
    sides, feeds = load_feeds(sides, inputs)
    folders = [dump / part if count > 1 else dump for part in "ab"[: len(sides)]] if dump else []
    read = [dumps, inputs.resolve().parent if inputs and inputs.suffix == ".npy" else None]
    for folder in folders:
        if any(path and same_file(path, folder) for path in read):
            raise click.UsageError(f"--dump would overwrite what is read from {folder}")
    for side, folder in zip(sides, folders):
        write_dumps(side, carried_over(feeds, sides[0], side), folder)
    if dumps:
        recorded, notes = dump_side(sides[0], dumps, mapping, feeds)
        trace = compare(sides[0], recorded, feeds)
        return replace(trace, notes=(*trace.notes, *notes))
    return compare(sides[0], sides[1], feeds) if count > 1 else None


def _sides(a: Path, b: Path | None, stages: tuple[str, ...], onnxruntime: bool) -> "list[Side]":
    from leeboard.debug.trace.backends import optimised_side
    from leeboard.debug.trace.sides import open_side
    from leeboard.debug.trace.stages import BuildStages

    if a.is_dir():
        build = BuildStages(a)
        sides = [build.side(name) for name in stages or build.names[:1]]
    elif stages:
        raise click.UsageError(f"--rung picks from a build folder, and {a} is none")
    else:
        sides = [open_side(a)]
    sides += [open_side(b)] if b else []
    sides += [optimised_side(sides[0])] if onnxruntime else []
    # A copy of a checkpoint that is stored elsewhere borrows the host's graph of the original.
    return [side.hosted_by(other.parent) for side, other in zip(sides, reversed(sides))]
