"""Generated networks against qonnx's executor: exactly where the arithmetic is exact."""

import numpy as np
import pytest

from tests.build.networks import Net, chain, modern, qonnx_outputs, residual
from tests.build.support import built, host_products, op_types, run, slow

FAST = ("--target-fps", "200000")


def assert_matches_qonnx(net, model, folder, backends=("python",), flags=()):
    samples = net.samples(6)
    outcome = built(model, folder, *flags, samples=samples)
    assert "rounding-ties" not in [each["rule"] for each in outcome.findings("note")]
    assert host_products(folder) == []
    expected = qonnx_outputs(model, samples)
    for backend in backends:
        outputs, _ = run(folder, "--backend", *backend.split())
        for actual, wanted in zip(outputs, expected, strict=True):
            assert actual.dtype == wanted.dtype
            np.testing.assert_array_equal(actual, wanted.reshape(actual.shape))


@pytest.mark.parametrize("seed", range(12))
def test_chains(seed, tmp_path):
    assert_matches_qonnx(*chain(seed), tmp_path)


@pytest.mark.parametrize("seed", range(12))
def test_residual_networks(seed, tmp_path):
    assert_matches_qonnx(*residual(seed), tmp_path)


@pytest.mark.needs("g++", "verilator")
@pytest.mark.parametrize(("kind", "seed"), [(chain, 13), (residual, 14)])
def test_all_back_ends(kind, seed, tmp_path):
    backends = ("cppsim --sanitize", "rtlsim", "rtlsim --stalls 1")
    assert_matches_qonnx(*kind(seed), tmp_path, backends, FAST)


@pytest.mark.slow
@pytest.mark.needs("g++", "verilator")
@pytest.mark.parametrize("kind", [chain, residual])
@pytest.mark.parametrize("seed", range(100, 106))
def test_all_back_ends_on_more_networks(kind, seed, tmp_path):
    assert_matches_qonnx(*kind(seed), tmp_path, ("cppsim", "rtlsim", "rtlsim --stalls 2"), FAST)


@pytest.mark.parametrize("kind", [chain, residual])
@pytest.mark.parametrize("seed", range(4))
def test_arbitrary_scales_pass_verification(kind, seed, tmp_path):
    net, model = kind(seed, exact=False)
    outcome = built(model, tmp_path, samples=net.samples(4))
    assert "streamlined_python" in outcome.json["verified"]


def assert_matches_but_for_ties(net, model, folder, backends=("python",), flags=()):
    """The build judges each level. Without a tie, the outputs differ only by their last scale."""
    samples = net.samples(4)
    outcome = built(model, folder, *flags, samples=samples)
    assert "streamlined_python" in outcome.json["verified"]
    assert host_products(folder) == []
    first, *others = (run(folder, "--backend", *backend.split())[0] for backend in backends)
    np.testing.assert_equal(others, [first] * len(others))
    if "rounding-ties" not in [each["rule"] for each in outcome.findings("note")]:
        for actual, wanted in zip(first, qonnx_outputs(model, samples), strict=True):
            reach = 1e-5 * max(np.abs(wanted).max(), 0.1)
            np.testing.assert_allclose(actual, wanted.reshape(actual.shape), 0, reach)


@pytest.mark.parametrize("seed", [*range(4), 12, *map(slow, [*range(4, 12), *range(13, 24)])])
def test_modern_networks(seed, tmp_path):
    assert_matches_but_for_ties(*modern(seed, exact=seed % 2), tmp_path)


@pytest.mark.slow
@pytest.mark.needs("g++", "verilator")
@pytest.mark.parametrize("seed", range(100, 108))
def test_all_back_ends_on_modern_networks(seed, tmp_path):
    backends = ("python", "cppsim", "rtlsim", "rtlsim --stalls 2")
    assert_matches_but_for_ties(*modern(seed, exact=seed % 2), tmp_path, backends, FAST)


def test_values_on_a_tie_round_to_even(tmp_path):
    net = Net()
    summed = net.op("MatMul", net.input((1, 1), "UINT4"), np.ones((1, 1)))
    model = net.model(net.quant(net.op("Sub", summed, 7), 4, 2))
    built(model, tmp_path, samples={"x": np.arange(16.0).reshape(16, 1)})
    (outputs,), _ = run(tmp_path)
    assert outputs.ravel().tolist() == [-8, -6, -4, -4, -4, -2, 0, 0, 0, 2, 4, 4, 4, 6, 8, 8]


def test_accumulators_beyond_float32_stay_exact(tmp_path):
    net = Net()
    weights = net.rng.integers(-(2**14), 2**14, (3, 2, 1, 5))
    sums = net.op("Conv", net.input((1, 2, 1, 5), "UINT16"), weights, shape=(1, 3, 1, 1))
    model = net.model(net.top_k(net.flatten(sums), 3))
    samples = net.rng.integers(0, 2**16, (8, 2, 1, 5))
    built(model, tmp_path, samples={"x": samples})
    exact = np.einsum("nchw,ochw->no", samples, weights)
    np.testing.assert_array_equal(run(tmp_path)[0][0], np.argsort(-exact, axis=1))


def test_equal_scores_keep_their_order_whatever_their_offsets(tmp_path):
    net = Net()
    sums = net.op("MatMul", net.input((1, 3), "UINT4"), np.eye(3))
    scores = net.op("Add", net.op("Mul", sums, 3), [1, 7, 22])
    x = np.array([[9, 7, 2], [2, 0, 0], [8, 7, 2]])
    built(net.model(net.top_k(scores, 3)), tmp_path, samples={"x": x})
    expected = np.argsort(-(3 * x + [1, 7, 22]), axis=1, kind="stable")
    np.testing.assert_array_equal(run(tmp_path)[0][0], expected)


def test_global_average_and_argmax_after_softmax(tmp_path):
    net = Net(3)
    image = net.layer(net.activation(net.input((1, 2, 4, 4))), 5, same=True)
    pooled = net.flatten(net.op("GlobalAveragePool", image, shape=(1, 5, 1, 1)))
    scores = net.op("MatMul", pooled, net.quant(net.const(net.rng.normal(0, 3, (5, 3))), 4, 1))
    net.shapes[scores] = (1, 3)
    assert_matches_qonnx(net, net.model(net.top_k(net.op("Softmax", scores), 1)), tmp_path)
    assert {"GlobalAccPool_hls", "LabelSelect_hls"} <= set(op_types(tmp_path, "step_hw_codegen"))


def test_channels_last_model_with_a_separate_pad(tmp_path):
    net = Net(5)
    image = net.activation(net.input((1, 5, 3, 2)))
    image = net.op("Transpose", image, shape=(1, 2, 5, 3), perm=[0, 3, 1, 2])
    pads = net.const([0, 0, 0, 1, 0, 0, 2, 0], np.int64)
    image = net.layer(net.op("Pad", image, pads, shape=(1, 2, 7, 4)), 3)
    assert_matches_qonnx(net, net.model(net.dense(net.flatten(image), 2)), tmp_path)


def test_product_of_two_streams_and_a_relu_with_no_quantiser(tmp_path):
    net = Net(7)
    x = net.quant(net.input((1, 5)), 3, 0.5)
    gate = net.quant(net.dense(x, 5), 3, 0.25)
    gated = net.op("Relu", net.op("Mul", x, gate))
    assert_matches_qonnx(net, net.model(net.dense(gated, 3)), tmp_path)


def channel_slice(net, x, start, end):
    count = len(range(net.shapes[x][1])[start:end])
    settings = [net.const([each], np.int64) for each in (start, end, 1)]
    return net.op("Slice", x, *settings, shape=(1, count, *net.shapes[x][2:]))


def test_slices_that_share_out_the_channels(tmp_path):
    net = Net(2)
    x = net.layer(net.activation(net.input((1, 2, 4, 3))), 5, same=True)
    last, first, again, middle = (
        channel_slice(net, x, *span) for span in ((-2, 2**62), (0, 1), (0, 1), (1, 3))
    )
    joined = net.concat(net.layer(last, 2, same=True), first, middle, again)
    assert_matches_qonnx(net, net.model(net.conv(joined, 3)), tmp_path)
    assert op_types(tmp_path, "step_hw_codegen").count("StreamingSplit_hls") == 1


@pytest.mark.parametrize("image", [(4, 3), (7,)])
@pytest.mark.parametrize(("bits", "signed"), [(1, True), (3, True), (2, False)])
def test_zeros_around_an_image_that_is_pooled(image, bits, signed, tmp_path):
    net = Net(4)
    x = net.conv(net.activation(net.input((1, 2, *image))), 3, same=True)
    before, after = (2, 0)[: len(image)], (1, 1)[: len(image)]
    shape = (1, 3, *map(sum, zip(image, before, after)))
    pads = net.const([0, 0, *before, 0, 0, *after], np.int64)
    x = net.op("Pad", net.quant(x, bits, 0.5, signed), pads, 0, shape=shape)
    assert_matches_qonnx(net, net.model(net.conv(net.max_pool(x), 2)), tmp_path)
