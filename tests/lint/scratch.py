"""A scratch repository, passes to put in it, and the command line."""

import json
import os
import subprocess
import textwrap

import onnx
from click.testing import CliRunner

from leeboard.cli.main import cli
from leeboard.invariants.examples import parse_model

RIGHT_TYPE, FLOAT = "output.type.tensor_type.elem_type", "TensorProto.FLOAT"

# A FIFO pass as a FINN user would write it.
FIFO = f"""\
from onnx import TensorProto, helper


def insert_fifo(model):
    graph = model.graph
    output, last = graph.output[0], graph.node[-1]
    if not last.op_type.startswith("LabelSelect") or last.output[0] != output.name:
        return model
    if any(output.name in node.input for node in graph.node):
        return model
    shape = [dim.dim_value for dim in output.type.tensor_type.shape.dim]
    inner = helper.make_tensor_value_info(
        output.name + "_inner",
        {RIGHT_TYPE},
        shape,
    )
    graph.value_info.append(inner)
    last.output[0] = inner.name
    fifo = helper.make_node(
        "StreamingFIFO",
        [inner.name],
        [output.name],
        name="output_fifo",
        domain="finn.custom_op.fpgadataflow",
        backend="fpgadataflow",
        depth=2,
        folded_shape=[*shape, 1],
        normal_shape=shape,
        dataType=helper.get_node_attr_value(last, "outputDataType"),
    )
    graph.node.append(fifo)
    return model
"""
FLOAT_FIFO = FIFO.replace(RIGHT_TYPE, FLOAT)
FLOAT_LINE = FLOAT_FIFO.splitlines().index(f"        {FLOAT},") + 1

# A sound pass, with room for a slip where it finds a Relu.
RELU = """\
import ctypes, os, subprocess, sys, time


def rename_relus(model):
    for node in model.graph.node:
        if node.op_type == "Relu" and not node.name.endswith("_seen"):
            {slip}
            node.name += "_seen"
    return model
"""
SOUND = RELU.format(slip="pass")
CHAIN = """
    g (float[2] x) => (float[2] y) <float[2] a, float[2] b>
    { [n0] a = Neg(x) [n1] b = Relu(a) [n2] y = Abs(b) }"""


class Scratch:
    def __init__(self, root):
        self.root = root
        self.git("init", "-q", "-b", "main")

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
        command = ["git", *identity, *arguments]
        return subprocess.check_output(command, cwd=self.root, env=environment, text=True).strip()

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(textwrap.dedent(text))

    def commit(self, files):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Change")
        return self.git("rev-parse", "HEAD")

    def state(self):
        """Every file, git's own included."""
        return {path: path.read_bytes() for path in self.root.rglob("*") if path.is_file()}

    def only(self, text=CHAIN):
        """The options with which lint runs on one model alone."""
        onnx.save(parse_model(text), self.root.parent / "given.onnx")
        return "--examples", 0, "--models", self.root.parent / "given.onnx"


def listing(*entries):
    return {"pyproject.toml": f"[tool.leeboard]\npasses = {json.dumps(entries)}\n"}


def run(*arguments):
    result = CliRunner().invoke(
        cli, list(map(str, arguments)), standalone_mode=False, catch_exceptions=False
    )
    return result.return_value, result.stdout


def document(*arguments):
    status, output = run(*arguments, "--format", "json")
    return status, json.loads(output)


def found(report, severity="error"):
    return [(f["rule"], f["source"]) for f in report["findings"] if f["severity"] == severity]


def passes_run(report):
    return [entry["pass"] for entry in report["passes"]]
