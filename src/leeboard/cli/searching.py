"""The options with which `lint` and `bisect` search for a pass's faults."""

import sys
from typing import TYPE_CHECKING, Any

import click

from leeboard.cli import options
from leeboard.cli.options import PATH
from leeboard.support.errors import LeeboardError
from leeboard.support.files import cache_dir

if TYPE_CHECKING:
    from leeboard.lint.campaign import Campaign

# A graph with more nodes is saved, and not printed.
MOST_NODES_SHOWN = 12

memory_option = click.option(
    "--memory",
    type=click.IntRange(min=64),
    default=2048,
    show_default=True,
    metavar="MB",
    help="How far a worker may grow before it is stopped.",
)
search_options = options.combined(
    click.option(
        "--models",
        multiple=True,
        type=PATH,
        metavar="DIR",
        help="Also run on this model, or on the .onnx files under this folder. Repeatable.",
    ),
    click.option("--seed", type=int, default=0, show_default=True, help="Chooses the graphs."),
    click.option(
        "--budget",
        type=float,
        metavar="SECONDS",
        help="The most CPU time to search for, shared among the passes.  [default: 150 each]",
    ),
    click.option(
        "--examples",
        type=click.IntRange(min=0),
        metavar="N",
        help="Graphs to generate for a pass; 0 runs only --models.  [default: by their work]",
    ),
    click.option("--strict", is_flag=True, help="Excuse no fault, however unusual its graph."),
    click.option(
        "-j", "--jobs", type=click.IntRange(min=1), help="Workers at once.  [default: the cores]"
    ),
    memory_option,
    options.allow_option,
    click.option(
        "--save-to",
        type=PATH,
        default=lambda: cache_dir() / "reproducers",
        metavar="DIR",
        help="For reproducers.  [default: in the cache]",
    ),
)


def make_campaign(given: dict[str, Any], always_tell: bool = False) -> "Campaign":
    """From the values of `search_options`. Progress goes to standard error if it is watched."""
    from leeboard.diagnostics.wording import printable
    from leeboard.invariants.contract import Contract
    from leeboard.isolation.workers import Pool, available_cores
    from leeboard.lint.campaign import Campaign, Settings
    from leeboard.lint.project import model_files
    from leeboard.search.judge.running import warm_up

    def tell(line: str) -> None:
        if always_tell or sys.stderr.isatty():
            click.echo(printable(line), err=True)

    seconds = given["budget"]
    if seconds is not None and not seconds > 0:
        raise LeeboardError(f"--budget {seconds} leaves no time", "give more than 0 seconds")
    if given["examples"] == 0 and not given["models"]:
        raise LeeboardError("there is no graph to test on", "give --models, or some --examples")
    allow = tuple(sorted(Contract.of(given["allow"]).words))
    models = model_files(given["models"])
    warm_up()
    pool = Pool(given["jobs"] or available_cores(), given["memory"])
    settings = Settings(allow, models, given["seed"], given["examples"], seconds, given["strict"])
    return Campaign(pool, settings, tell)
