"""On tiny graphs, every choice of depths is tried in a plain simulator."""

import itertools
from dataclasses import replace
from functools import cache

import pytest

from leeboard.hardware.design import read_design
from leeboard.hardware.sizing.certify import certify
from leeboard.hardware.sizing.plan import plan_fifos
from leeboard.hardware.sizing.simulator import simulate
from leeboard.hardware.sizing.sizer import minimise
from leeboard.hardware.sizing.verifier import verify
from tests.fifo.networks import bursts, crossing, short_frames, wired, with_fifos
from tests.fifo.reference import measured_period

# Each with the deepest FIFO to try.
GRAPHS = {bursts: 4, crossing: 4, short_frames: 4}


@cache
def search(graph):
    """The model, its plan, and the design and measured period for each choice of depths."""
    model, most = wired(graph()), GRAPHS[graph]
    plan = plan_fifos(read_design(model))
    channels, free = plan.network.channels, list(plan.network.joints)[:3]
    table = {}
    for choice in itertools.product(range(most + 1), repeat=len(free)):
        depths = tuple(dict(zip(free, choice)).get(n, 0) for n in range(len(channels)))
        design = read_design(with_fifos(model, {c.tensor: d for c, d in zip(channels, depths)}))
        table[depths] = design, measured_period(design)
    return model, plan, table


def is_minimal(depths, table, period):
    fewer = (tuple(d - (n == m) for m, d in enumerate(depths)) for n in range(len(depths)))
    return table[depths][1] == period and all(table[x][1] != period for x in fewer if x in table)


@pytest.mark.parametrize("graph", GRAPHS)
def test_the_simulator_agrees_on_every_choice(graph):
    _, _, table = search(graph)
    assert len({period for _, period in table.values()}) > 1
    for depths, (design, period) in table.items():
        assert simulate(design).cycles_per_frame == period, depths


@pytest.mark.parametrize("graph", GRAPHS)
def test_the_sizer_finds_the_best_rate_with_the_fewest_bits(graph):
    _, plan, table = search(graph)
    best = min(period for _, period in table.values() if period)
    assert plan.pace.period == best
    assert is_minimal(plan.depths, table, best)
    fewest = min(plan.network.bits(depths) for depths, (_, p) in table.items() if p == best)
    assert plan.network.bits(plan.depths) == fewest > 0


@pytest.mark.parametrize("graph", GRAPHS)
def test_minimality_is_certified_exactly_where_it_holds(graph):
    """Each choice that keeps the rate gets the best evidence that there is: its own schedule,
    and the cycles of the minimal choice below it.
    """
    _, plan, table = search(graph)
    best = plan.pace.period
    for depths, (design, period) in table.items():
        if period == best:
            below = minimise(plan.tables, best, depths)
            binding = {n: cycle for n, cycle in below.binding.items() if depths[n]}
            claim = replace(below, depths=depths, binding=binding)
            certificate = certify(replace(plan, depths=depths, minimal=claim), design)
            assert (verify(design, certificate) is None) == is_minimal(depths, table, best), depths


@pytest.mark.parametrize("graph", GRAPHS)
def test_a_period_is_certified_exactly_where_it_holds(graph):
    model, plan, table = search(graph)
    names = [channel.name for channel in plan.network.channels]
    for depths in list(table)[::7]:
        design, period = table[depths]
        given = plan_fifos(read_design(model), dict(zip(names, depths)))
        assert given.pace.period == period
        if period:
            certificate = certify(given, design)
            assert verify(design, certificate) is None
            for other, other_period in list(table.values())[::5]:
                assert other_period == period or verify(other, certificate)
