from pathlib import Path

import click

from leeboard.cli import options


@click.command("inspect")
@click.argument("path", type=options.PATH, metavar="MODEL|BUILD_DIR")
@click.option("--nodes", "every_node", is_flag=True, help="List every node, with its outputs.")
@options.format_option("text", "json")
@options.verbose_option
def command(path: Path, every_node: bool, output_format: str) -> int:
    """Print the interface, ops, datatypes, sizes and cycles of a model or a build."""
    import json
    from dataclasses import asdict

    from leeboard.cli.formats.text import echo
    from leeboard.debug.inspection import FORMAT_VERSION, inspect
    from leeboard.debug.inspection_text import as_text

    facts = inspect(path)
    if output_format == "json":
        echo(json.dumps({"format_version": FORMAT_VERSION, **asdict(facts)}, indent=2))
    else:
        echo(as_text(facts, every_node))
    return 0
