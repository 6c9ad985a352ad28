"""Seeded random quantised networks whose scales are powers of two, so their arithmetic is exact."""

import copy
from functools import partial

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

QONNX = "qonnx.custom_op.general"
ROUNDING_MODES = ("ROUND", "ROUND", "ROUND", "FLOOR", "CEIL", "HALF_UP", "HALF_DOWN", "UP", "DOWN")


class Net:
    """Builds a model op by op. Each method takes and returns tensor names."""

    def __init__(self, seed=0, exact=True):
        self.rng = np.random.default_rng(seed)
        self.exact = exact
        self.nodes, self.constants, self.inputs = [], [], []
        self.shapes, self.annotations = {}, {}

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def scale(self, shape=(), low=-2, high=0):
        """Powers of two; or, in an inexact network, any numbers of that size."""
        powers = 2.0 ** self.rng.integers(low, high + 1, shape)
        return powers if self.exact else powers * self.rng.uniform(0.7, 1.4, shape)

    def input(self, shape, datatype=None, name=None):
        name = name or f"x{len(self.inputs)}"
        self.inputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        self.shapes[name] = tuple(shape)
        if datatype:
            self.annotations[name] = datatype
        return name

    def const(self, value, dtype=np.float32):
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        self.shapes[name] = np.shape(value)
        return name

    def op(self, op_type, *inputs, shape=None, domain="", outputs=1, **attrs):
        names = [each if isinstance(each, str) else self.const(each) for each in inputs]
        number = len(self.nodes)
        made = [f"t{number}" + f"_{index}" * (outputs > 1) for index in range(outputs)]
        node = helper.make_node(op_type, names, made, f"{op_type}_n{number}", None, domain, **attrs)
        self.nodes.append(node)
        self.shapes.update(dict.fromkeys(made, shape or self.shapes[names[0]]))
        return made[0] if outputs == 1 else made

    def quant(self, x, bits, scale, signed=True, narrow=False, zero_point=0, mode="ROUND"):
        if bits == 1 and signed:
            return self.op("BipolarQuant", x, scale, domain=QONNX)
        attrs = {"signed": int(signed), "narrow": int(narrow), "rounding_mode": mode}
        return self.op("Quant", x, scale, zero_point, bits, domain=QONNX, **attrs)

    def weights(self, shape, out_axis):
        scales = [size if axis == out_axis else 1 for axis, size in enumerate(shape)]
        scale = self.scale(self.pick((), tuple(scales)), -2, -1)
        real = self.rng.normal(0, 2, shape) * scale
        return self.quant(self.const(real), self.pick(1, 2, 3, 4), scale, narrow=self.pick(0, 1))

    def along_channels(self, x):
        return (self.shapes[x][1], *[1] * (len(self.shapes[x]) - 2))

    def affine(self, x):
        """A batch norm or a Mul and an Add, some of whose scales are negative."""
        channels, shape = self.shapes[x][1], self.along_channels(x)
        scale = self.scale(channels, -2, 0) * self.rng.choice([1, 1, -1], channels)
        bias = self.rng.integers(-8, 9, channels) / 8
        if self.pick(0, 1):
            return self.op("Add", self.op("Mul", x, scale.reshape(shape)), bias.reshape(shape))
        mean, variance = self.rng.integers(-2, 3, channels) / 2, np.full(channels, 3.0)
        return self.op("BatchNormalization", x, 2 * scale, bias, mean, variance, epsilon=1.0)

    def activation(self, x):
        bits, signed = self.pick(1, 2, 3, 4), self.pick(True, False)
        if not signed and self.pick(0, 1):
            x = self.op("Relu", x)
        zero_point = self.pick(0, 0, 0, 1) if bits > 1 else 0
        narrow, mode = bits > 1 and self.pick(0, 1), self.pick(*ROUNDING_MODES)
        return self.quant(x, bits, self.scale(), signed, narrow, zero_point, mode)

    def window(self, x, same=False, dilate=True):
        """Attributes of a window that fits, and the size of the image that it makes."""
        kernel, strides, dilations, before, after, sizes = [], [], [], [], [], []
        for size in self.shapes[x][2:]:
            taps, gap = self.pick(1, 2, 3), self.pick(1, 1, 2) if dilate else 1
            reach = (taps - 1) * gap
            lead = int(self.rng.integers(0, min(reach, taps - 1) + 1))
            trail = reach - lead if same else int(self.rng.integers(0, taps))
            if size + lead + trail <= reach:
                taps, reach, lead, trail = 1, 0, 0, 0
            stride = 1 if same else self.pick(1, 1, 2)
            for items, item in zip(
                (kernel, strides, dilations, before, after), (taps, stride, gap, lead, trail)
            ):
                items.append(item)
            sizes.append((size + lead + trail - reach - 1) // stride + 1)
        attrs = {"kernel_shape": kernel, "strides": strides, "pads": before + after}
        return attrs | ({"dilations": dilations} if dilate else {}), tuple(sizes)

    def conv(self, x, outputs=None, same=False):
        channels = self.shapes[x][1]
        outputs = outputs or self.pick(channels, 2, 3, 4, 5)
        groups = self.pick(1, *[g for g in range(1, 7) if channels % g == outputs % g == 0])
        attrs, sizes = self.window(x, same)
        weights = self.weights((outputs, channels // groups, *attrs["kernel_shape"]), 0)
        bias = [self.rng.integers(-4, 5, outputs) / 4] * self.pick(0, 1)
        return self.op("Conv", x, weights, *bias, shape=(1, outputs, *sizes), group=groups, **attrs)

    def max_pool(self, x):
        attrs, sizes = self.window(x, dilate=False)
        return self.op("MaxPool", x, shape=(*self.shapes[x][:2], *sizes), **attrs)

    def average_pool(self, x):
        kernel = [min(2, size) for size in self.shapes[x][2:]]
        sizes = [size // taps for size, taps in zip(self.shapes[x][2:], kernel)]
        shape = (*self.shapes[x][:2], *sizes)
        pooled = self.op("AveragePool", x, shape=shape, kernel_shape=kernel, strides=kernel)
        step = self.scale()
        attrs = {"rounding_mode": "FLOOR", "signed": 1, "narrow": 0}
        return self.op("Trunc", pooled, step / 16, 0, 12, step, 4, domain=QONNX, **attrs)

    def upsample(self, x):
        factors = [1, 1, *(self.pick(1, 2) for _ in self.shapes[x][2:])]
        shape = tuple(size * factor for size, factor in zip(self.shapes[x], factors))
        attrs = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return self.op("Resize", x, [], factors, shape=shape, mode="nearest", **attrs)

    def concat(self, *parts):
        first = self.shapes[parts[0]]
        shape = (1, sum(self.shapes[part][1] for part in parts), *first[2:])
        return self.op("Concat", *parts, shape=shape, axis=1)

    def split(self, x):
        _, channels, *image = self.shapes[x]
        sizes = [channels // 2, channels - channels // 2]
        parts = self.op("Split", x, self.const(sizes, np.int64), outputs=2, axis=1)
        self.shapes.update({part: (1, size, *image) for part, size in zip(parts, sizes)})
        return parts

    def flatten(self, x):
        return self.op("Flatten", x, shape=(1, int(np.prod(self.shapes[x]))))

    def dense(self, x, outputs):
        terms = self.shapes[x][1]
        if self.pick(0, 1):
            return self.op("MatMul", x, self.weights((terms, outputs), 1), shape=(1, outputs))
        bias = self.rng.integers(-8, 9, outputs) / 8
        weights = self.weights((outputs, terms), 0)
        return self.op("Gemm", x, weights, bias, shape=(1, outputs), transB=1)

    def top_k(self, x, k):
        return self.op("TopK", x, self.const([k], np.int64), shape=(1, k), outputs=2)[1]

    def layer(self, x, outputs=None, same=False):
        return self.activation(self.affine(self.conv(x, outputs, same)))

    def branch(self, x, depth):
        """A block that keeps the tensor's shape, with forks nested `depth` deep."""
        channels = self.shapes[x][1]
        if depth == 0:
            return self.layer(x, channels, same=True)
        kind = self.pick("add", "add", "accumulators", "concat", "relu concat", "split")
        inner = self.branch(x, depth - 1)
        if kind == "add":
            other = self.pick(x, None) or self.branch(x, depth - 1)
            return self.activation(self.op(self.pick("Add", "Add", "Sub"), inner, other))
        if kind == "accumulators":
            return self.activation(self.op("Add", self.affine(self.conv(inner, channels, True)), x))
        if kind == "relu concat":
            parts = [self.op("Relu", self.conv(each, same=True)) for each in (inner, x)]
            return self.layer(self.activation(self.concat(*parts)), channels, same=True)
        if kind == "split" and channels > 1:
            left, right = self.split(inner)
            return self.concat(self.layer(right, self.shapes[right][1], same=True), left)
        return self.layer(self.concat(inner, x), channels, same=True)

    def model(self, *outputs):
        labels = {node.output[1] for node in self.nodes if node.op_type == "TopK"}

        def declare(name):
            dtype = TensorProto.INT64 if name in labels else TensorProto.FLOAT
            return helper.make_tensor_value_info(name, dtype, self.shapes.get(name))

        inner = [name for node in self.nodes for name in node.output if name not in outputs]
        graph = helper.make_graph(
            self.nodes,
            "network",
            self.inputs,
            [declare(name) for name in outputs],
            self.constants,
            value_info=[declare(name) for name in inner],
        )
        for name, datatype in self.annotations.items():
            entry = graph.quantization_annotation.add(tensor_name=name)
            entry.quant_parameter_tensor_names.add(key="finn_datatype", value=datatype)
        opsets = [helper.make_opsetid("", 13), helper.make_opsetid(QONNX, 2)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)

    def samples(self, count):
        """Floats are multiples of 1/8, so that many land exactly on a rounding tie."""

        def draw(name):
            shape = (count, *self.shapes[name])
            if self.annotations.get(name) == "UINT4":
                return self.rng.integers(0, 16, shape).astype(np.float32)
            if self.annotations.get(name) == "BIPOLAR":
                return self.rng.choice([-1, 1], shape).astype(np.float32)
            return (self.rng.integers(-24, 25, shape) / 8).astype(np.float32)

        return {entry.name: draw(entry.name) for entry in self.inputs}


def _start(net):
    image = net.pick((5, 7), (7, 3), (4, 4), (1, 5), (11,), (6, 5))
    datatype = net.pick(None, None, "UINT4", "BIPOLAR")
    x = net.input((1, net.pick(1, 2, 3), *image), datatype)
    if datatype == "UINT4":
        return net.op("Sub", net.op("Div", x, 4), net.pick(0, 1.5))
    return x if datatype else net.activation(x)


def _end(net, x, seed):
    classes = (1, 2, 3, 7)[seed % 4]
    x = net.flatten(x)
    if net.pick(0, 1):
        x = net.activation(net.affine(net.dense(x, net.pick(3, 5, 8))))
    scores = net.dense(x, classes)
    return net.top_k(scores, min(classes, net.pick(1, 2))) if net.pick(0, 1) else scores


def chain(seed, exact=True):
    """Convolutions, pooling and upsampling in a row, then one or two dense layers."""
    net = Net(seed, exact)
    x = _start(net)
    for _ in range(net.pick(1, 2, 3)):
        x = net.affine(net.conv(x))
        if net.pick(0, 0, 1):
            x = net.max_pool(x)
        x = net.activation(x)
        x = net.pick(net.max_pool, net.average_pool, net.upsample, str, str)(x)
    return net, net.model(_end(net, x, seed))


def residual(seed, exact=True):
    """Nested forks, joined by sums and concatenation; some have two inputs or two outputs."""
    net = Net(seed, exact)
    x = net.layer(_start(net), net.pick(2, 3, 4))
    if net.pick(0, 0, 1):
        x = net.activation(net.op("Add", x, net.activation(net.input(net.shapes[x]))))
    x = net.branch(x, net.pick(1, 2))
    return net, net.model(_end(net, x, seed), *[x] * net.pick(0, 0, 1))


class ModernNet(Net):
    """Adds the layers of later networks. Wide levels make sums that float32 has to round."""

    def wide_activation(self, x):
        """5 to 16 bits, after any clip."""
        bits, signed = self.pick(5, 6, 8, 8, 8, 11, 16), self.pick(True, False)
        x = self.pick(str, str, partial(self.op, "Relu"), self.clip)(x)
        scale = self.scale(self.pick((), (), self.along_channels(x)), 4 - bits, 5 - bits)
        zero_point, mode = self.pick(0, 0, 0, 3), self.pick(*ROUNDING_MODES)
        return self.quant(x, bits, scale, signed, self.pick(0, 1), zero_point, mode)

    def clip(self, x):
        return self.op("Clip", x, self.pick(0, -1.5), self.pick(6, 2.25))

    def requantised(self, x):
        return self.wide_activation(self.affine(self.conv(x)))

    def curve(self, x, name=None):
        """An activation that is not monotone."""
        op = self.op
        forms = {
            "silu": lambda: op("Mul", *self.pick(list, reversed)([x, op("Sigmoid", x)])),
            "hardswish": lambda: op("Div", op("Mul", x, op("Clip", op("Add", x, 3), 0, 6)), 6),
            "gelu": lambda: op(
                "Mul", op("Mul", x, op("Add", op("Erf", op("Div", x, 2**0.5)), 1)), 0.5
            ),
            "mish": lambda: op("Mul", x, op("Tanh", op("Softplus", x))),
            "prelu": lambda: op("PRelu", x, self.rng.integers(-4, 3, self.along_channels(x)) / 4),
            "abs": lambda: op("Abs", x),
            "square": lambda: op("Add", op("Neg", op("Pow", x, 2)), 1),
            "twice": lambda: op("Abs", op("Sub", op("Abs", x), 1.5)),
            "max": lambda: op("Max", op("Mul", x, -0.5), x),
        }
        return forms[name or self.pick(*forms)]()

    def curved(self, x):
        x = self.pick(str, lambda y: self.affine(self.conv(y)), self.conv, self.conv)(x)
        x = self.pick(str, str, str, self.max_pool, self.upsample)(self.curve(x))
        return self.quant(x, *self.pick((8, self.scale((), -5, -4)), (4, self.scale()), (1, 0.5)))

    def gated(self, x):
        """A product or a sum with one value a channel, a pixel, a row or a column."""
        _, channels, *image = shape = self.shapes[x]
        kernel = [self.pick(1, size) for size in image]
        small = (1, channels, *(size // taps for size, taps in zip(image, kernel)))
        gate = self.op("MaxPool", x, shape=small, kernel_shape=kernel)
        gate = self.conv(gate, self.pick(1, channels), same=True)
        gate = self.quant(
            self.pick(str, partial(self.op, "Sigmoid"))(gate), 5, self.scale((), -4, -2)
        )
        if self.pick(0, 0, 1):
            gate = self.op("Expand", gate, self.const(shape, np.int64), shape=shape)
        x = self.pick(str, str, self.affine)(x)
        operands = self.pick((x, gate), (gate, x))
        return self.activation(
            self.op(self.pick("Mul", "Mul", "Add", "Sub"), *operands, shape=shape)
        )

    def joined(self, x):
        """A convolution of parts with unlike scales."""
        parts = [
            self.quant(self.conv(x, same=True), 4, self.scale((), -5, 0), self.pick(True, False))
            for _ in range(self.pick(1, 2, 3))
        ]
        parts = self.concat(*self.rng.permutation([x, *parts]).tolist())
        return self.activation(self.conv(self.pick(str, str, self.max_pool)(parts), 5))

    def by_element(self, x):
        """Each activation and each weight has a scale and a bit width of its own."""

        def quantised(value):
            shape = self.pick(*[self.shapes[value]] * 2, self.shapes[value][-1:])
            scale, bits = 2.0 ** self.rng.integers(-3, 0, shape), self.rng.integers(0, 7, shape)
            bits.flat[0] = 4
            attrs = {"signed": self.pick(0, 1, 1), "narrow": 0, "rounding_mode": "ROUND"}
            return self.op("Quant", value, scale, 0, bits, domain=QONNX, **attrs)

        x = self.pick(str, str, self.max_pool)(quantised(self.pick(str, self.conv, self.curve)(x)))
        attrs, sizes = self.window(x)
        weights = self.const(self.rng.normal(0, 1, (3, self.shapes[x][1], *attrs["kernel_shape"])))
        return self.activation(
            self.op("Conv", x, quantised(weights), shape=(1, 3, *sizes), **attrs)
        )

    def reshape(self, x, *shape):
        return self.op("Reshape", x, self.const(shape, np.int64), shape=shape)

    def transpose(self, x, *perm):
        return self.op("Transpose", x, shape=tuple(self.shapes[x][at] for at in perm), perm=perm)

    def linear(self, x, outputs):
        *rows, terms = self.shapes[x]
        return self.op("MatMul", x, self.weights((terms, outputs), 1), shape=(*rows, outputs))

    def levels(self, x):
        """Signed, and of a width that transformers have."""
        bits = self.pick(3, 4, 8)
        return self.quant(x, bits, self.scale((), 3 - bits, 4 - bits))

    def attention(self, x):
        """Of tokens, with one head or several, which may share their keys and values."""
        tokens, heads, size = self.shapes[x][1], self.pick(1, 2, 3), self.pick(1, 2, 3)

        def project(count, *perm):
            projected = self.levels(self.linear(x, count * size))
            return self.transpose(self.reshape(projected, 1, tokens, count, size), *perm)

        queries, shared = project(heads, 0, 2, 1, 3), self.pick(heads, heads, 1)
        keys, shape = project(shared, 0, 2, 3, 1), (1, heads, tokens, tokens)
        scores = self.op("Div", self.op("MatMul", queries, keys, shape=shape), self.pick(2, 3, -4))
        scores, hidden = (
            self.pick(str, str, self.levels)(scores),
            np.triu(np.ones(shape[2:]), 1) > 0,
        )
        mask = self.pick("none", "added", "filled", "bias")
        if mask == "added":
            scores = self.op("Add", scores, np.where(hidden, self.pick(-1e9, -np.inf), 0))
        elif mask == "filled":
            scores = self.op("Where", self.const(hidden, bool), -np.inf, scores, shape=shape)
        elif mask == "bias":
            scores = self.op("Add", self.rng.normal(size=shape[1:]), scores, shape=shape)
        bits = self.pick(2, 4, 8)
        shares = self.quant(
            self.op("Softmax", scores, axis=-1), bits, self.scale((), -bits, -bits), False
        )
        mixed = self.op("MatMul", shares, project(shared, 0, 2, 1, 3), shape=self.shapes[queries])
        return self.levels(self.reshape(self.transpose(mixed, 0, 2, 1, 3), 1, tokens, heads * size))

    def norm(self, x):
        """A LayerNorm or an RMSNorm over the last axis, spelt out."""
        op, (*rows, size) = self.op, self.shapes[x]

        def mean(value):
            return op("ReduceMean", value, shape=(*rows, 1), axes=[-1])

        x = op("Sub", x, mean(x)) if self.pick(0, 1) else x
        squares = op("Pow", x, 2) if self.pick(0, 1) else op("Mul", x, x)
        spread = op("Sqrt", op("Add", mean(squares), self.pick(1e-5, 1e-12, 0.1)))
        x = op("Div", x, spread) if self.pick(0, 1) else op("Mul", x, op("Reciprocal", spread))
        return op("Add", op("Mul", x, self.rng.normal(size=size)), self.rng.normal(size=size) / 4)

    def encoded(self, x):
        """A transformer's block over the pixels of an image."""
        _, channels, *image = self.shapes[x]
        if np.prod(image) > 40:
            return x
        x = self.transpose(self.reshape(x, 1, channels, int(np.prod(image))), 0, 2, 1)
        x = self.levels(self.linear(x, 4))
        if self.pick(0, 1, 1):
            x = self.op("Add", x, self.pick(str, self.levels)(self.linear(self.attention(x), 4)))
        x = self.levels(self.pick(str, self.norm, self.norm)(x))
        return self.reshape(self.transpose(x, 0, 2, 1), 1, 4, *image)

    def permuted(self, x):
        """Any transpose, of axes that may first be cut in two, back in the shape that it had."""
        shape = self.shapes[x]
        cuts = [self.pick(*(n for n in range(1, size + 1) if size % n == 0)) for size in shape]
        y = self.reshape(x, *(n for size, cut in zip(shape, cuts) for n in (cut, size // cut)))
        y = self.transpose(y, *self.rng.permutation(2 * len(shape)).tolist())
        return self.layer(self.reshape(y, *shape))

    def rearranged(self, x):
        """Channels into pixels or pixels into channels, before a quantiser or after it."""
        _, channels, *image = self.shapes[x]
        if len(image) != 2:
            return self.permuted(x)
        if not any(size % 2 for size in image) and self.pick(0, 1):
            shape = (1, 4 * channels, image[0] // 2, image[1] // 2)
            return self.op("SpaceToDepth", x, shape=shape, blocksize=2)
        size, outputs, mode = self.pick(2, 2, 3), self.pick(1, 2, 3), self.pick("DCR", "CRD")
        x = self.pick(self.conv, self.layer)(x, outputs * size**2, same=True)
        shape = (1, outputs, image[0] * size, image[1] * size)
        x = self.op("DepthToSpace", x, shape=shape, blocksize=size, mode=mode)
        return self.activation(self.affine(x))

    def transposed_conv(self, x):
        _, channels, *image = self.shapes[x]
        outputs = self.pick(channels, channels, 2, 3, 4)
        groups = self.pick(1, *[g for g in range(1, 7) if channels % g == outputs % g == 0])
        kernel, strides = self.rng.integers(1, 5, len(image)), self.rng.integers(1, 4, len(image))
        gaps = self.rng.choice([1, 1, 2, 3], len(image))
        extra, reach = self.rng.integers(0, strides), (kernel - 1) * gaps
        sizes = (np.array(image) - 1) * strides + reach + 1 + extra
        pads = self.rng.integers(0, np.minimum(reach + 1, (sizes - 1) // 2) + 1, (2, len(image)))
        sizes -= pads.sum(axis=0)
        attrs = {"strides": strides, "dilations": gaps, "output_padding": extra}
        attrs |= self.pick(*[{"pads": pads.ravel()}] * 3, {"output_shape": sizes})
        attrs = {name: values.tolist() for name, values in attrs.items()}
        weights = self.weights((channels, outputs // groups, *kernel), self.pick(1, 1, 0))
        bias = [self.rng.integers(-4, 5, outputs) / 4] * self.pick(0, 1)
        shape = (1, outputs, *sizes.tolist())
        x = self.op("ConvTranspose", x, weights, *bias, shape=shape, group=groups, **attrs)
        return self.activation(self.pick(self.affine, self.affine, self.curve)(x))

    def interpolated(self, x):
        x = self.pick(str, str, self.affine, self.conv)(x)
        factors = [1, 1, *(self.pick(1, 2, 2, 3, 4) for _ in self.shapes[x][2:])]
        shape = tuple(size * factor for size, factor in zip(self.shapes[x], factors))
        mode = self.pick("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric")
        attrs = {"mode": "linear", "coordinate_transformation_mode": mode}
        return self.pick(self.layer, self.activation)(
            self.op("Resize", x, [], factors, shape=shape, **attrs)
        )

    def in_any_order(self, x):
        """Levels or real sums, streamed with the channels last or, after a MatMul, as they lie."""
        x = self.pick(str, self.affine, self.conv, lambda y: self.linear(y, self.pick(2, 4)))(x)
        return self.pick(str, self.activation)(x)

    def picked(self, x):
        """A Slice along any axes, or a Gather of one index or of several."""
        x = self.in_any_order(x)
        shape, axis = list(self.shapes[x]), int(self.rng.integers(1, len(self.shapes[x])))
        if self.pick(0, 1):
            size = shape[axis]
            interleaved = np.arange(size).reshape(2 - size % 2, -1).T.ravel()
            indices = self.pick(
                -1, 0, np.arange(size // 2, size), np.arange(0, size, 2), interleaved
            )
            kept = (*shape[:axis], *np.shape(indices), *shape[axis + 1 :])
            x = self.op("Gather", x, self.const(indices, np.int64), shape=kept, axis=axis)
            shape[axis] = np.size(indices)
            return self.layer(self.activation(self.reshape(x, *shape)))
        settings = []
        for each in {axis, int(self.rng.integers(1, len(shape)))}:
            start, step = int(self.rng.integers(shape[each] // 2 + 1)), self.pick(1, 1, 2, 3)
            end = self.pick(99, int(self.rng.integers(start, shape[each])) + 1)
            settings.append((start, end, each, step))
            shape[each] = len(range(shape[each])[start:end:step])
        inputs = (self.const(each, np.int64) for each in zip(*settings))
        return self.layer(self.activation(self.op("Slice", x, *inputs, shape=tuple(shape))))

    def reduced(self, x):
        """A sum, a mean or a maximum over any axes."""
        x, name = self.in_any_order(x), self.pick("ReduceSum", "ReduceMean", "ReduceMax")
        shape, keeps = self.shapes[x], self.pick(0, 1)
        axes = sorted(set(self.rng.integers(1, len(shape), self.pick(1, 1, 2)).tolist()))
        ones = tuple(1 if axis in axes else size for axis, size in enumerate(shape))
        kept = tuple(size for axis, size in enumerate(ones) if keeps or axis not in axes)
        given = [self.const(axes, np.int64)] * (name == "ReduceSum")
        attrs = {"keepdims": keeps} | ({} if given else {"axes": axes})
        x = self.op(name, x, *given, shape=kept, **attrs)
        return self.layer(self.activation(self.reshape(x, *ones)))

    def moving_blocks(self):
        spreading = self.rearranged, self.transposed_conv, self.interpolated
        return self.permuted, *spreading, self.picked, self.reduced

    def blocks(self):
        computing = self.requantised, self.curved, self.gated, self.joined, self.by_element
        return *computing, self.encoded, *self.moving_blocks()


def modern(seed, exact=True):
    """Blocks of those layers in a row, then one or two dense layers."""
    net = ModernNet(seed, exact)
    x = net.layer(_start(net), net.pick(2, 4, 6))
    for _ in range(net.pick(1, 2, 3)):
        x = net.pick(*net.blocks())(x)
    return net, net.model(_end(net, net.activation(x), seed))


def _with_one_bit_width(model):
    """qonnx takes one width, so a Quant with several becomes a sum of masked Quants."""
    model = copy.deepcopy(model)
    graph, nodes = model.graph, []
    constants = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    shapes = {each.name: each for each in (*graph.value_info, *graph.output)}
    for node in graph.node:
        if node.op_type != "Quant" or np.size(constants.get(node.input[3])) == 1:
            nodes.append(node)
            continue
        bits, terms = constants[node.input[3]], []
        for width in np.unique(bits):
            name = f"{node.name}_{width:.0f}"
            for role, array in (("bits", width), ("mask", bits == width)):
                graph.initializer.append(numpy_helper.from_array(np.float32(array), name + role))
            nodes.append(copy.deepcopy(node))
            nodes[-1].input[3], nodes[-1].output[0] = name + "bits", name + "all"
            nodes.append(helper.make_node("Mul", [name + "all", name + "mask"], [name]))
            terms.append(name)
            for made in (name, name + "all"):
                graph.value_info.append(helper.make_value_info(made, shapes[node.output[0]].type))
        nodes.append(helper.make_node("Sum", terms, node.output))
    nodes = copy.deepcopy(nodes)
    del graph.node[:]
    graph.node.extend(nodes)
    return model


def moving(seed, exact=True):
    """As `modern`, of the blocks that move, pick, spread and reduce elements."""
    net = ModernNet(seed, exact)
    x = net.layer(_start(net), net.pick(2, 4, 6))
    for _ in range(net.pick(1, 2, 2)):
        x = net.pick(*net.moving_blocks())(x)
    return net, net.model(_end(net, net.activation(x), seed))


def qonnx_outputs(model: onnx.ModelProto, samples):
    """The oracle: each output from qonnx's own executor, one sample a row."""
    from qonnx.core.modelwrapper import ModelWrapper
    from qonnx.core.onnx_exec import execute_onnx

    wrapper = ModelWrapper(_with_one_bit_width(model))
    runs = [execute_onnx(wrapper, dict(zip(samples, row))) for row in zip(*samples.values())]
    return [np.concatenate([run[entry.name] for run in runs]) for entry in model.graph.output]
