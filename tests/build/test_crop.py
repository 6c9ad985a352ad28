"""Slices of an image become Crop layers."""

import numpy as np
import pytest

from tests.build.networks import Net
from tests.build.support import build, op_types
from tests.build.test_generated import assert_matches_qonnx


def sliced(net, x, bounds, step=1):
    """`bounds` has the start and the end for each axis that is cut."""
    kept = [range(size) for size in net.shapes[x]]
    for axis, (start, end) in bounds.items():
        kept[axis] = kept[axis][start:end:step]
    settings = (*zip(*bounds.values()), list(bounds), [step] * len(bounds))
    inputs = [net.const(each, np.int64) for each in settings]
    return net.op("Slice", x, *inputs, shape=tuple(map(len, kept)))


def start(seed, image):
    net = Net(seed)
    return net, net.layer(net.activation(net.input((1, 2, *image))), 4, same=True)


@pytest.mark.parametrize("before_quantiser", [False, True])
@pytest.mark.parametrize(
    ("image", "bounds"),
    [
        ((9,), {2: (0, -2)}),
        ((9,), {-1: (-1, 2**62)}),
        ((6, 5), {2: (1, 4), 3: (2, 99)}),
        ((6, 5), {3: (0, 1)}),
    ],
)
def test_a_crop_matches_qonnx(image, bounds, before_quantiser, tmp_path):
    net, x = start(1, image)
    if before_quantiser:
        x = net.activation(sliced(net, net.affine(net.conv(x, 3, same=True)), bounds))
    else:
        x = sliced(net, x, bounds)
    assert_matches_qonnx(net, net.model(net.conv(x, 3, same=True)), tmp_path)
    assert op_types(tmp_path, "step_hw_codegen").count("Crop_hls") == 1


@pytest.mark.needs("g++", "verilator")
def test_unlike_crops_of_one_stream_are_joined_without_deadlock(tmp_path):
    net, x = start(2, (6, 5))
    parts = sliced(net, x, {2: (0, 3), 3: (0, 4)}), sliced(net, x, {2: (3, 6), 3: (1, 5)})
    model = net.model(net.conv(net.concat(*parts), 3, same=True))
    assert_matches_qonnx(net, model, tmp_path, ("python", "cppsim", "rtlsim"))


@pytest.mark.parametrize(
    ("bounds", "step"),
    [({2: (0, 6)}, 2), ({2: (1, 4), 3: (1, 5)}, 2), ({1: (0, 2), 2: (1, 4)}, 1), ({1: (1, 4)}, 2)],
)
def test_slices_of_channels_and_with_a_step(bounds, step, tmp_path):
    net, x = start(3, (6, 5))
    model = net.model(net.conv(sliced(net, x, bounds, step), 3, same=True))
    assert_matches_qonnx(net, model, tmp_path)


def test_a_reversal_is_explained(tmp_path):
    net, x = start(3, (6, 5))
    outcome = build(net.model(net.conv(sliced(net, x, {2: (5, 0)}, -1), 3, same=True)), tmp_path)
    assert (outcome.status, "a positive step" in outcome.json["fix"]) == (2, True)


def test_a_slice_of_the_streamed_axis_needs_no_buffer(tmp_path):
    net = Net(4)
    x = net.op("MatMul", net.quant(net.input((1, 3, 4)), 3, 0.5), net.weights((4, 4), 1))
    model = net.model(sliced(net, net.quant(x, 3, 1.0), {2: (1, 3)}))
    assert_matches_qonnx(net, model, tmp_path)
    assert op_types(tmp_path, "step_hw_codegen") == ["Thresholding_rtl", "MVAU_hls", "Crop_hls"]
