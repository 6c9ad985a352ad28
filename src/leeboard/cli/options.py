"""Options that several commands share. A command returns its exit status."""

import logging
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

import click

from leeboard.diagnostics.finding import SEVERITIES

F = TypeVar("F", bound=Callable[..., Any])

# Existence is checked by the readers, whose messages say more than click's.
PATH = click.Path(path_type=Path)

allow_option = click.option(
    "--allow", multiple=True, metavar="WORD", help="What may change, such as io-names. Repeatable."
)
prove_option = click.option(
    "--prove", is_flag=True, help="Prove that the graphs compute the same on every input."
)
inputs_option = click.option(
    "--inputs", type=PATH, help="Samples: .npy, or .npz with arrays named as the inputs, or x."
)
fail_on_option = click.option(
    "--fail-on",
    type=click.Choice(SEVERITIES),
    default="error",
    show_default=True,
    help="The least severity that makes the exit status 1.",
)


def format_option(*formats: str) -> Callable[[F], F]:
    """`--format`, passed as `output_format`; by default, every format of findings."""
    choices = formats or ("text", "json", "sarif", "github", "junit")
    return click.option(
        "--format", "output_format", type=click.Choice(choices), default="text", show_default=True
    )


def combined(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """One decorator that adds these options, in this order."""
    return lambda command: reduce(lambda inner, option: option(inner), options[::-1], command)


# What `build` and `explore` share: the network, its clock and what it has to fit.
network_options = combined(
    click.option("--config", "config_file", type=PATH, help="Settings: TOML, YAML or JSON."),
    click.option(
        "--clock-ns",
        "synth_clk_period_ns",
        type=float,
        help="Clock period. [default: 10; in a ULX3S's shell, 40]",
    ),
    click.option("--part", "fpga_part", help="An FPGA part, where no board has it."),
    click.option(
        "--budget", "resource_budget", metavar="LUT=N,FF=N,...", help="Fit these resources."
    ),
    click.option("--topk", type=int, help="End the network in the labels of its K best scores."),
    click.option(
        "--input-datatype", metavar="TYPE", help="The integers in a float input, as UINT8."
    ),
    click.option("--input-scale", type=float, help="Round the input to those integers times this."),
)


def _set_verbosity(_context: click.Context, _option: click.Parameter, count: int) -> None:
    handler = logging.StreamHandler()
    handler.setLevel([logging.WARNING, logging.INFO, logging.DEBUG, 1][min(count, 3)])
    logger = logging.getLogger("leeboard")
    logger.handlers = [handler]
    logger.setLevel(handler.level)
    logger.propagate = False
    # onnx-ir warns of flaws that the checker reports properly.
    logging.getLogger("onnx_ir").setLevel(logging.ERROR)


verbose_option = click.option(
    "-v",
    "--verbose",
    count=True,
    expose_value=False,
    callback=_set_verbosity,
    help="Log steps; -vv passes too; -vvv single rewrites too.",
)
