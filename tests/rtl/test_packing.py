"""Several products in one DSP: at every extreme of their operands, and as Yosys maps them."""

import itertools
import shutil
from pathlib import Path

import numpy as np
import pytest

from leeboard.graph.datatypes import named_datatype, smallest_datatype
from leeboard.hardware.boards import find_board
from leeboard.hardware.devices import family_of
from leeboard.hardware.layers import spec_of
from leeboard.hardware.parts.packing import DSP_BLOCKS, packing_for
from leeboard.hardware.rtl import simulate
from leeboard.hardware.synthesis import synthesise
from leeboard.support.errors import LeeboardError
from tests.layers import design_of, evaluate, make_layer, random_values
from tests.rtl.support import assert_schedule_holds, run_tool, write_design
from tests.rtl.test_other_tools import assert_icarus_matches_numpy, yosys

# Inputs, weights, the DSP, PE and SIMD. Between them they have each pitch for each signedness.
LAYOUTS = [
    (values, weights, *rest)
    for values, weights in itertools.product(("UINT4", "INT4"), ("INT4", "UINT4"))
    for rest in (("DSP48E2", 4, 3), ("DSP48E1", 3, 3), ("MULT18X18D", 2, 1))
] + [
    ("UINT4", "INT4", "DSP48E1", 4, 2),
    ("INT4", "INT4", "MULT18X18D", 5, 2),
    ("UINT8", "INT8", "DSP48E1", 2, 3),
    ("INT8", "INT8", "DSP48E1", 3, 2),
    ("INT8", "UINT8", "DSP48E1", 2, 2),
    ("INT8", "INT4", "DSP48E2", 3, 2),
    ("UINT2", "TERNARY", "MULT18X18D", 6, 3),
    ("INT16", "INT4", "DSP48E2", 2, 2),
]


def extremes(name):
    """Its ends and their neighbours, which have the other lowest bit, and the values around 0."""
    datatype = named_datatype(name)
    low, high = int(datatype.min), int(datatype.max)
    return sorted({n for n in (low, low + 1, -1, 0, 1, high - 1, high) if low <= n <= high})


def unit(name, matrix, values, weights, block, pe, simd, **attrs):
    factors = (np.array([each.min, each.max]) for each in map(named_datatype, (values, weights)))
    sums = len(matrix) * np.outer(*factors)
    total = smallest_datatype(sums.min(), sums.max()).name
    attrs |= {"inputDataType": values, "weightDataType": weights, "outputDataType": total}
    attrs |= {"MW": len(matrix), "MH": matrix.shape[1], "PE": pe, "SIMD": simd, "noActivation": 1}
    return make_layer("MVAU", name, [matrix], dsp_block=block, **{"resType": "dsp"} | attrs)


def random_unit(name, values, weights, block, pe, simd, **attrs):
    matrix = random_values(np.random.default_rng(0), named_datatype(weights), (3 * simd, 2 * pe))
    return unit(name, matrix, values, weights, block, pe, simd, **attrs)


def extreme_unit(name, values, weights, block, pe, simd, **attrs):
    """Any three neighbouring lanes meet with every three extreme weights, in every term at once."""
    triples = np.array(list(itertools.product(extremes(weights), repeat=3)))
    row = triples[:, np.arange(pe) % 3].reshape(-1)
    return unit(name, np.tile(row, (2 * simd, 1)), values, weights, block, pe, simd, **attrs)


@pytest.mark.needs("verilator")
@pytest.mark.parametrize(
    "depth", ["deep", *(pytest.param(n, marks=pytest.mark.slow) for n in ("standard", "shallow"))]
)
def test_packed_sums_are_exact_at_every_extreme(depth, tmp_path):
    layers = [extreme_unit(f"unit_{n}", *each, pipelining=depth) for n, each in enumerate(LAYOUTS)]
    guards = {
        (values, weights, spec_of(layer).products.packing.pitch - 8)
        for layer, (values, weights, *_) in zip(layers[:12], LAYOUTS)
    }
    assert guards == set(itertools.product(("UINT4", "INT4"), ("INT4", "UINT4"), (-1, 0, 1)))
    assert all(spec_of(layer).products.packing.lanes > 1 for layer in layers)
    design, inputs = design_of(layers), []
    write_design(design, tmp_path)
    assert run_tool(tmp_path, "verilator", "--lint-only", "-Wall", "-f", "files.f") == ""
    for link in design.inputs:
        # Two extremes take turns along each vector; among them are all those of one value.
        pairs = np.array(list(itertools.product(extremes(link.stream.datatype.name), repeat=2)))
        vectors = np.resize(pairs, (49, 2))[:, np.arange(link.stream.size) % 2]
        inputs.append(vectors.reshape(-1, *link.stream.shape))
    result, expected = simulate(design, tmp_path, inputs, trace=True), evaluate(design, inputs)
    for layer, link, found in zip(design.layers, design.outputs, result.outputs):
        np.testing.assert_array_equal(found, expected[link.tensor], str(layer.node.attrs))
        assert_schedule_holds(design, layer, result.handshakes)


@pytest.mark.needs("yosys", "iverilog", "vvp")
@pytest.mark.slow
def test_a_netlist_of_dsp48e1_computes_the_same(tmp_path):
    layouts = [("UINT4", "INT4", 4, 2), ("INT4", "INT4", 4, 3), ("INT8", "INT8", 2, 4)]
    layers = [
        extreme_unit(f"unit_{n}", *types, "DSP48E1", pe, simd, pipelining="deep")
        for n, (*types, pe, simd) in enumerate(layouts)
    ]
    design = design_of(layers)
    write_design(design, tmp_path)
    steps = "synth_xilinx -flatten -noiopad -noclkbuf -nobram", "select -assert-count 9 t:DSP48E1"
    yosys(tmp_path, *steps, "write_verilog -noattr netlist.v")
    cells = Path(shutil.which("yosys")).resolve().parents[1] / "share/yosys/xilinx/cells_sim.v"
    assert_icarus_matches_numpy(design, tmp_path, "netlist.v", str(cells))


@pytest.mark.parametrize(
    ("values", "weights", "lanes"),
    [
        ("UINT4", "INT4", [4, 4, 3]),
        ("INT8", "INT8", [2, 2, 1]),
        ("UINT8", "INT4", [2, 3, 2]),
        ("UINT2", "INT2", [8, 8, 6]),
        ("UINT18", "INT2", [1, 1, 1]),
        ("UINT4", "BIPOLAR", [1, 1, 1]),
    ],
)
def test_products_in_a_dsp(values, weights, lanes):
    types = named_datatype(values), named_datatype(weights)
    assert [packing_for(block, *types, 24, 4).lanes for block in DSP_BLOCKS.values()] == lanes


@pytest.mark.needs("yosys")
@pytest.mark.parametrize(
    ("board", "values", "pe", "dsps"),
    [("Pynq-Z1", "UINT4", 4, 2), ("ZCU104", "UINT8", 3, 2), ("ULX3S-45F", "INT4", 6, 4)],
)
def test_synthesis_infers_the_dsps_that_are_estimated(board, values, pe, dsps, tmp_path):
    device = find_board(board).device
    layer = random_unit("unit_0", values, "INT4", device.dsp_block, pe, 2, pipelining="deep")
    design = design_of([layer])
    counted = synthesise(design, write_design(design, tmp_path), device)["unit_0"]
    assert counted.dsps == spec_of(layer).cost(device).dsps == dsps


@pytest.mark.needs("yosys")
def test_products_in_luts_leave_no_multiplier_for_any_tool_to_place(tmp_path):
    types = [("UINT2", "INT2"), ("INT8", "INT8"), ("UINT16", "BIPOLAR")]
    layers = [
        random_unit(f"unit_{n}", *each, "DSP48E1", 2, 2, resType="lut")
        for n, each in enumerate(types)
    ]
    write_design(design_of(layers), tmp_path)
    yosys(tmp_path, "proc", "opt_expr", "opt_clean", "select -assert-none t:$mul")


@pytest.mark.parametrize(
    ("part", "block"),
    [
        (None, "DSP48E1"),
        ("xc7k325tffg900-2", "DSP48E1"),
        ("xczu7ev-ffvc1156-2-e", "DSP48E2"),
        ("xcvu9p-flga2104-2L-e", "DSP48E2"),
        ("xcu250-figd2104-2L-e", "DSP48E2"),
        ("xck26-sfvc784-2LV-c", "DSP48E2"),
        ("xcvc1902-vsva2197-2MP-e-S", "DSP48E2"),
        ("LFE5U-25F", "MULT18X18D"),
    ],
)
def test_a_part_names_its_dsp(part, block):
    assert family_of(part).dsp_block == block


def test_an_unknown_dsp_is_refused():
    with pytest.raises(LeeboardError, match="dsp_block is 'DSP48'"):
        spec_of(random_unit("unit_0", "INT4", "INT4", "DSP48", 2, 2))
