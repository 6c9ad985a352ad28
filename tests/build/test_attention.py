"""Products of two streams, softmax and normalisation, against float64 and against qonnx."""

import numpy as np
import pytest

from leeboard.graph.datatypes import named_datatype
from leeboard.graph.frozen import FrozenNode
from leeboard.ops.own.rows import PRECISION, root_bits
from leeboard.ops.registry import OWN_DOMAIN, custom_op
from tests.build.networks import ModernNet
from tests.build.support import QUICK, build, built, host_products, op_types, run, slow
from tests.build.test_generated import FAST, assert_matches_but_for_ties, assert_matches_qonnx


def fixed(op_type, *inputs, **attrs):
    op = custom_op(FrozenNode(op_type, (), (), {"axes": (1,), **attrs}, OWN_DOMAIN))
    return op.execute(inputs)[0] * 2.0 ** -attrs["fraction_bits"]


@pytest.mark.parametrize(("bits", "length"), [(4, 3), (12, 64), (20, 500), (30, 16)])
def test_a_softmax_has_the_precision_of_a_float32(bits, length):
    rng, scale = np.random.default_rng(bits), 24.0 / 2**bits
    scores = rng.integers(0, 2 ** rng.integers(1, bits + 1, (40, 1)), (40, length))
    hidden = (rng.random(scores.shape) < 0.3) & (np.arange(length) > 0)
    actual = fixed(
        "FixedSoftmax", scores, hidden, scale=scale, distance_bits=bits, fraction_bits=34
    )
    powers = np.where(hidden, 0, np.exp(scores * scale))
    np.testing.assert_allclose(actual, powers / powers.sum(1, keepdims=True), 2.0**-23, 2.0**-32)


@pytest.mark.parametrize("centred", [0, 1])
@pytest.mark.parametrize(("bits", "epsilon"), [(3, 1e-12), (8, 0.5), (20, 1e5), (34, 1e3)])
def test_a_normalisation_has_the_precision_of_a_float32(bits, epsilon, centred):
    rng = np.random.default_rng(bits)
    rows = rng.integers(0, 2 ** rng.integers(0, bits + 1, (40, 1)), (40, 24))
    dividend = root_bits(epsilon, 24, named_datatype(f"UINT{bits}")) + PRECISION
    attrs = {"epsilon": epsilon, "centred": centred, "dividend_bits": dividend}
    actual = fixed("FixedNormalise", rows, fraction_bits=28, **attrs)
    rows = rows - centred * rows.mean(1, keepdims=True)
    expected = rows / np.sqrt((rows**2).mean(1, keepdims=True) + epsilon)
    np.testing.assert_allclose(actual, expected, 2.0**-23, 2.0**-29)


def tokens(net, count=5, size=4):
    return net.levels(net.linear(net.levels(net.input((1, count, 3))), size))


@pytest.mark.parametrize("seed", [0, 1, *map(slow, range(2, 6))])
def test_attention_and_a_normalisation(seed, tmp_path):
    net = ModernNet(seed, exact=False)
    x = net.levels(net.norm(net.linear(net.attention(tokens(net)), 6)))
    assert_matches_but_for_ties(net, net.model(net.linear(x, 2)), tmp_path)


@pytest.mark.slow
@pytest.mark.needs("g++", "verilator")
def test_attention_keeps_its_rate_in_verilog(tmp_path):
    net = ModernNet(1, exact=False)
    model = net.model(net.linear(net.attention(tokens(net)), 2))
    assert_matches_but_for_ties(net, model, tmp_path, ("python", "cppsim", "rtlsim"), FAST)
    promised = built(model, tmp_path, *FAST).json["cycles_per_frame"]
    assert run(tmp_path, "--backend", "rtlsim")[1]["cycles_per_frame"] == promised


@pytest.mark.parametrize("axis", [-1, -2])
@pytest.mark.parametrize(("op", "opset"), [("LayerNormalization", 17), ("RMSNormalization", 23)])
def test_the_ops_of_later_opsets(op, opset, axis, tmp_path):
    net = ModernNet(2, exact=False)
    x = tokens(net)
    x = net.op(op, x, net.rng.normal(size=net.shapes[x][axis:]), axis=axis)
    model = net.model(net.linear(net.levels(x), 2))
    model.opset_import[0].version = opset
    assert "streamlined_python" in built(model, tmp_path, samples=net.samples(20)).json["verified"]
    assert "StreamingNormalise_rtl" in op_types(tmp_path, "step_hw_codegen")


@pytest.mark.parametrize("cut", ["Slice", "Gather", "Split"])
def test_packed_queries_and_keys(cut, tmp_path):
    net = ModernNet(3)
    packed = net.transpose(net.reshape(tokens(net, 5, 12), 1, 5, 2, 2, 3), 2, 0, 3, 1, 4)
    ints, shape = (lambda value: net.const(value, np.int64)), (1, 1, 2, 5, 3)
    if cut == "Split":
        parts = net.op(cut, packed, shape=shape, outputs=2)
    elif cut == "Slice":
        parts = [net.op(cut, packed, ints([n]), ints([n + 1]), shape=shape) for n in (0, 1)]
    else:
        parts = [net.op(cut, packed, ints(n), shape=shape[1:]) for n in (0, -1)]
    queries, keys = (net.reshape(part, 2, 5, 3) for part in parts)
    scores = net.op("MatMul", queries, net.transpose(keys, 0, 2, 1), shape=(2, 5, 5))
    assert_matches_qonnx(net, net.model(scores), tmp_path)


def test_attention_written_with_einsum(tmp_path):
    net = ModernNet(3)
    x, shape = tokens(net), (1, 5, 2, 3)
    weights = [net.weights((4, 2, 3), 2) for _ in range(3)]
    queries, keys, values = (
        net.levels(net.op("Einsum", x, each, shape=shape, equation="btc,chd->bthd"))
        for each in weights
    )
    scores = net.op("Einsum", queries, keys, shape=(1, 2, 5, 5), equation="bihd, bjhd -> bhij")
    shares = net.quant(net.op("Softmax", scores), 6, 1 / 64, False)
    mixed = net.op("Einsum", shares, values, shape=shape, equation="bhij,bjhd->bihd")
    assert_matches_but_for_ties(net, net.model(net.linear(net.levels(mixed), 2)), tmp_path)
    assert op_types(tmp_path, "step_hw_codegen").count("StreamingMatMul_rtl") == 2


def test_the_left_operand_is_held_if_only_the_right_one_comes_in_rows(tmp_path):
    net = ModernNet(3)
    left, right = (net.transpose(tokens(net, *size), 0, 2, 1) for size in ((4, 6), (5, 4)))
    product = net.levels(net.op("MatMul", left, right, shape=(1, 6, 5)))
    assert_matches_qonnx(net, net.model(net.linear(net.transpose(product, 0, 2, 1), 2)), tmp_path)


@pytest.mark.parametrize(
    ("fill", "rows", "message"), [(-np.inf, 0, "hides a whole row"), (-1, 1, "not low enough")]
)
def test_a_mask_that_is_none_is_explained(fill, rows, message, tmp_path):
    net = ModernNet(3)
    x = tokens(net, 4, 4)
    masked = net.op(
        "Where", net.const(np.triu(np.ones((4, 4)), rows), bool), fill, x, shape=(1, 4, 4)
    )
    shares = net.quant(net.op("Softmax", masked), 8, 1 / 256, False)
    outcome = build(net.model(net.linear(shares, 2)), tmp_path, *QUICK)
    assert (outcome.status, message in outcome.err) == (2, True)


def test_a_softmax_that_no_quantiser_follows_stays_on_the_host(tmp_path):
    """As in the head of a detector, which takes the mean of a distribution."""
    net = ModernNet(3)
    shares = net.op("Softmax", tokens(net))
    model = net.model(net.op("MatMul", shares, np.arange(4)[:, None], shape=(1, 5, 1)))
    outcome = build(model, tmp_path)
    assert outcome.status == 0
    assert {"Softmax", "MatMul"} <= {node["op"] for node in outcome.json["host_nodes"]}


def test_shares_that_are_an_output_too_keep_their_precision(tmp_path):
    net = ModernNet(3)
    shares = net.op("Softmax", net.op("Mul", tokens(net), 4))
    model = net.model(net.linear(net.quant(shares, 8, 1 / 256, False), 2), shares)
    assert_matches_but_for_ties(net, model, tmp_path)
    assert "StreamingSoftmax_rtl" in op_types(tmp_path, "step_hw_codegen")


def test_a_softmax_of_real_values_asks_for_a_quantiser(tmp_path):
    net = ModernNet(3)
    shares = net.quant(net.op("Softmax", net.op("Tanh", tokens(net))), 8, 1 / 256, False)
    outcome = build(net.model(net.linear(shares, 2)), tmp_path, *QUICK)
    assert outcome.status == 2 and "(Tanh): its result goes into Softmax" in outcome.err


def test_the_trained_transformer(tmp_path):
    samples = np.load("examples/digits/samples.npz")
    some = {name: samples[name][:40] for name in samples}
    outcome = built("examples/transformer/model.onnx", tmp_path, samples=some)
    assert host_products(tmp_path) == [] and outcome.json["proof"]["verdict"] == "proved"
    assert outcome.json["accuracy"] >= 0.95
