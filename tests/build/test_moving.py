"""Networks that move, pick, spread and reduce elements, against qonnx's executor."""

import json

import numpy as np
import onnx
import pytest

from leeboard.graph.bridges import freeze
from leeboard.graph.transposition import transpositions
from leeboard.graph.views import View
from leeboard.hardware.design import read_design
from leeboard.hardware.layers import spec_of
from leeboard.ops.catalogue import kind
from tests.build.networks import ModernNet, moving
from tests.build.support import built
from tests.build.test_generated import FAST, assert_matches_but_for_ties, assert_matches_qonnx


def layers(folder, name):
    model = onnx.load(folder / "out" / "intermediate_models" / "step_set_fifo_depths.onnx")
    return [layer for layer in read_design(freeze(model)).layers if kind(layer.node) == name]


def image(seed, channels, *sizes):
    net = ModernNet(seed)
    return net, net.layer(net.activation(net.input((1, 2, *sizes))), channels, same=True)


def test_transpositions_do_what_their_view_does():
    rng, counts = np.random.default_rng(0), set()
    for _ in range(300):
        view = View((24,))
        for _ in range(rng.integers(1, 4)):
            shape = [(2, 3, 4), (4, 6), (6, 1, 4), (3, 2, 2, 2), (2, 12)][rng.integers(5)]
            view = view.reshape(shape).transpose(tuple(rng.permutation(len(shape)).tolist()))
        places, steps = np.arange(24), transpositions(view)
        for step in steps:
            places = step.view.apply(places).ravel()
        np.testing.assert_array_equal(places, view.order())
        counts.add(len(steps))
    assert counts >= {0, 1, 2}


@pytest.mark.parametrize("seed", range(12))
def test_generated_networks(seed, tmp_path):
    assert_matches_but_for_ties(*moving(seed, exact=seed % 2), tmp_path)


@pytest.mark.slow
@pytest.mark.needs("g++", "verilator")
@pytest.mark.parametrize("seed", range(100, 106))
def test_all_back_ends(seed, tmp_path):
    backends = ("python", "cppsim --sanitize", "rtlsim", "rtlsim --stalls 2")
    assert_matches_but_for_ties(*moving(seed, exact=seed % 2), tmp_path, backends, FAST)


def test_a_channel_shuffle_buffers_only_pixels(tmp_path):
    net, x = image(1, 6, 8, 8)
    x = net.reshape(net.transpose(net.reshape(x, 1, 2, 3, 8, 8), 0, 2, 1, 3, 4), 1, 6, 8, 8)
    assert_matches_qonnx(net, net.model(net.conv(net.max_pool(x), 2)), tmp_path)
    (shuffle,) = layers(tmp_path, "OuterShuffle")
    assert spec_of(shuffle).buffer_words() * shuffle.op.simd <= 2 * 6


@pytest.mark.parametrize("mode", ["DCR", "CRD"])
def test_depth_to_space_buffers_rows_of_levels(mode, tmp_path):
    net, x = image(2, 3, 8, 8)
    x = net.conv(x, 12, same=True)
    x = net.op("DepthToSpace", x, shape=(1, 3, 16, 16), blocksize=2, mode=mode)
    assert_matches_qonnx(net, net.model(net.conv(net.quant(net.affine(x), 3, 0.5), 2)), tmp_path)
    shuffles = layers(tmp_path, "OuterShuffle")
    assert {layer.op.in_type.bits for layer in shuffles} == {3}
    assert sum(spec_of(layer).buffer_words() * layer.op.simd for layer in shuffles) <= 2 * 8 * 12


@pytest.mark.parametrize(("taps", "groups"), [(2, 1), (4, 1), (4, 4)])
def test_a_transposed_convolution_has_no_more_weights_than_it_was_given(taps, groups, tmp_path):
    net, x = image(3, 4, 5, 6)
    weights, pads = net.weights((4, 4 // groups, taps, taps), 1), [taps // 2 - 1] * 4
    attrs = {"strides": [2, 2], "pads": pads, "group": groups}
    x = net.op("ConvTranspose", x, weights, shape=(1, 4, 10, 12), **attrs)
    assert_matches_qonnx(net, net.model(net.quant(x, 4, 1.0)), tmp_path)
    unit = layers(tmp_path, "MVAU" if groups == 1 else "VVAU")[-1]
    assert unit.constants[1].array.size == np.prod(net.shapes[weights])
    assert unit.op.has_thresholds


@pytest.mark.parametrize("mode", ["half_pixel", "align_corners", "asymmetric"])
@pytest.mark.parametrize("sizes", [(12, 200), (4, 50), (7, 123)])
def test_linear_resize_to_any_larger_size(mode, sizes, tmp_path):
    net, x = image(4, 3, 4, 40)
    shape, attrs = (1, 3, *sizes), {"mode": "linear", "coordinate_transformation_mode": mode}
    x = net.op("Resize", x, "", "", net.const(shape, np.int64), shape=shape, **attrs)
    assert_matches_but_for_ties(net, net.model(net.conv(net.quant(x, 6, 0.11), 2)), tmp_path)


def test_interpolation_and_maxima_are_proved(tmp_path):
    net, x = image(5, 3, 3, 4)
    x = net.op("Resize", x, [], [1, 1, 2, 2], shape=(1, 3, 6, 8), mode="linear")
    x = net.op("ReduceMax", net.quant(x, 4, 0.5), shape=(1, 3, 1, 8), axes=[2])
    built(net.model(net.conv(x, 2)), tmp_path)
    proofs = (tmp_path / "out" / "report" / "proofs").glob("*.json")
    assert {json.loads(path.read_text())["verdict"] for path in proofs} == {"proved"}
