"""Every kernel against its op's numpy semantics, and our headers against AMD's."""

import importlib.util
import shutil
from pathlib import Path

import numpy as np
import pytest

from leeboard.hardware.hls import simulate, simulator
from tests.hls.harness import assert_matches_numpy, random_design, write_sources
from tests.layers import KINDS, design_of, make_layer, random_inputs

pytestmark = pytest.mark.needs("g++")


def with_amd_headers(design, folder):
    hls4ml = Path(importlib.util.find_spec("hls4ml").origin).parent
    shutil.rmtree(write_sources(design, folder) / "sim")
    shutil.copytree(hls4ml / "templates" / "vivado" / "ap_types", folder / "sim")
    return folder


@pytest.mark.parametrize(
    ("kinds", "count"),
    [(KINDS, 3), (("mvau", "vvau", "thresholding", "sliding_window", "elementwise"), 7)],
    ids=["all", "intricate"],
)
def test_kernels_match_numpy_under_sanitizers(kinds, count, tmp_path):
    design = random_design(kinds, count, seed=count)
    assert_matches_numpy(design, write_sources(design, tmp_path), sanitize=True)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_many_more_layers_match_numpy_under_sanitizers(kind, tmp_path):
    design = random_design([kind], 50, seed=100)
    assert_matches_numpy(design, write_sources(design, tmp_path), sanitize=True)


@pytest.mark.parametrize(
    "compiler", ["g++", pytest.param("clang++", marks=pytest.mark.needs("clang++"))]
)
def test_optimised_kernels_match_numpy_without_warnings(compiler, tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", f"{compiler} -Wall -Wextra -Werror -Wno-unknown-pragmas")
    monkeypatch.setattr(simulator, "_WORTH_OPTIMISING", 0)
    design = random_design(KINDS, 1, seed=len(compiler))
    assert_matches_numpy(design, write_sources(design, tmp_path))


@pytest.mark.parametrize("count", [1, pytest.param(6, marks=pytest.mark.slow)])
def test_amd_headers_give_the_same_outputs(count, tmp_path):
    design = design_of([*random_design(KINDS, count, seed=1).layers, *edge_layers()])
    assert_matches_numpy(design, with_amd_headers(design, tmp_path))


def test_windows_are_right_when_their_input_arrives_late(tmp_path):
    """In C simulation a whole frame is always waiting, so the lateness is put in here."""
    design = random_design(["sliding_window"], 12, seed=2)
    kernel = write_sources(design, tmp_path) / "include" / "sliding_window.hpp"
    assert "!in.empty()" in kernel.read_text()
    kernel.write_text(kernel.read_text().replace("!in.empty()", "rand() % 4 == 0"))
    assert_matches_numpy(design, tmp_path)


def edge_layers():
    wide = {"inputDataType": "INT24", "weightDataType": "INT22", "MW": 7, "MH": 2, "SIMD": 7}
    weights = np.array([[-(2**21), 2**21 - 1]] * 7)
    limits = np.array([[-(2**47), -1, 2**43 + 1, 2**47]] * 2)
    floats = np.array([[-np.inf, -1e-42, -0.0, 0.0, 1e-42, 1.0, np.inf]], dtype=np.float32)
    cases = [
        ("MVAU", [weights], {**wide, "noActivation": 1, "outputDataType": "INT48"}),
        ("MVAU", [weights, limits], {**wide, "accDataType": "INT48", "outputDataType": "UINT3"}),
        (
            "Thresholding",
            [floats],
            {"NumChannels": 11, "inputDataType": "FLOAT32", "outputDataType": "UINT3"},
        ),
        (
            "StreamingDataWidthConverter",
            [],
            {"shape": (1, 21 * 65), "inWidth": 7 * 65 * 3, "outWidth": 3 * 65 * 3}
            | {"dataType": "INT3"},
        ),
        (
            "UpsampleNearestNeighbour",
            [],
            {"HI": 2, "WI": 3, "HO": 4, "WO": 3, "NumChannels": 2, "batchSize": 2}
            | {"inputDataType": "INT4"},
        ),
        ("LabelSelect", [], {"Labels": 1, "K": 1, "inputDataType": "INT4"}),
        ("LabelSelect", [], {"Labels": 13, "K": 13, "PE": 13, "inputDataType": "TERNARY"}),
    ]
    return [
        make_layer(op_type, f"edge_{n}", constants, **attrs)
        for n, (op_type, constants, attrs) in enumerate(cases)
    ]


def test_widest_accumulators_special_floats_and_wide_beats(tmp_path):
    design = design_of(edge_layers())
    assert_matches_numpy(design, write_sources(design, tmp_path), frames=50, sanitize=True)

    inputs = random_inputs(design, np.random.default_rng(0), frames=1)
    inputs[2].flat[:6] = np.nan, -np.nan, -np.inf, -0.0, 0.0, np.inf
    counts = simulate(design, tmp_path, inputs, sanitize=True).outputs[2]
    assert counts.ravel()[:6].tolist() == [0, 0, 1, 4, 4, 7]
