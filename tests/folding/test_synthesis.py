import json
import subprocess

import numpy as np
import pytest

from leeboard.artifacts.folder import RTL
from leeboard.graph.datatypes import named_datatype
from leeboard.hardware import synthesis
from leeboard.hardware.devices.amd import AMD
from leeboard.hardware.estimates import design_cost
from leeboard.hardware.layers import spec_of
from leeboard.hardware.resources import Resources
from leeboard.hardware.synthesis import count_cells, synthesise
from leeboard.support.errors import LeeboardError, MissingToolError
from tests.folding import designs
from tests.folding.corpus import build, design_after
from tests.layers import design_of, make_layer, random_values
from tests.rtl.support import write_design

pytestmark = pytest.mark.needs("yosys")


def matrix(height=32, **attrs):
    weights = random_values(np.random.default_rng(0), named_datatype("INT4"), (16, height))
    types = {"inputDataType": "UINT2", "weightDataType": "INT4", "outputDataType": "INT10"}
    attrs.update(types, MW=16, MH=height, PE=2, noActivation=1)
    return make_layer("MVAU", "MVAU_0", [weights], **attrs)


def assert_close(estimate, counted):
    for field in ("luts", "flip_flops", "bram18", "urams", "dsps"):
        assert getattr(estimate, field) == pytest.approx(getattr(counted, field), rel=0.25), field


@pytest.mark.parametrize(
    ("attrs", "used"),
    [
        ({"ram_style": "distributed", "resType": "lut", "height": 512}, set()),
        ({"ram_style": "block", "resType": "dsp", "SIMD": 4}, {"bram18", "dsps"}),
        ({"ram_style": "ultra", "SIMD": 2}, {"urams"}),
    ],
)
def test_placement_is_honoured_and_estimated(tmp_path, attrs, used):
    layer = matrix(**attrs)
    design = design_of([layer])
    counted = synthesise(design, write_design(design, tmp_path / "a b;$c"), AMD)["MVAU_0"]
    assert {field for field in ("bram18", "urams", "dsps") if getattr(counted, field)} == used
    assert_close(spec_of(layer).cost(AMD), counted)


@pytest.mark.slow
def test_the_shortened_script_counts_what_plain_synth_xilinx_does(tmp_path):
    design = design_of([matrix(height=512, SIMD=4)])
    ours = synthesise(design, write_design(design, tmp_path), AMD)["MVAU_0"]
    script = "synth_xilinx -flatten -noiopad -noclkbuf -top MVAU_0; tee -o cells.json stat -json"
    files = (tmp_path / "files.f").read_text().split()
    read = f"read_verilog -defer {' '.join(files)}; "
    subprocess.run(["yosys", "-q", "-p", read + script], cwd=tmp_path, check=True)
    cells = json.loads((tmp_path / "cells.json").read_text())["design"]["num_cells_by_type"]
    assert ours.bram18 == count_cells(cells, AMD.recipe).bram18 > 0
    assert ours[:2] == pytest.approx(count_cells(cells, AMD.recipe)[:2], rel=0.1)


def test_layers_that_are_alike_are_synthesised_once(tmp_path, monkeypatch):
    runs, told, run = [], [], synthesis.run_program
    monkeypatch.setenv("LEEBOARD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(synthesis, "run_program", lambda *args: runs.append(args) or run(*args))
    alike = design_of([designs.thresholding(name, None, 2) for name in ("a_1", "!ls; b_0")])
    costs = synthesise(alike, write_design(alike, tmp_path), AMD, lambda *done: told.append(done))
    assert (len(runs), told) == (1, [(1, 2), (2, 2)])
    assert costs["a_1"] == costs["ls_b_0"] != Resources()


def test_what_keeps_yosys_from_running_is_named(tmp_path, monkeypatch):
    design = design_of([matrix()])
    with pytest.raises(LeeboardError, match="step_hw_ipgen"):
        synthesise(design, tmp_path, AMD)
    (write_design(design, tmp_path) / "MVAU_0.v").write_text("module MVAU_0 (")
    with pytest.raises(LeeboardError, match=r"cannot synthesise MVAU_0.*syntax error"):
        synthesise(design, tmp_path, AMD)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(MissingToolError, match="apt install yosys"):
        synthesise(design, tmp_path, AMD)


def test_a_cell_of_unknown_size_is_not_counted_as_nothing():
    with pytest.raises(LeeboardError, match="2 cells of type LDCE"):
        count_cells({"LUT6": 1, "LDCE": 2}, AMD.recipe)


@pytest.mark.slow
@pytest.mark.parametrize("file", ["bnn-pynq/tfc-w2a2", "bnn-pynq/cnv-w2a2"])
def test_real_networks_synthesise_to_about_their_estimates(corpus, tmp_path, file):
    build(corpus, file, tmp_path, "step_create_stitched_ip")
    design = design_after(tmp_path, "step_create_stitched_ip")
    assert_close(
        design_cost(design, AMD), sum(synthesise(design, tmp_path / RTL, AMD).values(), Resources())
    )
