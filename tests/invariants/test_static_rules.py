"""The type, annotation and structure rules, beyond the examples on their pages."""

import re

import pytest

from leeboard import check
from leeboard.invariants.examples import parse_model
from tests.invariants.checking import faults, findings


def branches(then, otherwise="b = Neg(r)", declared="float[4]"):
    return f"""g (float[4] x, bool c) => (float[4] y) {{
        r = Relu(x)
        y = If(c) <then_branch = t () => ({declared} a) {{ {then} }},
                   else_branch = e () => ({declared} b) {{ {otherwise} }}>
    }}"""


def loop(body, carried="float[4]"):
    return f"""g (float[4] x, int64 n, bool go) => (float[4] y) {{
        y = Loop(n, go, x) <body = b (int64 i, bool c, {carried} v) => (bool d, float[4] w) {{
            d = Identity(c) {body} }}>
    }}"""


def calling(body, argument="float"):
    return f"""<ir_version: 8, opset_import: ["": 17, "local": 1]>
        g ({argument}[4] x) => ({argument}[4] y) {{ y = local.F<axis=0>(x) }}
        <domain: "local", opset_import: ["": 17, "local": 1]>
        F<axis>(p) => (q) {{ {body} }}"""


SCAN = """g (float[3] s, float[5,3] x) => (float[3] y) {{
    y = Scan(s, x) <num_scan_inputs = 1, body = b (float[3] a, float[3] v) => (float[3] w) {{ {} }}>
}}"""
SOFTMAX = "q = Softmax<axis: int = @axis>(p)"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (branches("a = Add(r, x)"), []),
        (branches("a = Add(r, gone)"), [("dangling-tensor", "gone")]),
        (branches("r = Neg(x) a = Abs(r)"), [("duplicate-tensor", "r")]),
        (branches("t = Neg(x) a = Abs(t)", "t = Abs(x) b = Neg(t)"), []),
        (branches("a = Abs(t) t = Neg(x)"), [("unsorted-nodes", "t")]),
        (branches("a = Abs(r)", declared="int64[4]"), [("dtype-drift", "a"), ("dtype-drift", "b")]),
        (branches("a = Abs(y)"), [("graph-cycle", "y")]),
        (loop("w = Add(v, x)"), []),
        (loop("w = Add(v, i)"), [("invalid-node", "w")]),
        (loop("w = Neg(x)", carried="int64[4]"), [("dtype-drift", "v")]),
        (SCAN.format("w = Add(a, v)"), []),
        (SCAN.format("w = Concat<axis=0>(a, v)"), [("shape-drift", "w")]),
        (calling(SOFTMAX), []),
        (calling(SOFTMAX, "int64"), [("invalid-node", "q")]),
        (calling("q = Add(p, x)"), [("dangling-tensor", "x")]),
        (calling("q = Cast<to=7>(p)"), [("dtype-drift", "y")]),
        (calling("q = local.F<axis=0>(p)"), [("invalid-node", "q")]),
    ],
)
def test_inside_subgraphs_and_functions(text, expected):
    assert faults(text) == expected


def test_an_old_flaw_in_a_subgraph_stays_old():
    assert faults(branches("a = Abs(t) t = Neg(x)"), branches("a = Abs(u) u = Neg(x)")) == []


def test_precision_lost_inside_a_branch():
    before = branches("t = Exp(r) a = Neg(t)")
    after = branches("h = Cast<to=10>(r) u = Exp(h) t = Cast<to=1>(u) a = Neg(t)")
    assert faults(before, after) == [("dtype-drift", "u")]
    assert faults(before, after, allow=["precision"]) == []


@pytest.mark.parametrize(
    ("signature", "body", "problem"),
    [
        ("float[1,3,4,4] x, float[2,4,1,1] w", "y = Conv(x, w)", "channels"),
        ("float[2,3] x, float[3,4] w", "y = Gemm<transB=1>(x, w)", "(?i)columns|dimension"),
        ("float[4] x", "y = Frobnicate(x)", "no such op"),
        ("float[4] x", "y = Gelu(x)", "opset 17 has no such op"),
        ("float[4] x", "y = Cast(x)", "'to'"),
        ("float[4] x", "y = qonnx.Quant(x)", "needs 4 inputs"),
    ],
)
def test_invalid_nodes(signature, body, problem):
    (finding,) = findings(f"g ({signature}) => (float[] y) {{ {body} }}")
    assert finding.rule == "invalid-node" and re.search(problem, finding.message)


def test_a_node_of_a_later_opset_in_a_qonnx_graph_is_valid_by_luck():
    text = """<ir_version: 8, opset_import: ["": 9, "qonnx.custom_op.general": 1]>
        g (float[1,4] x, float s) => (int64[1,1] y) <int64[1] k = {{1}}> {{
            t = {}
            v, y = TopK(t, k)
        }}"""
    (lucky,) = findings(text.format("qonnx.BipolarQuant(x, s)"))
    assert (lucky.rule, lucky.severity) == ("opset-import", "warning")
    assert faults(text.format("Relu(x)")) == [("invalid-node", "v")]


def test_an_opset_from_the_future_is_not_a_fault():
    text = '<ir_version: 8, opset_import: ["": 90]> g (float[4] x) => (float[4] y) { y = New(x) }'
    assert {finding.rule for finding in findings(text)} == {"not-checked"}


DYNAMIC = "g (float[{}] x) => (float[{}] y) <float[{}] t> {{ t = Relu(x) y = Neg(t) }}"


@pytest.mark.parametrize(
    ("dims", "allow", "expected"),
    [
        ("N N 0", [], [("error", "t")]),
        ("N N 1", [], [("warning", "t")]),
        ("1 1 1", [], [("error", "x")]),
        ("1 1 1", ["interface"], []),
        ("0 0 0", ["interface"], [("error", "x")]),
    ],
)
def test_frozen_dims(dims, allow, expected):
    found = findings(DYNAMIC.format(*"NNN"), DYNAMIC.format(*dims.split()), allow=allow)
    assert [(f.severity, f.tensor) for f in found if f.rule == "dynamic-dim-frozen"] == expected
    assert len(found) == len(expected)


def test_an_output_of_another_type_or_shape():
    before = "g (float[4] x) => (float[4] y) { y = Relu(x) }"
    cast = "g (float[4] x) => (int64[4] y) { t = Relu(x) y = Cast<to=7>(t) }"
    flat = "g (float[4] x) => (float[4,1] y) { t = Relu(x) y = Flatten(t) }"
    assert faults(before, cast) == [("dtype-drift", "y")]
    assert faults(before, flat) == [("shape-drift", "y")]
    assert faults(before, cast, allow="interface") == faults(before, flat, allow="interface") == []


def typed(x, t):
    lines = "".join(f"# {name}: {each}\n" for name, each in (("x", x), ("t", t)) if each)
    return lines + "g (float[4] x) => (float[4] y) { t = Relu(x) y = Exp(t) }"


@pytest.mark.parametrize(
    ("after", "allow", "expected"),
    [
        (("INT4", "UINT3"), "", []),
        (("INT4", "INT8"), "", [("datatype-drift", "t")]),
        (("INT4", "INT8"), "datatypes", []),
        (("INT4", None), "", [("annotation-lost", "t")]),
        (("INT3", "UINT4"), "datatypes", [("datatype-drift", "x")]),
        (("INT3", "UINT4"), "interface", []),
    ],
)
def test_datatypes(after, allow, expected):
    assert faults(typed("INT4", "UINT4"), typed(*after), allow=allow) == expected


def test_a_float_datatype_says_nothing_that_could_be_lost():
    assert faults(typed("FLOAT32", "FLOAT32"), typed(None, None)) == []


def test_a_new_identity_loses_nothing():
    before = "# x: INT4\ng (float[2] x) => (float[2] y) <float c = {1}> { y = Mul(x, c) }"
    after = "# x: INT4\ng (float[2] x) => (float[2] y) { t = Identity(x) y = Identity(t) }"
    assert faults(before, after) == []


def test_rearranged_weights_keep_their_datatype():
    text = "g (float[1,2] x) => (float[1,2] y) <float[2,2] w = {{{}}}> {{ y = {}(x, w) }}"
    before = "# w: INT4\n" + text.format("1, 2, 3, 4", "Gemm<transB=1>")
    assert faults(before, text.format("1, 3, 2, 4", "MatMul")) == [("annotation-lost", "w")]


@pytest.mark.parametrize(("key", "lost"), [("tensor_sparsity", True), ("leeboard_origin", False)])
def test_other_annotations(key, lost):
    before, after = parse_model(typed(None, None)), parse_model(typed(None, None))
    entry = before.graph.quantization_annotation.add(tensor_name="t")
    entry.quant_parameter_tensor_names.add(key=key, value="{'dw': {'kernel_shape': [3, 3]}}")
    assert [finding.rule for finding in check(before, after)] == ["annotation-lost"] * lost


@pytest.mark.parametrize(
    ("layouts", "node", "expected"),
    [
        (("NC", "NCHW"), "Relu", ["x"]),
        (("NCHW", "NHWC"), "Relu", ["y"]),
        (("NCHW", "NHWC"), "Transpose<perm=[0,2,3,1]>", []),
        (("NCHW", "NCHW"), "Transpose<perm=[0,2,3,1]>", ["y"]),
        (("NCHW", "NHWC"), "qonnx.Im2Col<kernel_size=[1,1], stride=[1,1]>", ["x"]),
    ],
)
def test_layouts(layouts, node, expected):
    text = "# x: {}\n# y: {}\n".format(*layouts)
    text += f"g (float[1,4,4,4] x) => (float[1,4,4,4] y) {{ y = {node}(x) }}"
    assert faults(text) == [("layout-mismatch", name) for name in expected]


def test_a_false_layout_before_a_transpose_is_not_held_against_the_pass_that_moves_it():
    text = "# x: NCHW\ng (float[1,2,2,2] x) => (float[1,2,2,2] y) {{ t = {}(x) y = {}(t) }}"
    transpose, window = "Transpose<perm=[0,3,1,2]>", "<kernel_shape=[1,1], strides=[1,1]>"
    before = text.format(transpose, f"MaxPool{window}")
    assert faults(before) == [("layout-mismatch", "x")]
    assert faults(before, text.format(f"qonnx.MaxPoolNHWC{window}", transpose)) == []


def test_a_reader_of_the_wrong_layout_shows_with_no_annotation():
    text = "g (float[1,2,2,2] x) => (float[1,2,2,2] y) {{ {} y = qonnx.MaxPoolNHWC{}(t) }}"
    window = "<kernel_shape=[1,1], strides=[1,1]>"
    before = text.format(f"t = MaxPool{window}(x)", window)
    assert faults(before) == [("layout-mismatch", "t")]
    pool = f"a = Transpose<perm=[0,2,3,1]>(x) b = qonnx.MaxPoolNHWC{window}(a)"
    after = "# b: NHWC\n" + text.format(f"{pool} t = Transpose<perm=[0,3,1,2]>(b)", window)
    assert faults(after) == [("layout-mismatch", "b")]
    assert faults(before, after) == []


def test_a_new_batch_size_is_the_interface_s_business():
    assert faults(DYNAMIC.format(1, 1, 1), DYNAMIC.format(8, 8, 8), allow="interface") == []


def test_declarations_behind_an_unknown_op_are_compared_with_the_old_ones():
    text = """<ir_version: 8, opset_import: ["": 17, "v": 1]>
        g (float[4] x) => (float[4] y) <{} t> {{ t = v.Pack(x) y = v.Unpack(t) }}"""
    before = text.format("int64[2,2]")
    assert faults(before, text.format("float[2,2]")) == [("dtype-drift", "t")]
    assert faults(before, text.format("int64[4]")) == [("shape-drift", "t")]


def test_a_copied_node_name_is_reported_once_and_stops_no_qonnx_flow():
    text = "g (float[4] x) => (float[4] y, float[4] z) <float s = {1}> { t = %s %s }"
    named, copied = "[a] y = Neg(t) [b] z = Abs(t)", "[a] y = Neg(t) [a] z = Abs(t)"
    for source, severity in (("Relu(x)", "error"), ("qonnx.BipolarQuant(x, s)", "warning")):
        (finding,) = findings(text % (source, named), text % (source, copied))
        assert (finding.rule, finding.severity) == ("duplicate-node-name", severity)
    assert (
        faults(text % ("Relu(x)", copied), text % ("Relu(x)", "[a] z = Abs(t) [a] y = Neg(t)"))
        == []
    )
