"""The entry point: finds the commands, and turns every failure into a message and a status."""

import json
import os
import pkgutil
import sys
from importlib import import_module
from itertools import pairwise
from typing import NoReturn

import click

from leeboard import __version__
from leeboard.cli import commands
from leeboard.support.errors import LeeboardError
from leeboard.support.interrupts import endings_as_interrupts


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(entry.name for entry in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{commands.__name__}.{cmd_name}").command
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="leeboard")
def cli() -> None:
    """Compile quantised ONNX networks to streaming FPGA accelerators, and check every pass.

    Exit status: 0 nothing found; 1 a finding or a failed verification; 2 bad input or usage.
    """


# Packages that only `leeboard[all]` installs.
_EXTRAS = ("llvmlite", "pydantic", "tqdm")


def main() -> NoReturn:
    try:
        with endings_as_interrupts():
            status = cli.main(prog_name="leeboard", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        status = 2
    except (click.Abort, KeyboardInterrupt):
        click.echo("interrupted", err=True)
        status = 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1
    except LeeboardError as error:
        status = _refuse(error)
    except ModuleNotFoundError as error:
        if error.name not in _EXTRAS:
            raise
        status = _refuse(
            LeeboardError(f"this command needs {error.name}", "install the extra: leeboard[all]")
        )
    except MemoryError as error:
        cause = f"out of memory: {error}" if str(error) else "out of memory"
        status = _refuse(LeeboardError(cause, "free some, or use fewer samples or a smaller model"))
    except OSError as error:
        status = _refuse(LeeboardError(str(error), "check the path, its rights and the free space"))
    sys.exit(status if isinstance(status, int) else 0)


def _refuse(error: LeeboardError) -> int:
    click.echo(f"error: {error}", err=True)
    arguments = sys.argv[: sys.argv.index("--")] if "--" in sys.argv else sys.argv
    if "--format=json" in arguments or ("--format", "json") in pairwise(arguments):
        click.echo(json.dumps({"error": error.cause, "fix": error.remedy or None, "findings": []}))
    return 2
