"""The corpus's networks of today's kinds, with the default flow and on every back end."""

import numpy as np
import onnxruntime
import pytest

from tests.build.support import built, host_products, run, slow

SMALL = "act_16bit conv_transpose hgq_jet jet_w8a16 lstm_unrolled mlp_mixer pixel_shuffle tcn_pad"
LARGER = """
    attention cnn_w4a4 cnn_w8a8 deepsets_mean espcn jet_w6a6 jet_w6a6_pruned90 mbv2_w8a8
    mbv3_hardswish ort_qdq_int8 ort_qoperator se_relu shufflenet tcn_chomp transformer
    unet_bilinear unet_convtranspose unet_nearest vgg10_radioml yolov8_relu yolov8_silu
"""
NAMES = (SMALL + LARGER).split()


def unsaturated(model, x):
    """The corpus's `y` is from an x86 without VNNI, where onnxruntime saturates these sums."""
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(model, options)
    name = session.get_inputs()[0].name
    return np.concatenate([session.run(None, {name: row[np.newaxis]})[0] for row in x])


def checked_build(name, corpus, folder, *flags):
    """The outcome, and the Python back end's outputs, which are `y` unless a tie was counted."""
    samples = np.load(corpus / "networks" / f"{name}.npz")
    model = corpus / "networks" / f"{name}.onnx"
    outcome = built(model, folder, *flags, samples={"x": samples["x"]})
    assert host_products(folder) == []
    assert "DepthToSpace" not in [node["op"] for node in outcome.json["host_nodes"]]
    assert outcome.json["proof"]["verdict"] == "proved"
    outputs, _ = run(folder)
    if "rounding-ties" not in [each["rule"] for each in outcome.findings("note")]:
        expected = (
            unsaturated(model, samples["x"]) if "qoperator" in name else samples["y"]
        ).ravel()
        np.testing.assert_allclose(outputs[0].ravel(), expected, 0, 2e-6 * np.abs(expected).max())
    return outcome, outputs


def test_every_network_is_listed(corpus):
    assert sorted(NAMES) == sorted(path.stem for path in corpus.glob("networks/*.onnx"))


@pytest.mark.parametrize("name", [*SMALL.split(), *map(slow, LARGER.split())])
def test_it_builds_by_default(name, corpus, tmp_path):
    checked_build(name, corpus, tmp_path)


@pytest.mark.slow
@pytest.mark.needs("g++", "verilator")
@pytest.mark.parametrize("name", NAMES)
def test_all_back_ends_agree_at_the_promised_rate(name, corpus, tmp_path):
    outcome, outputs = checked_build(name, corpus, tmp_path, "--target-fps", 2000)
    for backend in ("cppsim", "rtlsim --stalls 1", "rtlsim"):
        actual, ran = run(tmp_path, "--backend", *backend.split())
        np.testing.assert_equal(actual, outputs)
    assert ran["cycles_per_frame"] == outcome.json["cycles_per_frame"]
