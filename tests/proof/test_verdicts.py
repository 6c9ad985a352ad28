"""Graphs that look different and are equal, graphs that look alike and are not, and the rest."""

import numpy as np
import onnx
import pytest

from benchmarks.proof_edits import annotated, shows_in_qonnx
from leeboard import check, prove
from leeboard.invariants.examples import parse_model
from leeboard.invariants.proof import network
from tests.build.networks import qonnx_outputs

RNG = np.random.default_rng(0)
W = RNG.integers(-3, 4, (24, 6)).astype(np.float32)
V = RNG.integers(1, 4, (6, 3)).astype(np.float32)
T = np.sort(RNG.integers(-30, 30, (6, 3))).astype(np.float32)
KERNEL = RNG.integers(-3, 4, (4, 2, 3, 3)).astype(np.float32)
COUNT = 'qonnx.MultiThreshold<out_dtype="UINT8">'
QUANT = "qonnx.Quant<signed=1, narrow=0>"
LAYERS = f"a = MatMul(x, w) q = {COUNT}(a, t) y = MatMul(q, v)"
IMAGE = "float[1,2,6,6]"


@pytest.fixture(autouse=True)
def without_enumeration(monkeypatch):
    monkeypatch.setattr(network, "_MOST_ENUMERATED", 0)


def model(body, x="float[1,24]", y="float[1,3]", datatype="INT4", **constants):
    note = f"# x: {datatype}" if datatype else ""
    proto = parse_model(f"g ({x} x) => ({y} y) {{\n{note}\n{body}\n}}")
    for name, value in ({"w": W, "v": V, "t": T, "zero": 0.0, "four": 4.0} | constants).items():
        if any(name in node.input for node in proto.graph.node):
            dtype = np.int64 if isinstance(value, list) else np.float32
            proto.graph.initializer.append(
                onnx.numpy_helper.from_array(np.array(value, dtype), name)
            )
    return proto


def image(body, y="float[1,4,2,2]", **constants):
    return model(body, IMAGE, y, **{"k": KERNEL, "t": T[:4]} | constants)


def edited(array, place, by=1):
    copy = np.array(array, np.float32)
    copy[place] += by
    return copy


ORDER, SIGNS = RNG.permutation(6), np.float32([1, -1, 1, 1, -1, 1])
POOL = "MaxPool<kernel_shape=[2,2], strides=[2,2]>"
BY_TAP = KERNEL.transpose(2, 3, 1, 0).reshape(18, 4)
LOWERED = """
    n = Transpose<perm=[0,2,3,1]>(x)
    i = qonnx.Im2Col<kernel_size=[3,3], stride=[1,1], pad_amount=[%s], input_shape="(1,6,6,2)">(n)
    m = MatMul(i, k)  y = Transpose<perm=[0,3,1,2]>(m)
"""
FALLING = np.float32([0.3, -0.7, 1.1, -0.2]).reshape(4, 1, 1)
BIPOLAR = np.where(W > 0, 1, -1)
MATCHES = f"h = Mul(x, half) b = Add(h, half) a = qonnx.XnorPopcountMatMul(b, w) q = {COUNT}(a, t)"
TWINS = np.concatenate([W[:, :3]] * 2, axis=1)
DEAD = edited(T[[0, 1, 2, 0, 1, 2]], [1, 4], 1e4)
NORMED = f"a = MatMul(x, w) %s q = {QUANT}(n, s, zero, four) y = MatMul(q, v)"
SPELT_OUT = """
    m = ReduceMean<axes=[-1]>(a)  c = Sub(a, m)  p = Pow(c, two)  r = ReduceMean<axes=[1]>(p)
    o = Add(e, r)  d = Sqrt(o)  n = Div(c, d)
"""
SILU = f"a = MatMul(x, w) r = Mul(a, s) %s q = {QUANT}(g, s, zero, four) y = MatMul(q, v)"

EQUAL = {
    "neurons reordered": (model(LAYERS), model(LAYERS, w=W[:, ORDER], t=T[ORDER], v=V[ORDER])),
    "twin neurons reordered": (
        model(LAYERS, w=TWINS),
        model(LAYERS, w=TWINS[:, ORDER], t=T[ORDER], v=V[ORDER]),
    ),
    "a sign moved into the weights": (
        model(LAYERS.replace("a = MatMul(x, w)", "m = MatMul(x, w) a = Mul(m, s)"), s=SIGNS),
        model(LAYERS, w=W * SIGNS),
    ),
    "levels counted from the top": (
        model(LAYERS),
        model(LAYERS.replace("y =", "m =") + " y = Add(m, b)", w=-W, t=1 - T, v=-V, b=3 * V.sum(0)),
    ),
    "a scale moved into the thresholds": (model(LAYERS), model(LAYERS, w=3 * W, t=3 * T - 2)),
    "a threshold clipped beyond its reach": (
        model(LAYERS, t=edited(T, (2, 2), 1e6)),
        model(LAYERS, t=edited(T, (2, 2), 8 * np.abs(W).sum())),
    ),
    "a threshold between two bipolar sums": (
        model(LAYERS, datatype="BIPOLAR", w=BIPOLAR, t=T // 8 * 2),
        model(LAYERS, datatype="BIPOLAR", w=BIPOLAR, t=T // 8 * 2 - 1),
    ),
    "a threshold on a sum that no terms make": (
        model(LAYERS, datatype="UINT4", w=np.abs(W) + 5, t=np.tile([3, 400, 900], (6, 1))),
        model(LAYERS, datatype="UINT4", w=np.abs(W) + 5, t=np.tile([5, 400, 900], (6, 1))),
    ),
    "a bipolar product as a count of matches": (
        model(LAYERS, datatype="BIPOLAR", w=BIPOLAR, t=T // 4),
        model(
            f"{MATCHES} y = MatMul(q, v)",
            datatype="BIPOLAR",
            w=W > 0,
            t=(T // 4 + 24) / 2,
            half=0.5,
        ),
    ),
    "the weights of a dead neuron": (
        model(LAYERS, t=edited(T, 1, 1e4)),
        model(LAYERS, t=edited(T, 1, 1e4), w=edited(W, (3, 1))),
    ),
    "the weights of a neuron that nothing reads": (
        model(LAYERS, v=V * (np.arange(6) != 1)[:, None]),
        model(LAYERS, v=V * (np.arange(6) != 1)[:, None], w=edited(W, (3, 1))),
    ),
    "twin and dead neurons reordered": (
        model(LAYERS, w=TWINS, t=DEAD),
        model(LAYERS, w=TWINS[:, ::-1], t=DEAD[::-1], v=V[::-1]),
    ),
    "a quantiser moved between a curve and its pool": (
        image(f"c = Conv(x, k) a = Abs(c) p = {POOL}(a) y = {QUANT}(p, s, zero, four)", s=5.3),
        image(f"c = Conv(x, k) a = Abs(c) q = {QUANT}(a, s, zero, four) y = {POOL}(q)", s=5.3),
    ),
    "a LayerNorm spelt out": (
        model(NORMED % SPELT_OUT, s=0.4, e=1e-3, two=2.0),
        model(NORMED % "n = LayerNormalization<epsilon=1e-3>(a, one)", s=0.4, one=np.ones(6)),
    ),
    "a convolution lowered": (
        image("y = Conv<pads=[1,0,1,2]>(x, k)", "float[1,4,6,6]"),
        image(LOWERED % "1,0,1,2", "float[1,4,6,6]", k=BY_TAP),
    ),
    "a pool moved past a falling quantiser": (
        image(
            f"c = Conv(x, k) m = Mul(c, f) p = {POOL}(m) y = {QUANT}(p, four, zero, four)",
            f=FALLING,
        ),
        image(
            f"c = Conv(x, k) m = Mul(c, f) q = {QUANT}(m, four, zero, four) y = {POOL}(q)",
            f=FALLING,
        ),
    ),
    "a pool in two directions": (
        image(f"c = Conv(x, k) y = {POOL}(c)"),
        image(
            "c = Conv(x, k) p = MaxPool<kernel_shape=[2,1], strides=[2,1]>(c) "
            "y = MaxPool<kernel_shape=[1,2], strides=[1,2]>(p)"
        ),
    ),
    "two products as one": (
        model("a = MatMul(x, w) y = MatMul(a, v)"),
        model("y = MatMul(x, w)", w=W @ V),
    ),
    "a product split in two": (
        model(LAYERS),
        model(
            "l, r = Split<axis=1>(x, halves) i = MatMul(l, top) j = MatMul(r, bottom) "
            + LAYERS.replace("MatMul(x, w)", "Add(i, j)"),
            halves=[12, 12],
            top=W[:12],
            bottom=W[12:],
        ),
    ),
    "a quantiser as QuantizeLinear, Clip and DequantizeLinear": (
        model(f"q = {QUANT}(x, s, zero, four) y = MatMul(q, w)", datatype="", w=W[:, :3], s=0.37),
        model(
            "z = Constant<value=int8 {0}>() l = Constant<value=int8 {-8}>() "
            "h = Constant<value=int8 {7}>() c = QuantizeLinear(x, s, z) k = Clip(c, l, h) "
            "q = DequantizeLinear(k, s, z) y = MatMul(q, w)",
            datatype="",
            w=W[:, :3],
            s=0.37,
        ),
    ),
    "HardSwish spelt out": (
        model(SILU % "g = HardSwish(r)", s=0.173),
        model(SILU % "h = HardSigmoid<alpha=0.16666667, beta=0.5>(r) g = Mul(h, r)", s=0.173),
    ),
    "a scale moved past a Relu": (
        model("a = MatMul(x, w) m = Mul(a, s) r = Relu(m) y = MatMul(r, v)", datatype="", s=0.37),
        model("a = MatMul(x, w) r = Relu(a) y = MatMul(r, v)", datatype="", v=V * np.float32(0.37)),
    ),
    "a softmax and a scale before a ranking": (
        model(
            "a = MatMul(x, w) m = Mul(a, s) p = Softmax(m) y = ArgMax<axis=1>(p)",
            y="int64[1,1]",
            s=0.3,
        ),
        model("a = MatMul(x, w) y = ArgMax<axis=1>(a)", y="int64[1,1]"),
    ),
    "an unknown op on equal inputs": (
        model(f"{LAYERS.replace('y =', 'm =')} y = Sin(m)"),
        model(f"{LAYERS.replace('y =', 'm =')} y = Sin(m)", w=2 * W, t=2 * T),
    ),
}

RANKED = "a = MatMul(x, w) s = Add(a, b) y = ArgMax<axis=1>(s)"
POOLED = f"c = Conv<pads=[1,1,1,1]>(x, k) q = {COUNT}(c, t) y = {POOL}(q)"
WIDE = np.abs(W) * 2**21 + 1
# The graphs, and the output of the node at fault.
UNEQUAL = {
    "a normalisation that no longer subtracts the mean": (
        model(NORMED % SPELT_OUT, s=0.4, e=1e-3, two=2.0),
        model(NORMED % SPELT_OUT.replace("Div(c", "Div(a"), s=0.4, e=1e-3, two=2.0),
        None,
    ),
    "a weight": (model(LAYERS), model(LAYERS, w=edited(W, (7, 2))), "a"),
    "a weight of 23 bits": (
        model("y = MatMul(x, w)", datatype="BINARY", w=WIDE[:2, :3], x="float[1,2]"),
        model(
            "y = MatMul(x, w)", datatype="BINARY", w=edited(WIDE[:2, :3], (1, 1)), x="float[1,2]"
        ),
        "y",
    ),
    "a threshold": (model(LAYERS), model(LAYERS, t=edited(T, (4, 1))), "q"),
    "a threshold, with the neurons reordered": (
        model(LAYERS),
        model(LAYERS, w=W[:, ORDER], t=edited(T, (4, 1))[ORDER], v=V[ORDER]),
        None,
    ),
    "a threshold that only the greatest sum reaches": (
        model(LAYERS, datatype="BINARY", t=edited(0 * T, (0, 2), W[:, 0].clip(0).sum())),
        model(LAYERS, datatype="BINARY", t=edited(0 * T, (0, 2), W[:, 0].clip(0).sum() + 1)),
        "q",
    ),
    "a threshold on a float": (
        model(f"y = {COUNT}(x, t)", y="float[1,24]", datatype="", t=np.array([[0.25, 0.7]])),
        model(f"y = {COUNT}(x, t)", y="float[1,24]", datatype="", t=np.array([[0.25, 0.70001]])),
        "y",
    ),
    "a threshold under a pool": (
        image(POOLED, "float[1,4,3,3]"),
        image(POOLED, "float[1,4,3,3]", t=edited(T[:4], (1, 0), -1)),
        "q",
    ),
    "two channels swapped on one side": (
        model(LAYERS),
        model(LAYERS, w=W[:, [1, 0, 2, 3, 4, 5]]),
        "a",
    ),
    "a pad": (
        image("y = Conv<pads=[1,0,1,2]>(x, k)", "float[1,4,6,6]"),
        image(LOWERED % "1,1,1,1", "float[1,4,6,6]", k=BY_TAP),
        "m",
    ),
    "a pool moved past a falling scale": (
        image(f"c = Conv(x, k) m = Mul(c, f) y = {POOL}(m)", f=FALLING),
        image(f"c = Conv(x, k) p = {POOL}(c) y = Mul(p, f)", f=FALLING),
        "p",
    ),
    "the bias of one class": (
        model(RANKED, y="int64[1,1]", b=np.zeros(6)),
        model(RANKED, y="int64[1,1]", b=edited(np.zeros(6), 4, 0.5)),
        "s",
    ),
    "one activation for another": (
        model(SILU % "g = HardSwish(r)", s=0.173),
        model(SILU % "h = Sigmoid(r) g = Mul(h, r)", s=0.173),
        "q",
    ),
    "a weight before an unknown op": (
        model(SILU % "g = Sin(r)", s=0.173),
        model(SILU % "g = Sin(r)", s=0.173, w=edited(W, (7, 2))),
        "a",
    ),
}


@pytest.mark.parametrize("name", EQUAL)
def test_equal_graphs_are_proved(name):
    before, after = EQUAL[name]
    assert [str(prove(*pair)).split()[0] for pair in ((before, after), (after, before))] == [
        "proved"
    ] * 2
    assert [f for f in check(before, after, execute=True) if f.rule == "value-change"] == []


@pytest.mark.parametrize("name", UNEQUAL)
def test_a_slip_is_refuted_at_its_node_with_a_witness(name):
    before, after, tensor = UNEQUAL[name]
    proof = prove(before, after)
    assert proof.verdict == "refuted", proof
    assert (proof.finding.rule, proof.finding.severity) == ("not-equivalent", "error")
    assert tensor in (None, proof.finding.tensor)
    assert shows_in_qonnx(proof.witness_files())
    if proof.inputs:
        feed = {"x": proof.inputs["x"][None]}
        outputs = [qonnx_outputs(annotated(each), feed)[0] for each in (before, after)]
        assert not np.array_equal(*outputs)


def test_the_finding_names_the_layer_the_channel_and_the_constant():
    (finding,) = check(*UNEQUAL["a weight"][:2])
    assert finding.message == "MatMul(a) computes something else in channel 2"
    assert finding.why.startswith(f"constant w[7, 2] was {W[7, 2]:g}, and is {W[7, 2] + 1:g}")
    assert finding.effects == ("an input of the whole network shows it: output y differs",)


def test_a_neuron_that_is_stuck_at_another_level_is_named_and_not_the_next_layer():
    layers = f"a = MatMul(x, w) q = {COUNT}(a, t) b = MatMul(q, v) y = {COUNT}(b, u)"
    steps = np.tile(np.arange(40), (3, 1))
    before = model(f"{layers}".replace("q =", "i = Identity(a) q ="), t=DEAD, u=steps)
    proof = prove(before, model(layers, t=edited(DEAD, (1, 0), -2e4), u=steps))
    assert (proof.verdict, proof.finding.tensor) == ("refuted", "q")
    assert "in channel 1" in proof.reason


@pytest.mark.parametrize("turn", [1, -1])
def test_a_layer_that_is_constant_in_only_one_graph_is_not_taken_for_dead(turn):
    layers = f"a = MatMul(x, w) q = {COUNT}(a, t) b = MatMul(q, v) y = {COUNT}(b, u)"
    steps, unreached = np.tile(np.arange(40), (3, 1)), np.full_like(DEAD, 2e4)
    graphs = [model(layers, t=each, u=steps) for each in (unreached, DEAD)]
    proof = prove(*graphs[::turn])
    assert (proof.verdict, proof.finding.tensor) == ("refuted", "q")


@pytest.mark.parametrize("size", [6, 8])
def test_a_stride_that_breaks_a_later_layer_is_named(size):
    layers = "c = Conv%s(x, k) r = Relu(c) y = Conv(r, l)"
    ports = f"float[1,2,{size},{size}]", f"float[1,1,{size - 5},{size - 5}]"
    constants = {"k": KERNEL, "l": np.ones((1, 4, 4, 4))}
    before = model("i = Identity(x) " + layers % "", *ports, **constants)
    proof = prove(before, model(layers % "<strides=[3,1]>", *ports, **constants))
    assert (proof.verdict, proof.finding.tensor) == ("refuted", "c")


def test_a_contract_that_allows_values_excuses_it():
    before, after, _ = UNEQUAL["a weight"]
    assert check(before, after, allow=["values"], prove=True) == []
    assert prove(before, after, ["values"]).verdict == "unknown"


def test_a_value_on_an_exact_boundary_is_a_tie_only_if_rounding_is_allowed():
    ports = {"y": "float[1,24]"}
    halves_to_even = model(
        f"q = {QUANT}(x, two, zero, four) y = Add(q, eight)", **ports, two=2.0, eight=8.0
    )
    halves_up = model(
        f"q = {COUNT}(x, t) y = Mul(q, two)", **ports, t=np.arange(-7, 8, 2)[None], two=2.0
    )
    assert prove(halves_to_even, halves_up).verdict == "refuted"
    lenient = prove(halves_to_even, halves_up, ["rounding"])
    assert (lenient.verdict, lenient.exact) == ("proved", False)
    assert prove(*EQUAL["neurons reordered"]).exact


def test_what_it_cannot_read_is_named_and_sampled_and_the_rest_is_proved():
    before = model(SILU % "g = Sin(r)", s=0.173)
    after = model(SILU % "n = Neg(r) m = Sin(n) g = Neg(m)", s=0.173)
    proof = prove(before, after)
    assert (proof.verdict, proof.node, proof.finding) == ("unknown", "Sin(m)", None)
    assert "the rest is proved" in proof.reason
    assert [(f.rule, f.severity) for f in check(before, after, prove=True)] == [
        ("not-checked", "note")
    ]
    after.graph.initializer[1].CopyFrom(onnx.numpy_helper.from_array(edited(V, (1, 1)), "v"))
    assert prove(before, after).node == "MatMul(y)"


@pytest.mark.parametrize(
    "after",
    [
        model(LAYERS, x="float[1,N]"),
        model(LAYERS, datatype="UINT2"),
        model(LAYERS.replace("MatMul(q, v)", "RandomNormal<shape=[1,3]>()")),
        model(LAYERS, w=edited(W, (0, 0), np.nan)),
        model(LAYERS, w=W[:5]),
        model(LAYERS.replace("(q, v)", "(q, missing)")),
    ],
)
def test_a_graph_that_is_odd_or_broken_is_never_proved_equal_to_another(after):
    before = model(LAYERS, t=edited(T, (0, 0), -1))
    proof = prove(before, after)
    assert proof.verdict != "proved" and "the prover failed" not in proof.reason
