"""CPU seconds to generate, compile and simulate HLS designs the size of CNV and MobileNet-V1.

    python -m benchmarks.hls

The layers have those networks' shapes and seeded random weights. Every result is compared with
numpy, whose time is given beside the simulator's.
"""

import math
import os
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measuring import cpu_seconds
from leeboard.graph.datatypes import named_datatype
from leeboard.hardware.hls import layer_sources, simulate, top_sources
from leeboard.support.files import write_file
from tests.layers import design_of, evaluate, make_layer, random_inputs, random_values


class Chain:
    """A network of square images, in which each layer reads the one before."""

    def __init__(self, size, channels, bits, cycles):
        self.size, self.channels, self.bits, self.cycles = size, channels, bits, cycles
        self.element, self.layers, self.rng = named_datatype("UINT8"), [], np.random.default_rng(0)

    def add(self, op_type, lanes, constants=(), **attrs):
        if self.layers and (sent := self.layers[-1].op.out_streams[0]).lanes != lanes:
            widths = {"inWidth": sent.width, "outWidth": lanes * self.element.bits}
            converter = {"shape": sent.shape, "dataType": self.element.name, **widths}
            self.add("StreamingDataWidthConverter", sent.lanes, **converter)
        reads = self.layers[-1].op.node.outputs if self.layers else None
        attrs["inputDataType"] = self.element.name
        name = f"{op_type}_{len(self.layers)}"
        self.layers.append(make_layer(op_type, name, constants, reads, **attrs))

    def convolve(self, outputs, kernel, stride=1, pad=0):
        """With no `outputs` it is depthwise. It takes the least folding that meets `cycles`."""
        size = (self.size + 2 * pad - kernel) // stride + 1
        terms = kernel**2 * (self.channels if outputs else 1)
        needed = size**2 * terms * (outputs or self.channels) / self.cycles
        widest = 2 ** math.ceil(math.log2(max(needed, 1)))
        lanes = math.gcd(widest, self.channels, 32)
        if kernel > 1:
            self.window(kernel, stride, pad, size, lanes, depthwise=not outputs)
        weight = named_datatype(f"INT{self.bits}")
        matrix = random_values(self.rng, weight, (terms, outputs or self.channels))
        sums = random_values(self.rng, self.element, (2**self.bits - 1, terms)) @ matrix
        attrs = {"weightDataType": weight.name, "accDataType": "INT20"}
        attrs["outputDataType"] = f"UINT{self.bits}"
        if outputs:
            attrs.update(MW=terms, MH=outputs, SIMD=lanes, PE=math.gcd(widest // lanes, outputs))
            attrs.update(numInputVectors=(1, size, size))
        else:
            attrs.update(Channels=self.channels, Kernel=kernel, Dim=size, PE=lanes)
            matrix = matrix.T.reshape(-1, 1, kernel, kernel)
        self.add("MVAU" if outputs else "VVAU", lanes, [matrix, np.sort(sums.T)], **attrs)
        self.size, self.channels = size, outputs or self.channels
        self.element = named_datatype(attrs["outputDataType"])

    def window(self, kernel, stride, pad, size, lanes, depthwise):
        if pad:
            attrs = {"ImgDim": self.size, "Padding": (pad,) * 4, "NumChannels": self.channels}
            self.add("FMPadding", lanes, SIMD=lanes, **attrs)
        attrs = {"ConvKernelDim": kernel, "Stride": stride, "depthwise": depthwise, "SIMD": lanes}
        attrs.update(IFMDim=self.size + 2 * pad, OFMDim=size, IFMChannels=self.channels)
        self.add("ConvolutionInputGenerator", lanes, outputDataType=self.element.name, **attrs)


def cnv():
    net = Chain(32, 3, bits=2, cycles=115_200)
    for outputs in (64, 128):
        net.convolve(outputs, 3)
        net.convolve(outputs, 3)
        net.convolve(None, 2, stride=2)  # It moves the data as the max pool does.
    for outputs, kernel in ((256, 3), (256, 3), (512, 1), (512, 1), (10, 1)):
        net.convolve(outputs, kernel)
    return design_of(net.layers)


def mobilenet():
    net = Chain(224, 3, bits=4, cycles=394_272)
    net.convolve(32, 3, stride=2, pad=1)
    widths = (64, 128, 128, 256, 256, *[512] * 6, 1024, 1024)
    for index, outputs in enumerate(widths):
        net.convolve(None, 3, stride=2 if index in (1, 3, 5, 11) else 1, pad=1)
        net.convolve(outputs, 1)
    net.convolve(None, 7)  # It stands for the average pool.
    net.convolve(1000, 1)
    return design_of(net.layers)


def timed(function, *args):
    """The result, and the CPU seconds of this process and its children."""
    start = cpu_seconds()
    return function(*args), cpu_seconds() - start


def measure(design, frames, folder):
    inputs = random_inputs(design, np.random.default_rng(0), frames)
    sources, generate = timed(lambda: layer_sources(design) | top_sources(design, 10.0, None))
    for name, content in sources.items():
        write_file(folder / name, content)
    _, first = timed(simulate, design, folder, inputs)
    result, cached = timed(simulate, design, folder, inputs)
    expected, reference = timed(evaluate, design, inputs)
    np.testing.assert_array_equal(result.outputs[0], expected[design.outputs[0].tensor])
    return generate, first - cached, cached, reference


def main():
    print("| shapes of | layers | weights | frames | generate | compile | simulate | numpy |")
    print("|---|---|---|---|---|---|---|---|")
    for name, design, frames in (("CNV", cnv(), 17), ("MobileNet-V1", mobilenet(), 3)):
        weights = sum(each.constants[1].size for each in design.layers if each.constants)
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["LEEBOARD_CACHE"] = scratch
            seconds = " | ".join(f"{s:.2f}" for s in measure(design, frames, Path(scratch, "hls")))
        print(f"| {name} | {len(design.layers)} | {weights:,} | {frames} | {seconds} |", flush=True)


if __name__ == "__main__":
    main()
