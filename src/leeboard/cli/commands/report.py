from pathlib import Path

import click

from leeboard.cli import options


@click.command("report")
@click.argument("folder", metavar="BUILD_DIR", type=options.PATH)
@click.option("-o", "--output", type=options.PATH, required=True, help="The HTML file to write.")
@click.option("--prove", is_flag=True, help="Prove the steps of another tool's build too.")
@options.verbose_option
def command(folder: Path, output: Path, prove: bool) -> int:
    """Write one HTML page about a build, which works offline.

    BUILD_DIR is an output folder of Leeboard, FINN or finn-plus, or a folder of files named as
    steps. The exit status is 0 once the page is written, whatever it shows.
    """
    from leeboard.cli.destinations import require_page
    from leeboard.cli.formats.text import echo
    from leeboard.report import render_build
    from leeboard.support.files import write_file

    require_page(output, build=folder)
    write_file(output, render_build(folder, prove))
    echo(f"wrote {output}")
    return 0
