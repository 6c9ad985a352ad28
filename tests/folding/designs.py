"""Small unfolded designs. Each function gives the layer that reads `source`, a layer or None."""

import itertools
import json

import numpy as np

from leeboard.hardware.design import read_design
from leeboard.passes import PassManager
from leeboard.passes.folding import SetFolding, read_folding_file, resolve_entries
from tests.layers import make_layer, model_of

TYPES = {"inputDataType": "UINT2", "outputDataType": "UINT2"}


def _reads(*sources):
    names = [s if isinstance(s, str) else s.op.node.outputs[0] for s in sources if s is not None]
    return names or None


def _thresholds(channels):
    return np.tile(np.arange(1, 4), (channels, 1))


def mvau(name, source, width, height, vectors=(1,), **attrs):
    constants = [np.ones((width, height), dtype=int), _thresholds(height)]
    attrs.update(TYPES, MW=width, MH=height, weightDataType="INT2", accDataType="INT12")
    return make_layer("MVAU", name, constants, _reads(source), numInputVectors=vectors, **attrs)


def vvau(name, source, channels, side):
    constants = [np.ones((channels, 1, 2, 2), dtype=int), _thresholds(channels)]
    attrs = dict(TYPES, Channels=channels, Kernel=(2, 2), Dim=(side, side))
    return make_layer("VVAU", name, constants, _reads(source), weightDataType="INT2", **attrs)


def thresholding(name, source, channels, vectors=(1,)):
    attrs = dict(TYPES, NumChannels=channels, numSteps=3, weightDataType="UINT2")
    constants = [_thresholds(channels)]
    return make_layer(
        "Thresholding", name, constants, _reads(source), numInputVectors=vectors, **attrs
    )


def window(name, source, channels, side, depthwise=0, kernel=2):
    attrs = dict(TYPES, ConvKernelDim=kernel, IFMDim=side, OFMDim=side - kernel + 1)
    attrs.update(IFMChannels=channels, depthwise=depthwise)
    return make_layer("ConvolutionInputGenerator", name, (), _reads(source), **attrs)


def max_pool(name, source, channels, side):
    attrs = {"Channels": channels, "KernelSize": 2, "OutImgDims": side, "Function": "MaxPool"}
    attrs.update(InputDataType="UINT2", OutputDataType="UINT2")
    return make_layer("Pool", name, (), _reads(source), **attrs)


def duplicate(name, source, channels):
    attrs = {"NumChannels": channels, "inputDataType": "UINT2"}
    return make_layer("DuplicateStreams", name, (), _reads(source), **attrs)


def add(name, left, right, channels):
    """With no `right`, it adds a constant."""
    shape = (1, channels)
    attrs = {"lhs_shape": shape, "rhs_shape": shape, "out_shape": shape}
    attrs.update(lhs_dtype="UINT2", rhs_dtype="UINT2", out_dtype="UINT3")
    constants = [] if right else [np.ones(channels, dtype=int)]
    attrs["rhs_style"] = "input" if right else "const"
    return make_layer("ElementwiseAdd", name, constants, _reads(left, right), **attrs)


def perceptron(*sizes):
    layers = [None]
    for index, (width, height) in enumerate(itertools.pairwise(sizes)):
        layers.append(mvau(f"MVAU_{index}", layers[-1], width, height))
    return layers[1:]


def convolutional():
    """Thresholds, a convolution, a max pool, a convolution and a depthwise convolution."""
    layers = [thresholding("Thresholding_0", None, 2, (1, 6, 6))]
    for build, name, *arguments in [
        (window, "ConvolutionInputGenerator_0", 2, 6),
        (mvau, "MVAU_0", 8, 4, (1, 5, 5)),
        (window, "ConvolutionInputGenerator_1", 4, 5, 1),
        (max_pool, "Pool_0", 4, 4),
        (window, "ConvolutionInputGenerator_2", 4, 4),
        (mvau, "MVAU_1", 16, 8, (1, 3, 3)),
        (window, "ConvolutionInputGenerator_3", 8, 3, 1),
        (vvau, "VVAU_0", 8, 2),
    ]:
        layers.append(build(name, layers[-1], *arguments))
    return layers


def residual(channels, inner):
    fork = duplicate("DuplicateStreams_0", None, channels)
    down = mvau("MVAU_0", fork, channels, inner)
    up = mvau("MVAU_1", down, inner, channels)
    return [fork, down, up, add("ElementwiseAdd_0", up, "DuplicateStreams_0_out1", channels)]


def after(model, *passes):
    """The design after passes, which the checker finds nothing in."""
    manager = PassManager(model_of(model) if isinstance(model, list) else model)
    manager.run(*passes)
    assert [str(finding) for finding in manager.findings] == []
    return read_design(manager.model)


def folded(model, attrs):
    return after(model, SetFolding(attrs))


def resolved(tmp_path, entries, design):
    path = tmp_path / "folding.json"
    path.write_text(json.dumps(entries, indent=1))
    return resolve_entries(read_folding_file(path), design)
