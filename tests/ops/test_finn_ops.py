"""FINN's ops against the standard ops that they stand for, and against FINN's real builds."""

import json

import numpy as np
import pytest

from leeboard.graph.bridges import freeze
from leeboard.invariants.snapshot import Snapshot
from leeboard.numerics.executor import Executor
from leeboard.ops.base import UnsupportedOpError
from leeboard.ops.registry import HARDWARE_DOMAIN, custom_op, op_class
from tests.ops.support import one_node, run, run_in_onnxruntime

RNG = np.random.default_rng(0)
IMAGE, OTHER = RNG.integers(-8, 8, (2, 1, 5, 5, 4))
PIXELS = {"NumChannels": 4, "numInputVectors": [1, 5, 5], "PE": 2, "inputDataType": "INT4"}
SQUARE = {"NumChannels": 4, "inputDataType": "INT4"}


def layer(op_type, inputs, constants=(), **attrs):
    return run(*one_node(HARDWARE_DOMAIN, op_type, inputs, constants, **attrs))


def op_of(op_type, **attrs):
    return custom_op(freeze(one_node(HARDWARE_DOMAIN, op_type, [0], **attrs)[0]).graph.nodes[0])


def elementwise_attrs(left, right):
    shapes = {"lhs_shape": left, "rhs_shape": right, "out_shape": np.broadcast_shapes(left, right)}
    return {"lhs_dtype": "INT4", "rhs_dtype": "INT4", "out_dtype": "INT8", **shapes}


@pytest.mark.parametrize(
    "function", ["Add", "Sub", "Mul", "Div", "Max", "Equal", "Less", "GreaterOrEqual"]
)
def test_elementwise_broadcasts_both_sides(function):
    left, right = IMAGE[..., :1], np.array([1, -2, 3, 4])
    attrs = elementwise_attrs(left.shape, right.shape)
    ours = layer(f"Elementwise{function}_hls", [left, right], **attrs)
    np.testing.assert_array_equal(ours, run_in_onnxruntime(function, [left, right]))


@pytest.mark.parametrize(
    ("function", "attrs", "expected"),
    [
        ("AbsDiff", {}, [5, 2, 8]),
        ("Xor", {}, [0, 1, 0]),
        ("BitwiseAnd", {}, [0, 0, 3]),
        ("BitShift", {"direction": "LEFT"}, [12, 0, -40]),
        ("BitShift", {"direction": "RIGHT"}, [3, 0, -1]),
    ],
)
def test_elementwise_on_bits(function, attrs, expected):
    right = [1, 2, 3]
    left = [6, 0, -5]
    attrs = attrs | elementwise_attrs((3,), (3,))
    assert layer(f"Elementwise{function}", [left, right], **attrs).tolist() == expected


def test_a_constant_left_side_is_no_stream():
    op = op_of("ElementwiseSub", lhs_style="const", PE=2, **elementwise_attrs((1,), (1, 4)))
    assert op.in_slots == (1,)
    assert [stream.width for stream in op.in_streams] == [8]
    assert list(op.parameter_types) == [0]


def test_retired_layers_of_two_streams():
    sides = {"inputDataType0": "INT4", "inputDataType1": "INT4"}
    np.testing.assert_array_equal(
        layer("AddStreams_Batch", [IMAGE, OTHER], **PIXELS), IMAGE + OTHER
    )
    gaps = layer("StreamingEltwise_hls", [IMAGE, OTHER], eltwiseOp="AbsDiff", **PIXELS, **sides)
    np.testing.assert_array_equal(gaps, abs(IMAGE - OTHER))
    types = [
        op_of("StreamingEltwise", eltwiseOp=name, **PIXELS, **sides).out_streams[0].datatype.name
        for name in ("Add", "Sub", "AbsDiff")
    ]
    assert types == ["INT5", "INT5", "UINT4"]


def test_channelwise():
    types = {"paramDataType": "INT4", "outputDataType": "INT8"}
    ours = layer("ChannelwiseOp_Batch", [IMAGE], [[1, -2, 3, 0]], Func="mul", **PIXELS, **types)
    np.testing.assert_array_equal(ours, IMAGE * [1, -2, 3, 0])


@pytest.mark.parametrize(
    ("rows", "kernel", "ceil"), [(4, [2, 2], 0), (1, [1, 2], 0), (1, [1, 3], 1)]
)
def test_streaming_max_pool(rows, kernel, ceil):
    image = IMAGE[:, :rows, : 4 if rows > 1 else 5]
    attrs = {"ImgDim": image.shape[1:3], "PoolDim": kernel, "NumChannels": 4, "CeilMode": ceil}
    theirs = run_in_onnxruntime(
        "MaxPool",
        [image.transpose(0, 3, 1, 2)],
        kernel_shape=kernel,
        strides=kernel,
        ceil_mode=ceil,
    )
    ours = layer("StreamingMaxPool", [image], dataType="INT4", **attrs)
    np.testing.assert_array_equal(ours, theirs.transpose(0, 2, 3, 1))


def test_layers_that_choose_pixels():
    crop = {"CropNorth": 1, "CropSouth": 0, "CropWest": 2, "CropEast": 1, "numInputVectors": [1]}
    spread = layer("FMPadding_Pixel", [IMAGE], ImgDim=[5, 5], Stride=[2, 3], **SQUARE)
    cases = [
        (layer("DownSampler", [IMAGE], ImgDim=5, Stride=2, **SQUARE), IMAGE[:, ::2, ::2]),
        (
            layer("Crop", [IMAGE], ImgDim=[5, 5], DataType="INT4", **crop, **SQUARE),
            IMAGE[:, 1:, 2:4],
        ),
        (spread[:, ::2, ::3], IMAGE),
        (
            layer("UpsampleNearestNeighbour_Batch", [IMAGE], IFMDim=5, OFMDim=10, **SQUARE),
            IMAGE.repeat(2, 1).repeat(2, 2),
        ),
        (
            layer("FMPadding_Batch", [IMAGE], ImgDim=5, Padding=3, **SQUARE),
            np.pad(IMAGE, ((0, 0), (2, 1), (2, 1), (0, 0))),
        ),
    ]
    for ours, expected in cases:
        np.testing.assert_array_equal(ours, expected)
    assert np.count_nonzero(spread) == np.count_nonzero(IMAGE)


def test_shuffles():
    shapes = {"in_shape": IMAGE.shape, "transpose_in_shape": [25, 2, 2], "out_shape": [2, 50]}
    ours = layer("OuterShuffle_hls", [IMAGE], perm=[2, 0, 1], data_type="INT4", **shapes)
    np.testing.assert_array_equal(ours, IMAGE.reshape(25, 2, 2).transpose(2, 0, 1).reshape(2, 50))
    ours = layer("InnerShuffle_rtl", [IMAGE], in_shape=IMAGE.shape, data_type="INT4")
    np.testing.assert_array_equal(ours, IMAGE.swapaxes(2, 3))


def test_lookup_and_the_older_concat():
    attrs = {"EmbeddingDim": 2, "EmbeddingType": "INT4", "InputType": "UINT2", "InputShape": [1, 2]}
    assert layer("Lookup", [[[2, 0]]], [[[1, 2], [3, 4], [5, 6]]], **attrs).tolist() == [
        [[5, 6], [1, 2]]
    ]
    older = {"ElemsPerStream": [1, 2], "inputDataType": "INT4"}
    assert layer("StreamingConcat", [[[1]], [[2, 3]]], **older).tolist() == [[1, 2, 3]]
    assert op_of("StreamingConcat", **older).out_streams[0].width == 12


def test_layers_in_floating_point():
    rows = {"ifm_dim": IMAGE.shape}
    softmax = layer("HWSoftmax", [IMAGE], input_data_type="INT4", **rows)
    np.testing.assert_allclose(softmax, run_in_onnxruntime("Softmax", [IMAGE]), rtol=1e-5)
    normed = layer("LayerNorm", [IMAGE], inputDataType="FLOAT32", epsilon=1e-9, **rows)
    theirs = run_in_onnxruntime("MeanVarianceNormalization", [IMAGE], axes=[3])
    np.testing.assert_allclose(normed, theirs, atol=1e-5)
    attrs = {"NumChannels": 4, "inputDataType": "INT8", "outputDataType": "INT3", "narrow": 1}
    assert layer("Requant", [[[1, 3, -20, 20]]], [[0.5], [0]], **attrs).tolist() == [[1, 2, -3, 3]]


def test_an_mvau_with_streamed_weights():
    weights = RNG.integers(-8, 8, (1, 5, 4, 3))
    types = dict.fromkeys(["inputDataType", "weightDataType"], "INT4") | {"outputDataType": "INT16"}
    attrs = {"MW": 4, "MH": 3, "numInputVectors": [1, 5, 5], "noActivation": 1, "dynamic_input": 1}
    np.testing.assert_array_equal(
        layer("MVAU", [IMAGE, weights], **types, **attrs), IMAGE @ weights
    )


def test_what_is_not_modelled_is_unsupported():
    with pytest.raises(UnsupportedOpError):
        layer("FINNLoop", [IMAGE])


@pytest.mark.parametrize(
    ("op_type", "constants", "attrs", "problem"),
    [
        ("Thresholding", [np.zeros((3, 1))], {}, "4 channels"),
        ("Thresholding", [np.zeros((4, 2))], {"numSteps": 3}, "numSteps is 3"),
        ("MVAU", [np.zeros((4, 3))], {"MW": 4, "MH": 2, "noActivation": 1}, "4 x 2 weights"),
        ("MVAU", [np.zeros((4, 2))], {"MW": 4, "MH": 2}, "no thresholds"),
        (
            "ConvolutionInputGenerator",
            [],
            {"IFMDim": [5, 5], "OFMDim": [5, 5], "ConvKernelDim": [3, 3], "IFMChannels": 4},
            "[3, 3] windows fit",
        ),
    ],
)
def test_attributes_that_contradict_the_constants(op_type, constants, attrs, problem):
    types = {"weightDataType": "INT4", "outputDataType": "INT4"}
    model, _ = one_node(HARDWARE_DOMAIN, op_type, [IMAGE], constants, **PIXELS, **types, **attrs)
    (error,) = Snapshot(freeze(model)).main.invalid.values()
    assert problem in error.problem


def test_every_op_of_finn_is_known(corpus):
    listed = json.loads((corpus / "finn" / "hardware_ops.json").read_text())
    ops = [(domain, op) for domain in listed if domain.startswith("finn.") for op in listed[domain]]
    assert len(ops) > 80
    assert [op for op in ops if op_class(*op) is None] == []


def sample_for(graph):
    ((name, declared),) = graph.fed_inputs
    values = np.random.default_rng(1).random(declared.static_shape, np.float32)
    if graph.annotations.get(name, {}).get("finn_datatype") == "BIPOLAR":
        values = np.where(values < 0.5, -1, 1).astype(np.float32)
    return {name: values}


@pytest.mark.parametrize("build", ["tfc_w1a1", "tfc_w2a2", "unsw"])
def test_late_steps_of_a_finn_build_compute_what_early_ones_do(corpus, build):
    folder = corpus / "finn" / "builds" / build / "intermediate_models"
    results = []
    for step in ("streamline", "convert_to_hw", "minimize_bit_width", "set_fifo_depths"):
        model = freeze(folder / f"step_{step}.onnx")
        tensors = Executor(model).tensors(sample_for(model.graph))
        last_layer_input = [n for n in model.graph.nodes if "FIFO" not in n.op_type][-1].inputs[0]
        (output,) = (name for name, _ in model.graph.outputs)
        results.append(
            (tensors[output].ravel().tolist(), tensors[last_layer_input].ravel().tolist())
        )
    assert all(outputs == results[0][0] for outputs, _ in results)
    assert all(inner == results[1][1] for _, inner in results[1:])


def test_a_graph_with_the_older_names_has_the_types_that_it_declares(corpus):
    model = freeze(corpus / "finn" / "older_op_names" / "residual_testcase.onnx")
    feed = {name: np.ones(kind.static_shape, np.float32) for name, kind in model.graph.fed_inputs}
    tensors, scope = Executor(model).tensors(feed), Snapshot(model).main
    for name in model.graph.producers:
        assert scope.derived[name] == model.graph.declared[name]
        assert tensors[name].shape == scope.derived[name].shape
