"""Running graphs: what differs, what is only rounding, and what could not be checked."""

import numpy as np
import onnx
import onnxruntime
import pytest

from leeboard import check
from leeboard.graph.bridges import freeze
from leeboard.invariants.examples import parse_model
from leeboard.invariants.snapshot import Snapshot
from leeboard.invariants.values.inputs import generate_feeds
from leeboard.numerics.executor import Executor
from tests.invariants.checking import faults, findings


def model(body, x="float[1,64]", y="float[1,64]", **constants):
    proto = parse_model(f"g ({x} x) => ({y} y) {{ {body} }}")
    for name, value in constants.items():
        array = value if isinstance(value, np.ndarray) else np.float32(value)
        proto.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    return proto


def differences(before, after, **options):
    found = check(before, after, execute=True, **options)
    return [(f.rule, f.tensor) for f in found if f.severity != "note"]


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def test_the_first_tensor_that_differs_is_named_with_its_constant():
    body = "{0} = Relu(x) {1} = Mul({0}, k) {2} = Tanh({1}) y = Neg({2})"
    (found,) = check(model(body.format(*"abc"), k=2), model(body.format(*"cab"), k=3), execute=True)
    assert (found.rule, found.tensor, found.was) == ("value-change", "a", "b")
    assert "constant k has changed" in found.message and found.effects == ("output y differs",)


@pytest.mark.parametrize(("error", "expected"), [(0, []), (1e-4, [("value-change", "y")])])
def test_products_may_be_reordered_but_no_more(error, expected):
    a, b = normal(64, 512), normal(512, 64, seed=1)
    before = model("t = MatMul(x, a) y = MatMul(t, b)", a=a, b=b)
    assert (
        differences(before, model("y = MatMul(x, w)", w=a @ b * np.float32(1 + error))) == expected
    )


def test_cancellation_is_allowed_for():
    before = model("t = Add(x, k) y = Sub(t, k)", k=1000)
    assert differences(before, model("y = Identity(x)")) == []
    assert differences(before, model("y = Add(x, k)", k=0.05)) == [("value-change", "y")]


def test_a_small_channel_is_not_hidden_by_a_large_one():
    def scaled(small):
        return model("y = Mul(x, k)", "float[1,3]", "float[1,3]", k=np.float32([1e7, 0.3, small]))

    assert differences(scaled(0.1), scaled(0.101)) == [("value-change", "y")]


def test_integers_must_be_equal_however_large():
    text = "# x: INT4\ng (float[4] x) => (float[4] y) <float k = {{{}}}> {{ y = Add(x, k) }}"
    assert faults(text.format(4000000), text.format(4000001), execute=True) == [
        ("value-change", "y")
    ]


@pytest.mark.parametrize(("factor", "expected"), [(1, []), (1.1, [("value-change", "t")])])
def test_precision_allows_half_precision_and_no_more(factor, expected):
    w = normal(64, 64)
    half = "h = Cast<to=10>(x) t = MatMul(h, w) y = Cast<to=1>(t)"
    after = model(half, w=(w * factor).astype(np.float16))
    assert differences(model("y = MatMul(x, w)", w=w), after, allow="precision") == expected


QUANT = "qonnx.Quant<signed=0, narrow=0>({}, s, z, b)"
GRID = {"s": 1, "z": 0, "b": 8}


def test_a_tie_after_reordered_arithmetic_is_no_fault_but_a_shift_is():
    x = np.float32((np.arange(64) + 0.5) * 7.3)[None]
    x[0, ::4] += 2
    before = model(f"t = Div(x, k) y = {QUANT.format('t')}", k=7.3, **GRID)
    body = f"t = Mul(x, k) y = {QUANT.format('t')}"
    after = model(body, k=1 / 7.3, **GRID)
    results = [Executor(freeze(each)).run({"x": x})["y"] for each in (before, after)]
    assert not np.array_equal(*results)
    assert differences(before, after, inputs=x) == []
    assert differences(before, model(body, k=0.99 / 7.3, **GRID), inputs=x) == [
        ("value-change", "t")
    ]


def test_ties_are_settled_across_a_scale_and_an_offset():
    steps = np.float32((np.arange(63) + 0.5) / 7)[None]
    count = 'qonnx.MultiThreshold<out_dtype="INT8"{}>({}, th)'
    before = model(
        f"t = Mul(x, k) c = {count.format('', 't')} y = Sub(c, m)", k=0.3, m=32, th=steps
    )
    after = model(f"y = {count.format(', out_bias=-32.0', 'x')}", th=steps / np.float32(0.3))
    assert differences(before, after) == []


def test_a_quantiser_with_the_same_input_may_flip_only_under_rounding():
    before = model(f"y = {QUANT.format('x')}", s=1, z=0, b=2)
    after = model(
        'y = qonnx.MultiThreshold<out_dtype="UINT2">(x, t)', t=np.float32([[0.5, 1.5, 2.5]])
    )
    assert [f for f in check(before, after, execute=True) if f.severity == "error"]
    assert differences(before, after, allow="rounding") == []


def test_labels_whose_scores_are_equal_but_for_rounding_may_trade_places():
    x = np.float32([[0.1, np.nextafter(np.float32(0.1), np.float32(1)), 0.03]])
    ports = {"x": "float[1,3]", "y": "int64[1,1]"}
    before = model("t = Add(x, k) y = ArgMax<axis=1>(t)", k=10.1, **ports)
    assert differences(before, model("y = ArgMax<axis=1>(x)", **ports), inputs=x) == []
    assert differences(before, model("y = ArgMin<axis=1>(x)", **ports), inputs=x) != []


def test_random_ops_are_not_compared_but_freezing_one_is_a_fault():
    before = model("r = RandomNormalLike(x) y = Add(x, r)")
    (note,) = check(before, model("q = RandomNormalLike(x) y = Add(q, x)"), execute=True)
    assert note.rule == "not-checked" and "random" in note.message
    assert differences(before, model("y = Add(x, r)", r=normal(1, 64))) == [("value-change", "y")]


def test_an_unknown_op_leaves_the_other_outputs_checked():
    text = """<ir_version: 8, opset_import: ["": 17, "v": 1]>
        g (float[4] x) => (float[4] y, float[4] z) {{ y = v.Swish(x) z = {}(x) }}"""
    found = findings(text.format("Relu"), text.format("Abs"), execute=True)
    assert [(f.rule, f.tensor) for f in found] == [("value-change", "z"), ("not-checked", None)]


def test_a_fault_that_shows_only_at_size_one():
    text = "g (float[N,1,4] x) => (float[] y) <int64[1] a = {{1}}> {{ y = Squeeze({}) }}"
    (found,) = findings(text.format("x, a"), text.format("x"), execute=True)[-1:]
    assert found.severity == "error"
    assert (found.rule, found.before, found.after) == ("value-change", "[1, 4]", "[4]")


def test_both_branches_are_tried():
    text = """g (float[4] x, bool c) => (float[4] y) {{
        y = If(c) <then_branch = t () => (float[4] a) {{ a = {}(x) }},
                   else_branch = e () => (float[4] b) {{ b = {}(x) }}> }}"""
    for ops in (("Relu", "Neg"), ("Abs", "Relu")):
        found = faults(text.format("Abs", "Neg"), text.format(*ops), execute=True)
        assert found == [("value-change", "y")]


def test_sequences():
    text = """g (seq(float[2]) s, float[2] x) => (seq(float[2]) y) {{
        t = {}(x) y = SequenceInsert(s, t) }}"""
    assert findings(text.format("Abs"), text.format("Abs"), execute=True) == []
    assert faults(text.format("Abs"), text.format("Neg"), execute=True) == [("value-change", "t")]


def test_under_interface_an_input_may_change_its_layout():
    pool = "y = MaxPool<kernel_shape=[2,2]>({})"
    before = model(pool.format("x"), "float[1,3,4,4]", "float[1,3,3,3]")
    for op, expected in (("Identity", []), ("Neg", ["value-change"])):
        body = f"t = Transpose<perm=[0,3,1,2]>(x) u = {op}(t) {pool.format('u')}"
        after = model(body, "float[1,4,4,3]", "float[1,3,3,3]")
        assert [rule for rule, _ in differences(before, after, allow="interface")] == expected


def test_under_interface_a_dropped_softmax_is_no_fault():
    before = model("t = Relu(x) y = Softmax(t)")
    assert differences(before, model("y = Relu(x)"), allow="interface") == []
    assert differences(before, model("y = Relu(x)")) == [("value-change", "y")]


def test_values_turns_the_comparison_off():
    assert check(model("y = Relu(x)"), model("y = Neg(x)"), allow="values", execute=True) == []


def test_too_large_an_input_is_a_note():
    text = "g (float[100000,100000] x) => (float[100000,100000] y) { y = Relu(x) }"
    (note,) = findings(text, execute=True)
    assert note.rule == "not-checked" and "134,217,728" in note.message


def test_only_given_inputs_make_a_failed_run_an_error():
    text = "g (int64[1] x) => (float[1] y) <float[2] k = {1, 2}> { y = Gather(k, x) }"
    assert faults(text, execute=True) == []
    assert faults(text, inputs=np.array([5])) == [("cannot-run", "y")]


@pytest.mark.parametrize("datatype", ["BIPOLAR", "TERNARY", "UINT3", "INT32", "FIXED<8,3>"])
def test_generated_inputs_respect_the_datatype(datatype):
    from qonnx.core.datatype import DataType

    text = f"""# x: {datatype}
        g (float[N,6] x) => (float[N,6] y) <float k = {{0.3}}> {{ y = Max(x, k) }}"""
    arrays = [feed["x"] for feed in generate_feeds(Snapshot(freeze(parse_model(text))))]
    assert {len(array) for array in arrays} >= {1, 2, 3}
    assert all(DataType[datatype].allowed(float(v)) for array in arrays for v in array.flat)


BODIES = {
    "If": """y = If(c) <then_branch = t () => (float[3,2] a) {{ a = {}(x{}) }},
                        else_branch = e () => (float[3,2] b) {{ b = Neg(x) }}>""",
    "Loop": """u, y = Loop(n, c, x) <body = b (int64 i, bool d, float[3,2] v)
        => (bool e, float[3,2] w, float[3,2] o) {{ e = Identity(d) o = {}(v{}) w = Sub(v, o) }}>""",
    "Scan": """u, y = Scan(k, x) <num_scan_inputs = 1, scan_input_directions = [1],
        scan_output_axes = [1], body = b (float[2] a, float[2] v) => (float[2] w, float[2] o)
        {{ w = Add(a, v) o = {}(w{}) }}>""",
}


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_custom_ops_run_inside_bodies_as_onnxruntime_runs_their_equals(body):
    constants = {"c": np.array(True), "n": np.array(3), "k": normal(2), "s": 1}
    custom, plain = (
        model(body.format(*op), "float[3,2]", "float[]", **constants)
        for op in (("qonnx.BipolarQuant", ", s"), ("Sign", ""))
    )
    feed = {"x": normal(3, 2)}
    (expected,) = onnxruntime.InferenceSession(plain.SerializeToString()).run(None, feed)
    np.testing.assert_array_equal(Executor(freeze(custom)).run(feed)["y"], expected)


def test_local_functions_run():
    called = """<ir_version: 8, opset_import: ["": 17, "local": 1]>
        g (float[2,3] x) => (float[2,3] y) { y = local.F<axis=0>(x) }
        <domain: "local", opset_import: ["": 17]>
        F<axis>(p) => (q) { q = Softmax<axis: int = @axis>(p) }"""
    inlined = "g (float[2,3] x) => (float[2,3] y) {{ y = Softmax<axis={}>(x) }}"
    assert findings(called, inlined.format(0), execute=True) == []
    assert faults(called, inlined.format(1), execute=True) == [("value-change", "y")]


def test_a_loop_that_no_longer_ends_is_stopped(monkeypatch):
    monkeypatch.setattr("leeboard.ops.runtime._MOST_SECONDS_IN_A_BODY", 2)
    text = """g (float[2] x) => (float[2] y) <int64 n = {{9000000000000}}, bool go = {{1}}> {{
        y = Loop(n, go, x) <body = b (int64 i, bool c, float[2] v) => (bool d, float[2] w) {{
            d = {}(c) w = Neg(v) }}> }}"""
    assert faults(text.format("Not"), text.format("Identity"), execute=True) == [
        ("cannot-run", "y")
    ]


def test_a_shape_that_made_up_values_decide_is_not_held_against_the_graph():
    text = "g (int64[2] s) => (float[3,2] y) { y = ConstantOfShape(s) }"
    assert faults(text, execute=True) == []
    assert faults(text, inputs=np.array([2, 2])) == [("runtime-mismatch", "y")]


_INSIDE = "s = Shape(x) t = ConstantOfShape(s) u = ReduceSum<keepdims=0>(t)"
_OWNERS = {
    "then_branch": f"""g (float[2,3] x, bool c) => (float y) {{
        y = If<then_branch = a () => (float u) <float[%s] t> {{ {_INSIDE} }},
               else_branch = b () => (float v) {{ v = Constant<value_float=1.0>() }}>(c)
    }}""",
    "body": f"""g (float[2,3] x, bool c) => (float[9] y) <int64 n = {{9}}> {{
        y = Loop<body = b (int64 i, bool go) => (bool on, float u) <float[%s] t> {{
            on = Identity(go) {_INSIDE}
        }}>(n, c)
    }}""",
}


@pytest.mark.parametrize("body", _OWNERS)
def test_arrays_inside_a_body_are_held_to_their_declarations(body):
    inputs = {"x": np.zeros((2, 3), np.float32), "c": np.array(True)}
    assert faults(_OWNERS[body] % "2,3", inputs=inputs) == []
    (found,) = findings(_OWNERS[body] % "3,2", inputs=inputs)
    assert (found.rule, found.tensor, found.after) == ("runtime-mismatch", "t", "[2, 3]")
    assert f"in {body} of" in found.message


def test_half_precision_with_many_zeros_is_no_change():
    weights = np.random.default_rng(0).standard_normal(81).round(3)
    listed = ", ".join(map(str, weights))
    head = f"g (float[2,3,4,4] x) => (float[2,3,4,4] y) <float[3,3,3,3] w = {{{listed}}}>"
    before = head + "{ t = Conv<pads=[0,1,2,1]>(x, w) y = Relu(t) }"
    halved = "a = Cast<to=10>(x) b = Cast<to=10>(w) t = Conv<pads=[0,1,2,1]>(a, b) r = Relu(t)"
    after = f"{head} {{ {halved} y = Cast<to=1>(r) }}"
    assert faults(before, after, allow=["precision"], execute=True) == []


def test_a_top_k_that_qonnx_wrote_for_a_later_opset_is_run():
    text = """<ir_version: 4, opset_import: ["": 9, "qonnx.custom_op.general": 1]>
    g (float[1,4] x) => (int64[1,1] y) <float s = {%d}, int64[1] k = {1}> {
        t = qonnx.BipolarQuant(x, s)
        v, y = TopK(t, k)
    }"""
    assert findings(text % 1, text % 2, execute=True) == []
    assert [rule for rule, _ in faults(text % 1, text % -1, execute=True)] == ["value-change"]


def test_a_bias_that_cancels_a_normalisation_is_no_fault():
    header = "g (float[1,2] x) => (float[1,2] y)"
    before = f"""{header} <float[2] a = {{1, 1}}> {{
        t = Relu(x)  y = BatchNormalization(t, a, a, a, a) }}"""
    after = f"""{header} <float s = {{0.999995}}, float b = {{0.0000049999625}}> {{
        t = Relu(x)  m = Mul(t, s)  y = Add(m, b) }}"""
    assert check(parse_model(before), parse_model(after), inputs=np.zeros((1, 2))) == []


def test_a_sum_that_rounds_onto_a_threshold_is_a_tie():
    header, op = "g (float[1,1] x) => (float[1,1] y)", 'qonnx.MultiThreshold<out_dtype="BINARY">'
    before = f"{header} <float c = {{2}}, float[1,1] k = {{2}}> {{ t = Add(x, c)  y = {op}(t, k) }}"
    after = f"{header} <float[1,1] k = {{0}}> {{ y = {op}(x, k) }}"
    models, just_below = map(parse_model, (before, after)), np.full((1, 1), -1e-9)
    found = check(*models, allow=["rounding"], inputs=just_below)
    assert [each for each in found if each.severity != "note"] == []


def test_no_sample_is_rounded_beyond_a_wide_datatype():
    text = """# x: UINT32
        g (float[1,3] x) => (float[1,3] y) <float[1,1] k = {4294967296}>
        { y = qonnx.MultiThreshold <out_dtype = "BINARY", data_layout = "NC"> (x, k) }"""
    feeds = generate_feeds(Snapshot(freeze(parse_model(text))))
    assert max(float(feed["x"].max()) for feed in feeds) < 2**32


@pytest.mark.parametrize(("op", "extreme"), [("Min", np.minimum), ("Max", np.maximum)])
@pytest.mark.parametrize("shape", [(), (3, 1), (2, 1, 1, 1)])
def test_float16_extremes_broadcast_their_first_operand(op, extreme, shape):
    """onnxruntime 1.18, which FINN pins, ends the process on these."""
    x, c = normal(5, 3, 64).astype(np.float16), np.asarray(normal(*shape, seed=1), np.float16)
    graph = model(f"y = {op}(c, x)", "float16[5,3,64]", "float16[]", c=c)
    y = Executor(freeze(graph)).run({"x": x})["y"]
    assert y.dtype == np.float16
    np.testing.assert_array_equal(y, extreme(c, x))
