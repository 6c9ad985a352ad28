"""Train a small 4-bit convolutional network on 8x8 handwritten digits, and export it as QONNX.

    python examples/digits/train.py

This writes `model.onnx`, in the form that Brevitas exports, and `samples.npz`: the held-out images
as `x` and their true classes as `labels`. It needs numpy, onnx and scikit-learn.

The data is "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak (UCI Machine
Learning Repository, 1998), as scikit-learn ships it. Pixels are whole numbers from 0 to 16.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

BITS = 4
CHANNELS = (1, 16, 16)
EPOCHS, BATCH, LEARNING_RATE = 40, 32, 0.01
# Scales are powers of two, so float32 computes the exported network with no rounding error.
PIXEL_SCALE, ACTIVATION_SCALE = 2**-4, 2**-2
WEIGHT_SCALES = {"conv0": 2**-3, "conv1": 2**-4, "dense": 2**-4}
BIAS_SCALES = {
    "conv0": PIXEL_SCALE * WEIGHT_SCALES["conv0"],
    "conv1": ACTIVATION_SCALE * WEIGHT_SCALES["conv1"],
}
TOP_WEIGHT, TOP_ACTIVATION = 2 ** (BITS - 1) - 1, 2**BITS - 1


def quantise(values, scale, low=-np.inf, high=np.inf):
    return np.clip(np.round(values / scale), low, high) * scale


def windows(images):
    """The zero-padded 3x3 windows of NHWC images, as [N, 8, 8, C * 9]."""
    padded = np.pad(images, ((0, 0), (1, 1), (1, 1), (0, 0)))
    views = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(1, 2))
    return views.reshape(len(images), 8, 8, -1)


def convolve(images, params, name, grads):
    """Conv, Relu and Quant. Each layer returns its output, and a function for the way back."""
    weights = quantise(params[name], WEIGHT_SCALES[name], -TOP_WEIGHT, TOP_WEIGHT)
    patches = windows(images)
    sums = np.tensordot(patches, weights, 1) + quantise(params[f"{name}_bias"], BIAS_SCALES[name])

    def backward(grad):
        # The straight-through estimator: rounding has slope 1, and clipping has slope 0.
        grad = grad * ((sums > 0) & (sums < TOP_ACTIVATION * ACTIVATION_SCALE))
        grads[name] = np.tensordot(patches, grad, ((0, 1, 2), (0, 1, 2)))
        grads[f"{name}_bias"] = grad.sum(axis=(0, 1, 2))
        mirrored = weights.reshape(-1, 9, weights.shape[1])[:, ::-1].T
        return np.tensordot(windows(grad), mirrored.reshape(-1, images.shape[-1]), 1)

    return quantise(sums, ACTIVATION_SCALE, 0, TOP_ACTIVATION), backward


def classify(images, params, grads):
    """MaxPool, Flatten in NCHW order, and MatMul."""
    weights = quantise(params["dense"], WEIGHT_SCALES["dense"], -TOP_WEIGHT, TOP_WEIGHT)
    blocks = images.reshape(len(images), 4, 2, 4, 2, -1)
    pooled = blocks.max(axis=(2, 4), keepdims=True)
    features = np.moveaxis(pooled, -1, 1).reshape(len(images), -1)

    def backward(grad):
        grads["dense"] = features.T @ grad
        spread = np.moveaxis((grad @ weights.T).reshape(len(images), -1, 4, 1, 4, 1), 1, -1)
        return (spread * (blocks == pooled)).reshape(images.shape)

    return features @ weights, backward


def forward(pixels, params):
    """The logits, and a function from their gradient to those of the parameters."""
    grads = {}
    hidden, back0 = convolve(pixels.reshape(-1, 8, 8, 1) * PIXEL_SCALE, params, "conv0", grads)
    hidden, back1 = convolve(hidden, params, "conv1", grads)
    logits, back2 = classify(hidden, params, grads)

    def backward(grad):
        back0(back1(back2(grad)))
        return grads

    return logits, backward


def train(pixels, labels, rng):
    """Adam on the cross-entropy, with a learning rate that falls to zero."""
    params = {"dense": rng.normal(0, 0.08, (16 * CHANNELS[-1], 10))}
    for name, reads, writes in zip(BIAS_SCALES, CHANNELS, CHANNELS[1:]):
        params[name] = rng.normal(0, (2 / (9 * reads)) ** 0.5, (9 * reads, writes))
        params[f"{name}_bias"] = np.zeros(writes)
    mean, square = dict.fromkeys(params, 0.0), dict.fromkeys(params, 0.0)
    order = np.concatenate([rng.permutation(len(pixels)) for _ in range(EPOCHS)])
    batches = np.array_split(order, len(order) // BATCH)
    for step, batch in enumerate(batches, 1):
        logits, backward = forward(pixels[batch], params)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        targets = 0.9 * np.eye(10)[labels[batch]] + 0.01
        rate = LEARNING_RATE * (1 - step / len(batches)) * (1 - 0.999**step) ** 0.5
        for name, grad in backward(odds / odds.sum(axis=1, keepdims=True) - targets).items():
            mean[name] = 0.9 * mean[name] + 0.1 * grad
            square[name] = 0.999 * square[name] + 0.001 * grad**2
            params[name] -= rate * mean[name] / (np.sqrt(square[name]) + 1e-8)
        for name, scale in WEIGHT_SCALES.items():
            params[name] = params[name].clip(-TOP_WEIGHT * scale, TOP_WEIGHT * scale)
    return params


def export(params):
    nodes, constants = [], []

    def constant(name, value, dtype=np.float32):
        constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def node(op_type, name, *inputs, **attrs):
        nodes.append(helper.make_node(op_type, inputs, [f"{name}_out"], name, **attrs))
        return f"{name}_out"

    def quant(name, value, scale, bits=BITS, signed=1):
        fields = {"scale": scale, "zero_point": 0, "bits": bits}
        operands = [constant(f"{name}_{field}", number) for field, number in fields.items()]
        attrs = {"signed": signed, "narrow": signed, "rounding_mode": "ROUND"}
        return node("Quant", name, value, *operands, domain="qonnx.custom_op.general", **attrs)

    def weights(name, values):
        return quant(f"{name}_quant", constant(f"{name}_weight", values), WEIGHT_SCALES[name])

    x = node("Mul", "normalise", "image", constant("pixel_scale", PIXEL_SCALE))
    for name, scale in BIAS_SCALES.items():
        kernels = weights(name, params[name].T.reshape(params[name].shape[1], -1, 3, 3))
        bias = constant(f"{name}_bias", quantise(params[f"{name}_bias"], scale))
        geometry = {"kernel_shape": [3, 3], "pads": [1] * 4, "strides": [1, 1], "dilations": [1, 1]}
        x = node("Relu", f"{name}_relu", node("Conv", name, x, kernels, bias, group=1, **geometry))
        x = quant(f"{name}_act", x, ACTIVATION_SCALE, signed=0)
    x = node("MaxPool", "pool", x, kernel_shape=[2, 2], strides=[2, 2], pads=[0] * 4)
    x = node("Flatten", "flatten", x, axis=1)
    x = node("MatMul", "dense", x, weights("dense", params["dense"]))
    k = constant("k", [1], np.int64)
    nodes.append(helper.make_node("TopK", [x, k], ["score", "label"], "top1", axis=-1))

    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 1, 8, 8])
    label = helper.make_tensor_value_info("label", TensorProto.INT64, [1, 1])
    graph = helper.make_graph(nodes, "digits", [image], [label], constants)
    annotation = graph.quantization_annotation.add(tensor_name="image")
    annotation.quant_parameter_tensor_names.add(key="finn_datatype", value="UINT5")
    opsets = [helper.make_opsetid("", 13), helper.make_opsetid("qonnx.custom_op.general", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8)


def main():
    pixels, labels = load_digits(return_X_y=True)
    seen, held_out, seen_labels, held_out_labels = train_test_split(
        pixels, labels, test_size=0.2, stratify=labels, random_state=0
    )
    params = train(seen, seen_labels, np.random.default_rng(0))
    right = forward(held_out, params)[0].argmax(axis=1) == held_out_labels
    print(f"{right.sum()} of {len(right)} held-out digits are right ({right.mean():.1%})")
    folder = Path(__file__).parent
    onnx.save(export(params), folder / "model.onnx")
    images = held_out.reshape(-1, 1, 8, 8).astype(np.float32)
    np.savez_compressed(folder / "samples.npz", x=images, labels=held_out_labels.astype(np.int64))


if __name__ == "__main__":
    main()
