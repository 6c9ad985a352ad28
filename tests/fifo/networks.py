"""Seeded streaming networks with nested forks, and their sizing from end to end."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leeboard.hardware.design import read_design
from leeboard.hardware.sizing.plan import plan_fifos
from leeboard.passes import PassManager
from leeboard.passes.fifo.insert_dwc import InsertDWC
from leeboard.passes.fifo.insert_fifo import InsertFIFO
from leeboard.passes.fifo.size_line_buffers import SizeLineBuffers
from tests.layers import make_layer, model_of

CYCLES_A_PIXEL = 9
TYPES = {"inputDataType": "UINT2", "outputDataType": "UINT2"}


class Image(NamedTuple):
    tensor: str | None
    height: int
    width: int
    channels: int

    @property
    def vectors(self):
        return 1, self.height, self.width


class Builder:
    """Every method takes and returns UINT2 images. An image with no tensor is a new input."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.layers = []

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def lanes(self, size, work=0):
        """Few, but enough to do a pixel's `work` in time: slack would leave no need for FIFOs."""
        enough = [n for n in range(1, size + 1) if size % n == 0 and work <= n * CYCLES_A_PIXEL]
        return self.pick(enough[0], enough[0], *enough)

    def add(self, op_type, images, constants=(), **attrs):
        name = f"{op_type}_{len(self.layers)}"
        reads = [image.tensor or f"{name}_in{n}" for n, image in enumerate(images)]
        self.layers.append(make_layer(op_type, name, constants, reads, **attrs))
        op = self.layers[-1].op
        made = [Image(t, *s.shape[1:]) for t, s in zip(op.node.outputs, op.out_streams)]
        return made[0] if len(made) == 1 else made

    def thresholds(self, x, in_type="UINT2", pe=None):
        attrs = {"NumChannels": x.channels, "PE": pe or self.lanes(x.channels), "numSteps": 3}
        attrs.update(TYPES, inputDataType=in_type, weightDataType=in_type)
        steps = np.array([[1, 2, 3]])
        return self.add("Thresholding", [x], [steps], numInputVectors=x.vectors, **attrs)

    def dense(self, x, outputs, simd=None, pe=None):
        attrs = {"MW": x.channels, "MH": outputs, "numInputVectors": x.vectors}
        attrs.update(TYPES, weightDataType="INT2", accDataType="INT12")
        pe = pe or self.lanes(outputs, work=outputs)
        attrs.update(PE=pe, SIMD=simd or self.lanes(x.channels, x.channels * outputs // pe))
        constants = [self.rng.integers(-1, 2, (x.channels, outputs)), np.array([[-1, 1, 3]])]
        return self.add("MVAU", [x], constants, **attrs)

    def padded(self, x, pads):
        attrs = {"ImgDim": x[1:3], "NumChannels": x.channels, "SIMD": self.lanes(x.channels)}
        return self.add("FMPadding", [x], Padding=pads, **attrs, **TYPES)

    def windows(self, x, kernel, stride, simd, depthwise):
        out = tuple((size - k) // stride + 1 for size, k in zip(x[1:3], kernel))
        attrs = {"ConvKernelDim": kernel, "Stride": (stride, stride), "depthwise": depthwise}
        attrs.update(TYPES, IFMDim=x[1:3], OFMDim=out, IFMChannels=x.channels, SIMD=simd)
        return self.add("ConvolutionInputGenerator", [x], **attrs)

    def conv(self, x):
        kernel = self.pick((3, 3), (1, 3), (2, 2), (3, 1))
        pads = (kernel[0] // 2, kernel[1] // 2, (kernel[0] - 1) // 2, (kernel[1] - 1) // 2)
        simd = self.lanes(x.channels, work=x.channels * kernel[0] * kernel[1])
        patches = self.windows(self.padded(x, pads), kernel, 1, simd, 0)
        return self.dense(patches, x.channels)

    def pool(self, x):
        pe, kernel = self.lanes(x.channels), (min(2, x.height), min(2, x.width))
        patches = self.windows(x, kernel, 2, pe, 1)
        attrs = {"Channels": x.channels, "PE": pe, "KernelSize": kernel, "OutImgDims": patches[1:3]}
        attrs.update(Function="MaxPool", InputDataType="UINT2", OutputDataType="UINT2")
        return self.add("Pool", [patches], **attrs)

    def fork(self, x, copies=2, pe=None):
        attrs = {"NumChannels": x.channels, "PE": pe or self.lanes(x.channels)}
        attrs.update(TYPES, NumOutputStreams=copies, numInputVectors=x.vectors)
        return self.add("DuplicateStreams", [x], **attrs)

    def sum(self, left, right, pe=None):
        shape = (*left.vectors, left.channels)
        attrs = {"lhs_dtype": "UINT2", "rhs_dtype": "UINT2", "out_dtype": "UINT3"}
        attrs.update(lhs_shape=shape, rhs_shape=shape, out_shape=shape)
        total = self.add("ElementwiseAdd", [left, right], PE=pe or self.lanes(shape[-1]), **attrs)
        return self.thresholds(total, "UINT3", pe)

    def concat(self, parts):
        sizes = tuple(part.channels for part in parts)
        attrs = {"ChannelsPerStream": sizes, "SIMD": self.lanes(int(np.gcd.reduce(sizes)))}
        attrs.update(inputDataTypes=("UINT2",) * len(parts), numInputVectors=parts[0].vectors)
        return self.add("StreamingConcat", parts, **attrs)

    def split(self, x):
        attrs = {"ChannelsPerStream": (1, x.channels - 1), "numInputVectors": x.vectors}
        return self.add("StreamingSplit", [x], **attrs, **TYPES)

    def block(self, x, nesting):
        """Keeps the image's shape, and has forks nested up to `nesting` deep."""
        if nesting == 0:
            others = self.thresholds, lambda x: self.dense(x, x.channels), lambda x: x
            return self.pick(self.conv, self.conv, *others)(x)
        kind = self.pick("sum", "sum", "concat", "split" if x.channels > 1 else "sum")
        parts = self.split(x) if kind == "split" else self.fork(x)
        depths = self.rng.permutation([nesting - 1, 0])
        parts = [self.block(part, depth) for part, depth in zip(parts, depths)]
        if kind == "sum":
            return self.sum(*parts)
        return self.concat(parts) if kind == "split" else self.dense(self.concat(parts), x.channels)


def random_network(seed, nesting=2):
    """Some have a second input, and some a second output."""
    net = Builder(seed)
    x = Image(None, net.pick(1, 3, 5), net.pick(2, 5, 7), net.pick(4, 6, 8, 9))
    x = net.block(net.pick(net.thresholds, lambda x: net.sum(x, x))(x), nesting)
    if net.pick(False, True):
        x, side = net.fork(x)
        net.conv(side)
    net.dense(net.pool(x), 4)
    return model_of(net.layers)


def residual(size=(4, 6, 2)):
    """A convolution beside a bare link, which must hold more than a row of the image."""
    net = Builder(0)
    skip, main = net.fork(Image(None, *size), pe=1)
    patches = net.windows(net.padded(main, (1, 1, 1, 1)), (3, 3), 1, size[2], 0)
    net.sum(skip, net.dense(patches, size[2], simd=size[2], pe=1), pe=1)
    return model_of(net.layers)


def bursts():
    """A layer that sends steadily, a one-for-one layer, and a layer that reads in bursts."""
    net = Builder(0)
    x = net.dense(Image(None, 1, 1, 2), 8, simd=1, pe=1)
    net.dense(net.thresholds(x, pe=1), 2, simd=1, pe=1)
    return model_of(net.layers)


def crossing():
    """A matrix product reads a whole vector before it sends, so the link beside it can deadlock."""
    net = Builder(0)
    skip, main = net.fork(Image(None, 1, 1, 4), pe=1)
    net.sum(skip, net.dense(main, 4, simd=1, pe=1), pe=1)
    return model_of(net.layers)


def short_frames():
    """Several frames are in flight at once, so periods are fractions."""
    net = Builder(0)
    skip, main = net.fork(Image(None, 1, 1, 2), pe=1)
    net.sum(skip, net.thresholds(main, pe=1), pe=1)
    return model_of(net.layers)


def wired(model):
    manager = PassManager(model)
    manager.run(InsertDWC())
    return manager.model


def with_fifos(model, depths_by_tensor, spare_words=None):
    manager = PassManager(model, check=False)
    manager.run(SizeLineBuffers(spare_words or {}), InsertFIFO(depths_by_tensor))
    return manager.model


def sized(model, given=None, **options):
    """The plan, and the model with its converters and FIFOs."""
    model = wired(model)
    plan = plan_fifos(read_design(model), given, **options)
    return plan, with_fifos(model, plan.depths_by_tensor, plan.spare_words)


def edited(model, name, **attrs):
    nodes = [
        node._replace(attrs={**node.attrs, **attrs}) if node.name == name else node
        for node in model.graph.nodes
    ]
    return replace(model, graph=replace(model.graph, nodes=tuple(nodes)))


def nested_skips(levels, size=(8, 8, 2)):
    """Each level is a convolution, then the next level, with a bare link beside the two."""
    net = Builder(0)

    def level(x, left):
        skip, main = net.fork(x, pe=1)
        patches = net.windows(net.padded(main, (1, 1, 1, 1)), (3, 3), 1, size[2], 0)
        main = net.dense(patches, size[2], simd=size[2], pe=size[2])
        return net.sum(skip, level(main, left - 1) if left > 1 else main, pe=1)

    level(Image(None, *size), levels)
    return model_of(net.layers)
