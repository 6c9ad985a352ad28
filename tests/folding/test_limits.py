import json

import numpy as np
import pytest

from leeboard.hardware.boards import BOARDS, find_board
from leeboard.hardware.devices import family_of
from leeboard.hardware.estimates import estimate_reports
from leeboard.hardware.layers import spec_of
from leeboard.hardware.resources import resource_budget
from leeboard.passes.folding import choose_folding
from leeboard.passes.folding.limits import limit_findings
from tests.build.support import DIGITS, QUICK, build
from tests.folding import designs
from tests.layers import design_of, random_layer

ZCU104, VERSAL = find_board("ZCU104").part, find_board("VCK190").part


def with_attrs(layer, **attrs):
    return layer.with_attrs(**attrs)


def thresholds(*channels):
    """A chain of layers whose elements have two bits."""
    layers = [None]
    for index, count in enumerate(channels):
        layers.append(designs.thresholding(f"Thresholding_{index}", layers[-1], count))
    return layers[1:]


def messages(design, part=None):
    return [finding.message for finding in limit_findings(design, part)]


@pytest.mark.parametrize(("lanes", "expected"), [(2048, 0), (2049, 1)])
def test_a_port_has_at_most_4096_bits(lanes, expected):
    found = messages(design_of([with_attrs(thresholds(lanes)[0], PE=lanes)]))
    assert len(found) == expected
    assert all("output AXI stream port has 4,104 bits, and the limit is 4,096" in m for m in found)


@pytest.mark.parametrize(("lanes", "expected"), [(4092, 0), (4096, 1)])
def test_a_stream_between_layers_stays_under_8192_bits(lanes, expected):
    first, middle, last = thresholds(lanes, lanes, lanes)
    found = messages(design_of([first, with_attrs(middle, PE=lanes), last]))
    assert len(found) == expected
    assert all("(AP_INT_MAX_W) has 8,192 bits" in message for message in found)


@pytest.mark.parametrize(("pe", "expected"), [(128, 0), (256, 1)])
def test_a_row_of_weights_has_at_most_65536_bits(pe, expected):
    found = messages(design_of([designs.mvau("MVAU_0", None, 256, 256, PE=pe, SIMD=256)]))
    assert len(found) == expected
    assert all("ROM of weights has 131,072 bits" in message for message in found)


@pytest.mark.parametrize("kind", ["mvau", "vvau", "thresholding"])
def test_rom_widths_are_those_of_the_kernel(kind):
    for seed in range(40):
        layer = random_layer(kind, np.random.default_rng(seed))
        roms = spec_of(layer).kernel().roms
        assert spec_of(layer).rom_widths() == {rom.name: 64 * rom.words_a_row for rom in roms}


@pytest.mark.parametrize("layers", [thresholds(4096), designs.perceptron(256, 256)])
def test_folding_passes_the_limits_only_for_a_target_that_needs_it(layers):
    def chosen(**wishes):
        choice = choose_folding(design_of(layers), **wishes)
        return choice.cycles, len(messages(designs.folded(layers, choice.attrs)))

    assert chosen(budget=resource_budget({})) == chosen(target_cycles=2) == (2, 0)
    assert chosen(target_cycles=1) == (1, 1)


def test_a_dearer_folding_is_chosen_over_one_that_is_too_wide():
    """Matching the fixed neighbour's lanes would save a width converter, but widen the port."""
    layers = [designs.mvau("MVAU_0", None, 1, 2100)]
    layers.append(designs.thresholding("Thresholding_0", layers[0], 2100))
    fixed = {"MVAU_0": {"PE": 2100, "SIMD": 1}}
    choice = choose_folding(design_of(layers), target_cycles=2, fixed=fixed)
    assert (choice.cycles, messages(designs.folded(layers, choice.attrs))) == (2, [])


@pytest.mark.parametrize(
    ("layer", "attribute", "is_initialised"),
    [
        (designs.mvau("MVAU_0", None, 4, 4), "ram_style", True),
        (designs.mvau("MVAU_0", None, 4, 4), "ram_style_thresholds", True),
        (designs.vvau("VVAU_0", None, 4, 2), "ram_style", True),
        (designs.thresholding("Thresholding_0", None, 4), "ram_style", True),
        (designs.add("ElementwiseAdd_0", None, None, 4), "ram_style", True),
        (designs.window("Window_0", None, 2, 6), "ram_style", False),
    ],
)
def test_only_versal_holds_constants_in_ultraram(layer, attribute, is_initialised):
    design = design_of([with_attrs(layer, **{attribute: "ultra"})])
    found = [[f.severity for f in limit_findings(design, p)] for p in (ZCU104, None, VERSAL)]
    assert found == ([["warning"], ["note"], []] if is_initialised else [[], [], []])
    fit = estimate_reports(design, 10, "ZCU104")["estimate_board_fit.json"]
    assert fit["board"]["fits"] == ("ZCU104" in fit["fits"]) == (not is_initialised)
    assert "VCK190" in fit["fits"]


def test_versal_parts_are_told_from_virtex():
    def initialises_uram(part):
        return family_of(part).initialises_uram

    assert all(b.device.parts == family_of(b.part).parts for b in BOARDS)
    assert [b.name for b in BOARDS if initialises_uram(b.part)] == ["VEK280", "VCK190", "V80"]
    assert all(map(initialises_uram, ["XCVM1802-vsva2197", "xqrvc1902", "xc2ve3858", "xcvh1582"]))
    assert not any(map(initialises_uram, ["xcvu9p-flga2104-2-e", "xc7vx690t", "xqvu3p"]))


@pytest.mark.parametrize("estimates", [["step_generate_estimate_reports"], []])
def test_a_build_warns_once(tmp_path, estimates):
    steps = "qonnx_to_finn tidy_up streamline convert_to_hw create_dataflow_partition"
    steps += " specialize_layers apply_folding_config"
    steps = [*(f"step_{name}" for name in steps.split()), *estimates, "step_hw_codegen"]
    config = {"steps": steps, "fpga_part": "xcvu9p-flga2104-2-e", "folding_config_file": "f.json"}
    (tmp_path / "c.json").write_text(json.dumps(config))
    (tmp_path / "f.json").write_text('{"MVAU_hls_1": {"ram_style": "ultra"}}')
    outcome = build(DIGITS, tmp_path, "--config", tmp_path / "c.json", *QUICK)
    warnings = [(f["rule"], f["node"]) for f in outcome.findings("warning")]
    assert (outcome.status, warnings) == (0, [("uram-not-initialised", "MVAU_hls_1")])
