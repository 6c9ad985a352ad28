"""A whole window a cycle, and several taps a cycle in the depthwise unit."""

import json

import numpy as np
import pytest

from tests.build.support import QUICK, built, run
from tests.build.test_generated import assert_matches_qonnx
from tests.build.test_moving import image, layers

WINDOW = "ConvolutionInputGenerator"


def separable(seed):
    """A 3 x 3 depthwise Conv of 4 channels on 6 x 6 pixels, which are 8 x 8 when padded."""
    net, x = image(seed, 4, 6, 6)
    x = net.op("Conv", x, net.weights((4, 1, 3, 3), 0), group=4, pads=[1] * 4)
    return net, net.model(net.quant(x, 4, 1.0))


@pytest.mark.parametrize(("cycles", "parallel"), [(64, True), (200, True), (324, False)])
def test_windows_are_parallel_only_where_the_rate_needs_it(cycles, parallel, tmp_path):
    outcome = built(separable(0)[1], tmp_path, "--target-fps", int(1e8 / cycles), *QUICK)
    assert outcome.json["cycles_per_frame"] <= cycles
    assert any(layer.op.parallel_window for layer in layers(tmp_path, WINDOW)) == parallel
    (tmp_path / "again").mkdir()
    chosen = tmp_path / "out" / "final_hw_config.json"
    built(tmp_path / "model.onnx", tmp_path / "again", "--folding", chosen, *QUICK)
    assert (tmp_path / "again" / "out" / chosen.name).read_text() == chosen.read_text()


@pytest.mark.needs("g++", "verilator")
@pytest.mark.parametrize(("pe", "simd"), [(2, 3), pytest.param(1, 9, marks=pytest.mark.slow)])
def test_a_files_simd_in_the_depthwise_unit(pe, simd, tmp_path):
    (tmp_path / "folding.json").write_text(json.dumps({"VVAU_hls_0": {"PE": pe, "SIMD": simd}}))
    flags = "--folding", tmp_path / "folding.json"
    assert_matches_qonnx(*separable(1), tmp_path, ("cppsim", "rtlsim --stalls 1"), flags)
    assert [(layer.op.pe, layer.op.simd) for layer in layers(tmp_path, "VVAU")] == [(pe, simd)]
    cycles = 4 // pe * max(64, 36 * 9 // simd)
    assert run(tmp_path, "--backend", "rtlsim")[1]["cycles_per_frame"] == cycles


@pytest.mark.parametrize(
    ("name", "flags", "cycles"),
    [
        ("cnn_w4a4", ["--target-fps", 308_000], 324),
        ("vgg10_radioml", ["--target-fps", 230_000, "--clock-ns", 4, "--board", "ZCU104"], 1086),
    ],
)
def test_exported_networks_reach_finns_rates(name, flags, cycles, corpus, tmp_path):
    samples = {"x": np.load(corpus / "networks" / f"{name}.npz")["x"]}
    outcome = built(corpus / "networks" / f"{name}.onnx", tmp_path, *flags, samples=samples)
    assert outcome.json["cycles_per_frame"] <= cycles
