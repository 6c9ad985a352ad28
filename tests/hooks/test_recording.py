import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from click.testing import CliRunner
from qonnx.core.datatype import DataType
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx
from qonnx.transformation.base import Transformation
from qonnx.transformation.general import (
    ConvertSubToAdd,
    GiveReadableTensorNames,
    GiveUniqueNodeNames,
)
from qonnx.transformation.infer_shapes import InferShapes
from qonnx.transformation.lower_convs_to_matmul import LowerConvsToMatMul

from leeboard import guard
from leeboard.cli.main import cli
from leeboard.hooks.recording import folder, recorder
from leeboard.hooks.recording.folder import Recording
from leeboard.hooks.recording.recorder import Recorder
from leeboard.support.errors import LeeboardError

ROOT = Path(__file__).parents[2]


def chain(*ops, shape=(1, 48, 20, 30), constant=-2.0):
    """One op after the other. Sub and Mul have a constant for each channel, and Conv weights."""
    channels, nodes, constants = shape[1], [], {}
    for n, op in enumerate(ops):
        if op in ("Sub", "Mul"):
            constants[f"c{n}"] = np.full((1, channels, 1, 1), constant, np.float32)
        if op == "Conv":
            constants[f"c{n}"] = np.ones((channels, channels, 3, 3), np.float32)
        window = {"kernel_shape": [3, 3], "pads": [1] * 4, "strides": [1, 1], "group": 1}
        inputs = [f"t{n}", *([f"c{n}"] if f"c{n}" in constants else [])]
        attrs = window if op == "Conv" else {}
        nodes.append(onnx.helper.make_node(op, inputs, [f"t{n + 1}"], f"n{n}", **attrs))
    ends = [onnx.helper.make_tensor_value_info(f"t{n}", 1, shape) for n in (0, len(ops))]
    tensors = [onnx.numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph = onnx.helper.make_graph(nodes, "g", ends[:1], ends[1:], tensors)
    opsets = [onnx.helper.make_opsetid("", 13)]
    proto = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8)
    return ModelWrapper(onnx.shape_inference.infer_shapes(proto))


def ops_of(file):
    return [node.op_type for node in onnx.load(file).graph.node]


@pytest.fixture
def recording(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "_ALLOWANCE", 60.0)
    monkeypatch.setattr(recorder, "_SHRINK_SECONDS", 4.0)
    made = Recording.at(tmp_path / "graphs")
    started = Recorder(made)
    started.start()
    yield made
    started.stop()


def test_a_change_is_cut_out_with_its_neighbours_and_shrunk(recording):
    model = chain("Abs", "Neg", "Relu", "Conv", "Sigmoid", "Tanh", "Exp")
    model.set_tensor_datatype("t3", DataType["UINT4"])
    model.set_tensor_layout("t3", list("NCHW"))
    model.transform(LowerConvsToMatMul())
    (file,) = recording.files("LowerConvsToMatMul")
    onnx.checker.check_model(file, full_check=True)
    assert ops_of(file) == ["Relu", "Conv", "Sigmoid"]
    small = ModelWrapper(str(file))
    assert small.get_tensor_datatype("t3") == DataType["UINT4"]
    assert small.get_tensor_layout("t3") == list("NCHW")
    shape = small.get_tensor_shape("t3")
    assert len(set(shape)) == 4
    assert max(shape) <= 12
    assert execute_onnx(small, {"t2": np.ones(shape, np.float32)})["t5"].shape == tuple(shape)
    assert small.transform(LowerConvsToMatMul()).get_nodes_by_op_type("MatMul")


class MarkFarFromAbs(Transformation):
    """Changes a Relu only if there is an Abs, and only on 48 channels."""

    def apply(self, model):
        if model.get_nodes_by_op_type("Abs"):
            for node in model.get_nodes_by_op_type("Relu"):
                if model.get_tensor_shape(node.input[0])[1] == 48:
                    node.op_type = "Softplus"
        return model, False


def test_the_context_and_the_sizes_that_it_needs_to_fire_stay(recording):
    chain("Cos", "Sin", "Abs", "Neg", "Exp", "Tanh", "Relu").transform(MarkFarFromAbs())
    (file,) = recording.files("MarkFarFromAbs")
    assert ops_of(file) == ["Abs", "Neg", "Exp", "Tanh", "Relu"]
    _, channels, *image = ModelWrapper(str(file)).get_tensor_shape("t6")
    assert channels == 48
    assert max(image) <= 12


def test_other_sizes_and_names_are_duplicates_and_another_sign_is_not(recording):
    for size in (20, 21, 22):
        chain("Relu", "Sub", shape=(1, 16, size, size)).transform(ConvertSubToAdd())
    assert len(recording.files()) == 1
    chain("Relu", "Sub", constant=2.0).transform(ConvertSubToAdd())
    assert len(recording.files()) == 2


class Tidy(Transformation):
    def apply(self, model):
        return model.transform(ConvertSubToAdd()).transform(InferShapes()), False


def test_inner_transformations_are_recorded_and_inference_alone_is_no_firing(recording):
    bare = chain("Relu", "Abs")
    del bare.graph.value_info[:]
    bare.transform(Tidy())
    assert {file.parent.name for file in recording.files()} == {"InferShapes"}
    with guard():
        chain("Sub").transform(Tidy())
    assert {f.parent.name for f in recording.files()} == {"InferShapes", "Tidy", "ConvertSubToAdd"}


@pytest.mark.parametrize(("limit", "value"), [("MOST_FILES", 2), ("MOST_PASS_BYTES", 700)])
def test_a_recording_is_bounded(recording, monkeypatch, limit, value):
    monkeypatch.setattr(folder, limit, value)
    for op in ("Relu", "Abs", "Neg", "Exp", "Tanh"):
        chain(op, "Sub").transform(ConvertSubToAdd())
    sizes = [file.stat().st_size for file in recording.files()]
    assert 0 < (len(sizes) if limit == "MOST_FILES" else sum(sizes)) <= value
    assert len(sizes) < 5


def test_renaming_is_not_recorded(recording):
    chain("Relu", "Sub").transform(GiveUniqueNodeNames()).transform(GiveReadableTensorNames())
    assert recording.files() == []


class Eventful(ConvertSubToAdd):
    """Counts its runs and draws a random number; then does `effect`."""

    runs = 0

    def __init__(self, effect):
        self.effect = effect

    def apply(self, model):
        Eventful.runs += 1
        random.random()
        self.effect()
        return super().apply(model)


@pytest.mark.parametrize("effect", ["none", "write", "die"])
def test_the_flow_does_not_notice(recording, tmp_path, monkeypatch, effect):
    log, flow = tmp_path / "log", os.getpid()

    def write():
        with log.open("a") as file:
            file.write("x")

    effects = {"none": int, "write": write, "die": lambda: os.getpid() == flow or os._exit(3)}
    monkeypatch.setattr(Eventful, "runs", 0)
    random.seed(1)
    result = chain("Sub").transform(Eventful(effects[effect]))
    assert [node.op_type for node in result.graph.node] == ["Add"]
    assert Eventful.runs == 1
    expected = random.Random(1)
    expected.random()
    assert random.getstate() == expected.getstate()
    assert len(recording.files()) == (effect == "none")
    assert effect != "write" or log.read_text() == "x"


def test_a_failure_of_the_recorder_is_told_and_the_flow_goes_on(recording, capfd):
    (recording.root / "ConvertSubToAdd").write_text("in the way")
    assert chain("Sub").transform(ConvertSubToAdd()).graph.node[0].op_type == "Add"
    assert "ConvertSubToAdd was not recorded" in capfd.readouterr().err


TESTS = """
import pytest
from tests.hooks.test_recording import ConvertSubToAdd, chain

@pytest.mark.parametrize("size", [20, 21])
@pytest.mark.parametrize("op", ["Relu", "Abs"])
def test_it(op, size):
    chain(op, "Sub", shape=(1, 16, size, size)).transform(ConvertSubToAdd())
"""


@pytest.mark.parametrize("workers", [0, pytest.param(2, marks=pytest.mark.slow)])
def test_pytest_records(tmp_path, workers):
    (tmp_path / "test_project.py").write_text(TESTS)
    command = [sys.executable, "-m", "pytest", "--leeboard-record", "graphs"]
    command += ["-n", str(workers)] if workers else []
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    output = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert "2 recorded graph(s) of 1 transformation(s)" in output
    files = [file for file in (tmp_path / "graphs").rglob("*") if file.is_file()]
    assert sorted(map(ops_of, files)) == [["Abs", "Sub"], ["Relu", "Sub"]]


FLOW = """
import multiprocessing
from tests.hooks.test_recording import ConvertSubToAdd, chain

def work(op):
    chain(op, "Sub").transform(ConvertSubToAdd())

with multiprocessing.get_context("fork").Pool(2) as pool:
    pool.map(work, ["Relu", "Relu", "Abs", "Abs"], 1)
"""


def test_watch_records_every_process_and_the_lint_takes_the_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    watched = CliRunner().invoke(cli, ["watch", "--record", "g", "--", sys.executable, "-c", FLOW])
    assert watched.exit_code == 0, watched.output
    assert len(list(tmp_path.glob("g/ConvertSubToAdd/*.onnx"))) == 2
    spec = "qonnx.transformation.general:ConvertSubToAdd"
    linted = CliRunner().invoke(cli, ["lint", spec, "--models", "g", "--examples", "0"])
    assert linted.exit_code == 0, linted.output
    assert "2 of 2" in linted.output


def test_a_folder_that_cannot_be_made_is_refused_before_the_command_runs(tmp_path):
    (tmp_path / "file").touch()
    command = ["watch", "--record", str(tmp_path / "file"), "--", "touch", str(tmp_path / "ran")]
    with pytest.raises(LeeboardError, match="cannot record into"):
        CliRunner().invoke(cli, command, catch_exceptions=False)
    assert not (tmp_path / "ran").exists()
