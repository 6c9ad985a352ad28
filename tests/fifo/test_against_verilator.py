"""What the sizer claims of a design is what Verilator measures on its Verilog."""

import numpy as np
import pytest

from leeboard.hardware import rtl
from leeboard.hardware.design import read_design
from leeboard.hardware.sizing.cycles import plain_number
from leeboard.hardware.sizing.simulator import find_pace, latency
from tests.fifo.networks import random_network, sized
from tests.layers import random_inputs
from tests.rtl.support import write_design

pytestmark = pytest.mark.needs("verilator")

SEEDS = [4, 5, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 18))]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_rate_is_exact_and_no_fifo_can_lose_a_slot(seed, tmp_path):
    plan, model = sized(random_network(seed, nesting=2 + seed % 2))
    design = read_design(model)
    write_design(design, tmp_path)
    inputs = random_inputs(design, np.random.default_rng(seed))
    names = [channel.name for channel in plan.network.channels]

    def measure(depths):
        chosen = {name: d for name, d, built in zip(names, depths, plan.depths) if built}
        run = rtl.simulate(design, tmp_path, inputs, fifo_depths=chosen)
        period = find_pace(plan.tables, depths, plan.best).period
        assert run.cycles_per_frame == (period and plain_number(period))
        assert run.latency_cycles == latency(plan.tables, depths)
        return run

    assert measure(plan.depths).cycles_per_frame == plan.pace.period == plan.best.period
    for number in np.flatnonzero(plan.depths).tolist():
        run = measure(tuple(depth - (n == number) for n, depth in enumerate(plan.depths)))
        assert run.deadlock or run.cycles_per_frame > plan.pace.period, names[number]
