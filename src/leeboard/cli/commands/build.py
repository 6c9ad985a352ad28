from pathlib import Path
from typing import Any

import click

from leeboard.cli import options
from leeboard.diagnostics.finding import SEVERITIES


@click.command("build")
@click.argument("model", type=options.PATH, required=False, metavar="MODEL|PROJECT_DIR|CONFIG")
@click.option("-o", "--output", "output_dir", type=options.PATH, help="The folder to build in.")
@click.option("--folding", "folding_config_file", type=options.PATH, help="A FINN folding file.")
@click.option("--target-fps", type=float, help="Frames a second to fold for. [default: 1000]")
@click.option("--board", help="Fit this board; with no target, as fast as fits.")
@options.network_options
@click.option("--name", help="Start every generated module and function with this.")
@click.option(
    "--dma-ports", is_flag=True, default=None, help="Give the ports what AMD's AXI DMA needs."
)
@click.option(
    "--verify",
    metavar="none|available|python,cppsim,rtlsim",
    help="What to check the results of. [default: python]",
)
@click.option("--inputs", "verify_input_npy", type=options.PATH, help="Samples to verify on.")
@click.option("--sanitize", is_flag=True, default=None, help="Verify the C++ under ASan and UBSan.")
@click.option(
    "--generate",
    "generate_outputs",
    metavar="OUTPUT[,OUTPUT]",
    help="Also bitfile, pynq_driver, deployment_package, rtlsim_performance (Verilator) or "
    "out_of_context_synth (Yosys).",
)
@click.option(
    "--fifo-tradeoff", is_flag=True, default=None, help="Report FIFO memory against rate."
)
@click.option("--start-step", metavar="STEP", help="Resume here, from the checkpoint before it.")
@click.option("--stop-step", metavar="STEP", help="Stop after this step.")
@click.option("--fail-on", type=click.Choice(SEVERITIES), help="[default: error]")
@options.format_option()
@options.verbose_option
def command(model: Path | None, config_file: Path | None, output_format: str, **flags: Any) -> int:
    """Compile a quantised ONNX model, or a FINN project folder, to an accelerator.

    A config whose model_path names the model may stand in for it.
    """
    import sys
    from contextlib import redirect_stdout

    from leeboard.api.building import build_project
    from leeboard.build_steps.project import open_project
    from leeboard.cli.output import emit_findings
    from leeboard.cli.progress import StepPrinter

    project = open_project(model, config_file, flags)
    # Whatever a user's step prints must not end up in a JSON document.
    with redirect_stdout(sys.stderr):
        built = build_project(project, StepPrinter())
    status, fail_on = 0, project.config.fail_on
    if built.findings or output_format != "text":
        facts = {key: value for key, value in built.to_json().items() if key != "findings"}
        status = emit_findings(built.findings, output_format, fail_on, facts, subject=project.model)
    if output_format == "text":
        click.echo(repr(built))
    return status
