"""Writing a convolutional network as exporters do, with calibrated scales."""

import math

import numpy as np
from onnx import helper, numpy_helper

from leeboard.graph.from_proto import freeze_node
from leeboard.numerics.executor import run_node

QONNX = "qonnx.custom_op.general"
SAMPLES = 3


class Exporter:
    """Writes a network op by op, and runs each op on the samples to calibrate the next scale.

    The dialects are Brevitas's QONNX and QCDQ, and onnxruntime's QDQ, which has zero points.
    """

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.dialect = self.pick("qonnx", "qonnx", "qonnx", "qcdq", "qdq")
        self.opset = self.pick(*(9, 11) * (self.dialect == "qonnx"), 13, 14, 17, 19, 21)
        self.trunc_version = self.pick(1, 2)
        self.powers_of_two = self.chance(0.3)
        self.batch = self.pick(1, 1, 1, 1, "N", 4)
        self.usual_bits = self.pick(1, 2, 3, 4, 4, 6, 8, 8)
        self.nodes, self.twins, self.constants, self.values, self.steps = [], [], {}, {}, {}

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def chance(self, probability):
        return bool(self.rng.random() < probability)

    def shape(self, x):
        return self.values[x].shape

    def const(self, value, dtype=np.float32):
        name = f"c{len(self.constants)}"
        self.constants[name] = self.values[name] = np.asarray(value, dtype)
        return name

    def op(self, op_type, *inputs, twin=None, outputs=1, **attrs):
        """`twin` holds other attributes for the twin's node."""
        names = [each if isinstance(each, str) else self.const(each) for each in inputs]
        made = [f"t{len(self.nodes)}_{place}" for place in range(outputs)]
        domain = QONNX if op_type in ("Quant", "BipolarQuant", "Trunc") else ""
        name = f"/{len(self.nodes)}/{op_type}"
        for nodes, given in ((self.nodes, attrs), (self.twins, twin or attrs)):
            nodes.append(helper.make_node(op_type, names, made, name, None, domain, **given))
        self.values |= run_node(freeze_node(self.twins[-1]), self.values, {"": self.opset})
        if (
            op_type in ("MaxPool", "Flatten", "Resize", "Upsample", "Split")
            and names[0] in self.steps
        ):
            self.steps.update(dict.fromkeys(made, self.steps[names[0]]))
        return made[0] if outputs == 1 else made

    # Quantisers

    def scale(self, reach, levels):
        scale = np.maximum(reach, 1e-3) * self.rng.uniform(0.6, 1.1) / max(levels, 1)
        return np.float32(2.0 ** np.round(np.log2(scale)) if self.powers_of_two else scale)

    def quantise(self, x, bits, signed, axis=None, narrow=False, shifted=False):
        """`axis` has a scale for each index, and `shifted` asks for a zero point."""
        real = self.values[x]
        bits = {"qonnx": bits, "qcdq": min(max(bits, 2), 8), "qdq": 8}[self.dialect]
        others = tuple(each for each in range(real.ndim) if each != axis)
        reach = np.abs(real).max(others, keepdims=True) if axis is not None else np.abs(real).max()
        signed, narrow = signed and not (shifted and bits > 1), narrow and bits > 1
        scale = self.scale(reach * (1 + shifted), 2 ** (bits - signed) - 1)
        zero_point = int(self.rng.integers(1, 2**bits)) // 2 if shifted and bits > 1 else 0
        if self.dialect != "qonnx":
            result = self.qcdq(x, bits, signed, scale, zero_point, axis, narrow)
        elif bits == 1 and signed:
            result = self.op("BipolarQuant", x, scale)
        else:
            mode = self.pick("ROUND", "ROUND", "ROUND", "FLOOR", "HALF_UP")
            attrs = {"signed": int(signed), "narrow": int(narrow), "rounding_mode": mode}
            result = self.op("Quant", x, scale, zero_point, bits, **attrs)
        if axis is None and bits > 1:
            self.steps[result] = (scale, zero_point, bits, signed)
        return result

    def qcdq(self, x, bits, signed, scale, zero_point, axis, narrow):
        dtype = np.int8 if signed else np.uint8
        scale = scale if axis is None else scale.ravel()
        grid = self.const(scale), self.const(np.full(scale.shape, zero_point), dtype)
        attrs = {} if axis is None else {"axis": axis}
        codes = self.op("QuantizeLinear", x, *grid, **attrs)
        if bits < 8 or narrow:
            low = -(2 ** (bits - 1)) + narrow if signed else 0
            ends = [self.const(end, dtype) for end in (low, 2 ** (bits - signed) - 1)]
            codes = self.op("Clip", codes, *ends)
        return self.op("DequantizeLinear", codes, *grid, **attrs)

    def weights(self, shape, out_axis):
        bits = self.pick(self.usual_bits, self.usual_bits, int(self.rng.integers(1, 17)))
        real = self.const(
            self.rng.normal(0, 1 / math.sqrt(math.prod(shape) / shape[out_axis]), shape)
        )
        axis = self.pick(None, out_axis) if shape[out_axis] > 1 else None
        return self.quantise(real, bits, True, axis, self.chance(0.6), self.chance(0.1))

    def bias(self, count):
        bias = self.const(self.rng.normal(0, 0.3, count))
        wide = self.dialect == "qonnx" and self.chance(0.3)
        return self.quantise(bias, self.pick(8, 16, 32), True) if wide else bias

    def activation(self, x):
        kind = self.pick("Relu", "Relu", "Relu", "Clip", "LeakyRelu", "Tanh", "Sigmoid", None, None)
        if kind == "Clip":
            x = self.op(kind, x, 0, 6) if self.opset > 10 else self.op(kind, x, min=0.0, max=6.0)
        elif kind:
            x = self.op(kind, x)
        return self.levels(x, signed=kind not in ("Relu", "Clip", "Sigmoid"))

    def levels(self, x, signed=True):
        bits = self.pick(*[self.usual_bits] * 3, int(self.rng.integers(1, 11)))
        bits = int(self.rng.integers(11, 17)) if self.chance(0.04) else bits
        axis = 1 if self.shape(x)[1] > 1 and self.chance(0.05) else None
        shifted = signed and self.chance(0.9 if self.dialect == "qdq" else 0.15)
        return self.quantise(x, bits, signed, axis, signed and self.chance(0.3), shifted)

    def truncate(self, x, like, extra_bits=0):
        """As Brevitas after a sum: drops low bits of `x`, which is on the grid of `like`."""
        scale, zero_point, bits, signed = self.steps[like]
        before = bits + extra_bits
        after = int(self.rng.integers(2, min(before, 8) + 1))
        if self.trunc_version == 1:
            return self.op("Trunc", x, scale, zero_point, before, after, rounding_mode="FLOOR")
        attrs = {"rounding_mode": self.pick("FLOOR", "ROUND"), "signed": int(signed), "narrow": 0}
        coarse = scale * 2 ** (before - after)
        return self.op("Trunc", x, scale, zero_point, before, coarse, after, **attrs)

    # Layers

    def normalise(self, x):
        if self.chance(0.3):
            return x
        real, count = self.values[x], self.shape(x)[1]
        gain = self.rng.uniform(0.5, 1.5, count) * self.rng.choice([1, 1, 1, -1], count)
        statistics = self.rng.normal(real.mean(), 0.1, count), np.full(count, real.var() + 0.01)
        return self.op("BatchNormalization", x, gain, self.rng.normal(0, 0.3, count), *statistics)

    def window(self, x, same, dilate, most_pad=lambda taps, reach: reach):
        """Attributes of a window that fits, and the same with its padding spelt out."""
        sizes = self.shape(x)[2:]
        kernel = [self.pick(1, 2, 3, 3, 3, 5 if size > 6 else 3) for size in sizes]
        gaps = [self.pick(1, 1, 1, 2) if dilate else 1 for _ in sizes]
        strides = [1 if same else min(self.pick(1, 1, 2), taps + 1) for taps in kernel]
        mode = self.pick(
            "SAME_UPPER", "SAME_LOWER", None, None, None, None, None if same else "VALID"
        )
        before, after = [], []
        for size, taps, gap, stride in zip(sizes, kernel, gaps, strides):
            reach = (taps - 1) * gap
            total = max((size - 1) // stride * stride + reach + 1 - size, 0)
            lead = (total + (mode == "SAME_LOWER")) // 2
            pads = (lead, total - lead)
            if mode == "VALID" or not (mode or same):
                pads = (
                    self.rng.integers(0, most_pad(taps, reach) + 1, 2).tolist()
                    if not mode
                    else (0, 0)
                )
            if size + sum(pads) <= reach:
                return self.window(x, same, dilate, most_pad)
            before.append(pads[0])
            after.append(pads[1])
        attrs = {"kernel_shape": kernel, "strides": strides} | (
            {"dilations": gaps} if dilate else {}
        )
        explicit = attrs | {"pads": before + after}
        return attrs | {"auto_pad": mode} if mode else explicit, explicit

    def conv(self, x, outputs=None, same=False):
        channels = self.shape(x)[1]
        outputs = outputs or self.width(x)
        groups = self.pick(1, 1, 1, math.gcd(channels, outputs))
        attrs, explicit = self.window(x, same, dilate=True)
        if "pads" in attrs and self.opset > 10 and self.chance(0.15):
            x, attrs = self.pad(x, attrs["pads"]), {k: v for k, v in attrs.items() if k != "pads"}
            explicit = attrs
        weights = self.weights((outputs, channels // groups, *attrs["kernel_shape"]), 0)
        bias = [self.bias(outputs)] if self.chance(0.5) else []
        twin = explicit | {"group": groups}
        return self.op("Conv", x, weights, *bias, twin=twin, group=groups, **attrs)

    def pad(self, x, pads):
        half = len(pads) // 2
        if self.opset >= 18 and self.chance(0.5):
            return self.op(
                "Pad", x, self.const(pads, np.int64), "", self.const(range(-half, 0), np.int64)
            )
        return self.op("Pad", x, self.const([0, 0, *pads[:half], 0, 0, *pads[half:]], np.int64))

    def width(self, x):
        """A number of channels: hundreds only after a few, and on a small image."""
        _, channels, *image = self.shape(x)
        if channels < 20 and math.prod(image) <= 36 and self.chance(0.2):
            return self.pick(128, 192, 256, 300)
        return self.pick(*[channels] * (channels < 20), 2, 3, 4, 6, 8, 16)

    def layer(self, x, outputs=None, same=False):
        return self.activation(self.normalise(self.conv(x, outputs, same)))

    def max_pool(self, x):
        attrs, explicit = self.window(x, False, dilate=False, most_pad=lambda taps, _: taps // 2)
        if "pads" in attrs and self.opset >= 10 and self.chance(0.6):
            attrs = explicit = attrs | {"ceil_mode": 1}
        return self.op("MaxPool", x, twin=explicit, **attrs)

    def average_pool(self, x):
        attrs, explicit = self.window(x, False, dilate=False, most_pad=lambda taps, _: taps // 2)
        counted = {"count_include_pad": int(self.chance(0.95))}
        mean = self.op("AveragePool", x, twin=explicit | counted, **attrs, **counted)
        return self.requantise_mean(mean, x, math.prod(attrs["kernel_shape"]))

    def requantise_mean(self, mean, x, terms):
        if self.dialect == "qonnx" and x in self.steps and self.chance(0.6):
            return self.truncate(self.op("Mul", mean, terms), x, (terms - 1).bit_length())
        return self.activation(mean)

    def requantise(self, x):
        return (
            self.truncate(x, x)
            if self.dialect == "qonnx" and x in self.steps
            else self.activation(x)
        )

    def upsample(self, x):
        factors = [1, 1, *[2] * (len(self.shape(x)) - 2)]
        if self.opset == 9:
            return self.op("Upsample", x, factors, mode="nearest")
        attrs = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return self.op("Resize", x, [] if self.opset < 13 else "", factors, mode="nearest", **attrs)

    def is_small(self, x):
        _, channels, *image = self.shape(x)
        return channels < 20 and math.prod(image) <= 64

    def transposed_conv(self, x):
        if not self.is_small(x):
            return self.layer(x)
        _, channels, *image = self.shape(x)
        outputs, rank = self.pick(channels, 2, 4), len(image)
        groups = self.pick(1, 1, math.gcd(channels, outputs))
        taps, stride, pad, extra = self.pick((2, 2, 0, 0), (3, 2, 1, 1), (4, 2, 1, 0), (3, 1, 1, 0))
        attrs = {"strides": [stride] * rank, "kernel_shape": [taps] * rank, "group": groups}
        explicit = {"pads": [pad] * 2 * rank, "output_padding": [extra] * rank}
        same = {"auto_pad": self.pick("SAME_UPPER", "SAME_LOWER")}
        attrs |= self.pick(explicit, explicit, same if self.opset > 10 else explicit)
        weights = self.weights((channels, outputs // groups, *[taps] * rank), 1)
        bias = [self.bias(outputs)] if self.chance(0.5) else []
        return self.activation(self.normalise(self.op("ConvTranspose", x, weights, *bias, **attrs)))

    def interpolate(self, x):
        if not self.is_small(x):
            return self.layer(x)
        factors = [1, 1, *[self.pick(2, 2, 3)] * (len(self.shape(x)) - 2)]
        if self.opset == 9:
            return self.activation(self.op("Upsample", x, factors, mode="linear"))
        mode = self.pick("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric")
        attrs = {"mode": "linear", "coordinate_transformation_mode": mode}
        x = self.op("Resize", x, [] if self.opset < 13 else "", factors, **attrs)
        return self.pick(self.activation, self.layer)(x)

    def reshape(self, x, *shape):
        return self.op("Reshape", x, self.const([-1, *shape], np.int64))

    def shuffle(self, x):
        """Of channels, as in ShuffleNet, or of channels into pixels, as in ESPCN."""
        image = self.shape(x)[2:]
        if len(image) == 2 and self.is_small(x) and self.chance(0.5):
            mode = {"mode": self.pick("CRD", "DCR")} if self.opset > 10 else {}
            x = self.op("DepthToSpace", self.conv(x, 8, same=True), blocksize=2, **mode)
            return self.activation(x)
        x = self.op("Concat", *(self.layer(x, 3, same=True) for _ in range(2)), axis=1)
        perm = [0, 2, 1, *range(3, 3 + len(image))]
        x = self.op("Transpose", self.reshape(x, 2, 3, *image), perm=perm)
        return self.layer(self.reshape(x, 6, *image))

    def narrow(self, x):
        """A slice, a mean or a maximum along any axis but the batch."""
        axis = int(self.rng.integers(1, len(self.shape(x))))
        name, start = self.pick("Slice", "ReduceMean", "ReduceMax"), self.shape(x)[axis] // 3
        if name == "Slice" and self.opset > 9:
            settings = start, 2**62, axis, self.pick(1, 2)
            return self.op(name, x, *(self.const([each], np.int64) for each in settings))
        if name == "Slice":
            return self.op(name, x, starts=[start], ends=[2**62], axes=[axis])
        if self.opset >= 18:
            return self.activation(self.op(name, x, self.const([axis], np.int64)))
        return self.activation(self.op(name, x, axes=[axis]))

    def residual(self, x):
        branch = self.normalise(self.conv(self.layer(x, same=True), self.shape(x)[1], same=True))
        branch = self.activation(branch) if self.chance(0.7) else branch
        return self.activation(self.op("Add", *self.pick((branch, x), (x, branch))))

    def concatenation(self, x):
        parts = [self.layer(x, self.pick(2, 3, 4), same=True) for _ in range(self.pick(1, 2))]
        parts.insert(self.pick(0, len(parts)), x)
        joined = self.op("Concat", *parts, axis=1)
        return self.activation(joined) if self.chance(0.4) else joined

    def u_shape(self, x):
        sizes = self.shape(x)[2:]
        if any(size % 2 for size in sizes):
            return self.concatenation(x)
        small = self.op("MaxPool", x, kernel_shape=[2] * len(sizes), strides=[2] * len(sizes))
        return self.op("Concat", self.upsample(self.layer(small, 4, same=True)), x, axis=1)

    def dense(self, x, outputs):
        terms = self.shape(x)[1]
        if self.chance(0.6):
            return self.op(
                "Gemm", x, self.weights((outputs, terms), 0), self.bias(outputs), transB=1
            )
        if self.chance(0.5):
            return self.op("MatMul", x, self.weights((terms, outputs), 1))
        return self.op(
            "MatMul", x, self.op("Transpose", self.weights((outputs, terms), 0), perm=[1, 0])
        )

    def head(self, x):
        image = self.shape(x)[2:]
        if image and self.chance(0.25):
            return self.conv(x, self.pick(1, 3))
        if image and (self.chance(0.3) or math.prod(self.shape(x)[1:]) > 2000):
            mean = self.op("GlobalAveragePool", x)
            x = self.requantise_mean(mean, x, math.prod(image)) if self.chance(0.7) else mean
        if image:
            size = self.const([-1, math.prod(self.shape(x)[1:])], np.int64)
            x = self.op("Flatten", x) if self.chance(0.5) else self.op("Reshape", x, size)
        for _ in range(self.pick(0, 1) if image else self.pick(1, 2, 3)):
            x = self.activation(self.normalise(self.dense(x, self.width(x))))
        scores = self.dense(x, self.pick(1, 2, 5, 10))
        return self.pick(str, str, self.activation, lambda y: self.op("Softmax", y))(scores)

    def blocks(self):
        blocks = [self.layer] * 3 + [self.max_pool] * 2 + [self.residual, self.concatenation]
        blocks += [self.average_pool, self.requantise, self.u_shape]
        return [*blocks, self.transposed_conv, self.interpolate, self.shuffle, self.narrow]

    def network(self):
        image = self.pick((), (9,), (16,), (4, 4), (5, 5), (6, 6), (8, 8), (7, 4), (3, 6))
        shape = (SAMPLES, self.pick(1, 2, 3) if image else self.pick(4, 30, 200, 600), *image)
        self.values["x"] = self.rng.normal(0, 1, shape).astype(np.float32)
        bits = self.pick(8, 8, 8, self.usual_bits, 12, 16, 16)
        x = self.quantise(
            "x", bits, True, shifted=self.chance(0.9 if self.dialect == "qdq" else 0.1)
        )
        x = self.layer(x) if image else x
        for _ in range(self.pick(1, 2, 3) if image else 0):
            x = self.pick(*self.blocks())(x)
        return self.head(x)

    # Files

    def model(self, nodes, output, batch, declared):
        def declare(name):
            array = self.values[name]
            shape = [batch, *array.shape[1:]] if name in computed else array.shape
            return helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(array.dtype), shape
            )

        computed = {"x"}
        for node in nodes:
            computed.update(node.output if computed & set(node.input) else ())
        read = {name for node in nodes for name in node.input}
        stored = [
            numpy_helper.from_array(a, name) for name, a in self.constants.items() if name in read
        ]
        inner = [
            name for node in nodes for name in node.output if name != output and declared(node)
        ]
        graph = helper.make_graph(
            nodes,
            "main_graph",
            [declare("x")],
            [declare(output)],
            stored,
            value_info=map(declare, inner),
        )
        opsets = [
            helper.make_opsetid("", self.opset),
            helper.make_opsetid(QONNX, self.trunc_version),
        ]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)
