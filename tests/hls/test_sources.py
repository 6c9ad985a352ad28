"""What the generated text says, where simulation cannot tell."""

import shutil
import subprocess

import numpy as np
import pytest

from leeboard.graph.datatypes import named_datatype
from leeboard.hardware.hls import layer_sources, top_sources
from leeboard.hardware.hls.depths import stream_depths
from leeboard.hardware.parts.rom import Rom, initialiser
from leeboard.support.errors import LeeboardError
from tests.hls.harness import assert_matches_numpy, random_design, write_sources
from tests.layers import KINDS, design_of, make_layer

TYPES = {"inputDataType": "INT4", "weightDataType": "INT4", "outputDataType": "INT12"}
WINDOW = {"ConvKernelDim": 3, "IFMDim": 32, "OFMDim": 30, "IFMChannels": 4}
WINDOW |= {"inputDataType": "INT4", "outputDataType": "INT4"}


def mvau(**attrs):
    sizes = {"MW": 12, "MH": 6, "SIMD": 12, "PE": 3, "noActivation": 1, **TYPES}
    return make_layer("MVAU", "unit_0", [np.ones((12, 6))], **sizes | attrs)


def function_of(layer):
    return layer_sources(design_of([layer]))[f"layers/{layer.name}.hpp"]


def residual():
    shape, element = (1, 50), {"inputDataType": "INT4", "NumChannels": 50}
    add = {"lhs_shape": shape, "rhs_shape": shape, "out_shape": shape, "out_dtype": "INT5"}
    add.update(lhs_dtype="INT4", rhs_dtype="INT4")
    queue = {"depth": 7, "folded_shape": (1, 50, 1), "dataType": "INT4", "ram_style": "ultra"}
    return design_of(
        [
            make_layer("StreamingFIFO", "queue_0", **queue),
            make_layer("DuplicateStreams", "fork_0", reads=["queue_0_out0"], **element),
            make_layer("StreamingFIFO", "queue_1", reads=["fork_0_out0"], **queue),
            make_layer("ElementwiseAdd", "join_0", reads=["queue_1_out0", "fork_0_out1"], **add),
            make_layer("ElementwiseAdd", "unforked_0", **add),
        ]
    )


def test_sources_are_the_same_each_time_and_the_two_sets_agree():
    first, second = (random_design(KINDS, 2, seed=0) for _ in range(2))
    layers, top = layer_sources(first), top_sources(first, 5, "xc7z020clg400-1")
    assert list(layers.items()) == list(layer_sources(second).items())
    assert top == top_sources(second, 5, "xc7z020clg400-1")
    assert "layers/width_converter_1.hpp" in top
    assert all(layers[name] == top[name] for name in layers.keys() & top.keys())


@pytest.mark.parametrize(
    ("rows", "element", "words"),
    [
        ([[1, -1, -8], [7, 0, 2]], "INT4", [0x2078F1]),
        ([[1, -1, 1]] * 17, "BIPOLAR", [0o5555555555555555, 0o5]),
        ([[1, 2, 3, -1]], "INT21", [1 | 2 << 21 | 3 << 42, 2**21 - 1]),
        ([[-2], [3]], "INT64", [2**64 - 2, 3]),
    ],
)
def test_rom_layout(rows, element, words):
    packed = Rom("weights", np.array(rows, dtype=np.float32), named_datatype(element)).pack()
    assert [int(word, 16) for word in initialiser(packed).replace(b",", b"").split()] == words


def test_folding_and_resource_choices_reach_the_code():
    text = function_of(mvau(ram_style="distributed", resType="dsp"))
    assert "SIMD = 12;" in text
    assert "using Multiplier = DspMultiplier;" in text
    assert "array_reshape variable=weights type=cyclic factor=3" in text
    assert "bind_storage variable=weights type=rom_1p impl=lutram" in text


def test_a_window_keeps_lines_and_not_the_image():
    layer = make_layer("ConvolutionInputGenerator", "window_0", SIMD=4, ram_style="block", **WINDOW)
    assert "ap_uint<16> lines[70];" in function_of(layer)
    assert "variable=lines type=ram_s2p impl=bram" in function_of(layer)


def test_only_a_join_after_a_fork_holds_whole_frames():
    depths = stream_depths(residual())
    deep = {tensor: depth for tensor, depth in depths.items() if depth != 4}
    assert deep == {"queue_0_out0": 11, "queue_1_out0": 50, "fork_0_out1": 50}
    top = top_sources(residual(), 10, None)["leeboard_top.cpp"]
    assert "#pragma HLS stream variable=fork_0_out1 depth=50" in top
    assert "variable=queue_0_out0 type=fifo impl=uram" in top


@pytest.mark.needs("g++")
def test_a_residual_design_matches_numpy(tmp_path):
    assert_matches_numpy(residual(), write_sources(residual(), tmp_path))


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (mvau(PE=4), "PE = 4 does not divide MH = 6 of unit_0\n.*1, 2, 3, 6"),
        (mvau(ram_style="blok"), "did you mean 'block'"),
        (mvau(resType="dsp impl=x"), "resType is .dsp impl=x"),
        (mvau(inputDataType="FLOAT32"), "computes with FLOAT32"),
        (
            make_layer(
                "VVAU", "unit_0", [np.ones(9)], Channels=1, Kernel=3, Dim=1, SIMD=2, **TYPES
            ),
            "does not divide",
        ),
        (
            make_layer("ConvolutionInputGenerator", "unit_0", parallel_window=1, **WINDOW),
            "or parallel_window to 0",
        ),
        (
            make_layer("ConvolutionInputGenerator", "unit_0", Stride=2, **WINDOW),
            r"\[15, 15\] windows fit",
        ),
    ],
)
def test_layers_without_a_kernel_are_refused(layer, message):
    with pytest.raises(LeeboardError, match=f"(?s)(?=.*unit_0).*{message}"):
        function_of(layer)


def test_only_sums_and_products_are_elementwise_kernels():
    join = residual().layers[-1].op.node
    with pytest.raises(LeeboardError, match="use Add or Mul"):
        function_of(make_layer("ElementwiseDiv", "unit_0", **join.attrs))


def test_links_must_be_wired():
    second = make_layer(
        "LabelSelect", "top_0", reads=["unit_0_out0"], Labels=6, K=1, inputDataType="INT12"
    )
    with pytest.raises(LeeboardError, match="cannot join unit_0 to top_0: width"):
        top_sources(design_of([mvau(), second]), 10, None)


@pytest.mark.parametrize(("clock", "part"), [(10, "x} ; exec ls {"), (0, None), (np.nan, None)])
def test_the_script_takes_only_a_real_part_and_clock(clock, part):
    with pytest.raises(LeeboardError, match=r"FPGA part|clock period"):
        top_sources(design_of([mvau()]), clock, part)


@pytest.mark.needs("yosys")
def test_the_script_is_valid_tcl(tmp_path):
    """Yosys embeds Tcl. Vitis's own commands are unknown there, and are printed."""
    script = top_sources(design_of([mvau()]), 2.5, "xc7z020clg400-1")["run_hls.tcl"]
    (tmp_path / "run.tcl").write_text("proc unknown {args} {puts $args}\n" + script)
    command = [shutil.which("yosys"), "-q", "-c", "run.tcl"]
    lines = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    assert lines[-4:] == [
        "set_part xc7z020clg400-1",
        "create_clock -period 2.5 -name default",
        "csynth_design",
        "export_design -format ip_catalog",
    ]
