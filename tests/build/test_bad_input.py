"""Bad input gets its cause and its remedy, status 2, and leaves nothing behind."""

import numpy as np
import onnx
import pytest

from tests.build.networks import QONNX, Net
from tests.build.support import DIGITS, build, built, leeboard


def refused(outcome, *words):
    assert outcome.status == 2, outcome
    assert "Traceback" not in outcome.err
    for word in words:
        assert word in outcome.err
    assert outcome.json["error"]


def perceptron(middle=lambda net, x: x):
    net = Net()
    x = net.quant(net.input((1, 4)), 4, 0.5)
    hidden = net.quant(middle(net, net.dense(x, 4)), 4, 0.5)
    return net, net.model(net.dense(hidden, 2))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (DIGITS.read_bytes()[:2000], "truncated"),
        (b"just some text, and no model\n" * 9, "not an ONNX model"),
        (np.random.default_rng(1).bytes(4096), "not an ONNX model"),
        (b"PK\x03\x04 a checkpoint", "zip archive"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS pointer"),
    ],
    ids=["empty", "truncated", "text", "random", "zip", "lfs"],
)
def test_files_that_are_no_model(content, cause, tmp_path):
    (tmp_path / "bad.onnx").write_bytes(content)
    refused(build(tmp_path / "bad.onnx", tmp_path), "bad.onnx", cause, "fix:")
    assert not (tmp_path / "out").exists()


def test_a_missing_file_and_a_folder(tmp_path):
    refused(build(tmp_path / "absent.onnx", tmp_path), "absent.onnx", "No such file")
    refused(build(tmp_path, tmp_path), "no model.onnx")


@pytest.mark.parametrize(("location", "cause"), [("gone.bin", "missing"), ("../w.bin", "leaves")])
def test_bad_external_data(location, cause, tmp_path):
    model = onnx.load(DIGITS)
    tensor = model.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = tensor.EXTERNAL
    tensor.external_data.add(key="location", value=location)
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    refused(build(tmp_path / "model.onnx", tmp_path), tensor.name, cause)


def test_a_float_model(tmp_path):
    net = Net()
    model = net.model(net.op("MatMul", net.input((1, 3)), np.full((3, 3), 0.3)))
    refused(build(model, tmp_path), "float model with no quantisers", "MatMul_n0")


@pytest.mark.parametrize(
    ("op_type", "domain", "cause"),
    [
        ("LogSoftmax", "", "hardware has no layer for LogSoftmax"),
        ("Sin", "", "hardware has no layer for Sin"),
        ("Mystery", "com.example", "unsupported op Mystery"),
    ],
)
def test_an_unsupported_op_in_mid_network(op_type, domain, cause, tmp_path):
    _, model = perceptron(lambda net, x: net.op(op_type, x, domain=domain))
    (name,) = [node.name for node in model.graph.node if node.op_type == op_type]
    refused(build(model, tmp_path), name, cause)


def test_a_quantiser_with_too_many_levels(tmp_path):
    net = Net()
    sums = net.dense(net.quant(net.input((1, 4)), 16, 0.5), 4)
    wide = net.quant(net.op("Tanh", sums), 16, 2.0**-12 * np.arange(1, 5))
    model = net.model(net.dense(wide, 2))
    refused(build(model, tmp_path), "Quant_n4 (Quant): it has", "max_multithreshold_bit_width")


@pytest.mark.parametrize("dim", [-3, 0, 2**40, "width"])
def test_impossible_input_sizes(dim, tmp_path):
    _, model = perceptron()
    last = model.graph.input[0].type.tensor_type.shape.dim[1]
    setattr(last, "dim_param" if isinstance(dim, str) else "dim_value", dim)
    refused(build(model, tmp_path), "input 'x0'")


def test_a_dynamic_batch_is_one_frame(tmp_path):
    _, model = perceptron()
    del model.graph.value_info[:]
    for port in (*model.graph.input, *model.graph.output):
        port.type.tensor_type.shape.dim[0].dim_param = "batch"
    assert built(model, tmp_path).json["status"] == "complete"


def test_a_cycle(tmp_path):
    _, model = perceptron()
    model.graph.node[0].input[0] = model.graph.output[0].name
    refused(build(model, tmp_path), "cycle")


def test_a_nan_scale(tmp_path):
    _, model = perceptron(lambda net, x: net.op("Quant", x, np.nan, 0, 4, domain=QONNX))
    refused(build(model, tmp_path), "not valid", "Quant_n3 is NaN")


def test_a_quantiser_of_a_billion_bits(tmp_path):
    net = Net()
    model = net.model(net.dense(net.quant(net.input((1, 4)), 1e9, 0.5), 4))
    refused(build(model, tmp_path), "Quant_n0 (Quant): its bit width", "from 1 to 32")


def test_an_unknown_datatype_or_opset(tmp_path):
    net, model = perceptron()
    model.opset_import[0].version = 3
    refused(build(model, tmp_path), "opset 3")
    model.opset_import[0].version = 2**40
    refused(build(model, tmp_path), "opset 1099511627776, which does not exist")
    net.annotations["x0"] = "INTEGER4"
    refused(build(net.model(model.graph.output[0].name), tmp_path), "INTEGER4")


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        ({"x": np.zeros((2, 1, 8, 9))}, "has shape [2, 1, 8, 9]"),
        ({"x": np.zeros((0, 1, 8, 8))}, "no samples"),
        ({"a": np.zeros(1), "b": np.zeros(1)}, "no array for input 'image'"),
        ({"x": np.full((1, 1, 8, 8), "a")}, "not numbers"),
    ],
)
def test_samples_that_do_not_fit(samples, cause, tmp_path):
    refused(build(DIGITS, tmp_path, samples=samples), cause)


def test_samples_outside_the_inputs_datatype(tmp_path):
    net = Net()
    model = net.model(net.dense(net.input((1, 3), "UINT4"), 2))
    refused(build(model, tmp_path, samples={"x": np.array([[1, 2, 16]])}), "16", "UINT4")


def test_a_missing_tool_that_was_asked_for(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CXX", raising=False)
    refused(build(DIGITS, tmp_path, "--verify", "rtlsim"), "verilator", "apt install")
    notes = built(DIGITS, tmp_path, "--verify", "available").findings("note")
    assert [each["message"].split()[0] for each in notes if "left out" in each["message"]] == [
        "cppsim",
        "rtlsim",
    ]


def test_bad_usage(tmp_path):
    assert leeboard("build", DIGITS).status == 2
    refused(build(DIGITS, tmp_path, "--target-fps", "-5"), "target_fps cannot be -5")
    assert "is a folder" in leeboard("opt", DIGITS, "-p", "tidy", "-o", ".").err
    refused(build(DIGITS, tmp_path, "--clock-ns", "1e-320"), "synth_clk_period_ns cannot be")
    refused(build(DIGITS, tmp_path, "--verify", "cpsim"), "did you mean 'cppsim'")
    refused(build(DIGITS, tmp_path, "--stop-step", "step_tidy"), "did you mean 'step_tidy_up'")


@pytest.mark.parametrize("external", [False, True])
def test_a_constant_with_too_few_bytes(external, tmp_path):
    model = onnx.load(DIGITS)
    tensor = model.graph.initializer.add(name="short", data_type=1, dims=[3], raw_data=bytes(8))
    if external:
        (tmp_path / "short.bin").write_bytes(bytes(8))
        onnx.external_data_helper.set_external_data(tensor, "short.bin")
        tensor.ClearField("raw_data")
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    checked = leeboard("check", tmp_path / "model.onnx", "--format", "json")
    refused(checked, "'short' is float32[3], which takes 12 bytes, and has 8")
