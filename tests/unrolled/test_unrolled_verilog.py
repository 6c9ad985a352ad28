"""Unrolled layers in Verilator, and their constants read back from the Verilog."""

import re

import numpy as np
import pytest

from leeboard.build_steps.verify.tables import read_back
from tests.layers import design_of, make_layer, unrolled_layer
from tests.rtl.support import write_design
from tests.rtl.test_layers import check_layers

KINDS = ("mvau", "thresholding", "requant")


def layers_of(kind, seed, count):
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    return [unrolled_layer(kind, rng, f"{kind}_{n}") for n in range(count)]


def dense(weights, name="dense_0", constants=(), reads=None, **attrs):
    width, height = weights.shape
    attrs = {"inputDataType": "INT4", "weightDataType": "INT8", "logic_levels": 6, **attrs}
    attrs = {"accDataType": "INT16", "outputDataType": "INT16", "noActivation": 1, **attrs}
    attrs.update(MW=width, MH=height, SIMD=width, PE=height)
    return make_layer("MVAU", name, [weights, *constants], reads, **attrs)


def verdict(design, folder):
    return read_back(design, folder, ["rtl"])[0]


@pytest.mark.needs("verilator")
@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2))])
def test_random_layers_match_numpy_and_their_schedule_at_full_rate(seed, tmp_path):
    layers = [
        each
        for kind, n in zip(KINDS, (6 + 8 * bool(seed), 2 + 2 * bool(seed), 2))
        for each in layers_of(kind, seed, n)
    ]
    check_layers(layers, tmp_path, np.random.default_rng(seed))


@pytest.mark.needs("verilator")
def test_corner_cases(tmp_path):
    rng = np.random.default_rng(0)
    wide = {"inputDataType": "INT24", "weightDataType": "INT21", "outputDataType": "INT48"}
    levels = {"noActivation": 0, "outputDataType": "UINT2"}
    steps = [np.array([[-3, 0, 9]])]
    cases = [
        (np.zeros((3, 2)), (), {}),
        (np.zeros((3, 2)), steps, levels),
        (np.array([[1]]), (), {"outputDataType": "INT4"}),
        (np.array([[-128, 64], [0, -1]]), (), {"inputDataType": "BIPOLAR"}),
        (np.full((9, 4), 85), (), {"inputDataType": "BINARY"}),
        (np.array([[1, -1, 2], [-1, 1, -2]]), steps, levels | {"chained": 1, "logic_levels": 99}),
        (rng.integers(-(2**20), 2**20, (6, 2)), (), wide),
    ]
    layers = [dense(w, f"case_{n}", more, **attrs) for n, (w, more, attrs) in enumerate(cases)]
    check_layers(layers, tmp_path / "rtl", rng)
    assert verdict(design_of(layers), tmp_path).verdict == "proved"


@pytest.mark.parametrize("kind", KINDS)
def test_what_is_written_is_read_back(kind, tmp_path):
    design = design_of(layers_of(kind, 9, 60))
    write_design(design, tmp_path / "rtl")
    proof = verdict(design, tmp_path)
    assert proof.verdict == "proved", proof.reason


@pytest.mark.parametrize("kind", KINDS)
def test_the_verilog_of_other_constants_is_refuted(kind, tmp_path):
    rng, refuted = np.random.default_rng(0), 0
    for layer in layers_of(kind, 3, 12):
        constants = [each.array.copy() for each in layer.constants.values()]
        changed = constants[0].reshape(-1)
        changed[rng.integers(len(changed))] += 1
        if kind == "thresholding":
            constants[0][:] = np.inf
        attrs = {**layer.node.attrs, "activation_style": "search"}
        if kind != "thresholding":
            attrs = dict(layer.node.attrs)
        write_design(design_of([layer]), tmp_path / "rtl")
        other = make_layer(layer.node.op_type, layer.name, constants, **attrs)
        refuted += verdict(design_of([other]), tmp_path).verdict == "refuted"
    # A weight of an XNOR counts only by its sign.
    assert refuted >= 10


def test_any_changed_number_or_operand_in_the_sums_is_seen(tmp_path):
    design = design_of([dense(np.random.default_rng(0).integers(-31, 32, (4, 3)))])
    path = write_design(design, tmp_path / "rtl") / "dense_0.v"
    text = path.read_text()
    cells = list(re.finditer(r"#\([^\n)]+\) \w+ \([^)]*\)", text))
    assert len(cells) > 12
    for cell in cells:
        for digit in re.finditer(r"[0-9a-f](?=[,)])", cell[0]):
            at = cell.start() + digit.start()
            path.write_text(f"{text[:at]}{int(text[at], 16) ^ 1:x}{text[at + 1 :]}")
            assert verdict(design, tmp_path).verdict == "refuted", (cell[0], digit.start())
    for damaged in (text[: len(text) // 2], "", text.replace(" ^ 4'h8", "", 1)):
        path.write_text(damaged)
        assert verdict(design, tmp_path).verdict == "refuted"
