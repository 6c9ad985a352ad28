"""Seeded whole networks as exporters write them, with the blocks of today's architectures.

Each comes with a twin that qonnx's executor can run: one sample, true shapes, explicit padding.
"""

import math
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import TensorProto

from tests.build.exporter import Exporter


@dataclass
class Export:
    model: onnx.ModelProto
    twin: onnx.ModelProto
    x: np.ndarray


class ModernExporter(Exporter):
    def activation(self, x):
        return self.levels(self.curve(x)) if self.chance(0.15) else super().activation(x)

    def curve(self, x):
        """As one op where the opset has it, and else spelt out as PyTorch does."""
        op = self.op
        name = self.pick("SiLU", "SiLU", "Gelu", "HardSwish", "Mish", "PRelu", "Abs")
        if self.opset >= {"Gelu": 20, "HardSwish": 14, "Mish": 18, "Abs": 0}.get(name, math.inf):
            return op(name, x)
        if name == "PRelu":
            per_channel = (self.shape(x)[1], *[1] * (len(self.shape(x)) - 2))
            return op(name, x, self.rng.uniform(-0.5, 0.5, per_channel))
        gates = {
            "SiLU": lambda: op("Sigmoid", x),
            "Gelu": lambda: op("Mul", op("Add", op("Erf", op("Div", x, 2**0.5)), 1), 0.5),
            "HardSwish": lambda: op("HardSigmoid", x, alpha=1 / 6),
            "Mish": lambda: op("Tanh", op("Softplus", x)),
        }
        return op("Mul", x, gates[name]())

    def weights(self, shape, out_axis):
        """Now and then with a power of two for each weight, as HGQ trains them."""
        if self.dialect != "qonnx" or not self.chance(0.05):
            return super().weights(shape, out_axis)
        real, scales = self.rng.normal(0, 0.5, shape), 2.0 ** self.rng.integers(-5, -1, shape)
        return self.op("Quant", real, scales, 0, 5, signed=1, narrow=0, rounding_mode="ROUND")

    def gated(self, x):
        """By a value for each channel, as in squeeze-and-excite, or for each pixel."""
        if self.chance(0.6):
            squeezed = self.layer(self.levels(self.op("GlobalAveragePool", x)), 2, same=True)
            gate = self.conv(squeezed, self.shape(x)[1], same=True)
        else:
            gate = self.conv(x, 1, same=True)
        gate = self.levels(self.op(self.pick("Sigmoid", "HardSigmoid"), gate), signed=False)
        return self.levels(
            self.op(self.pick("Mul", "Mul", "Add"), *self.pick((x, gate), (gate, x)))
        )

    def byte(self, x, signed=True):
        return self.quantise(
            x, self.pick(4, 8, 8), signed, shifted=signed and self.dialect == "qdq"
        )

    def linear(self, x, outputs):
        product = self.op("MatMul", x, self.weights((self.shape(x)[-1], outputs), 1))
        return self.op("Add", self.bias(outputs), product) if self.chance(0.7) else product

    def layer_norm(self, x):
        op, width, is_centred = self.op, self.shape(x)[-1], self.chance(0.7)
        gain, offset = self.rng.uniform(0.5, 1.5, width), self.rng.normal(0, 0.3, width)
        if is_centred and self.opset >= 17:
            return self.byte(op("LayerNormalization", x, gain, offset, epsilon=1e-5))

        def mean(rows):
            if self.opset >= 18:
                return op("ReduceMean", rows, self.const([-1], np.int64))
            return op("ReduceMean", rows, axes=[2])

        x = op("Sub", x, mean(x)) if is_centred else x
        x = op("Div", x, op("Sqrt", op("Add", mean(op("Pow", x, 2)), 1e-5)))
        return self.byte(op("Add", op("Mul", x, gain), offset))

    def attention(self, x):
        op, (_, tokens, width) = self.op, self.shape(x)
        heads, size = self.pick(1, 2, 3), self.pick(2, 4)

        def project(*perm):
            rows = self.reshape(self.byte(self.linear(x, heads * size)), tokens, heads, size)
            return op("Transpose", rows, perm=perm)

        scores = op("Div", op("MatMul", project(0, 2, 1, 3), project(0, 2, 3, 1)), size**0.5)
        scores = self.byte(scores) if self.dialect == "qdq" else scores
        if self.chance(0.3):
            scores = op("Add", scores, np.triu(np.full((tokens, tokens), -1e4), 1))
        shares = self.byte(op("Softmax", scores, axis=3), signed=False)
        mixed = op("Transpose", op("MatMul", shares, project(0, 2, 1, 3)), perm=[0, 2, 1, 3])
        return self.linear(self.byte(self.reshape(mixed, tokens, heads * size)), width)

    def encoder(self, x):
        """A transformer's block over the pixels."""
        _, channels, *image = self.shape(x)
        if not (self.is_small(x) and channels > 2 and 1 < math.prod(image) <= 36):
            return self.gated(x)
        x = self.op("Transpose", self.reshape(x, channels, math.prod(image)), perm=[0, 2, 1])
        if self.chance(0.5):
            x = self.byte(self.op("Add", x, self.byte(self.attention(self.layer_norm(x)))))
        else:
            x = self.layer_norm(self.op("Add", x, self.byte(self.attention(x))))
        return self.layer(self.reshape(self.op("Transpose", x, perm=[0, 2, 1]), channels, *image))

    def blocks(self):
        return [*super().blocks(), self.gated, self.encoder, self.encoder]


def exported(seed):
    exporter = ModernExporter(seed)
    output = exporter.network()
    twin = exporter.model(exporter.twins, output, 1, lambda node: True)
    # PyTorch declares the outputs of custom ops alone; other tools run ONNX's shape inference.
    model = exporter.model(exporter.nodes, output, exporter.batch, lambda node: node.domain)
    if exporter.chance(0.5):
        model.graph.output[0].type.tensor_type.ClearField("shape")
        model = onnx.shape_inference.infer_shapes(model)
    assert model.graph.output[0].type.tensor_type.elem_type == TensorProto.FLOAT
    return Export(model, twin, exporter.values["x"])
