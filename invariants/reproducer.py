"""Saving the models around a faulty pass, with the command that shows the fault again."""

import shlex
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import onnx

from leeboard.files import write_file, write_json
from leeboard.graph.bridges import as_proto
from leeboard.graph.frozen import FrozenModel
from leeboard.graph.io import save_proto
from leeboard.invariants.contract import Contract
from leeboard.invariants.finding import Finding

FORMAT_VERSION = 1


def save_reproducer(
    folder: Path,
    findings: Iterable[Finding],
    before: FrozenModel | onnx.ModelProto,
    after: FrozenModel | onnx.ModelProto | None,
    contract: Contract,
    *,
    pass_spec: str | None = None,
    execute: bool = False,
) -> list[Finding]:
    """Write `before.onnx` (the last good model) and `after.onnx`; return findings that cite them.

    A pass that crashed has no `after`, and is replayed by running `pass_spec` again.
    """
    first, second = folder / "before.onnx", folder / "after.onnx"
    save_proto(as_proto(before), first)
    if after is not None:
        save_proto(as_proto(after), second)
        command = ["check", str(first), str(second), *["--execute"] * execute]
    elif pass_spec:
        command = ["opt", str(first), "-p", pass_spec, "-o", str(second)]
    else:
        command = ["check", str(first)]
    command += [part for word in sorted(contract.words) for part in ("--allow", word)]
    write_file(folder / "replay.sh", f"#!/bin/sh\n{shlex.join(['leeboard', *command])}\n")
    cited = [replace(finding, reproducer=str(folder)) for finding in findings]
    write_json(
        folder / "reproducer.json",
        {
            "format_version": FORMAT_VERSION,
            "pass": pass_spec,
            "allow": sorted(contract.words),
            "findings": [finding.to_json() for finding in cited],
        },
    )
    return cited
