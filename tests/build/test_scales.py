"""Gates, joins of unlike scales, and scales for each element."""

import json

import numpy as np
import onnx
import pytest

from tests.build.networks import ModernNet
from tests.build.support import QUICK, build, built, leeboard, run
from tests.build.test_generated import assert_matches_but_for_ties, assert_matches_qonnx


def weight_bits(folder):
    counts = json.loads((folder / "out/report/op_and_param_counts.json").read_text())["total"]
    return {int(key[13:-1]) for key in counts if key.startswith("param_weight_")}


def squeeze_and_excite(net, shape):
    x = net.layer(net.activation(net.input(shape)), 4, same=True)
    pooled = net.op("GlobalMaxPool", x, shape=(1, 4, *[1] * (len(shape) - 2)))
    gate = net.quant(net.op("HardSigmoid", net.dense(net.flatten(pooled), 4)), 4, 1 / 16, False)
    gate = net.op(
        "Reshape", gate, net.const(net.shapes[pooled], np.int64), shape=net.shapes[pooled]
    )
    return net.model(net.conv(net.activation(net.op("Mul", x, gate)), 3))


@pytest.mark.parametrize("shape", [(1, 2, 5, 3), (1, 2, 7)])
def test_a_gate_from_a_dense_layer(shape, tmp_path):
    net = ModernNet(3)
    assert_matches_qonnx(net, squeeze_and_excite(net, shape), tmp_path)


@pytest.mark.slow
@pytest.mark.needs("verilator")
def test_the_frame_that_waits_for_its_gate_is_needed_in_full(tmp_path):
    net = ModernNet(3)
    model = squeeze_and_excite(net, (1, 2, 8, 8))
    outcome = built(model, tmp_path, "--target-fps", 100_000, samples=net.samples(3))
    assert (
        run(tmp_path, "--backend", "rtlsim")[1]["cycles_per_frame"]
        == outcome.json["cycles_per_frame"]
    )
    graph = onnx.load(tmp_path / "out/intermediate_models/step_set_fifo_depths.onnx").graph
    depths = {
        node.name: each.i for node in graph.node for each in node.attribute if each.name == "depth"
    }
    deepest = max(depths, key=depths.get)
    flags = "--backend", "rtlsim", "--fifo-depth", f"{deepest}={depths[deepest] // 8}"
    short = leeboard(
        "run",
        tmp_path / "out",
        "--inputs",
        tmp_path / "samples.npz",
        "-o",
        tmp_path / "y.npz",
        *flags,
    )
    assert (short.status, "deadlock" in short.out + short.err) == (1, True)


@pytest.mark.parametrize("small", [(1, 1, 6), (1, 5, 1), (1, 1, 1), (1, 6)])
@pytest.mark.parametrize("op", ["Mul", "Sub"])
def test_an_input_that_is_broadcast_over_tokens(small, op, tmp_path):
    net = ModernNet(1)
    x = net.op("MatMul", net.input((1, 5, 3), "UINT4"), net.weights((3, 6), 1), shape=(1, 5, 6))
    joined = net.op(op, net.quant(net.input(small), 3, 0.5), x, shape=(1, 5, 6))
    y = net.op("MatMul", net.quant(joined, 5, 1), net.weights((6, 2), 1), shape=(1, 5, 2))
    assert_matches_qonnx(net, net.model(y), tmp_path)


def test_two_streams_that_both_broadcast_are_explained(tmp_path):
    net = ModernNet(1)
    x = net.layer(net.activation(net.input((1, 2, 4, 4))), 2, same=True)
    rows, columns = (
        net.op("MaxPool", x, kernel_shape=k, shape=(1, 2, *k[::-1])) for k in ((1, 4), (4, 1))
    )
    outer = net.op("Mul", rows, columns, shape=net.shapes[x])
    outcome = build(net.model(net.conv(net.activation(outer))), tmp_path, *QUICK)
    assert (outcome.status, "only one of two streams" in outcome.err) == (2, True)


@pytest.mark.parametrize("between", ["nothing", "flatten", "pool", "average"])
def test_the_readers_of_a_concat_keep_the_width_of_their_weights(between, tmp_path):
    net = ModernNet(5, exact=False)
    x = net.layer(net.activation(net.input((1, 2, 4, 4))), 3, same=True)
    x = net.concat(x, net.layer(x, 2, same=True), net.layer(x, 2, same=True), x)
    if between == "average":
        x = net.op("GlobalAveragePool", x, shape=(1, 10, 1, 1))
    x = net.max_pool(x) if between == "pool" else x
    y = net.conv(x, 3) if between in ("nothing", "pool") else net.dense(net.flatten(x), 3)
    assert_matches_but_for_ties(net, net.model(y), tmp_path)
    assert max(weight_bits(tmp_path)) <= 4


@pytest.mark.parametrize(
    ("name", "bits"),
    [
        ("hgq_jet", 16),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [("unet_nearest", 8), ("yolov8_relu", 8), ("se_relu", 8)]
        ),
    ],
)
def test_exported_networks_keep_narrow_weights(name, bits, corpus, tmp_path):
    built(corpus / f"networks/{name}.onnx", tmp_path, *QUICK)
    assert max(weight_bits(tmp_path)) <= bits
