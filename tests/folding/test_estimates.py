import json

import numpy as np
import pytest

from leeboard.graph.bridges import freeze
from leeboard.hardware.boards import find_board
from leeboard.hardware.design import read_design
from leeboard.hardware.devices.amd import AMD
from leeboard.hardware.estimates import estimate_reports, fit_report
from leeboard.hardware.layers import spec_of
from leeboard.hardware.resources import UNLIMITED, Resources, resource_budget
from leeboard.support.errors import LeeboardError
from tests.folding import designs
from tests.layers import KINDS, design_of, random_layer


@pytest.mark.parametrize("build", ["tfc_w1a1", "tfc_w2a2", "unsw"])
def test_reports_agree_with_finns_own(corpus, build):
    folder = corpus / "finn/builds" / build
    design = read_design(freeze(folder / "intermediate_models/step_generate_estimate_reports.onnx"))
    finns = {path.name: json.loads(path.read_text()) for path in (folder / "report").iterdir()}
    performance = finns["estimate_network_performance.json"]
    clock_ns = performance["estimated_latency_ns"] / performance["critical_path_cycles"]
    ours = estimate_reports(design, clock_ns)
    assert ours["estimate_layer_cycles.json"] == finns["estimate_layer_cycles.json"]
    assert ours["estimate_network_performance.json"] == pytest.approx(performance)
    for name, counts in finns["op_and_param_counts.json"].items():
        products = {key: count for key, count in counts.items() if "threshold" not in key}
        assert products.items() <= ours["op_and_param_counts.json"][name].items()
    for name, resources in finns["estimate_layer_resources.json"].items():
        assert resources.keys() <= ours["estimate_layer_resources.json"][name].keys()


def test_latency_follows_the_longest_branch():
    report = estimate_reports(design_of(designs.residual(4, 3)), 10)
    assert report["estimate_network_performance.json"]["critical_path_cycles"] == 4 + 12 + 12 + 4


@pytest.mark.parametrize("kind", KINDS)
def test_every_layer_has_a_cost_in_whole_numbers(kind):
    rng = np.random.default_rng(1)
    for _ in range(30):
        cost = spec_of(random_layer(kind, rng)).cost(AMD)
        assert all(type(count) is int and count >= 0 for count in cost)
        assert cost.luts > 0


def test_the_fit_lists_boards_and_what_the_chosen_one_lacks():
    report = fit_report(Resources(luts=60_000, bram18=140, urams=1), "pynq_z1")
    assert report["fits"][:2] == ["KV260_SOM", "ZCU104"]
    assert report["board"]["excess"] == ["60,000 LUT of 53,200", "1 URAM of 0"]
    assert report["board"]["utilisation"]["BRAM_18K"] == 0.5


def test_boards_are_found_by_name_or_part():
    assert find_board("xczu7ev-ffvc1156-2-e") is find_board("zcu104")
    with pytest.raises(LeeboardError, match="did you mean 'ZCU104'"):
        find_board("ZCU14")


def test_a_budget_limits_only_what_it_names():
    assert resource_budget({"lut": "20", "DSP": 0})[:5] == (20, *[UNLIMITED] * 3, 0)
    for limits, message in (({"LUTS": 1}, "did you mean 'LUT'"), ({"DSP": -1}, "cannot be -1")):
        with pytest.raises(LeeboardError, match=message):
            resource_budget(limits)
