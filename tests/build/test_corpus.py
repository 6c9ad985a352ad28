"""Real exports, built with the default flow and with FINN's own files."""

import json
from importlib.resources import files

import numpy as np
import onnx
import pytest

from tests.build.support import build, built, host_products, op_types, run

SMALL = ["tfc_w1a1", "tfc_w1a2", "tfc_w2a2", "kws_w3a3", "unsw_w2a2", "jet_tagging"]
LARGE = ["cnv_w1a1", "cnv_w2a2", "resnet8_w4a4"]


def build_model(corpus, name, folder, *flags):
    samples = corpus / "models" / f"{name}.npz"
    return built(corpus / "models" / f"{name}.onnx", folder, "--inputs", samples, *flags), samples


def assert_equal_on(backends, folder, samples):
    (python,), _ = run(folder, inputs=samples)
    for backend in backends:
        (simulated,), facts = run(folder, "--backend", *backend.split(), inputs=samples)
        assert simulated.dtype == python.dtype
        np.testing.assert_array_equal(simulated, python)
        if backend == "rtlsim":
            sizing = json.loads((folder / "out/report/fifo_sizing.json").read_text())
            assert facts["cycles_per_frame"] == sizing["cycles_per_frame"]
    return python


@pytest.mark.needs("g++")
@pytest.mark.parametrize("name", SMALL + LARGE)
def test_default_flow(corpus, name, tmp_path):
    outcome, samples = build_model(corpus, name, tmp_path)
    assert outcome.json["cycles_per_frame"] <= 100_000
    assert host_products(tmp_path) == (["MatMul"] if name == "jet_tagging" else [])
    outputs, expected = assert_equal_on(["cppsim"], tmp_path, samples), np.load(samples)["y"]
    # Only the host's last float scale may round otherwise.
    np.testing.assert_allclose(outputs, expected, rtol=0, atol=1e-6 * np.abs(expected).max())


@pytest.mark.slow
@pytest.mark.needs("verilator")
@pytest.mark.parametrize("name", SMALL + LARGE)
def test_verilog_agrees_with_and_without_stalls(corpus, name, tmp_path):
    _, samples = build_model(corpus, name, tmp_path, "--verify", "none")
    np.savez(tmp_path / "few.npz", x=np.load(samples)["x"][:3])
    assert_equal_on(["rtlsim", "rtlsim --stalls 3"], tmp_path, tmp_path / "few.npz")


def test_a_float_input_stays_on_the_host_until_it_is_declared(corpus, tmp_path):
    outcome, _ = build_model(corpus, "jet_tagging", tmp_path)
    (note,) = [each for each in outcome.findings("note") if each["rule"] == "stays-on-host"]
    assert note["node"] == "MatMul_0"
    assert "float input" in note["why"]
    assert "--input-datatype" in note["fix"]
    flags = ("--input-datatype", "INT10", "--input-scale", 2**-7)
    _, samples = build_model(corpus, "jet_tagging", tmp_path, *flags)
    assert host_products(tmp_path) == []
    (outputs,), _ = run(tmp_path, inputs=samples)
    np.testing.assert_array_equal(outputs.argmax(1), np.load(samples)["y"].argmax(1))


def test_topk_gives_int64_labels(corpus, tmp_path):
    _, samples = build_model(corpus, "tfc_w1a1", tmp_path, "--topk", 2)
    assert "LabelSelect_hls" in op_types(tmp_path, "step_hw_codegen")
    (labels,), _ = run(tmp_path, inputs=samples)
    assert labels.dtype == np.int64
    expected = np.argsort(-np.load(samples)["y"], axis=1, kind="stable")[:, :2]
    np.testing.assert_array_equal(labels, expected)


def test_a_top_k_that_qonnx_inserted_into_an_old_opset(corpus, tmp_path):
    from qonnx.core.modelwrapper import ModelWrapper
    from qonnx.transformation.insert_topk import InsertTopK

    model = ModelWrapper(str(corpus / "models/tfc_w2a2.onnx")).transform(InsertTopK(k=1)).model
    samples = corpus / "models/tfc_w2a2.npz"
    built(model, tmp_path, "--inputs", samples)
    (labels,), _ = run(tmp_path, inputs=samples)
    np.testing.assert_array_equal(labels.ravel(), np.load(samples)["y"].argmax(1))


def test_a_model_that_finn_has_imported(corpus, tmp_path):
    model = corpus / "finn/builds/tfc_w2a2/intermediate_models/step_qonnx_to_finn.onnx"
    samples = corpus / "models/tfc_w2a2.npz"
    built(model, tmp_path, "--inputs", samples)
    (labels,), _ = run(tmp_path, inputs=samples)
    np.testing.assert_array_equal(labels.ravel(), np.load(samples)["y"].argmax(1))


FOLDED = [
    ("tfc_w2a2", "bnn-pynq/tfc-w2a2", 70),
    ("kws_w3a3", "kws/kws", 490 * 1.02),
    ("cnv_w1a1", "bnn-pynq/cnv-w1a1", 32_768 * 1.02),
    ("cnv_w2a2", "bnn-pynq/cnv-w2a2", 115_200 * 1.02),
]


@pytest.mark.slow
@pytest.mark.needs("verilator")
@pytest.mark.parametrize(("name", "folding", "most"), FOLDED)
def test_measured_rate_under_finns_folding(corpus, name, folding, most, tmp_path):
    folding = corpus / "finn" / "folding" / f"{folding}_folding_config.json"
    flags = ("--folding", folding, "--topk", 1, "--verify", "rtlsim")
    outcome = build(corpus / "models" / f"{name}.onnx", tmp_path, *flags)
    assert (outcome.status, outcome.findings("error")) == (0, [])
    measured = json.loads((tmp_path / "out/report/rtlsim_performance.json").read_text())
    assert measured["cycles_per_frame"] <= most


def assert_example_project(corpus, folder, *flags):
    project = corpus / "finn" / "example_project"
    outcome = build(project, folder, *flags)
    assert (outcome.status, outcome.findings("error")) == (0, [])
    warnings = " ".join(f"{each['message']} {each['fix']}" for each in outcome.findings("warning"))
    for named in ("MVA_hls_3", "MVAU_hls_3", "bitfile", "pynq_driver", "deployment_package"):
        assert named in warnings
    (labels,), _ = run(folder, inputs=project / "input.npy")
    np.testing.assert_array_equal(labels.ravel(), np.load(project / "expected_output.npy"))
    return outcome


def test_finns_example_project(corpus, tmp_path):
    outcome = assert_example_project(
        corpus, tmp_path, "--verify", "python", "--stop-step", "step_create_stitched_ip"
    )
    assert "initial_python" in outcome.json["verified"]


@pytest.mark.slow
@pytest.mark.needs("g++", "verilator", "yosys")
def test_finns_example_project_with_all_that_it_asks_for(corpus, tmp_path):
    verified = assert_example_project(corpus, tmp_path).json["verified"]
    assert {"folded_hls_cppsim", "node_by_node_rtlsim", "stitched_ip_rtlsim"} <= set(verified)
    synthesised = json.loads((tmp_path / "out/report/ooc_synth_resources.json").read_text())
    assert synthesised["total"]["LUT"] > 0


@pytest.mark.slow
@pytest.mark.needs("g++", "verilator")
@pytest.mark.parametrize(("kind", "on_host"), [("subpixel", ["Conv"]), ("nn_resize", [])])
def test_espcn(kind, on_host, tmp_path):
    model = onnx.load(files("qonnx") / f"data/onnx/bsd300x3-espcn/{kind}/quant_model.onnx")
    image = np.random.default_rng(0).random((1, 3, 128, 128), np.float32)
    built(model, tmp_path, samples={"x": image})
    assert host_products(tmp_path) == on_host
    assert_equal_on(["cppsim", "rtlsim", "rtlsim --stalls 1"], tmp_path, tmp_path / "samples.npz")


def mobilenet_flags(corpus):
    return "--folding", corpus / "finn/folding/mobilenet-v1/ZCU104_folding_config.json"


@pytest.mark.slow
@pytest.mark.needs("g++", "verilator")
def test_mobilenet_down_to_verilog(corpus, tmp_path):
    model, data = (
        corpus / "models/mobilenet_v1_w4a4.onnx",
        np.load(corpus / "models/mobilenet_v1_w4a4.npz"),
    )
    flags = (*mobilenet_flags(corpus), "--verify", "cppsim,rtlsim")
    outcome = build(model, tmp_path, *flags, samples={"x": data["x"]})
    assert (outcome.status, outcome.findings("error")) == (0, [])
    assert {"folded_hls_cppsim", "stitched_ip_rtlsim"} <= set(outcome.json["verified"])
    assert host_products(tmp_path) == []
    sizing = json.loads((tmp_path / "out/report/fifo_sizing.json").read_text())
    assert outcome.json["cycles_per_frame"] == sizing["cycles_per_frame"] <= 394_272 * 1.02
    np.savez(tmp_path / "two.npz", x=data["x"][:2])
    labels = assert_equal_on(["rtlsim --stalls 1"], tmp_path, tmp_path / "two.npz")
    assert labels.dtype == np.int64
    np.testing.assert_array_equal(labels, data["y"][:2])


@pytest.mark.slow
def test_mobilenet_stops_at_the_faulty_fifo_pass(corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("LEEBOARD_CACHE", str(tmp_path / "cache"))
    flags = ("--config", "examples/founding_bug/leeboard.toml", "--verify", "rtlsim")
    outcome = build(
        corpus / "models/mobilenet_v1_w4a4.onnx", tmp_path, *mobilenet_flags(corpus), *flags
    )
    (error,) = outcome.findings("error")
    assert (error["step"], error["after"]) == ("step_set_fifo_depths", "float32")
    assert not (tmp_path / "cache" / "rtlsim").exists()
