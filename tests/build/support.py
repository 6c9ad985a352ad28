"""Running builds from tests: in this process, or through the command line."""

import contextlib
import io
import json
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import pytest

from leeboard.cli.main import main

DIGITS = Path("examples/digits/model.onnx")
PRODUCTS = ("Conv", "ConvTranspose", "MatMul", "Gemm")
QUICK = ("--verify", "none")


def slow(*values):
    """A case of a parametrised test that the fast suite leaves out."""
    return pytest.param(*values, marks=pytest.mark.slow)


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def findings(self, *severities):
        return [each for each in self.json["findings"] if each["severity"] in severities]


def leeboard(*arguments):
    """The command line, without the seconds that a new interpreter would take."""
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["leeboard", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as ended:
            return Outcome(ended.code, out.getvalue(), err.getvalue())


def build(model, folder, *flags, samples=None):
    """Build a path or a ModelProto in `folder`/out, and return the outcome in JSON."""
    if isinstance(model, onnx.ModelProto):
        onnx.save(model, folder / "model.onnx")
        model = folder / "model.onnx"
    if samples is not None:
        np.savez(folder / "samples.npz", **samples)
        flags = (*flags, "--inputs", folder / "samples.npz")
    return leeboard("build", model, "-o", folder / "out", "--format", "json", *flags)


def built(model, folder, *flags, samples=None):
    """As `build`, for a build that must give neither an error nor a warning."""
    outcome = build(model, folder, *flags, samples=samples)
    assert (outcome.status, outcome.findings("error", "warning")) == (0, []), outcome.err
    return outcome


def run(folder, *flags, inputs=None):
    """The outputs of the build in `folder`/out, in order, and the JSON document."""
    inputs, result = inputs or folder / "samples.npz", folder / "result.npz"
    outcome = leeboard(
        "run", folder / "out", "--inputs", inputs, "-o", result, "--format", "json", *flags
    )
    assert outcome.status == 0, outcome
    with np.load(result) as arrays:
        return [arrays[name] for name in arrays.files], outcome.json


def op_types(folder, name):
    graph = onnx.load(folder / "out" / "intermediate_models" / f"{name}.onnx").graph
    return [node.op_type for node in graph.node]


def host_products(folder):
    return [op for op in op_types(folder, "dataflow_parent") if op in PRODUCTS]


def products(folder):
    """Every file that should not depend on when or where the build ran."""
    out = folder / "out"
    paths = [path for sub in ("hls", "rtl", "report") for path in (out / sub).rglob("*")]
    return {str(path.relative_to(out)): path.read_bytes() for path in paths if path.is_file()}


def with_module(folder, name, code, config):
    (folder / f"{name}.py").write_text(textwrap.dedent(code))
    (folder / "build.json").write_text(json.dumps(config))
    return "--config", folder / "build.json"
