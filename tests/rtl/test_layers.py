"""Each layer's Verilog against its op's numpy semantics, and against its schedule.

Many instances of a kind stand side by side in one design, so that they share a compilation.
"""

import re
from dataclasses import replace

import numpy as np
import pytest

from leeboard.hardware.layers import spec_of
from leeboard.hardware.rtl import simulate
from tests.layers import KINDS, design_of, evaluate, make_layer, random_inputs, random_layer, target
from tests.rtl.support import TRANSFER, assert_schedule_holds, edit, run_tool, write_design

pytestmark = pytest.mark.needs("verilator")

FRAMES = 16
# Arithmetic takes the longest to compile.
COUNTS = {"mvau": 12, "vvau": 6, "thresholding": 10, "sliding_window": 32, "shuffle": 24}
COUNTS |= {"matmul": 8, "softmax": 5, "normalise": 5, "requant": 8}
SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))]


def check_layers(layers, folder, rng):
    design = design_of(layers)
    write_design(design, folder)
    assert run_tool(folder, "verilator", "--lint-only", "-Wall", "-f", "files.f") == ""
    inputs = random_inputs(design, rng, FRAMES)
    expected = evaluate(design, inputs)
    for stall_seed in (1, 2, None):
        result = simulate(design, folder, inputs, stall_seed=stall_seed, trace=True)
        assert result.deadlock is None
        for link, values in zip(design.outputs, result.outputs):
            attrs = link.source.layer.op.node.attrs
            np.testing.assert_array_equal(values, expected[link.tensor], f"{link.tensor}: {attrs}")
        for layer in design.layers:
            assert_schedule_holds(design, layer, result.handshakes)
    for layer in design.layers:
        assert cycles_a_frame(design, layer, result) == layer.op.cycles, layer.op.node.attrs
    assert result.cycles_per_frame == max(layer.op.cycles for layer in layers)


def cycles_a_frame(design, layer, result, frames=6):
    link = design.links_from(layer)[0]
    ends = result.handshakes[link.tensor][:, TRANSFER].reshape(FRAMES, -1)[:, -1]
    return (ends[-1] - ends[-1 - frames]) / frames


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", KINDS)
def test_random_layers_match_numpy_and_their_schedule_at_full_rate(kind, seed, tmp_path):
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    layers = [
        random_layer(kind, rng, f"{kind}_{n}", **target(n + seed))
        for n in range(COUNTS.get(kind, 12))
    ]
    check_layers(layers, tmp_path, rng)


@pytest.mark.parametrize(
    "depth", ["deep", *(pytest.param(d, marks=pytest.mark.slow) for d in ("standard", "shallow"))]
)
def test_corner_cases(depth, tmp_path):
    rng = np.random.default_rng(0)
    wide = {"MW": 6, "MH": 2, "SIMD": 3, "inputDataType": "INT24", "weightDataType": "INT21"}
    wide.update(accDataType="INT48")
    weights, large = rng.integers(-(2**20), 2**20, (6, 2)), rng.integers(-(2**43), 2**43, (2, 3))
    narrow = {"MW": 4, "MH": 1, "SIMD": 4, "inputDataType": "UINT8", "weightDataType": "INT8"}
    narrow.update(noActivation=1, outputDataType="UINT8", accDataType="UINT8")
    compared = {"NumChannels": 2, "weightDataType": "FLOAT32", "outputDataType": "UINT2"}
    between = np.array([[-300, -0.5, 1.5], [-1.0, 1.0, 1e9]])
    floats = np.array([[-np.inf, -0.0, np.inf], [0.0, 1e-42, 1.0 + 1e-12]])
    signs = dict.fromkeys(("lhs_dtype", "rhs_dtype", "out_dtype"), "BIPOLAR")
    signs.update(dict.fromkeys(("lhs_shape", "rhs_shape", "out_shape"), (1, 4)), PE=2)
    pool = {"Channels": 2, "KernelSize": 2, "OutImgDims": 2, "Function": "MaxPool"}
    image = {"NumChannels": 1, "inputDataType": "UINT4"}
    cases = [
        ("MVAU", [weights], wide | {"noActivation": 1, "outputDataType": "INT48"}),
        ("MVAU", [weights, np.sort(large)], wide | {"outputDataType": "UINT2"}),
        ("MVAU", [np.array([[0], [1], [0], [0]])], narrow),
        *(
            ("Thresholding", [between], compared | {"inputDataType": element})
            for element in ("INT3", "UINT2", "BIPOLAR", "TERNARY")
        ),
        ("Thresholding", [floats], compared | {"inputDataType": "FLOAT32"}),
        ("ElementwiseMul", [], signs),
        ("Pool", [], pool | {"InputDataType": "FLOAT32", "OutputDataType": "FLOAT32"}),
        ("Pool", [], pool | {"InputDataType": "BIPOLAR", "OutputDataType": "INT2"}),
        ("LabelSelect", [], {"Labels": 1, "K": 1, "inputDataType": "BINARY"}),
        ("LabelSelect", [], {"Labels": 6, "K": 6, "PE": 6, "inputDataType": "FLOAT32"}),
        ("LabelSelect", [], {"Labels": 8, "K": 8, "PE": 1, "inputDataType": "UINT2"}),
        ("GlobalAccPool", [], image | {"numInputVectors": (3, 1, 1)}),
        ("FMPadding", [], image | {"ImgDim": 1, "Padding": (0, 0, 0, 0)}),
        ("StreamingFIFO", [], {"depth": 0, "folded_shape": (1, 3, 2), "dataType": "INT3"}),
    ]
    layers = [
        make_layer(op, f"case_{n}", c, pipelining=depth, **attrs)
        for n, (op, c, attrs) in enumerate(cases)
    ]
    check_layers(layers, tmp_path, rng)


def test_long_sums_at_each_depth(tmp_path):
    rng, layers = np.random.default_rng(0), []
    for number, simd in enumerate((16, 19, 17, 34, 35, 33)):
        attrs = {"inputDataType": "INT3", "weightDataType": "INT3", "outputDataType": "INT14"}
        attrs |= {"MW": 2 * simd, "MH": 2, "SIMD": simd, "PE": 2, "noActivation": 1}
        attrs |= target(number) | {"resType": "dsp" if simd > 32 else "lut"}
        weights = rng.integers(-4, 4, (2 * simd, 2))
        layers.append(make_layer("MVAU", f"mvau_{number}", [weights], **attrs))
    check_layers(layers, tmp_path, rng)


def test_weights_that_are_deeper_than_a_block(tmp_path):
    rng = np.random.default_rng(0)
    types = {"inputDataType": "UINT4", "weightDataType": "INT8", "outputDataType": "INT24"}
    types |= {"noActivation": 1, "pipelining": "deep", "dsp_block": "DSP48E1", "PE": 2, "SIMD": 3}
    depthwise = {"Channels": 772, "Kernel": 3, "Dim": 1}
    layers = [
        make_layer("MVAU", "mvau_0", [rng.integers(-128, 128, (93, 74))], MW=93, MH=74, **types),
        make_layer(
            "VVAU", "vvau_0", [rng.integers(-128, 128, (772, 1, 3, 3))], **depthwise, **types
        ),
    ]
    assert [spec_of(layer).parameters()["ROW_WORDS"] for layer in layers] == [3, 3]
    check_layers(layers, tmp_path, rng)


def test_a_line_buffer_one_word_smaller_loses_the_full_rate(tmp_path):
    rng = np.random.default_rng(7)
    layers = [random_layer("sliding_window", rng, f"window_{n}", **target(n)) for n in range(24)]
    layers = [layer for layer in layers if not layer.op.parallel_window]
    design = design_of(layers)
    write_design(design, tmp_path)
    for layer in layers:
        size = f".BUFFER_WORDS({spec_of(layer).buffer_words() - 1})"
        edit(tmp_path / f"{layer.name}.v", re.compile(r"\.BUFFER_WORDS\(\d+\)"), size)
    result = simulate(design, tmp_path, random_inputs(design, rng, FRAMES), trace=True)
    for layer, output in zip(design.layers, result.outputs):
        stopped = len(output) < FRAMES
        assert stopped or cycles_a_frame(design, layer, result) > layer.op.cycles


def test_a_schedule_of_other_hardware_is_noticed(tmp_path):
    rng = np.random.default_rng(0)
    attrs = {"depth": 3, "folded_shape": (1, 50, 1), "dataType": "INT3"}
    design = design_of([make_layer("StreamingFIFO", "fifo_0", **attrs)])
    inputs = random_inputs(design, rng, FRAMES)
    result = simulate(design, write_design(design, tmp_path), inputs, stall_seed=0, trace=True)
    (layer,) = design.layers
    assert_schedule_holds(design, layer, result.handshakes)
    for depth in (2, 4):
        with pytest.raises(AssertionError):
            other = replace(layer, op=layer.op.with_attrs(depth=depth))
            assert_schedule_holds(design, other, result.handshakes)


def test_line_buffers_with_few_spare_words_keep_their_schedules(tmp_path):
    rng, kinds = np.random.default_rng(3), ["sliding_window", "upsample", "shuffle"] * 5
    layers = [random_layer(kind, rng, f"{kind}_{n}") for n, kind in enumerate(kinds)]
    layers = [layer.with_attrs(spare_words=n % 2 * n) for n, layer in enumerate(layers)]
    design = design_of(layers)
    inputs = random_inputs(design, rng, FRAMES)
    expected = evaluate(design, inputs)
    result = simulate(design, write_design(design, tmp_path), inputs, stall_seed=1, trace=True)
    for layer, link, values in zip(design.layers, design.outputs, result.outputs):
        np.testing.assert_array_equal(values, expected[link.tensor])
        assert_schedule_holds(design, layer, result.handshakes)
