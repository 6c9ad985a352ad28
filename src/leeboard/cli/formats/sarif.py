"""SARIF 2.1.0, which code scanning services read."""

import hashlib
import inspect
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from leeboard import __version__
from leeboard.cli.formats.places import ModelFiles, Place, default_place, place_of
from leeboard.diagnostics.baseline import without_random_names
from leeboard.diagnostics.code import all_codes
from leeboard.diagnostics.finding import Finding
from leeboard.diagnostics.wording import described

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)


def document(
    findings: Sequence[Finding], models: ModelFiles, subject: Path | None = None
) -> dict[str, Any]:
    """A log in which every result has a file, since GitHub rejects the whole of any other."""
    default = default_place(subject or next(reversed([*models.values()]), None))
    rules = sorted({finding.rule for finding in findings})
    driver = {"name": "leeboard", "version": __version__, "rules": [_rule(name) for name in rules]}
    results = [
        _result(finding, rules.index(finding.rule), place_of(finding, models) or default)
        for finding in findings
    ]
    return {
        "$schema": _SCHEMA,
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": results}],
    }


def _rule(name: str) -> dict[str, Any]:
    rule = all_codes().get(name)
    page = inspect.getdoc(rule) if rule else None
    if not rule or not page:
        return {"id": name}
    return {
        "id": name,
        "shortDescription": {"text": page.splitlines()[0]},
        "fullDescription": {"text": " ".join(page.split())},
        "help": {"text": rule.fix or f"Run `leeboard explain {name}`."},
        "defaultConfiguration": {"level": rule.severity},
    }


def _result(finding: Finding, rule_index: int, place: Place) -> dict[str, Any]:
    identity = ascii(tuple(without_random_names(finding)))
    return {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": finding.severity,
        "message": {"text": described(finding).partition(": ")[2]},
        "locations": [_location(finding, place)],
        "partialFingerprints": {"leeboard/v1": hashlib.sha256(identity.encode()).hexdigest()},
        "properties": {key: value for key, value in finding.to_json().items() if value},
    }


def _location(finding: Finding, place: Place) -> dict[str, Any]:
    path = place.path
    uri = path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))
    location: dict[str, Any] = {"physicalLocation": {"artifactLocation": {"uri": uri}}}
    if place.line:
        location["physicalLocation"]["region"] = {"startLine": place.line}
    named = [(finding.tensor, "variable"), (finding.node, "element")]
    if logical := [{"name": name, "kind": kind} for name, kind in named if name]:
        location["logicalLocations"] = logical
    return location
