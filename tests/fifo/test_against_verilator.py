"""What the sizer claims of a design is what Verilator measures on its Verilog."""

import numpy as np
import pytest

from leeboard.hardware import rtl
from leeboard.hardware.design import read_design
from leeboard.hardware.sizing.cycles import plain_number
from leeboard.hardware.sizing.network import with_depth
from leeboard.hardware.sizing.simulator import find_pace, latency
from tests.fifo.corpus import folded, load_wired
from tests.fifo.networks import random_network, sized
from tests.layers import random_inputs
from tests.rtl.support import write_design

pytestmark = pytest.mark.needs("verilator")

SEEDS = [4, 5, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 14))]


MODELS = [
    *((name, True) for name in ("tfc_w1a1", "tfc_w1a2", "tfc_w2a2", "kws_w3a3")),
    *((name, False) for name in ("tfc_w2a2", "kws_w3a3", "unsw_w2a2", "jet_tagging")),
    ("cnv_w1a1", True),
    ("cnv_w2a2", True),
    ("resnet8_w4a4", False),
]


def assert_exact_and_minimal(model, folder, most_fifos=None):
    """The FIFOs with the most bits are tried first."""
    plan, model = sized(model)
    design, channels = read_design(model), plan.network.channels
    write_design(design, folder)
    inputs = random_inputs(design, np.random.default_rng(0))
    fifos = [number for number, depth in enumerate(plan.depths) if depth]
    fifos.sort(key=lambda number: -plan.depths[number] * channels[number].width)

    def measure(depths):
        chosen = {channels[number].name: depths[number] for number in fifos}
        run = rtl.simulate(design, folder, inputs, fifo_depths=chosen)
        period = find_pace(plan.tables, depths, plan.best).period
        assert run.cycles_per_frame == (period and plain_number(period))
        assert run.latency_cycles == latency(plan.tables, depths)
        return run

    assert measure(plan.depths).cycles_per_frame == plan.pace.period == plan.best.period
    for number in fifos[:most_fifos]:
        run = measure(with_depth(plan.depths, number, plan.depths[number] - 1))
        assert run.deadlock or run.cycles_per_frame > plan.pace.period, channels[number].name


@pytest.mark.parametrize("seed", SEEDS)
def test_nested_forks(seed, tmp_path):
    assert_exact_and_minimal(random_network(seed, nesting=2 + seed % 2), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "with_file"), MODELS)
def test_real_models(corpus, name, with_file, tmp_path):
    model = load_wired(folded(corpus, name, with_file, tmp_path / "build"))
    is_large = name.startswith(("cnv", "resnet"))
    assert_exact_and_minimal(model, tmp_path / "verilog", most_fifos=5 if is_large else None)
