"""An entry in the catalogue is all that an activation needs."""

import numpy as np
import onnx
import pytest

from leeboard.ops.catalogue import kinds_with
from leeboard.ops.traits import Trait
from tests.build.networks import ModernNet, Net, qonnx_outputs
from tests.build.support import QUICK, build, built, host_products, op_types, run, slow


def is_unary(name):
    if not onnx.defs.has(name):
        return False
    schema = onnx.defs.get_schema(name)
    return schema.min_input == 1 and not any(each.required for each in schema.attributes.values())


@pytest.mark.parametrize("op", list(filter(is_unary, kinds_with(Trait.MONOTONE))))
def test_a_monotone_op_becomes_thresholds(op, tmp_path):
    net = Net(3)

    def dense(x):
        weights = net.const(np.random.default_rng(0).normal(size=(6, 6)))
        return net.op("MatMul", x, net.quant(weights, 3, 0.25))

    sums = dense(net.quant(net.input((1, 6)), 4, 0.25))
    model = net.model(dense(net.quant(net.op(op, sums), 4, 0.25)))
    samples = net.samples(20)
    built(model, tmp_path, samples=samples)
    assert host_products(tmp_path) == []
    np.testing.assert_equal(run(tmp_path)[0], qonnx_outputs(model, samples))


CURVES = ("silu", "hardswish", "gelu", "mish", "prelu", "abs", "square", "twice", "max")


@pytest.mark.parametrize("name", CURVES)
@pytest.mark.parametrize(("bits", "step"), [slow(1, 1), (4, 0.11), slow(8, 0.013)])
def test_a_curve_gives_the_level_of_qonnx_for_every_input(name, bits, step, tmp_path):
    """The scales are powers of two, so that both run the same float operations."""
    net, every = ModernNet(1), np.arange(-(2**15), 2**15, dtype=np.float32).reshape(1, -1, 1)
    sums = net.op("MatMul", net.input(every.shape, "INT16"), np.ones((1, 5)), shape=(1, 2**16, 5))
    scales, offsets = 2.0 ** np.array([-12, -9, -3, -14, -16]) * [1, -1, 1, 1, 0], [0, 3, 9, -3, 1]
    x = net.op("Add", net.op("Mul", sums, scales), offsets)
    x = net.op("PRelu", x, [-1, 0.5, 0, -3, 1]) if name == "prelu" else net.curve(x, name)
    model = net.model(net.quant(net.op("Sub", x, 0.1 * (bits == 1)), bits, step))
    outcome = built(model, tmp_path, samples={"x0": every[None]})
    assert {node["op"] for node in outcome.json["host_nodes"]} <= {"Mul"}
    np.testing.assert_equal(run(tmp_path)[0][0][0], qonnx_outputs(model, {"x0": every[None]})[0][0])


@pytest.mark.parametrize("op", ["Gelu", "HardSwish", "Mish", "LeakyRelu"])
def test_channels_share_one_row_of_eight_bit_thresholds(op, tmp_path):
    net = Net(2, exact=False)
    x = net.affine(net.dense(net.quant(net.input((1, 9)), 8, 0.03), 40))
    model = net.model(net.dense(net.quant(net.op(op, x), 8, 0.04), 3))
    model.opset_import[0].version = 20
    outcome = built(model, tmp_path, samples=net.samples(200))
    assert (outcome.json["resources"]["BRAM_18K"], host_products(tmp_path)) == (0, [])


def test_a_quantised_gate_is_one_table_with_its_product(tmp_path):
    net = Net(2)
    x = net.quant(net.dense(net.quant(net.input((1, 9)), 4, 0.5), 4), 8, 0.05)
    gated = net.op("Mul", x, net.quant(net.op("Sigmoid", x), 8, 1 / 256, signed=False))
    model, samples = net.model(net.quant(gated, 8, 0.04)), net.samples(50)
    built(model, tmp_path, samples=samples)
    assert op_types(tmp_path, "step_hw_codegen")[1:] == ["MVAU_hls", "StreamingTable_rtl"]
    np.testing.assert_equal(run(tmp_path)[0], qonnx_outputs(model, samples))


def test_a_function_that_is_undefined_for_some_sums_is_explained(tmp_path):
    net = Net(2)
    x = net.op("Sqrt", net.dense(net.quant(net.input((1, 9)), 4, 0.5), 4))
    outcome = build(net.model(net.dense(net.quant(x, 4, 0.5), 2)), tmp_path, *QUICK)
    assert (outcome.status, "is NaN for some values" in outcome.err) == (2, True)
