from pathlib import Path
from typing import Any

import click

from leeboard.cli import options


def _depths(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> Any:
    depths = {}
    for entry in given:
        name, _, depth = entry.rpartition("=")
        if not name or not depth.strip().isdecimal():
            raise click.BadParameter(f"{entry!r} is not NAME=N, with N a whole number from 0")
        depths[name.strip()] = int(depth)
    return depths


@click.command("run")
@click.argument("build_dir", type=options.PATH, metavar="OUT")
@click.option("--inputs", required=True, type=options.PATH, help="Samples: .npy or .npz.")
@click.option("-o", "--output", required=True, type=options.PATH, help="The .npz file to write.")
@click.option(
    "--backend",
    type=click.Choice(["python", "cppsim", "rtlsim", "shell"]),
    help="[default: python]",
)
@click.option("--sanitize", is_flag=True, help="cppsim: run under ASan and UBSan, edits included.")
@click.option(
    "--fifo-depth",
    "fifo_depths",
    multiple=True,
    metavar="NAME=N",
    callback=_depths,
    help="rtlsim: try another depth for a FIFO. Repeatable.",
)
@click.option(
    "--stalls", "stall_seed", type=int, metavar="SEED", help="rtlsim: pause both ends at random."
)
@click.option("--waveform", type=options.PATH, help="rtlsim: write a VCD file.")
@click.option("--allow-edits", is_flag=True, help="Run generated files that were edited.")
@options.format_option("text", "json")
@options.verbose_option
def command(
    build_dir: Path,
    inputs: Path,
    output: Path,
    backend: str | None,
    allow_edits: bool,
    output_format: str,
    **chosen: Any,
) -> int:
    """Run a built network, host nodes included, on your samples.

    A lone output is written as `y`, one sample a row; several keep their names.
    """
    from leeboard.artifacts.network import RunOptions, open_network
    from leeboard.cli.destinations import require_writable
    from leeboard.cli.output import emit_findings
    from leeboard.cli.progress import progress_bar
    from leeboard.graph.samples import load_arrays, save_arrays

    backend = RunOptions(**chosen).backend(backend)
    require_writable(output, inputs)
    require_writable(chosen["waveform"], inputs)
    if chosen["waveform"] and chosen["waveform"].resolve() == output.resolve():
        raise click.UsageError("--waveform and -o name the same file")
    network = open_network(build_dir, allow_edits=allow_edits or chosen["sanitize"])
    settings = RunOptions(**chosen, progress=progress_bar(backend))
    rows, run = network.run(load_arrays(inputs), str(inputs), backend, settings)
    if rows:
        save_arrays(output, rows if len(rows) > 1 else {"y": next(iter(rows.values()))})
    facts: dict[str, Any] = {"samples": run.samples, "backend": backend}
    if backend == "rtlsim":
        facts |= {"cycles_per_frame": run.cycles_per_frame, "latency_cycles": run.latency_cycles}
        facts["deadlock"] = bool(run.findings)
    if run.findings or output_format == "json":
        return emit_findings(run.findings, output_format, "error", facts)
    click.echo(f"Ran {run.samples} samples on {backend}, and wrote {output}")
    if run.cycles_per_frame:
        click.echo(f"  {run.cycles_per_frame:,} cycles a frame, latency {run.latency_cycles:,}")
    return 0
