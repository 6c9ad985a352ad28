"""What keeps a network out of hardware is told in terms of the user's own model."""

import re

import numpy as np
import onnx
import pytest

from leeboard.passes.lower.cancel_views import CancelViews
from tests.build.networks import Net
from tests.build.support import DIGITS, QUICK, build, built, leeboard


def name_of(net, tensor):
    return next(node.name for node in net.nodes if tensor in node.output)


def test_every_obstacle_is_named_in_one_run(tmp_path):
    net = Net(1)

    def quantised(x):
        return net.quant(x, 4, 0.25)

    def conv(x, weights=None):
        weights = (
            net.quant(net.const(np.ones((2, 2, 1, 1))), 3, 0.5) if weights is None else weights
        )
        return net.op("Conv", x, weights, [0.3, 0.1])

    relu = net.op("Relu", conv(quantised(net.input((1, 2, 4, 4)))))
    before = conv(net.op("MaxPool", relu, kernel_shape=[1, 1]))
    silu = net.op("Mul", before, net.op("Sigmoid", before))
    cubic = net.op("Resize", quantised(conv(silu)), [], [1, 1, 1, 1], mode="cubic")
    floats = conv(quantised(cubic), np.full((2, 2, 1, 1), 0.3))
    wide = net.quant(net.op("Tanh", conv(quantised(floats))), 18, 2.0**-17)
    outcome = build(net.model(conv(wide)), tmp_path)
    remedies = {
        relu: "add a quantiser",
        silu: "add a quantiser",
        cubic: "mode='nearest'",
        floats: "weight_quant",
        wide: "16 bits or fewer",
    }
    assert outcome.status == 2
    named = re.findall(r"(\w+_n\d+) \(\w+\):", outcome.json["error"])
    assert named == [name_of(net, tensor) for tensor in remedies]
    for line, (tensor, remedy) in zip(
        outcome.json["fix"].splitlines(), remedies.items(), strict=True
    ):
        assert line.strip().startswith(name_of(net, tensor)) and remedy in line


@pytest.mark.parametrize(
    ("path", "ops"),
    [
        ("cases/plain_relu/model", {"Relu"}),
    ],
)
def test_refusals_cite_only_the_models_own_nodes(path, ops, corpus, tmp_path):
    path = corpus / f"{path}.onnx"
    error = build(path, tmp_path, *QUICK).json["error"]
    culprits = "".join(line.partition("): ")[0] + ")" for line in error.splitlines()[1:])
    cited = set(re.findall(r"(\S+) \((\w+)\)", culprits))
    assert cited <= {(node.name, node.op_type) for node in onnx.load(path).graph.node}
    assert {op for _, op in cited} == ops


def test_host_nodes_are_the_users_and_their_parts(tmp_path):
    net = Net(1)
    first = net.op("Gemm", net.input((1, 3)), np.full((3, 3), 0.3), np.ones(3))
    scores = net.op("MatMul", net.quant(first, 4, 0.25), net.quant(net.const(np.eye(3)), 2, 0.5))
    outcome = built(net.model(last := net.op("Softmax", scores)), tmp_path)
    hosted = [(node["name"], node["op"]) for node in outcome.json["host_nodes"]]
    assert hosted == [
        (name_of(net, first), "Gemm"),
        (name_of(net, scores), "Mul"),
        (name_of(net, last), "Softmax"),
    ]
    (note,) = outcome.findings("note")
    assert (note["node"], "weight_quant" in note["fix"]) == (name_of(net, first), True)


def test_the_summary_shows_ports_and_host_nodes(tmp_path):
    text = leeboard("build", DIGITS, "-o", tmp_path, *QUICK).out
    assert re.search(r"input +s_axis_0: \w+\[1, 8, 8, 1\], \d+ bits a beat", text)
    assert "m_axis_0" in text and "on host" in text


def test_a_fault_in_a_pass_of_ours_is_called_ours(tmp_path, monkeypatch):
    monkeypatch.setattr(CancelViews, "run", lambda self, rewriter: 1 / 0)
    (finding,) = build(DIGITS, tmp_path).findings("error")
    assert "a fault in Leeboard" in finding["fix"]
    assert (tmp_path / "out" / "reproducer" / "before.onnx").is_file()


def test_a_dynamically_quantised_model_gets_one_remedy(tmp_path):
    net = Net(1)
    x = net.input((1, 3))
    for _ in range(2):
        levels, scale, zero = net.op("DynamicQuantizeLinear", x, outputs=3)
        sums = net.op("MatMulInteger", levels, net.const(np.eye(3), np.int8), zero)
        x = net.op("Mul", net.op("Cast", sums, to=onnx.TensorProto.FLOAT), scale)
    model = net.model(x)
    del model.graph.value_info[:]
    outcome = build(model, tmp_path)
    assert outcome.status == 2
    assert ["quantize_static" in line for line in outcome.json["fix"].splitlines()] == [True]
