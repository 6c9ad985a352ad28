"""Forms that exporters write and the generated networks do not reach, against qonnx's executor."""

import numpy as np
import onnx
import pytest

from tests.build.networks import QONNX, Net, qonnx_outputs
from tests.build.support import built, host_products, op_types, run
from tests.build.test_generated import assert_matches_qonnx


def image(net, shape=(1, 2, 5, 6), signed=True):
    return net.quant(net.input(shape), 3, 0.5, signed=signed)


def ending(net, x):
    return net.model(net.dense(net.flatten(x), 3))


@pytest.mark.parametrize(
    ("mode", "size"), [("SAME_UPPER", (3, 3)), ("SAME_LOWER", (3, 3)), ("VALID", (2, 2))]
)
def test_auto_pad(mode, size, tmp_path):
    net = Net(1)
    weights = net.weights((3, 2, 2, 3), 0)
    sums = net.op("Conv", image(net), weights, shape=(1, 3, *size), auto_pad=mode, strides=[2, 2])
    assert_matches_qonnx(net, ending(net, net.activation(sums)), tmp_path)


def test_max_pool_with_ceil_mode_on_signed_data(tmp_path):
    net = Net(2)
    attrs = {"kernel_shape": [2, 2], "strides": [2, 2], "ceil_mode": 1}
    x = net.quant(net.conv(image(net), 2, same=True), 3, 1)
    assert_matches_qonnx(
        net, ending(net, net.op("MaxPool", x, shape=(1, 2, 3, 3), **attrs)), tmp_path
    )


def test_the_first_version_of_trunc(tmp_path):
    net = Net(3)
    pooled = net.op(
        "AveragePool", image(net, signed=False), shape=(1, 2, 4, 5), kernel_shape=[2, 2]
    )
    kept = net.op(
        "Trunc", net.op("Mul", pooled, 4), 0.5, 0, 5, 3, domain=QONNX, rounding_mode="FLOOR"
    )
    model = ending(net, kept)
    model.opset_import[1].version = 1
    assert_matches_qonnx(net, model, tmp_path)


def test_a_tensor_added_to_itself_and_a_fractional_zero_point(tmp_path):
    net = Net(4)
    x = net.quant(net.dense(image(net, (1, 5)), 4), 3, 0.5, zero_point=0.5)
    assert_matches_qonnx(net, net.model(net.dense(net.op("Add", x, x), 2)), tmp_path)


def test_a_second_input_that_joins_an_image_before_a_flatten(tmp_path):
    net = Net(4)
    side = image(net)
    main = net.quant(net.conv(image(net), 2, same=True), 3, 0.25)
    assert_matches_qonnx(net, ending(net, net.quant(net.op("Add", side, main), 3, 1)), tmp_path)


def test_two_networks_side_by_side(tmp_path):
    net = Net(5)
    outputs = [net.dense(net.activation(net.dense(image(net, (1, n)), 4)), 2) for n in (3, 7)]
    assert_matches_qonnx(net, net.model(*outputs), tmp_path)


def test_several_vectors_a_frame(tmp_path):
    net = Net(6)
    sums = net.op("MatMul", image(net, (1, 3, 5)), net.weights((5, 4), 1), shape=(1, 3, 4))
    hidden = net.quant(net.op("Add", sums, np.arange(4) / 4), 3, 0.5)
    scores = net.op("MatMul", hidden, net.weights((4, 2), 1), shape=(1, 3, 2))
    assert_matches_qonnx(net, net.model(scores), tmp_path)


@pytest.mark.needs("g++")
def test_pixels_normalised_by_channel_before_a_padded_convolution(tmp_path):
    net = Net(7, exact=False)
    pixels = net.op("Div", net.input((1, 3, 4, 4), "UINT8"), 255)
    centred = net.op("Sub", pixels, np.reshape([0.485, 0.456, 0.406], (3, 1, 1)))
    normal = net.op("Div", centred, np.reshape([0.229, 0.224, 0.225], (3, 1, 1)))
    sums = net.op("Conv", normal, net.weights((4, 3, 3, 3), 0), shape=(1, 4, 4, 4), pads=[1] * 4)
    model = ending(net, net.quant(sums, 4, 0.7))
    samples = {"x0": net.rng.integers(0, 256, (5, 1, 3, 4, 4)).astype(np.float32)}
    built(model, tmp_path, "--verify", "cppsim", samples=samples)
    assert host_products(tmp_path) == []
    np.testing.assert_allclose(run(tmp_path)[0][0], qonnx_outputs(model, samples)[0], atol=1e-4)


def test_a_uint8_input_and_argmax(tmp_path):
    net = Net(8)
    pixels = net.op("Cast", net.input((1, 6)), to=onnx.TensorProto.FLOAT)
    weights = net.rng.integers(-3, 4, (6, 5))
    scores = net.op("MatMul", pixels, weights, shape=(1, 5))
    model = net.model(net.op("ArgMax", scores, shape=(1,), axis=1, keepdims=0))
    model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.UINT8
    model.graph.output[0].type.tensor_type.elem_type = onnx.TensorProto.INT64
    samples = net.rng.integers(0, 256, (9, 6)).astype(np.uint8)
    built(model, tmp_path, samples={"x": samples})
    assert "LabelSelect_hls" in op_types(tmp_path, "step_hw_codegen")
    np.testing.assert_array_equal(run(tmp_path)[0][0].ravel(), (samples @ weights).argmax(1))
