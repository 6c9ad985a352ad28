from fractions import Fraction

import pytest

from leeboard.hardware.design import read_design
from leeboard.hardware.sizing import evaluation, loops, peak_fill, sizer
from leeboard.hardware.sizing.certificate import Certificate
from leeboard.hardware.sizing.certify import certify
from leeboard.hardware.sizing.cycles import Cycle
from leeboard.hardware.sizing.depth_search import least_depth
from leeboard.hardware.sizing.plan import plan_fifos
from leeboard.hardware.sizing.simulator import Timing, simulate
from leeboard.hardware.sizing.verifier import verify
from leeboard.support.errors import LeeboardError
from tests.fifo.networks import bursts, edited, nested_skips, random_network, residual, sized, wired
from tests.fifo.reference import measured_period


def deepest(plan):
    number = plan.depths.index(max(plan.depths))
    return plan.network.channels[number], plan.depths[number]


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("slowdown", [1, 1.3])
def test_nested_forks_are_sized_with_a_certificate_that_holds(seed, slowdown):
    model = random_network(seed, nesting=1 + seed % 3)
    slowest = max(layer.op.cycles for layer in read_design(wired(model)).layers)
    plan, model = sized(model, target_cycles=slowdown * slowest)
    design = read_design(model)
    assert plan.best.period == slowest <= plan.pace.period <= slowdown * slowest
    certificate = Certificate.from_text(certify(plan, design).to_text())
    assert certificate.limit == int(slowdown * slowest + 1e-9)
    assert verify(design, certificate) is None


@pytest.mark.parametrize("seed", range(8))
def test_the_depths_do_not_depend_on_how_far_a_trial_looks(seed, monkeypatch):
    design = read_design(wired(random_network(seed, nesting=3)))
    found = set()
    for radius in (0, 2, 1000):
        monkeypatch.setattr(sizer, "_RADIUS", radius)
        found.add(plan_fifos(design).depths)
    assert len(found) == 1


@pytest.mark.parametrize("seed", range(8))
def test_skips_that_shrink_last_are_minimal_too(seed, monkeypatch):
    monkeypatch.setattr(sizer, "_LARGE_SKIP", 0)
    plan, model = sized(random_network(seed, nesting=3))
    design = read_design(model)
    certificate = certify(plan, design)
    assert certificate.limit == plan.best.period
    assert verify(design, certificate) is None


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("slowdown", [1, 1.3])
def test_a_very_large_design_keeps_its_rate_and_claims_no_more(seed, slowdown, monkeypatch):
    monkeypatch.setattr("leeboard.hardware.sizing.plan._MOST_SEARCHED", 0)
    monkeypatch.setattr(sizer, "_RADIUS", seed % 4)
    monkeypatch.setattr(peak_fill, "_OVERLAP", 0)
    monkeypatch.setattr(peak_fill, "_PART", 1 + seed % 2 * 8)
    network = nested_skips(3) if seed == 0 else random_network(seed, nesting=3)
    slowest = max(layer.op.cycles for layer in read_design(wired(network)).layers)
    plan, model = sized(network, target_cycles=slowdown * slowest)
    least, _ = sized(network, target_cycles=slowdown * slowest, exhaustive=True)
    design = read_design(model)
    assert plan.network.shortcuts()
    assert (plan.is_minimal, least.is_minimal) == (False, True)
    assert measured_period(design) == plan.pace.period <= slowdown * slowest
    certificate = Certificate.from_text(certify(plan, design).to_text())
    assert (certificate.limit, certificate.binding) == (None, {})
    assert verify(design, certificate) is None


def test_the_shortcuts_leave_a_tree():
    network = sized(nested_skips(4))[0].network
    sinks = [sink for n, (_, sink) in network.joints.items() if n not in network.shortcuts()]
    assert len(network.shortcuts()) == 4
    assert sorted(sinks) == list(range(1, len(network.stages)))


@pytest.mark.parametrize("large_skip", [0, sizer._LARGE_SKIP])
@pytest.mark.parametrize("levels", [4, 16])
def test_each_nested_skip_costs_a_few_sweeps_of_the_design(levels, large_skip, monkeypatch):
    swept, run = [], evaluation._Runner.__call__

    def counted(runner, loop, *arguments):
        if loop is loops.sweep:
            swept.append(arguments[3][-1])
        return run(runner, loop, *arguments)

    monkeypatch.setattr(evaluation._Runner, "__call__", counted)
    monkeypatch.setattr(sizer, "_LARGE_SKIP", large_skip)
    plan, model = sized(nested_skips(levels))
    assert sum(swept) <= 30 * levels * max(swept)
    design = read_design(model)
    assert verify(design, certify(plan, design)) is None


def test_a_refusal_with_the_right_gain_leads_straight_to_the_answer():
    trials = []

    def refuse(depth):
        trials.append(depth)
        return Cycle((), None, None, 100 + 3 * (5000 - depth), 1) if depth < 5000 else None

    assert least_depth(refuse, Fraction(100), 0, None, lambda cycle: Fraction(3)) == 5000
    assert trials == [0, 4999, 5000]


@pytest.mark.parametrize("answer", [0, 1, 2, 3, 77, 1000, 123_456])
@pytest.mark.parametrize(
    "overrun",
    [lambda n: 3 * n, lambda n: 1, lambda n: n**3, lambda n: min(n, 5), lambda n: None],
    ids=["linear", "flat", "steep", "cliff", "deadlock"],
)
@pytest.mark.parametrize("enough", [None, 123_456])
def test_the_depth_search_is_exact_and_quick_whatever_the_overruns(answer, overrun, enough):
    refused = [-1]
    trials = []

    def refuse(depth):
        trials.append(depth)
        if depth >= answer:
            return None
        refused.append(depth)
        extra = overrun(answer - depth)
        return Cycle((), None, None, 100 + (extra or 0), frames=int(extra is not None))

    assert least_depth(refuse, Fraction(100), 0, enough) == answer == refused[-1] + 1
    assert len(set(trials)) == len(trials) <= 60


def test_a_missing_skip_fifo_is_a_deadlock_that_names_what_it_needs():
    channel, depth = deepest(sized(residual())[0])
    plan, model = sized(residual(), {channel.name: 0})
    (shortfall,) = plan.shortfalls
    assert (plan.network.channels[shortfall.channel], shortfall.needs) == (channel, depth)
    assert plan.pace.period is shortfall.pace.period is measured_period(read_design(model)) is None
    assert simulate(read_design(model)) == Timing(None, None)


def test_a_given_depth_is_kept_and_moves_no_other():
    free, _ = sized(residual())
    channel, depth = deepest(free)
    for given in (depth - 1, depth + 1000):
        plan, model = sized(residual(), {channel.tensor: given})
        assert plan.depths_by_tensor == free.depths_by_tensor | {channel.tensor: given}
        assert plan.pace.period == measured_period(read_design(model))
        assert [each.needs for each in plan.shortfalls] == [depth] * (given < depth)
        assert not plan.is_minimal


def test_a_deeper_neighbour_makes_up_for_a_shallower_fifo():
    model = bursts()
    free, _ = sized(model)
    channel, depth = deepest(free)
    (other,) = (free.network.channels[n] for n in free.network.joints if not free.depths[n])
    plan, _ = sized(model, {channel.name: 0, other.name: depth})
    assert (plan.pace.period, plan.shortfalls) == (free.pace.period, ())


@pytest.mark.parametrize("seed", [2, 4, 6])
def test_each_point_of_the_curve_is_what_that_target_builds(seed):
    model = random_network(seed)
    plan, _ = sized(model, tradeoff=True)
    first, *slower = plan.tradeoff
    assert (first.period, first.depths) == (plan.pace.period, plan.depths)
    assert slower
    for faster, point in zip(plan.tradeoff, slower):
        assert faster.period < point.period
        assert faster.bits > point.bits
        assert sized(model, target_cycles=-(-point.period // 1))[0].depths == point.depths


def test_a_target_faster_than_the_slowest_layer_changes_nothing():
    assert sized(residual(), target_cycles=1)[0].depths == sized(residual())[0].depths


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"StreamingFIFO_rtl_": 3}, "did you mean 'StreamingFIFO_rtl_"),
        ({"StreamingFIFO_rtl_1": -1}, "cannot have a FIFO of depth -1"),
        ({"StreamingFIFO_rtl_1": 10**30}, "give a whole number from 0"),
        ({"StreamingFIFO_rtl_1": True}, "depth True"),
        ({"StreamingFIFO_rtl_0": 1, "DuplicateStreams_0_in0": 2}, "are one link"),
    ],
)
def test_bad_depths_are_refused(given, message):
    with pytest.raises(LeeboardError, match=message):
        sized(residual(), given)


def test_a_fifo_node_with_no_slots_is_refused():
    plan, model = sized(residual())
    with pytest.raises(LeeboardError, match="has depth 0"):
        simulate(read_design(edited(model, deepest(plan)[0].name, depth=0)))


def test_a_design_too_large_to_simulate_is_refused(monkeypatch):
    monkeypatch.setattr("leeboard.hardware.sizing.network.MAX_EVENTS", 100)
    with pytest.raises(LeeboardError, match="too many to size"):
        sized(residual())
