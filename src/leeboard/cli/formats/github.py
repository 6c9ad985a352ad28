"""Workflow commands, which GitHub Actions shows as annotations on a pull request."""

from collections.abc import Iterator, Sequence

from leeboard.cli.formats.places import ModelFiles, place_of
from leeboard.diagnostics.finding import Finding
from leeboard.diagnostics.wording import described, printable

_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def annotations(findings: Sequence[Finding], models: ModelFiles) -> Iterator[str]:
    for finding in findings:
        place = place_of(finding, models)
        properties = {
            "file": place and place.path.as_posix(),
            "line": place and place.line,
            "title": finding.rule,
        }
        listed = ",".join(
            f"{key}={printable(str(value)).translate(_IN_PROPERTY)}"
            for key, value in properties.items()
            if value
        )
        message = described(finding).partition(": ")[2].translate(_IN_MESSAGE)
        yield f"::{_COMMANDS[finding.severity]} {listed}::{message}"
