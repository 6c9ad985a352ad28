from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from leeboard.cli import options

if TYPE_CHECKING:
    from leeboard.debug.doctor.diagnosis import Diagnosis

_COLOURS = {"ok": "green", "warning": "yellow", "error": "red"}


@click.command("doctor")
@click.argument("model", type=options.PATH, required=False)
@click.option("-o", "--output", type=options.PATH, help="Where builds will go. [default: here]")
@options.format_option("text", "json")
def command(model: Path | None, output: Path | None, output_format: str) -> int:
    """Check this machine's packages, tools and folders, and say how to mend each fault.

    With a MODEL, also check that onnxruntime reads its opset and IR version. The exit status is
    1 only for an error; a missing optional tool is none.
    """
    import json

    from leeboard.debug.doctor import examine

    found = list(examine(model, output))
    healthy = all(each.status != "error" for each in found)
    if output_format == "json":
        click.echo(json.dumps({"healthy": healthy, "checks": list(map(vars, found))}, indent=2))
    else:
        # The shared printer is not used: it imports the checker, which may be what is broken.
        click.echo("\n".join(_lines(found)).encode("ascii", "backslashreplace").decode())
    return 0 if healthy else 1


def _lines(found: Sequence["Diagnosis"]) -> Iterator[str]:
    for topic in dict.fromkeys(each.topic for each in found):
        yield click.style(topic, bold=True)
        for each in found:
            if each.topic == topic:
                status = click.style(f"{each.status:<8}", fg=_COLOURS.get(each.status))
                name = f"{each.name} {each.version or ''}"
                yield f"  {status}{name:<26} {each.detail}".rstrip()
                if each.fix:
                    yield f"{'':10}fix: {each.fix}"
    statuses = [each.status for each in found]
    counts = [(statuses.count(status), status) for status in ("error", "warning")]
    tally = ", ".join(f"{count} {word}{'s' * (count > 1)}" for count, word in counts if count)
    yield f"\n{tally or 'no faults'}"
