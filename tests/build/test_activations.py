"""An entry in the catalogue is all that a monotone activation needs."""

import numpy as np
import onnx
import pytest

from leeboard.ops.catalogue import kinds_with
from leeboard.ops.traits import Trait
from tests.build.networks import Net, qonnx_outputs
from tests.build.support import built, host_products, run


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
