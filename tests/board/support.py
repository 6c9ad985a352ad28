"""Small networks for the tests of shells and drivers."""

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
