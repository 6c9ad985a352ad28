"""Each kind of layer has every part, and each part agrees with the others."""

import inspect
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from leeboard.graph.datatypes import named_datatype
from leeboard.hardware import hls, layers, rtl
from leeboard.hardware.devices import DEFAULT_DEVICE
from leeboard.hardware.devices.device import RamShape
from leeboard.hardware.estimates import design_cost
from leeboard.hardware.layers import layer_specs, spec_of
from leeboard.hardware.sizing.network import read_network
from leeboard.invariants.analyses.stalls import port_bounds
from leeboard.ops.ranges import graph_ranges
from leeboard.search.generate.catalog import known_makers
from leeboard.support.errors import LeeboardError
from tests.hls.harness import assert_matches_numpy, write_sources
from tests.layers import KINDS, design_of, evaluate, make_layer, random_inputs, random_layer

FOLDERS = {path.parent.name: path.parent for path in Path(layers.__file__).parent.glob("*/*.*")}
FOLDERS.pop("__pycache__", None)
SPECS = {spec.folder(): spec for spec in layer_specs().values()}


def samples(kind, count=12):
    return [random_layer(kind, np.random.default_rng(seed)) for seed in range(count)]


def test_each_folder_has_a_specification_and_a_generator():
    assert sorted(FOLDERS) == sorted(SPECS) == sorted(KINDS)


@pytest.mark.parametrize("kind", SPECS)
def test_no_part_is_missing(kind):
    spec = SPECS[kind]
    assert not inspect.isabstract(spec)
    assert spec.styles and set(spec.styles) <= {"hls", "rtl"}
    assert (FOLDERS[kind] / f"{kind}.hpp").is_file()
    assert (FOLDERS[kind] / f"leeboard_{kind}.v").is_file()
    assert not known_makers().keys().isdisjoint(spec.op_class.op_types), "the search cannot make it"
    for layer in samples(kind):
        assert layer.constants.keys() <= {each.slot for each in spec.constants.values()}
        # A softmax makes its own tables of powers.
        assert bool(spec_of(layer).memory_files()) == bool(layer.constants or kind == "softmax")
        assert port_bounds(layer, 0, 0), "the rule fifo-deadlock cannot see through it"


@pytest.mark.parametrize("kind", SPECS)
def test_the_range_analysis_bounds_it(kind):
    for layer in samples(kind):
        design = design_of([layer])
        values = evaluate(design, random_inputs(design, np.random.default_rng(0)))
        ranges = graph_ranges(design.graph, design.graph.declared).derived
        for name, _ in layer.writes:
            assert ranges[name].is_finite
            assert ranges[name].min <= values[name].min() <= values[name].max() <= ranges[name].max


@pytest.mark.parametrize("kind", SPECS)
def test_it_follows_the_datatypes_of_its_inputs(kind):
    for layer in samples(kind):
        wanted = [named_datatype("BINARY")] * len(layer.reads)
        changed = layer.with_attrs(**spec_of(layer).reading([each.name for each in wanted]))
        assert [stream.datatype for _, stream in changed.reads] == wanted


@pytest.mark.parametrize(
    "use",
    [hls.layer_sources, rtl.layer_sources, read_network, lambda d: design_cost(d, DEFAULT_DEVICE)],
    ids=["c++", "verilog", "schedule", "cost"],
)
@pytest.mark.parametrize(
    ("kind", "attrs", "message"),
    [
        *((kind, {"ram_style": "blok"}, "did you mean 'block'") for kind in SPECS),
        ("mvau", {"dynamic_input": 1, "noActivation": 1}, "its weights are a stream"),
        ("mvau", {"binaryXnorMode": 1, "inputDataType": "INT4"}, "counts matches"),
        ("vvau", {"SIMD": 2, "Kernel": 3}, "does not divide"),
        ("pool", {"Function": "QuantAvgPool", "InputDataType": "FLOAT32"}, "computes with FLOAT32"),
        ("sliding_window", {"OFMDim": (99, 99)}, "windows fit"),
        ("sliding_window", {"outputDataType": "INT30"}, "but sends INT30"),
        ("thresholding", {"outputDataType": "INT32"}, "is sent as INT32"),
        ("width_converter", {"shape": (1, 1)}, "no whole number of beats"),
    ],
)
def test_every_back_end_refuses_the_same_layers(use, kind, attrs, message):
    layer = samples(kind, 1)[0].with_attrs(**attrs)
    if "dynamic_input" in attrs:
        layer = make_layer("MVAU", layer.name, **layer.node.attrs)
    with pytest.raises(LeeboardError, match=message):
        use(design_of([layer]))


@pytest.mark.parametrize(
    ("primitives", "attrs", "resource"),
    [
        ({"lut_inputs": 4}, {"ram_style": "distributed", "resType": "lut"}, "luts"),
        ({"dsp_block": "MULT18X18D"}, {"resType": "dsp", "dsp_block": "DSP48E1"}, "dsps"),
        ({"block_ram": (RamShape(4, 16),)}, {"ram_style": "block"}, "bram18"),
        ({"ultra_ram": RamShape(9, 16)}, {"ram_style": "ultra"}, "urams"),
    ],
)
def test_smaller_primitives_take_more_of_them(primitives, attrs, resource):
    specs = [spec_of(layer.with_attrs(**attrs)) for layer in samples("mvau")]
    usual, small = (
        sum(getattr(spec.cost(device), resource) for spec in specs)
        for device in (DEFAULT_DEVICE, replace(DEFAULT_DEVICE, **primitives))
    )
    assert small > usual > 0


@pytest.mark.needs("g++")
def test_the_kernels_pool_and_join_floats_as_the_modules_do(tmp_path):
    pool = {"Channels": 2, "KernelSize": 2, "OutImgDims": 3, "Function": "MaxPool"}
    pool |= dict.fromkeys(("InputDataType", "OutputDataType"), "FLOAT32")
    join = {"ChannelsPerStream": (2, 3), "inputDataTypes": ("FLOAT32", "FLOAT32")}
    design = design_of(
        [make_layer("Pool", "pool_0", **pool), make_layer("StreamingConcat", "join_0", **join)]
    )
    assert_matches_numpy(design, write_sources(design, tmp_path))
