import itertools
from dataclasses import replace

import pytest

from leeboard.hardware.devices.amd import AMD
from leeboard.hardware.estimates import design_cost
from leeboard.hardware.resources import resource_budget
from leeboard.ops.finn.image import SlidingWindow
from leeboard.passes.folding import choose_folding
from leeboard.passes.folding.kinds import free_folds
from leeboard.support.errors import LeeboardError
from tests.folding import designs
from tests.layers import design_of

SMALL = {
    "chain": designs.perceptron(6, 4, 9),
    "primes": designs.perceptron(7, 5, 3, 2),
    "depthwise": designs.convolutional()[2:6],
    "fork": designs.residual(4, 3),
}


def every_folding(layers):
    """The cycles and the cost of each design that can be wired."""
    variants = []
    for layer in layers:
        folds = free_folds(layer.op)
        names = [fold.attribute for fold in folds]
        choices = itertools.product(*(fold.legal for fold in folds))
        ops = [layer.op.with_attrs(**dict(zip(names, values))) for values in choices]
        if isinstance(layer.op, SlidingWindow):
            wide = [op for op in ops if op.simd >= op.least_parallel_simd and op.taps > 1]
            ops += [op.with_attrs(parallel_window=1) for op in wide]
        variants.append([replace(layer, op=op) for op in ops])
    for chosen in itertools.product(*variants):
        design = design_of(chosen)
        inner = [link for link in design.links if link.source and link.sink]
        if any(link.source.stream.order != link.sink.stream.order for link in inner):
            continue
        cycles = max(layer.op.cycles for layer in chosen)
        # Several taps a cycle are only for rates that one tap cannot reach.
        if all(
            not several_taps(layer)
            or all(o.op.cycles > cycles for o in others if not several_taps(o))
            for layer, others in zip(chosen, variants)
        ):
            yield cycles, design_cost(design, AMD)


def several_taps(layer):
    return bool(layer.op.in_streams[0].group or layer.op.out_streams[0].group)


@pytest.mark.parametrize("name", SMALL)
def test_agrees_with_exhaustive_search(name):
    foldings, design = list(every_folding(SMALL[name])), design_of(SMALL[name])
    for target in sorted({cycles for cycles, _ in foldings}):
        choice = choose_folding(design, target_cycles=target)
        least = min(AMD.area(cost) for cycles, cost in foldings if cycles <= target)
        assert (AMD.area(choice.resources), choice.findings) == (pytest.approx(least), ())
        assert choice.cycles <= target


@pytest.mark.parametrize("name", ["chain", "fork"])
def test_a_budget_gives_a_design_as_fast_as_any_that_fits(name):
    foldings, design = list(every_folding(SMALL[name])), design_of(SMALL[name])
    for luts in sorted({cost.luts for _, cost in foldings})[::10]:
        choice = choose_folding(design, budget=resource_budget({"LUT": luts, "DSP": 0}))
        assert choice.resources.luts <= luts
        assert choice.resources.dsps == 0
        assert choice.cycles <= min(cycles for cycles, cost in foldings if cost.luts <= luts)


def test_the_choice_describes_the_design_that_it_gives():
    layers = designs.convolutional()
    choice = choose_folding(design_of(layers), target_cycles=150)
    design = designs.folded(layers, choice.attrs)
    assert max(layer.op.cycles for layer in design.layers) == choice.cycles <= 150
    assert design_cost(design, AMD) == choice.resources
    assert not [link for link, _ in design.mismatches() if link.stream.taps > 1]


def test_with_no_target_it_aims_at_100000_cycles():
    choice = choose_folding(design_of(designs.perceptron(512, 1024)))
    assert (choice.cycles, choice.findings) == (65536, ())


def test_an_unreachable_target_names_the_layer_and_the_best_rate():
    choice = choose_folding(design_of(designs.convolutional()), target_cycles=10, clock_ns=5)
    (finding,) = choice.findings
    assert choice.cycles == 64
    assert (finding.rule, finding.severity) == ("unreachable-target", "warning")
    assert finding.node == "Pool_0"
    assert "3,125,000 frames a second (64 cycles a frame)" in finding.message


def test_an_unreachable_default_is_only_a_note():
    choice = choose_folding(design_of([designs.window("Window_0", None, 1, 200)]))
    assert not choice.attrs["Window_0"].get("parallel_window")
    assert [(each.rule, each.severity) for each in choice.findings] == [
        ("unreachable-target", "note")
    ]


def test_what_a_file_leaves_out_does_not_slow_the_design():
    fixed = {"MVAU_0": {"PE": 4, "SIMD": 4, "ram_style": "block"}}
    choice = choose_folding(design_of(designs.perceptron(16, 16, 16, 2)), fixed=fixed)
    assert choice.cycles == 16
    assert choice.attrs["MVAU_0"] == fixed["MVAU_0"]
    assert choice.attrs["MVAU_1"]["PE"] * choice.attrs["MVAU_1"]["SIMD"] == 16


def test_a_target_sets_the_rate_unless_the_file_folds_most_layers():
    design, fold = design_of(designs.perceptron(16, 16, 16, 16)), {"PE": 4, "SIMD": 4}
    assert choose_folding(design, target_cycles=128, fixed={"MVAU_0": fold}).cycles == 128
    most = {"MVAU_0": fold, "MVAU_1": fold}
    assert choose_folding(design, target_cycles=128, fixed=most).cycles == 16


def test_a_file_that_is_slower_than_the_target_is_blamed():
    fixed = {"MVAU_1": {"PE": 1, "SIMD": 2}}
    choice = choose_folding(design_of(designs.perceptron(8, 8, 8)), target_cycles=4, fixed=fixed)
    assert choice.cycles == 32
    assert [(each.node, each.why) for each in choice.findings] == [
        ("MVAU_1", "the folding file fixes its parallelism")
    ]


def test_fixing_a_depthwise_window_fixes_its_reader():
    design = design_of(designs.convolutional())
    choice = choose_folding(design, fixed={"ConvolutionInputGenerator_3": {"SIMD": 4}})
    assert choice.attrs["VVAU_0"]["PE"] == 4
    with pytest.raises(LeeboardError, match="differs from PE of VVAU_0"):
        choose_folding(
            design, fixed={"ConvolutionInputGenerator_3": {"SIMD": 4}, "VVAU_0": {"PE": 2}}
        )


def test_a_target_that_does_not_fit_is_slowed_down_with_a_warning():
    design = design_of(designs.perceptron(64, 64))
    budget = resource_budget({"LUT": 2000, "DSP": 0})
    choice = choose_folding(design, target_cycles=1, budget=budget)
    assert choice.cycles == choose_folding(design, budget=budget).cycles > 1
    assert [each.rule for each in choice.findings] == ["over-budget"]


def test_a_budget_that_nothing_fits_says_what_is_short():
    choice = choose_folding(design_of(designs.perceptron(8, 8)), budget=resource_budget({"lut": 5}))
    assert f"needs {choice.resources.luts} LUT of 5" in choice.findings[0].message


def test_a_budget_may_call_for_dsps_in_some_layers_and_luts_in_others():
    design = design_of(designs.perceptron(32, 32, 32, 32, 32))
    in_luts = choose_folding(design, target_cycles=16).resources
    budget = resource_budget({"LUT": in_luts.luts - 300, "DSP": 128})
    choice = choose_folding(design, target_cycles=16, budget=budget)
    assert (choice.cycles, choice.findings) == (16, ())
    assert {attrs.get("resType") for attrs in choice.attrs.values()} == {None, "dsp"}


def test_memories_move_to_what_the_budget_has():
    design = design_of(designs.perceptron(256, 256))
    assert choose_folding(design, target_cycles=4096).resources.bram18
    choice = choose_folding(design, target_cycles=4096, budget=resource_budget({"BRAM_18K": 0}))
    assert (choice.attrs["MVAU_0"]["ram_style"], choice.findings) == ("distributed", ())
