"""The two back ends build the same elementwise layers, and refuse the same ones."""

import numpy as np
import pytest

from leeboard.hardware.rtl import simulate
from leeboard.support.errors import LeeboardError
from tests.hls.harness import assert_matches_numpy, write_sources
from tests.layers import design_of, make_layer, random_inputs
from tests.rtl.support import write_design


def layer(function, name="unit_0", constants=(), **attrs):
    types = {"lhs_dtype": "UINT4", "rhs_dtype": "UINT4", "out_dtype": "INT5", "PE": 2}
    shapes = dict.fromkeys(["lhs_shape", "rhs_shape", "out_shape"], (3, 4))
    return make_layer(f"Elementwise{function}", name, constants, **types | shapes | attrs)


CONSTANT = np.array([0, 15, 7, 1])
DIFFERENCES = [
    layer("Sub", "streams"),
    layer("Sub", "signs", lhs_dtype="BIPOLAR", rhs_dtype="INT3", out_dtype="INT4"),
    layer("Sub", "offset", [CONSTANT], rhs_style="const", rhs_shape=(4,)),
]


@pytest.mark.needs("verilator")
def test_verilog_subtracts(tmp_path):
    design = design_of(DIFFERENCES)
    write_design(design, tmp_path)
    a, b, c, d, e = inputs = random_inputs(design, np.random.default_rng(0), frames=8)
    outputs = simulate(design, tmp_path, inputs).outputs
    np.testing.assert_array_equal(outputs, [a - b, c - d, e - CONSTANT])


@pytest.mark.needs("g++")
def test_cpp_subtracts(tmp_path):
    design = design_of(DIFFERENCES)
    assert_matches_numpy(design, write_sources(design, tmp_path))


@pytest.mark.parametrize("write", [write_design, write_sources])
@pytest.mark.parametrize(
    ("refused", "message"),
    [
        *(
            (layer(name), f"it is {name}")
            for name in ("Div", "Max", "AbsDiff", "Less", "BitwiseOr")
        ),
        (layer("Sub", constants=[CONSTANT], lhs_style="const"), "const on the left"),
        (layer("Add", lhs_shape=(1, 4)), "it broadcasts"),
        (
            layer("Mul", constants=[np.ones((3, 1))], rhs_style="const", rhs_shape=(3, 1)),
            "broadcasts",
        ),
    ],
)
def test_what_has_no_hardware_is_refused(write, refused, message, tmp_path):
    with pytest.raises(LeeboardError, match=f"unit_0.*{message}"):
        write(design_of([refused]), tmp_path)
