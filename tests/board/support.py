"""Small networks for the tests of shells and drivers."""

import numpy as np

from tests.build.networks import Net


def dense_network(seed):
    """Six integers of four bits through two dense layers, and samples of them."""
    net = Net(seed, exact=True)
    x = net.input((1, 6), "UINT4")
    hidden = net.quant(net.op("MatMul", x, weights(net, 6, 4), shape=(1, 4)), 3, 8.0)
    model = net.model(net.op("MatMul", hidden, weights(net, 4, 6), shape=(1, 6)))
    return model, net.samples(5)


def weights(net, rows, columns):
    return net.quant(net.const(net.rng.integers(-3, 4, (rows, columns))), 3, 1.0)


def residual_network(seed=0):
    """A float image through x + conv(x), and a dense layer: the host reorders and scales."""
    net = Net(seed, exact=False)
    x = net.quant(net.input((1, 2, 4, 3)), 3, 0.7)
    kernel = net.quant(net.const(net.rng.integers(-2, 3, (2, 2, 3, 3)) / 4), 3, 0.25)
    inner = net.op("Conv", x, kernel, kernel_shape=(3, 3), pads=(1, 1, 1, 1))
    joined = net.quant(net.op("Add", x, net.quant(net.op("Relu", inner), 3, 0.7)), 4, 0.7)
    scores = net.op("MatMul", net.flatten(joined), weights(net, 24, 3), shape=(1, 3))
    return net.model(net.op("Add", scores, net.const([0.1, -0.2, 0.3]))), net.samples(7)


def forked_network(seed=0):
    """Two inputs, and two outputs of which one is long."""
    net = Net(seed, exact=True)
    a, b = net.input((1, 6), "UINT4"), net.input((1, 5), "BIPOLAR")
    left = net.quant(net.op("MatMul", a, weights(net, 6, 4), shape=(1, 4)), 3, 8.0)
    right = net.quant(net.op("MatMul", b, weights(net, 5, 4), shape=(1, 4)), 3, 8.0 / 4)
    joined = net.quant(net.op("Add", left, right), 4, 4.0)
    heads = [net.op("MatMul", joined, weights(net, 4, n), shape=(1, n)) for n in (2, 45)]
    return net.model(*heads), net.samples(60)


def assert_same(found, expected):
    """Outputs, alone or by name, in values, shapes and types."""
    found, expected = (x if isinstance(x, dict) else {"y": x} for x in (found, expected))
    assert list(found) == list(expected)
    for name, array in expected.items():
        np.testing.assert_array_equal(found[name], array, strict=True)
        assert len(np.unique(array)) > 1
