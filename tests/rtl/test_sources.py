"""The files that are written, and the layers that are refused."""

import sys

import numpy as np
import pytest

from leeboard.hardware.rtl import layer_sources, top_sources
from leeboard.hardware.rtl.modules import sources_of
from leeboard.support.errors import LeeboardError
from tests.layers import design_of, make_layer, random_layer
from tests.rtl.support import dense, residual, run_tool, write_design

NARROW_WINDOW = {"depthwise": 0, "IFMChannels": 2, "SIMD": 1, "ConvKernelDim": (2, 2)}


def test_the_file_list_is_complete_when_fifos_come_after_the_layers_were_written():
    wired = residual(channels=4, lanes=2, depth=3)
    early = sources_of([layer for layer in wired.layers if layer.name not in ("main_0", "skip_0")])
    files = early | top_sources(wired, 5.0, None)
    assert sorted(files["files.f"].split()) == sorted(n for n in files if n.endswith(".v"))
    assert files == layer_sources(wired) | top_sources(wired, 5.0, None)


def test_weights_are_in_the_order_of_use_with_the_first_term_lowest():
    weights = np.array([[1, 2, 3, 4], [5, 6, 7, -8], [-1, -2, -3, -4], [0, 0, 0, 0]])
    attrs = {"MW": 4, "MH": 4, "PE": 2, "SIMD": 2, "noActivation": 1, "weightDataType": "INT4"}
    layer = make_layer(
        "MVAU", "m_0", [weights], inputDataType="INT2", outputDataType="INT8", **attrs
    )
    assert sources_of([layer])["memories/m_0_weights.mem"] == b"6251\n0e0f\n8473\n0c0d\n"


def test_the_host_module_packs_beats_with_numpy_alone(tmp_path):
    write_design(residual(channels=4, lanes=2, depth=3), tmp_path)
    script = (
        "import sys; sys.modules['leeboard'] = None; import host, numpy;"
        "beats = host.pack(numpy.array([1, -2, 3, -4, 0, -1]), 'INT3', 3);"
        "print(beats.tobytes().hex(), host.unpack(beats, 'INT3', 3).tolist())"
    )
    assert (
        run_tool(tmp_path, sys.executable, "-c", script) == "f100c401 [[1, -2, 3], [-4, 0, -1]]\n"
    )


def test_names_from_the_model_stay_out_of_the_code():
    layer = dense('x"; $system("y"); //\n', 'in"\n*/', 2, 2, np.random.default_rng(0))
    design = design_of([layer])
    files = layer_sources(design) | top_sources(design, 10.0, None)
    assert not [name for name, text in files.items() if "$system" in name + str(text)]
    assert 'in"' not in files["leeboard_top.v"]


def test_the_vivado_script_has_the_part_and_the_clock():
    design = residual(channels=4, lanes=2, depth=3)
    script = top_sources(design, 3.5, "xc7z020clg400-1")["vivado.tcl"]
    assert "set part {xc7z020clg400-1}" in script and "-period 3.5 " in script
    with pytest.raises(LeeboardError, match="no FPGA part"):
        top_sources(design, 3.5, "x}; exec y")
    with pytest.raises(LeeboardError, match="clock period"):
        top_sources(design, 0, None)


def test_ends_of_different_widths_are_not_stitched():
    rng = np.random.default_rng(0)
    design = design_of([dense("a_0", "x", 4, 4, rng, PE=2), dense("b_0", "a_0_out0", 4, 4, rng)])
    with pytest.raises(LeeboardError, match="cannot join a_0 to b_0"):
        top_sources(design, 10.0, None)


@pytest.mark.parametrize(
    ("kind", "attrs", "message"),
    [
        ("vvau", {"SIMD": 2, "Kernel": 3}, "does not divide"),
        ("sliding_window", {"parallel_window": 1, **NARROW_WINDOW}, "parallel_window"),
        ("sliding_window", {"ram_style": 'blok"'}, "did you mean 'block'"),
        ("mvau", {"resType": "lots"}, "resType is 'lots'"),
        ("mvau", {"binaryXnorMode": 1, "inputDataType": "INT4"}, "counts matches"),
        ("thresholding", {"outputDataType": "INT32"}, "is sent as INT32"),
        ("thresholding", {"inputDataType": "FLOAT16"}, "FLOAT16"),
        ("elementwise", {"lhs_dtype": "FLOAT32"}, "computes with FLOAT32"),
        ("padding", {"inputDataType": "BIPOLAR", "Padding": (1, 0, 0, 0)}, "no zero"),
        ("crop", {"CropWest": -1}, "crop by 0 or more"),
        ("crop", {"ImgDim": (4, 4), "CropNorth": 2, "CropSouth": 2}, "at least one pixel"),
        ("upsample", {"HI": 2, "HO": 3}, "whole"),
        ("fifo", {"depth": -1}, "depth is -1"),
        ("pool", {"Function": "MinPool"}, "did you mean 'MaxPool'"),
        ("label_select", {"Labels": 2, "PE": 1, "K": 3}, "3 of 2 labels"),
        ("duplicate", {"NumChannels": 4, "PE": 3}, "PE = 3 does not divide NumChannels"),
    ],
)
def test_what_has_no_verilog_is_refused(kind, attrs, message):
    layer = random_layer(kind, np.random.default_rng(0))
    with pytest.raises(LeeboardError, match=message):
        sources_of([layer.with_attrs(**attrs)])
