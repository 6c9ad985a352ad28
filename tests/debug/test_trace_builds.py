import re
import shutil

import numpy as np
import pytest

from tests.build import networks
from tests.build.support import built, leeboard
from tests.debug.models import DIGITS, checkpoint, edit, trace

SOURCE = DIGITS / "model.onnx"


def flip_a_channel(weights):
    weights[..., 0] = np.clip(-weights[..., 0], weights.min(), weights.max())
    return weights


def favour_a_class(weights):
    weights[:, 0] = weights.max()
    return weights


@pytest.mark.parametrize("step", ["tidy_up", "streamline", "convert_to_hw", "set_fifo_depths"])
def test_the_source_agrees_with_each_checkpoint(digits, step):
    found = trace(SOURCE, checkpoint(digits, step), "--inputs", digits / "samples.npz")
    assert found["first_divergence"] is None
    assert {"conv0_act_out", "conv1_act_out", "label"} <= {t["tensor_a"] for t in found["tensors"]}


@pytest.mark.parametrize(
    ("step", "node", "slot", "change"),
    [
        ("streamline", "conv1_act", 1, lambda thresholds: thresholds + 9),
        ("streamline", "conv0", 1, flip_a_channel),
        ("set_fifo_depths", "MVAU_hls_1", 1, flip_a_channel),
        ("set_fifo_depths", "MVAU_hls_0", 2, lambda thresholds: thresholds + 3),
        ("set_fifo_depths", "MVAU_hls_2", 1, favour_a_class),
    ],
)
def test_a_corrupted_copy_stored_elsewhere(digits, tmp_path, step, node, slot, change):
    healthy = checkpoint(digits, step)
    broken = edit(healthy, tmp_path / "bad.onnx", node, slot, change)
    samples = "--inputs", digits / "samples.npz"
    found = trace(healthy, broken, *samples)
    assert [each["node"] for each in found["tensors"] if each["verdict"] == "fault"] == [node]
    first = trace(SOURCE, broken, *samples)["first_divergence"]
    assert node in (first["node"], *first["unmatched"])


def test_samples_may_be_the_accelerators_own(digits, tmp_path):
    np.save(tmp_path / "nhwc.npy", np.arange(64.0).reshape(1, 8, 8, 1) % 17)
    steps = (checkpoint(digits, step) for step in ("specialize_layers", "set_fifo_depths"))
    found = trace(*steps, "--inputs", tmp_path / "nhwc.npy")
    assert (found["samples"], found["first_divergence"]) == (1, None)


def test_a_trace_of_a_build_names_the_step_and_the_layer(digits, tmp_path):
    shutil.copytree(digits / "out", tmp_path / "out")
    path = checkpoint(tmp_path, "minimize_bit_width")
    edit(path, path, "MVAU_hls_1", 1, flip_a_channel)
    found = trace(tmp_path / "out", "--inputs", digits / "samples.npz")
    assert found["broken_rung"] == "step_minimize_bit_width"
    assert found["first_divergence"]["node"] == "MVAU_hls_1"
    chosen = trace(tmp_path / "out", "--rung", "reference", "--rung", "python")
    assert chosen["first_divergence"] is None


def test_a_trace_of_a_build_says_which_tools_are_missing(digits, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("LEEBOARD_CACHE", str(tmp_path))
    monkeypatch.delenv("CXX", raising=False)
    found = trace(digits / "out")
    assert [rung["name"] for rung in found["rungs"] if not rung["passed"]] == ["cppsim", "rtlsim"]
    assert (found["first_divergence"], found["notes"]) == (None, ["left out: cppsim, rtlsim"])


def test_an_unknown_rung_is_refused(digits):
    outcome = leeboard("trace", digits / "out", "--rung", "reference", "--rung", "rtlsym")
    assert (outcome.status, "did you mean 'rtlsim'" in outcome.err) == (2, True)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("family", [networks.chain, networks.residual])
def test_healthy_builds_of_inexact_networks_name_no_layer(tmp_path, family, seed):
    net, model = family(seed, exact=False)
    samples = net.samples(3)
    built(
        model,
        tmp_path,
        "--verify",
        "none",
        "--stop-step",
        "step_specialize_layers",
        samples=samples,
    )
    for step in ("streamline", "specialize_layers"):
        sides = tmp_path / "model.onnx", checkpoint(tmp_path, step)
        assert trace(*sides, "--inputs", tmp_path / "samples.npz")["first_divergence"] is None


@pytest.mark.needs("verilator")
def test_a_fault_in_one_layers_verilog_is_traced_to_it_and_to_rtlsim(tmp_path):
    net, model = networks.chain(2)
    samples = net.samples(2)
    built(model, tmp_path, "--verify", "none", "--target-fps", "200000", samples=samples)
    layer = tmp_path / "out" / "rtl" / "MVAU_hls_0.v"
    text, edits = re.subn(r"\.in_data\(in0_data\)", ".in_data(~in0_data)", layer.read_text())
    layer.write_text(text)
    found = trace(tmp_path / "out", "--inputs", tmp_path / "samples.npz")
    assert (edits, found["broken_rung"]) == (1, "rtlsim")
    assert [t["node"] for t in found["tensors"] if t["verdict"] == "fault"] == [layer.stem]
