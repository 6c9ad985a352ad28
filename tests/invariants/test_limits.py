"""Models that are unknown, too deep or too large get a message, and never a crash or a hang."""

import numpy as np
import onnx
import pytest
from onnx import helper

from leeboard import check
from leeboard.invariants.examples import parse_model
from tests.invariants.checking import faults, findings

RELU = "g (float[4] x) => (float[4] y) { y = Relu(x) }"


def calls(depth, width):
    """Each function calls the next `width` times."""
    header = '<ir_version: 8, opset_import: ["": 17, "local": 1]>'
    model = parse_model(header + RELU.replace("Relu", "local.f0"))
    for level in range(depth):
        op, domain = (f"f{level + 1}", "local") if level < depth - 1 else ("Relu", "")
        nodes = [
            helper.make_node(op, [f"t{n}"], [f"t{n + 1}"], domain=domain) for n in range(width)
        ]
        model.functions.append(
            helper.make_function(
                "local", f"f{level}", ["t0"], [f"t{width}"], nodes, model.opset_import
            )
        )
    return model


@pytest.mark.parametrize(
    ("depth", "width", "cause"), [(400, 1, "more than 64 deep"), (40, 2, "over 1,000,000 nodes")]
)
def test_calls_that_are_too_much_to_run(depth, width, cause):
    gaps = [f.message for f in check(calls(depth, width), execute=True) if f.rule == "not-checked"]
    assert len(gaps) == 1 and cause in gaps[0]


def test_a_tensor_that_is_too_large_to_make():
    text = """g (float[1] x) => (float[?,?] y) <int64[2] s = {100000, 100000}> {
        size = Abs(s) y = Expand(x, size)
    }"""
    (gap,) = findings(text, execute=True)
    assert gap.rule == "not-checked" and "268,435,456 elements" in gap.message


@pytest.mark.parametrize(("version", "severity"), [(-3, "error"), (999, "error"), (99, "note")])
def test_an_unknown_opset_is_named(version, severity):
    model = parse_model(RELU)
    model.opset_import[0].version = version
    assert [f.severity for f in check(model) if f"opset {version}" in f.message] == [severity]


def test_an_input_that_has_lost_its_type():
    untyped = parse_model(RELU)
    untyped.graph.input[0].CopyFrom(onnx.ValueInfoProto(name="x"))
    found = check(parse_model(RELU), untyped, execute=True)
    assert ("unknown-datatype", "x") in [(f.rule, f.tensor) for f in found]


def test_an_input_that_became_text():
    copy = RELU.replace("Relu", "Identity")
    assert ("dtype-drift", "x") in faults(copy, copy.replace("float", "string"), execute=True)


def test_samples_that_are_all_nan_prove_nothing():
    negated = RELU.replace("Relu", "Neg")
    (gap,) = findings(negated, RELU.replace("Relu", "Abs"), inputs=np.full(4, np.nan))
    assert gap.message == "y was not compared: it was NaN or infinite before the pass"
