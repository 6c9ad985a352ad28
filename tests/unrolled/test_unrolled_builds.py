"""When folding unrolls a layer, and what a chain of such layers does."""

import numpy as np
import pytest

import leeboard
from leeboard.graph.bridges import freeze
from leeboard.hardware import rtl
from leeboard.hardware.design import read_design
from leeboard.hardware.devices import DEFAULT_DEVICE
from leeboard.hardware.layers import spec_of
from leeboard.hardware.layers.unrolled import UnrolledSpec
from leeboard.hardware.sizing.simulator import simulate
from leeboard.hardware.synthesis import synthesise
from leeboard.hardware.unrolled import logic
from leeboard.passes.folding import choose_folding
from leeboard.support.errors import LeeboardError
from tests.layers import design_of, evaluate, make_layer, random_inputs
from tests.rtl.support import assert_schedule_holds, dense, write_design
from tests.unrolled.test_unrolled_verilog import dense as plain


def chain(length, clock_ns=5.0, **attrs):
    rng = np.random.default_rng(0)
    sources = ["x", *(f"dense_{n}_out0" for n in range(length))]
    attrs["clock_ns"] = clock_ns
    return [dense(f"dense_{n}", sources[n], 6, 6, rng, **attrs) for n in range(length)]


def folded(layers, cycles=1, **options):
    attrs = choose_folding(design_of(layers), target_cycles=cycles, **options).attrs
    return design_of([layer.with_attrs(**attrs[layer.name]) for layer in layers])


def queues(design):
    return [spec_of(layer).parameters()["QUEUE"] > 0 for layer in design.layers]


def test_only_the_last_layer_of_a_chain_has_a_queue():
    design = folded(chain(3))
    assert all(isinstance(spec_of(layer), UnrolledSpec) for layer in design.layers)
    assert queues(design) == [False, False, True]


def test_a_long_chain_keeps_a_queue_wherever_its_ready_would_miss_the_clock():
    assert queues(folded(chain(7))) == [False, True, False, False, False, False, True]
    assert all(queues(folded(chain(3, clock_ns=1.0))))


def test_a_slower_clock_takes_fewer_cycles():
    latencies = [simulate(folded(chain(2, ns))).latency_cycles for ns in (1.0, 5.0, 50.0)]
    assert latencies[0] > latencies[1] > latencies[2] == 2


@pytest.mark.parametrize("attrs", [{"resType": "dsp"}, {"ram_style": "block"}])
def test_dsps_and_blocks_are_used_where_they_are_asked_for(attrs):
    (layer,) = folded(chain(1), fixed={"dense_0": attrs}).layers
    assert (layer.op.cycles, isinstance(spec_of(layer), UnrolledSpec)) == (1, False)


def test_a_layer_that_is_folded_again_has_memories_again():
    (layer,) = folded(chain(1)).layers
    assert not spec_of(layer).memory_files()
    assert spec_of(layer.with_attrs(PE=3)).memory_files()


@pytest.mark.parametrize("levels", [0, -3, 2.5, "deep"])
def test_bad_levels_are_refused(levels):
    (layer,) = folded(chain(1)).layers
    with pytest.raises(LeeboardError, match="logic_levels is"):
        spec_of(layer.with_attrs(logic_levels=levels))


def test_pruning_lowers_the_estimate():
    rng = np.random.default_rng(0)
    weights = rng.integers(-31, 32, (40, 40))
    shares = (1, 0.5, 0.1)
    layers = [plain(weights * (rng.random(weights.shape) < kept)) for kept in shares]
    full, half, tenth = (spec_of(layer).cost(DEFAULT_DEVICE).luts for layer in layers)
    assert 0.45 < half / full < 0.65 and tenth / full < 0.25


@pytest.mark.needs("yosys")
@pytest.mark.parametrize(
    ("element", "bits", "step"), [("FLOAT32", 6, 1 / 32), ("FLOAT32", 5, 0.173), ("INT16", 5, 262)]
)
def test_an_unrolled_search_is_estimated_by_the_bits_in_which_its_thresholds_differ(
    element, bits, step, tmp_path
):
    steps = 2**bits - 1
    thresholds = np.float32([(np.arange(steps) - steps // 2 + 0.5) * step] * 2)
    attrs = {"NumChannels": 2, "PE": 2, "numSteps": steps, "logic_levels": 6}
    attrs.update(inputDataType=element, weightDataType=element, outputDataType=f"UINT{bits}")
    design = design_of([layer := make_layer("Thresholding", "search_0", [thresholds], **attrs)])
    (counted,) = synthesise(design, write_design(design, tmp_path), DEFAULT_DEVICE).values()
    assert spec_of(layer).cost(DEFAULT_DEVICE).luts == pytest.approx(counted.luts, rel=0.3)


@pytest.mark.needs("verilator")
def test_a_chain_keeps_its_values_and_its_schedules_under_stalls(tmp_path):
    design = folded(chain(3, clock_ns=3.3))
    inputs = random_inputs(design, np.random.default_rng(0), 200)
    write_design(design, tmp_path)
    for seed in (1, None):
        run = rtl.simulate(design, tmp_path, inputs, stall_seed=seed, trace=True)
        np.testing.assert_array_equal(run.outputs[0], evaluate(design, inputs)["dense_2_out0"])
        for layer in design.layers:
            assert_schedule_holds(design, layer, run.handshakes)
    assert (run.cycles_per_frame, run.latency_cycles) == (1, simulate(design).latency_cycles)


@pytest.mark.parametrize("name", ["jet_w6a6_pruned90", "hgq_jet"])
def test_a_tagger_takes_a_frame_a_cycle_in_twenty_cycles(corpus, name, tmp_path):
    settings = {"target_fps": 2e8, "synth_clk_period_ns": 5.0, "name": "tagger"}
    built = leeboard.build(corpus / "networks" / f"{name}.onnx", tmp_path, **settings)
    assert (built.cycles_per_frame, built.proof["verdict"]) == (1, "proved")
    assert built.latency_cycles <= 20
    assert not list(tmp_path.glob("rtl/memories/*"))
    final = read_design(freeze(tmp_path / "intermediate_models/step_create_stitched_ip.onnx"))
    assert sum(queues(final)) == 1


def test_a_slip_in_the_search_for_adders_fails_the_build(corpus, tmp_path, monkeypatch):
    search = logic.adder_network

    def slipped(matrix, *rest):
        return search(matrix[::-1], *rest)

    monkeypatch.setattr(logic, "adder_network", slipped)
    model = corpus / "networks/jet_w6a6_pruned90.onnx"
    with pytest.raises(leeboard.DriftError, match="does not hold the constants"):
        leeboard.build(model, tmp_path, target_fps=1e8)
