"""Saving the models around a faulty pass, with the command that shows the fault again."""

import json
import shlex
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import onnx

from leeboard.diagnostics.finding import Finding
from leeboard.graph.bridges import as_proto
from leeboard.graph.frozen import FrozenModel
from leeboard.invariants.contract import Contract
from leeboard.invariants.proof.verdict import WITNESS_FILES, Proof
from leeboard.support.files import KEPT, move_file, unused_path, write_file

FORMAT_VERSION = 1
FILES = ("before.onnx", "after.onnx", "replay.sh", "reproducer.json", *WITNESS_FILES)


def save_reproducer(
    folder: Path,
    findings: Iterable[Finding],
    before: FrozenModel | onnx.ModelProto,
    after: FrozenModel | onnx.ModelProto | None,
    contract: Contract,
    *,
    pass_spec: str | None = None,
    execute: bool = False,
    proof: Proof | None = None,
) -> list[Finding]:
    """Write `before.onnx` (the last good model) and `after.onnx`; return findings that cite them.

    A pass that crashed has no `after`, and is replayed by running `pass_spec` again. A different
    reproducer in `folder`, which someone may have edited or be reading, is moved to `kept/N`.
    The witness of a refuted `proof` is saved too.
    """
    first, second = folder / "before.onnx", folder / "after.onnx"
    files = {first.name: as_proto(before).SerializeToString()}
    if after is not None:
        files[second.name] = as_proto(after).SerializeToString()
        command = ["check", str(first), str(second), *["--execute"] * execute]
        if proof is not None:
            files |= proof.witness_files()
            command.append("--prove")
    elif pass_spec:
        command = ["opt", str(first), "-p", pass_spec, "-o", str(second)]
    else:
        command = ["check", str(first)]
    command += [part for word in sorted(contract.words) for part in ("--allow", word)]
    script = f"#!/bin/sh\n{shlex.join(['leeboard', *command])}\n"
    files["replay.sh"] = script.encode(errors="replace")
    cited = [replace(finding, reproducer=str(folder)) for finding in findings]
    record = {
        "format_version": FORMAT_VERSION,
        "pass": pass_spec,
        "allow": sorted(contract.words),
        "findings": [finding.to_json() for finding in cited],
    }
    files["reproducer.json"] = f"{json.dumps(record, indent=2)}\n".encode()
    earlier = [name for name in FILES if (folder / name).is_file()]
    if any((folder / name).read_bytes() != files.get(name) for name in earlier):
        kept = unused_path(folder / KEPT)
        for name in earlier:
            move_file(folder / name, kept / name)
    for name, content in files.items():
        write_file(folder / name, content)
    return cited
