"""What is new, what is an effect, and which tensor is which."""

from itertools import pairwise

import numpy as np
import onnx
import pytest
from onnx import helper

from leeboard import LeeboardError, check
from leeboard.graph.bridges import freeze
from leeboard.graph.constant import Constant
from leeboard.invariants.contract import Contract
from leeboard.invariants.engine import compare
from leeboard.invariants.examples import parse_model
from leeboard.invariants.matching import match_scopes
from leeboard.invariants.matching.provenance import Provenance
from leeboard.invariants.snapshot import Snapshot
from tests.invariants.checking import faults, findings


def snapshot(text):
    return Snapshot(freeze(parse_model(text)))


def chain(declared, names="abc"):
    a, b, c = names
    infos = ", ".join(f"{dtype}[4] {name}" for dtype, name in zip(declared.split(), names))
    body = f"{a} = Relu(x) {b} = Neg({a}) {c} = Abs({b}) y = Exp({c})"
    return f"g (float[4] x) => (float[4] y) <{infos}> {{ {body} }}"


def test_an_old_flaw_is_not_reported_under_a_new_name():
    assert faults(chain("int64 float float"), chain("int64 float float", "cab")) == []


def test_a_flaw_that_takes_over_the_name_of_a_mended_one_is_new():
    after = chain("float float int64", "cba")
    assert faults(chain("int64 float float"), after) == [("dtype-drift", "a")]


def test_a_run_of_wrong_declarations_is_one_finding():
    (finding,) = findings(chain("float float float"), chain("int64 int64 int64"))
    assert (finding.tensor, len(finding.effects)) == ("a", 2)


def test_two_causes_in_one_chain_are_two_findings():
    found = faults(chain("float float float"), chain("int64 float int64"))
    assert found == [("dtype-drift", "a"), ("dtype-drift", "c")]


def test_no_word_excuses_a_contradiction():
    words = ["interface", "precision", "datatypes", "values", "io-names"]
    found = faults(chain("float float float"), chain("float16 float float"), allow=words)
    assert found == [("dtype-drift", "a")]


def test_an_unknown_word_gets_a_suggestion():
    with pytest.raises(LeeboardError, match="did you mean 'io-names'"):
        findings(chain("float float float"), allow=["io_names"])


def test_the_middle_of_a_graph_is_matched_between_two_edits():
    before = snapshot("""g (float[4] x) => (float[4] y) <float k = {2}, float m = {3}> {
        a = Relu(x) b = Mul(a, k) c = Neg(b) d = Mul(c, m) y = Exp(d) }""")
    after = snapshot("""g (float[4] x) => (float[4] y) <float m = {2}, float k = {3}> {
        d = Abs(x) c = Mul(d, m) b = Neg(c) a = Mul(b, k) y = Tanh(a) }""")
    was = match_scopes(before.main, after.main).was
    assert [was[name] for name in "cbamk"] == list("bcdkm")


def test_provenance_decides_where_it_is_given():
    before = snapshot("# a: UINT3\n# x: INT4\n" + chain("float float float"))
    after = snapshot("# x: INT4\n" + chain("float float float", "pqr"))
    ports = {"x": "x", "y": "y"}
    (lost,) = compare(before, after, Contract(), provenance=Provenance(ports | {"a": "p"}))
    assert (lost.rule, lost.tensor, lost.was) == ("annotation-lost", "p", "a")
    assert compare(before, after, Contract(), provenance=Provenance(ports)) == []


def test_outputs_that_trade_names_are_renamed_and_not_reordered():
    before = "g (float[4] x) => (float[4] y, float[4] z) { y = Relu(x) z = Neg(x) }"
    after = "g (float[4] x) => (float[4] z, float[4] y) { z = Relu(x) y = Neg(x) }"
    assert faults(before, after) == [("io-renamed", "y")]
    assert faults(before, after, allow=["io-names"]) == []


def test_a_lost_output_is_found_though_another_took_its_name():
    before = "g (float[4] x) => (float[4] y, float[4] z) { y = Relu(x) z = Neg(x) }"
    after = "g (float[4] x) => (float[4] y) { y = Neg(x) }"
    assert faults(before, after, allow=["io-names"]) == [("interface-changed", "y")]


def test_reordered_inputs():
    before = "g (float[4] a, float[4] b) => (float[4] y) { y = Sub(a, b) }"
    after = "g (float[4] b, float[4] a) => (float[4] y) { y = Sub(a, b) }"
    assert faults(before, after) == [("interface-changed", "a")]


def test_a_long_renamed_chain_needs_no_recursion():
    def long_chain(prefix, last):
        names = ["x", *(f"{prefix}{index}" for index in range(2999)), "y"]
        nodes = [helper.make_node("Neg", [a], [b]) for a, b in pairwise(names)]
        model = parse_model("g (float[4] x) => (float[4] y) { y = Neg(x) }")
        del model.graph.node[:]
        model.graph.node.extend(nodes)
        model.graph.value_info.append(helper.make_tensor_value_info(names[-2], last, [4]))
        return model

    (finding,) = check(long_chain("a", 1), long_chain("b", 7))
    assert (finding.tensor, finding.was) == ("b2998", "a2998")


def test_external_weights_are_not_loaded(tmp_path, monkeypatch):
    model = parse_model("g (float[1,64] x) => (float[1,64] y) { y = MatMul(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.eye(64, dtype="f"), "w"))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="w.bin")
    monkeypatch.setattr(Constant, "read", lambda self: pytest.fail("a constant was decoded"))
    assert check(tmp_path / "m.onnx", tmp_path / "m.onnx") == []
