"""`build`, `check --execute` and `trace` give one verdict on one pair, on any op and type."""

from dataclasses import replace

import numpy as np
import pytest

from leeboard import check
from leeboard.build_steps.verify.agreement import TieChecker
from leeboard.debug.trace.compare import compare
from leeboard.debug.trace.sides import Side
from leeboard.graph.annotations import ORIGIN
from leeboard.graph.bridges import freeze
from leeboard.graph.to_proto import model_proto
from leeboard.graph.views import Origin, View
from tests.invariants.test_values import differences, model, normal


def verdicts(before, after, x):
    """Whether each of the three sees a fault, and how many ties the build and the trace count."""
    built = TieChecker(before, after).compare({"x": x})
    traced = compare(Side("a", before), Side("b", after), [{"x": x}])
    # The prover, which tries other inputs than this one, is left out.
    checked = differences(model_proto(before), model_proto(after), inputs=x)
    checked = [rule for rule, _ in checked if rule != "not-equivalent"]
    faults = [bool(built.faults), bool(checked), bool(traced.first_divergence)]
    return faults, [sum(built.ties.values()), sum(each.ties for each in traced.tensors)]


def with_origin(proto):
    frozen = freeze(proto)
    notes = {"y": {ORIGIN: str(Origin("y", View((1, 2))))}}
    return replace(frozen, graph=replace(frozen.graph, annotations=notes))


@pytest.mark.parametrize(("epsilons", "is_tie"), [(1, True), (3, True), (8, False), (100, False)])
def test_a_level_is_a_tie_only_within_the_reach_of_rounding(epsilons, is_tie):
    ports, count = ("float[1,2]", "float[1,2]"), 'y = qonnx.MultiThreshold<out_dtype="BINARY">'
    before = model(f"t = Mul(x, k) {count}(t, th)", *ports, k=0.3, th=np.float32([[0.9]]))
    x = np.float32([[3 * (1 + epsilons * 2.0**-23), 1]])
    # Its threshold lies above the first element, which the source puts on the upper level.
    after = model(f"{count}(x, th)", *ports, th=np.float32([[3.001]]))
    faults, ties = verdicts(freeze(before), with_origin(after), x)
    assert faults == [not is_tie] * 3
    assert ties == [int(is_tie)] * 2


@pytest.mark.parametrize(("gap", "is_tie"), [(1e-7, True), (3e-5, False)])
def test_a_label_is_a_tie_only_within_the_reach_of_rounding(gap, is_tie):
    ports = "float[1,3]", "int64[1,1]"
    before = model("t = Add(x, k) y = ArgMax<axis=1>(t)", *ports, k=10.1)
    x = np.float32([[0.1, 0.1 + gap, 0.03]])
    other = "ArgMax<axis=1>(x)" if is_tie else "ArgMax<axis=1>(t)"
    after = model(f"t = Min(x, k) y = {other}", *ports, k=0.1)
    faults, ties = verdicts(freeze(before), freeze(after), x)
    assert faults == [not is_tie] * 3
    assert ties == [int(is_tie)] * 2


@pytest.mark.parametrize(("error", "expected"), [(0, []), (1e-3, [("value-change", "y")])])
def test_depth_does_not_widen_the_reach_until_it_hides_a_fault(error, expected):
    weights = {f"w{n}": normal(64, 64, seed=n) * np.float32(0.1) for n in range(40)}

    def network(layer, last, constants):
        layers = (
            f"{layer} r# = Relu(m#) t@ = Add(t#, r#)".replace("#", str(n)).replace("@", str(n + 1))
            for n in range(40)
        )
        return model(
            f"t0 = Identity(x) {' '.join(layers)} y = Mul(t40, l)", l=last, k=0.7, **constants
        )

    before = network("p# = MatMul(t#, w#) m# = Mul(p#, k)", 1, weights)
    folded = {name: each * np.float32(0.7) for name, each in weights.items()}
    after = network("m# = MatMul(t#, w#)", 1 + error, folded)
    assert differences(before, after, inputs=normal(1, 64)) == expected


def test_an_op_with_no_rule_is_judged_only_beyond_doubt():
    def rules(factor):
        before, after = (model("t = Sin(x) y = Mul(t, k)", k=k) for k in (1, factor))
        return [each.rule for each in check(before, after, inputs=normal(1, 64))]

    assert rules(1 + 2e-7) == []
    assert set(rules(1 + 5e-6)) == {"not-checked"}
    assert rules(1 + 1e-3) == ["value-change"]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_each_type_gets_the_reach_of_its_own_rounding(dtype):
    port = {"float32": "float", "float64": "double"}.get(dtype, dtype) + "[1,64]"
    k, epsilon = np.array(7.3, dtype), float(np.finfo(dtype).eps)
    before = model("y = Div(x, k)", port, port, k=k)
    for error, expected in ((0, []), (40 * epsilon, [("value-change", "y")])):
        after = model("y = Mul(x, k)", port, port, k=np.array((1 + error) / float(k), dtype))
        assert differences(before, after) == expected


@pytest.mark.parametrize("op", ["Relu(h)", "MatMul(h, w)"])
def test_half_precision_is_no_rounding_unless_it_is_allowed(op):
    w = normal(64, 64).astype(np.float16)
    before = model(f"h = Identity(x) y = {op}", w=w.astype(np.float32))
    after = model(f"h = Cast<to=10>(x) t = {op} y = Cast<to=1>(t)", w=w)
    found = check(before, after, execute=True)
    assert any("computes something else" in line for f in found for line in (f.message, *f.effects))
    assert differences(before, after, allow="precision") == []
