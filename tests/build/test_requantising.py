"""Activations of 8 to 32 bits: exact against qonnx, and cheaper than thresholds."""

import json
from fractions import Fraction

import numpy as np
import pytest

from leeboard.hardware.parts.threshold_lines import fit_requantiser
from leeboard.ops.arithmetic import count_thresholds
from leeboard.ops.fixed_point import ROUNDINGS, Requantiser
from tests.build.networks import ROUNDING_MODES, ModernNet, Net, qonnx_outputs
from tests.build.support import QUICK, built, op_types, run, slow
from tests.build.test_generated import assert_matches_but_for_ties

MODES = sorted(set(ROUNDING_MODES))


def folding(folder):
    return json.loads((folder / "out" / "final_hw_config.json").read_text())


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("bits", "zero_point"), [slow(12, 0), (11, 3), slow(11, [0, -1, 2])])
def test_every_input_gets_the_level_that_qonnx_gives(mode, bits, zero_point, tmp_path):
    net = Net()
    sums = net.op("MatMul", net.input((1, 1), "INT14"), [[1, -3, 2]], shape=(1, 3))
    model = net.model(
        net.quant(net.op("Add", sums, [0, 2, 1]), bits, 4, True, True, zero_point, mode)
    )
    x = np.r_[-8192:8192:1009, -9:10, 4080:4100].reshape(-1, 1, 1).astype(np.float32)
    built(model, tmp_path, samples={"x0": x})
    assert op_types(tmp_path, "step_streamline").count("Requantise") == 1
    assert op_types(tmp_path, "step_hw_codegen") == ["MVAU_hls"]
    np.testing.assert_equal(run(tmp_path)[0], qonnx_outputs(model, {"x0": x}))


@pytest.mark.parametrize("bits", [16, slow(24), slow(25), 32])
@pytest.mark.parametrize("standalone", [False, True])
def test_wide_levels_between_products(bits, standalone, tmp_path):
    net = Net(bits, exact=False)
    x = net.conv(net.quant(net.input((1, 2, 4, 3)), 8, 0.031), 4, same=True)
    x = net.quant(net.affine(x), bits, 37.3 * 2.0**-bits, signed=bits != 24)
    model = net.model(net.dense(net.flatten(net.max_pool(x)), 3))
    (tmp_path / "c.json").write_text(json.dumps({"standalone_thresholds": standalone}))
    assert_matches_but_for_ties(net, model, tmp_path, flags=("--config", tmp_path / "c.json"))
    assert ("Requant_rtl" in op_types(tmp_path, "step_hw_codegen")) == standalone


@pytest.mark.needs("g++")
def test_channels_whose_scales_lie_far_apart(tmp_path):
    """Training leaves some channels all but dead, and their constants need over 64 bits."""
    net = Net(0)
    weights = net.quant(net.const(net.rng.normal(0, 0.3, (40, 4))), 16, 3.1e-5)
    x = net.op("MatMul", net.quant(net.input((1, 40)), 16, 1.1e-4), weights, shape=(1, 4))
    x = net.op("Add", net.op("Mul", x, [0.3, 2e-9, -1e-4, 0.1]), [0.9, 1e-6, 0.01, -0.7])
    model = net.model(net.dense(net.quant(x, 16, 3.05e-5), 2))
    assert_matches_but_for_ties(net, model, tmp_path, ("python", "cppsim --sanitize"))
    assert "ADDEND_PARTS = 2" in (tmp_path / "out/hls/layers/MVAU_hls_0.hpp").read_text()


def eight_bits():
    net = Net(1, exact=False)
    weights = net.quant(net.const(net.rng.normal(size=(16, 64))), 4, net.scale((1, 64)))
    sums = net.op("MatMul", net.input((1, 16), "UINT4"), weights, shape=(1, 64))
    return net.model(net.quant(net.op("Relu", net.affine(sums)), 8, 0.21, signed=False))


def test_folding_multiplies_unless_a_file_or_the_budget_forbids_it(tmp_path):
    (tmp_path / "search.json").write_text('{"Defaults": {"activation_style": "search"}}')
    (tmp_path / "budget.json").write_text('{"resource_budget": {"DSP": 0}, "target_fps": 1000}')
    x, results, blocks = np.random.default_rng(0).integers(0, 16, (50, 16)), [], []
    flags = [(), ("--folding", tmp_path / "search.json"), ("--config", tmp_path / "budget.json")]
    for each, style in zip(flags, ("multiply", "search", None)):
        used = built(eight_bits(), tmp_path, *each, samples={"x": x}).json["resources"]
        assert folding(tmp_path)["MVAU_hls_0"].get("activation_style") == style
        assert (used["DSP"] > 0) == (style == "multiply")
        results.append(run(tmp_path)[0])
        blocks.append(used["BRAM_18K"])
    assert blocks[0] == 0 < min(blocks[1:])
    np.testing.assert_equal(results[1:], results[:2])


@pytest.mark.parametrize("mode", ROUNDINGS)
def test_the_arithmetic_is_exact_beyond_64_bits(mode):
    rng = np.random.default_rng(0)
    x, scale = rng.integers(-(2**47), 2**47, 200), np.array(rng.integers(2**29, 2**30) * 2.0**-48)
    limit = np.array(2**31)
    levels = Requantiser.of(scale, np.array(0.25), -limit, limit, ROUNDINGS[mode], 0)(x)
    real = [int(each) * Fraction(float(scale)) + Fraction(1, 4) for each in x]
    reach = Fraction(1, 2) if ROUNDINGS[mode].nearest else 1
    assert all(abs(int(level) - value) < reach for level, value in zip(levels, real))


@pytest.mark.parametrize("seed", range(20))
def test_a_fitted_requantiser_counts_the_thresholds_on_every_input(seed):
    rng, x = np.random.default_rng(seed), np.arange(-2048, 2048)[:, None]
    scale = rng.uniform(0, 0.3, 5) if seed % 2 else 2.0 ** rng.integers(-6, 2, 5)
    highest = rng.integers(-20, 32, 5) if seed % 3 == 0 else 31
    levels = np.rint(x * scale + rng.integers(-40, 40, 5) / 2).clip(-32, highest) - seed % 4
    lowest = -32 - seed % 4
    table = -2048 + (levels[..., None] < lowest + np.arange(1, 64)).sum(axis=0)
    assert np.array_equal(count_thresholds(x + 0 * levels, table) + lowest, levels)
    np.testing.assert_array_equal(fit_requantiser(table, -2048, 2047, lowest)(x), levels)


def test_uneven_thresholds_have_no_requantiser():
    assert fit_requantiser(np.arange(31)[None] ** 2, -2048, 2047, 0) is None


@pytest.mark.slow
def test_eight_bits_take_few_blocks_and_sixteen_fit_a_small_board(corpus, tmp_path):
    outcome = built(corpus / "networks/mbv2_w8a8.onnx", tmp_path, "--target-fps", 20_000, *QUICK)
    assert outcome.json["resources"]["BRAM_18K"] <= 15
    built(corpus / "networks/jet_w8a16.onnx", tmp_path)
    assert (
        "Pynq-Z1"
        in json.loads((tmp_path / "out/report/estimate_board_fit.json").read_text())["fits"]
    )


@pytest.mark.parametrize("name", ["LeakyRelu", "prelu", slow("abs"), slow("Tanh"), slow("silu")])
def test_any_activation_before_sixteen_bits(name, tmp_path):
    """A kink at zero takes two requantisers, and a smooth function one row of thresholds."""
    net = ModernNet(4, exact=False)
    x = net.affine(net.dense(net.quant(net.input((1, 6)), 8, 0.03), 5))
    x = net.op(name, x) if name[0].isupper() else net.curve(x, name)
    model = net.model(net.dense(net.quant(x, 16, 1.3e-4, zero_point=7), 3))
    assert_matches_but_for_ties(net, model, tmp_path)
    assert op_types(tmp_path, "step_streamline").count("Requantise") == 2 - (
        name in ("Tanh", "silu")
    )
