"""The depth of the pipelines follows the clock, and the proof of the FIFO depths follows that."""

import json
from pathlib import Path

import numpy as np
import pytest

import leeboard
from leeboard.build_steps.verify.memories import RtlMemories
from leeboard.hardware.layers import spec_of
from leeboard.hardware.parts.pipelining import pipelining_for
from leeboard.support.errors import LeeboardError
from tests.fifo.networks import edited, random_network
from tests.fifo.test_against_verilator import assert_exact_and_minimal
from tests.folding.corpus import design_after
from tests.layers import KINDS, design_of, make_layer, random_layer, target
from tests.rtl.support import write_design

DIGITS = Path(__file__).parents[2] / "examples/digits"


def build(folder, clock_ns, **settings):
    settings = {"verify": ["none"], "check_passes": False} | settings
    built = leeboard.build(DIGITS / "model.onnx", folder, synth_clk_period_ns=clock_ns, **settings)
    return built, design_after(folder, "step_create_stitched_ip")


def latency(layer):
    return max(wait.delay for wait in spec_of(layer).schedule().waits if wait.track == 1)


def test_a_faster_clock_is_never_shallower():
    depths = [pipelining_for(period) for period in (1000, 40, 39.9, 20, 19.9, 10, 1)]
    assert [depth.word for depth in depths] == [*["shallow"] * 2, *["standard"] * 2, *["deep"] * 3]


def test_latency_grows_with_the_clock_and_the_rate_in_cycles_stays(tmp_path):
    folding = tmp_path / "10/final_hw_config.json"
    builds = [build(tmp_path / "10", 10, target_fps=500_000)]
    builds += [build(tmp_path / str(n), n, folding_config_file=folding) for n in (20, 40)]
    for (_, design), word in zip(builds, ("deep", "standard", "shallow")):
        assert design.plumbing and {layer.op.pipelining for layer in design.layers} == {word}
    deep, standard, shallow = (built for built, _ in builds)
    assert deep.latency_cycles > standard.latency_cycles > shallow.latency_cycles
    assert deep.cycles_per_frame == standard.cycles_per_frame == shallow.cycles_per_frame


def test_a_folding_file_overrides_the_clock_and_is_written_back(tmp_path):
    folding = tmp_path / "folding.json"
    folding.write_text(json.dumps({"MVAU_hls_1": {"pipelining": "shallow"}}))
    _, design = build(tmp_path / "out", 10, folding_config_file=folding)
    written = json.loads((tmp_path / "out/final_hw_config.json").read_text())
    (name,) = (layer.name for layer in design.layers[:-1] if layer.op.pipelining == "shallow"
               and not layer.is_plumbing)  # fmt: skip
    assert [key for key, entry in written.items() if "pipelining" in entry] == [name]
    folding.write_text(json.dumps({"Defaults": {"pipelining": "deeper"}}))
    with pytest.raises(LeeboardError, match="did you mean 'deep'"):
        build(tmp_path / "out", 10, folding_config_file=folding)


@pytest.mark.needs("verilator")
@pytest.mark.slow
@pytest.mark.parametrize("board", ["Pynq-Z1", "ULX3S-45F"])
@pytest.mark.parametrize("clock_ns", [5, 20, 40])
def test_verilator_confirms_the_proof_at_each_depth(clock_ns, board, tmp_path):
    folding = tmp_path / "folding.json"
    folding.write_text(json.dumps({"Defaults": {"resType": "dsp"}, "MVAU_1": {"PE": 4, "SIMD": 4}}))
    settings = {"board": board, "folding_config_file": folding, "check_passes": True}
    built, design = build(
        tmp_path / "out", clock_ns, verify=["rtlsim"], generate_outputs=["rtlsim_performance"],
        **settings,
    )  # fmt: skip
    assert any("PACKED" in spec_of(layer).parameters() for layer in design.layers)
    measured = json.loads((tmp_path / "out/report/rtlsim_performance.json").read_text())
    proved = json.loads((tmp_path / "out/report/fifo_sizing.json").read_text())
    assert "stitched_ip_rtlsim" in built.verified
    for key in ("cycles_per_frame", "latency_cycles"):
        assert measured[key] == proved[key]


@pytest.mark.needs("verilator")
@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_fifos_are_exact_and_minimal_between_layers_of_every_depth(seed, tmp_path):
    model = random_network(seed + 4)
    for number, node in enumerate(model.graph.nodes, seed):
        model = edited(model, node.name, resType="dsp", **target(number))
    assert_exact_and_minimal(model, tmp_path)


def test_weights_that_share_lines_are_read_back(tmp_path):
    weights = np.random.default_rng(0).integers(-128, 128, (101, 61))
    types = {"inputDataType": "UINT4", "weightDataType": "INT8", "outputDataType": "INT24"}
    sizes = {"MW": 101, "MH": 61, "noActivation": 1}
    layer = make_layer("MVAU", "mvau_0", [weights], pipelining="deep", **sizes, **types)
    assert weights.size % spec_of(layer).parameters()["ROW_WORDS"]
    memories = RtlMemories(write_design(design_of([layer]), tmp_path), layer)
    found = memories.weights(layer.op.weight_type, weights.size, 1)
    np.testing.assert_array_equal(found.reshape(61, 101).T, weights)


@pytest.mark.parametrize("kind", ["mvau", "vvau", "thresholding", "requant", "label_select"])
def test_a_layer_that_names_no_depth_keeps_its_released_latency(kind):
    rng = np.random.default_rng(0)
    for layer in (random_layer(kind, rng) for _ in range(20)):
        op, attrs = layer.op, layer.node.attrs
        multiplies = kind == "requant" or attrs.get("requantises") or "activation_style" in attrs
        activation = 0 if attrs.get("noActivation") else 6 if multiplies else op.out_type.bits
        adders = int(np.ceil(np.log2(op.simd) / 2))
        released = {"thresholding": 1 + activation, "requant": 7, "label_select": 3}
        assert latency(layer) == released.get(kind, 4 + adders + activation), attrs


@pytest.mark.parametrize("kind", KINDS)
def test_an_unknown_depth_is_refused(kind):
    with pytest.raises(LeeboardError, match="pipelining is 'max'"):
        spec_of(random_layer(kind, np.random.default_rng(0), pipelining="max"))
