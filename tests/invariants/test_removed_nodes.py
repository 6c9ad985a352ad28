"""A node that changes nothing is removed, and one tensor takes the place of two."""

import pytest

from tests.invariants.checking import faults

CONSTANTS = """<float one = {1}, float zero = {0}, int64[2] own = {2, 2}, int64[1] flat = {4},
    int64[4] none = {0, 0, 0, 0}>"""
IDLE = [
    "t = Identity(r)",
    "t = Mul(r, one)",
    "t = Mul(one, r)",
    "t = Div(r, one)",
    "t = Add(r, zero)",
    "t = Sub(r, zero)",
    "t = Dropout(r)",
    "t = Cast<to=1>(r)",
    "t = Reshape(r, own)",
    "t = Pad(r, none)",
    "t = Transpose<perm=[0,1]>(r)",
    "u = Transpose<perm=[1,0]>(r) t = Transpose<perm=[1,0]>(u)",
    "u = Reshape(r, flat) t = Reshape(u, own)",
    "u = Identity(r) t = Mul(u, one)",
]


def model(nodes, *annotated):
    lines = "".join(f"# {line}\n" for line in ("x: INT4", *annotated))
    return f"{lines}g (float[2,2] x) => (float[2,2] y) {CONSTANTS} {{ {nodes} }}"


@pytest.mark.parametrize("idle", IDLE)
@pytest.mark.parametrize(("gone", "kept"), ["rt", "tr"])
def test_the_annotation_of_the_tensor_that_goes_must_be_handed_on(idle, gone, kept):
    before = model(f"r = Relu(x) {idle} y = Neg(t)", f"{gone}: UINT3")
    after = f"{kept} = Relu(x) y = Neg({kept})"
    assert faults(before, model(after)) == [("annotation-lost", kept)]
    assert faults(before, model(after, f"{kept}: UINT3")) == []
    assert faults(before, model(after), allow=["datatypes"]) == []


def test_an_output_takes_over():
    before = model("r = Relu(x) y = Identity(r)", "r: UINT3")
    assert faults(before, model("y = Relu(x)")) == [("annotation-lost", "y")]


def test_a_tensor_between_two_removed_nodes():
    nodes = "a = Mul(x, one) b = Abs(a) r = Relu(b) t = Mul(r, one) c = Neg(t) y = Add(c, zero)"
    after = model("b = Abs(x) t = Relu(b) y = Neg(t)")
    assert faults(model(nodes, "r: UINT4"), after) == [("annotation-lost", "t")]


def test_the_default_datatype_does_not_stand_in_for_a_lost_one():
    before = model("r = Relu(x) t = Mul(r, one) y = Neg(t)", "r: UINT3", "t: FLOAT32")
    after = model("t = Relu(x) y = Neg(t)", "t: FLOAT32")
    assert faults(before, after) == [("datatype-drift", "t")]


@pytest.mark.parametrize("busy", ["t = Add(r, one)", "t = Sub(zero, r)", "t = Transpose(r)"])
def test_a_node_that_changed_its_input_has_no_annotation_to_hand_on(busy):
    before = model(f"r = Relu(x) {busy} y = Neg(t)", "t: INT5")
    assert faults(before, model("r = Relu(x) y = Neg(r)")) == []


def test_a_loss_is_reported_once():
    before = model("r = Relu(x) t = Identity(r) y = Neg(t)", "r: UINT3", "t: UINT3")
    assert faults(before, model("t = Relu(x) y = Neg(t)")) == [("annotation-lost", "t")]


def test_a_buffer_after_a_node_that_changes_nothing_takes_that_nodes_datatype():
    before = model("y = Add(x, zero)", "y: INT5")
    assert faults(before, model("t = Add(x, zero) y = Identity(t)", "t: INT5", "y: INT5")) == []
    wider = model("t = Add(x, zero) y = Identity(t)", "t: INT8", "y: INT5")
    assert faults(before, wider) == [("datatype-drift", "t")]
