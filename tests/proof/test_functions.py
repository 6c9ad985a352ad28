"""What is claimed of an interval holds for each number in it."""

import numpy as np
import pytest

from leeboard.graph.frozen import FrozenNode
from leeboard.invariants.proof import staircases
from leeboard.invariants.proof.functions import (
    ROOT,
    Affine,
    Count,
    Join,
    Mode,
    Round,
    Smooth,
    Table,
)
from leeboard.invariants.proof.numbers import Facts
from leeboard.invariants.proof.staircases import Curves, compare_channels

ONE = np.ones(1)


def line(argument, scale=1.0, bias=0.0, relative=0.0):
    return Affine(argument, scale * ONE, bias * ONE, relative * ONE, abs(bias) * relative * ONE)


def silu(scale, bias=0.0, operation=np.multiply):
    x = line(ROOT, scale, bias, 1e-6)
    sigmoid = Smooth(x, FrozenNode("Sigmoid", ("x",), ("y",), {}), {"": 17}, 0 * ONE, None)
    return line(Join(operation, x, line(sigmoid)), 20.0, 0.0, 2e-7)


def whole_numbers(lows, highs, step=1.0):
    return Facts.fresh(np.array(lows, float), np.array(highs, float), np.array(step))


@pytest.mark.parametrize("operation", [np.multiply, np.add, np.maximum])
@pytest.mark.parametrize("scale", [2.1, -0.7])
def test_every_number_of_an_interval_can_give_its_common_results(scale, operation):
    random, function = np.random.default_rng(0), silu(scale, 0.4, operation)
    low = random.uniform(-6, 6, (1, 4000))
    high = low + 10 ** random.uniform(-9, -4, low.shape)
    least, most = function.common(low, high)
    assert 0.2 < np.mean(least <= most) < 0.9
    for share in np.linspace(0, 1, 7):
        at = low + share * (high - low)
        own_least, own_most = function.bounds(at, at, Mode.POINT)
        assert np.all(own_least <= least) and np.all(most <= own_most)


def levels_and_thresholds(moved=0.0):
    """A SiLU of a sum with 10^10 values, and thresholds that rounding has moved a little."""
    curve, low, high = silu(1e-9), np.zeros((1, 127)), np.full((1, 127), 1e10)
    for _ in range(40):
        middle = np.floor((low + high) / 2)
        reached = curve.bounds(middle, middle, Mode.REAL)[0] >= np.arange(127) + 0.5
        low, high = np.where(reached, low, middle), np.where(reached, middle, high)
    thresholds = np.rint(high * (1 + 3e-7))
    thresholds[0, 100] *= 1 + moved
    count = Count(line(ROOT), Table(thresholds), np.zeros(1, int))
    return Round(curve, -128 * ONE, 127 * ONE, np.rint), count


def compared(functions, roots):
    which = np.zeros(len(roots.low), int)
    with np.errstate(all="ignore"):
        return compare_channels(*(Curves(each.take(which), roots) for each in functions), which)


def test_the_ties_beside_each_step_are_not_tried_one_by_one(monkeypatch):
    monkeypatch.setattr(staircases, "_MOST_POINTS", 10_000)
    assert compared(levels_and_thresholds(), whole_numbers([0], [1e10])).equal.all()


def test_a_range_is_disputed_only_if_it_holds_the_step_that_has_moved():
    roots = whole_numbers([0, 0, 4e9, 6e9], [1e10, 4e9, 6e9, 2e10])
    found = compared(levels_and_thresholds(moved=1e-5), roots)
    assert found.equal.tolist() == [False, True, False, True]
    assert set(found.disputes[:, 0]) == {0, 2}


def test_a_range_answers_only_for_those_on_its_grid():
    roots = whole_numbers([0, 2, 1, -2, 0], [10, 8, 9, 8, 8], [2, 2, 2, 2, 1])
    assert roots.take([0]).covers(roots).tolist() == [True, True, False, False, False]


def test_any_function_of_a_level_is_constant_between_the_steps(monkeypatch):
    monkeypatch.setattr(staircases, "_MOST_POINTS", 10_000)
    count = Count(line(ROOT), Table(np.array([[0.5, 1.5, 2.5]])), np.zeros(1, int))
    log = FrozenNode("Log", ("x",), ("y",), {})
    functions = [
        Smooth(line(levels, bias=1.0), log, {"": 17}, 0 * ONE, np.nan)
        for levels in (count, Round(line(ROOT, relative=1e-7), 0 * ONE, 3 * ONE, np.rint))
    ]
    assert compared(functions, whole_numbers([-1e30], [1e30], step=0.0)).equal.all()
