"""What the rules on datatypes must find, and where they must stay silent."""

import pytest

from tests.soundness.support import flaws

QUANT = "float s = {1}, float z = {0}, float two = {2}"


def graph(body, constants="float unused = {0}", inputs="float[1,2] x", **datatypes):
    notes = "".join(f"# {name}: {kind}\n" for name, kind in datatypes.items())
    return f"g ({inputs}) => (float[?,?] y) <{constants}> {{\n{notes}{body}\n}}"


def error(rule, tensor):
    return [(rule, "error", tensor)]


@pytest.mark.parametrize(
    ("values", "kind", "fits"),
    [
        ("-8, 7", "INT4", True),
        ("-8, 8", "INT4", False),
        ("0, 0.5", "UINT4", False),
        ("-1, 1", "BIPOLAR", True),
        ("0, 1", "BIPOLAR", False),
        ("0.25, -2", "FIXED<4,2>", True),
        ("0.125, 0", "FIXED<4,2>", False),
        ("0, 2147483648", "INT32", False),
        ("0.3, 1e30", "FLOAT32", True),
    ],
)
def test_constants(values, kind, fits):
    found = flaws(graph("y = Add(x, k)", f"float[2] k = {{{values}}}", k=kind))
    assert found == ([] if fits else error("annotation-unsound", "k"))


@pytest.mark.parametrize(
    ("body", "x", "y"),
    [
        ("y = Mul(x, half)", "INT4", "INT32"),
        ("t = Add(x, x) y = Add(t, half)", "INT4", None),
        ("y = Sub(x, one)", "UINT4", "UINT32"),
        ("y = Neg(x)", "INT4", "INT4"),
        ("y = Relu(x)", "BIPOLAR", "BIPOLAR"),
        ("y = ReduceMean(x)", "BIPOLAR", "BIPOLAR"),
        ("y = Sigmoid(x)", "INT4", "BINARY"),
    ],
)
def test_computed_values(body, x, y):
    found = flaws(graph(body, "float half = {0.5}, float one = {1}", x=x, y=y or "FLOAT32"))
    assert found == (error("annotation-unsound", "y") if y else [])


@pytest.mark.parametrize(
    ("body", "y"),
    [
        ("y = Sub(x, x)", "BINARY"),
        ("t = Neg(x) u = Relu(t) y = Add(x, u)", "UINT3"),
        ("t = Mul(x, tenth) y = Mul(t, ten)", "INT4"),
        ("t = Mul(x, ten) y = Div(t, two)", "INT8"),
        ("y = Mod<fmod=1>(x, two)", "INT2"),
    ],
)
def test_bounds_that_are_not_reached_prove_nothing(body, y):
    constants = "float tenth = {0.1}, float ten = {10}, float two = {2}"
    assert flaws(graph(body, constants, x="INT4", y=y)) == []


@pytest.mark.parametrize(("narrow", "fits"), [(1, True), (0, False)])
def test_a_narrow_quantiser_needs_a_smaller_accumulator(narrow, fits):
    body = f"q = qonnx.Quant<signed=1, narrow={narrow}>(x, s, z, two) y = MatMul(q, w)"
    found = flaws(graph(body, QUANT + ", float[2,1] w = {-3, -4}", q="INT2", y="INT4"))
    assert found == ([] if fits else error("accumulator-too-narrow", "y"))


def test_a_channel_that_never_fires_adds_nothing():
    body = 'q = qonnx.MultiThreshold<out_dtype="BINARY">(x, t) y = MatMul(q, w)'
    for limit, expected in ((100, []), (7, error("accumulator-too-narrow", "y"))):
        constants = f"float[2,1] t = {{0, {limit}}}, float[2,1] w = {{7, 7}}"
        assert flaws(graph(body, constants, x="INT4", y="INT4")) == expected


def test_int32_promises_no_extremes():
    assert flaws(graph("y = MatMul(x, w)", "float[2,1] w = {9, 9}", x="INT32", y="INT32")) == []


def test_a_residual_sum_of_two_quantisers_needs_one_more_bit():
    quant = "qonnx.Quant<signed=0, narrow=0>"
    body = f"a = {quant}(x, s, z, two) b = {quant}(a, s, z, two) y = Add(a, b)"
    assert flaws(graph(body, QUANT, y="UINT2")) == error("annotation-unsound", "y")
    assert flaws(graph(body, QUANT, y="UINT3")) == []


def test_an_input_with_no_datatype_gives_only_a_warning():
    assert flaws(graph("y = Relu(x)", y="UINT8")) == [("annotation-unsound", "warning", "y")]


def test_one_wrong_datatype_is_one_finding():
    body = "a = Mul(x, half) b = Relu(a) y = Identity(b)"
    found = flaws(graph(body, "float half = {0.5}", x="INT4", a="INT4", b="INT4", y="INT4"))
    assert found == error("annotation-unsound", "a")


def test_counts_may_have_the_type_that_their_offset_gives_them():
    constants = "float[1,3] t = {-1, 0, 1}, float offset = {-2}"
    counts = 'c = qonnx.MultiThreshold<out_dtype="INT2">(x, t)'
    assert flaws(graph(f"{counts} y = Add(c, offset)", constants, c="INT2", y="INT2")) == []
    unshifted = graph(f"{counts} y = Identity(c)", constants, c="INT2")
    assert flaws(unshifted) == error("annotation-unsound", "c")


@pytest.mark.parametrize(
    "padding",
    [
        'finn.FMPadding<ImgDim=[2,2], Padding=[1,1,1,1], NumChannels=1, inputDataType="BIPOLAR">',
        "qonnx.Im2Col<kernel_size=[2,2], stride=[1,1], pad_amount=[1,1,0,0]>",
    ],
)
def test_padding_of_bipolar_data(padding):
    text = "g (float[1,2,2,1] x) => (float[?,?,?,?] y) {\n# x: BIPOLAR\n# y: BIPOLAR\n"
    assert flaws(f"{text} y = {padding}(x) }}") == error("bipolar-padding", "y")


def test_the_accumulator_behind_thresholds():
    body = """y = finn.MVAU<MW=2, MH=1, inputDataType="INT4", weightDataType="INT4",
        outputDataType="BINARY", accDataType="%s">(x, w, t)"""
    constants = "float[2,1] w = {-8, -8}, float[1,1] t = {0}"
    assert flaws(graph(body % "INT8", constants)) == error("accumulator-too-narrow", "y")
    assert flaws(graph(body % "INT9", constants)) == []
    assert flaws(graph(body % "INT32", constants.replace("-8}", "8}"))) == error(
        "annotation-unsound", "w"
    )


def thresholds(table, x="INT4"):
    body = 'y = qonnx.MultiThreshold<out_dtype="UINT2">(x, t)'
    return graph(body, f"float[1,2] t = {{{table}}}", x=x, y="UINT2")


@pytest.mark.parametrize(
    ("old", "new", "right"),
    [
        ("-2.5, 40", "-2, 8", True),
        ("-2.5, 40", "-2, 7", False),
        ("-40, 0.2", "-8, 1", True),
        ("-40, 0.2", "-7, 1", False),
        ("1, 3.2", "1, 3", False),
        ("1, 3", "2, 3", False),
        ("3, 1", "1, 3", True),
    ],
)
def test_rounding_and_clipping_thresholds(old, new, right):
    found = flaws(thresholds(new), before=thresholds(old))
    assert found == ([] if right else error("thresholds-misrounded", "t"))


def test_a_threshold_may_move_where_no_input_lies():
    assert flaws(thresholds("-1, 1", "BIPOLAR"), before=thresholds("-1, 0", "BIPOLAR")) == []


def test_absorbing_an_offset_is_no_rounding():
    body = 'a = Add(x, one) y = qonnx.MultiThreshold<out_dtype="UINT2">(a, t)'
    before = graph(body, "float one = {1}, float[1,2] t = {1, 3}", x="INT4", y="UINT2")
    assert flaws(thresholds("0, 2"), before=before) == []


@pytest.mark.parametrize(("table", "right"), [("0.5, 1.5", True), ("0.5, 1.5001", False)])
def test_thresholds_that_replace_a_quantiser(table, right):
    before = graph(
        "y = qonnx.Quant<signed=0, narrow=1>(x, s, z, two)", QUANT, x="FLOAT32", y="UINT2"
    )
    found = flaws(thresholds(table, "FLOAT32"), before=before)
    assert found == ([] if right else error("thresholds-misrounded", "t"))


@pytest.mark.parametrize(("scale", "expected"), [(1.0, ["y"]), (0.5, [])])
def test_out_dtype_is_a_claim_where_qonnx_would_copy_it(scale, expected):
    body = f'y = qonnx.MultiThreshold<out_dtype="BINARY", out_scale={scale}>(x, t)'
    assert [tensor for *_, tensor in flaws(graph(body, "float[1,2] t = {0, 1}"))] == expected


THRESHOLDS = """
    # y: UINT2
    g (float[1,1] x) => (float[1,1] y) <%s[1,3] t = {1, 2, 3}> {
        y = qonnx.MultiThreshold<out_dtype="%s">(x, t)
    }
"""


def test_out_dtype_has_to_hold_the_counts_whatever_the_annotation():
    assert flaws(THRESHOLDS % ("float", "BINARY")) == [("annotation-unsound", "error", "y")]


def test_the_constant_of_a_custom_op_keeps_its_container():
    before, after = (THRESHOLDS % (container, "UINT2") for container in ("float", "double"))
    assert flaws(after, before) == [("initializer-dtype", "warning", "t")]
    assert flaws(after, before, ["precision"]) == []
