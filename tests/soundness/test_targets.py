"""Target files, and where they place the nodes of a graph."""

import pytest

from leeboard.graph.bridges import freeze
from leeboard.invariants.examples import parse_model
from leeboard.invariants.snapshot import Snapshot
from leeboard.invariants.targets import check_target, load_target
from leeboard.support.errors import LeeboardError


def report(text, target):
    return check_target(Snapshot(freeze(parse_model(text))), load_target(target))


def places(text, target):
    return [(row.op, row.place) for row in report(text, target).placements]


def errors(text, target):
    return [each.why for each in report(text, target).findings if each.severity == "error"]


@pytest.fixture
def written(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "mine.toml").write_bytes(text.encode(encoding))
        return tmp_path / "mine.toml"

    return write


SOFTMAX = """g (int8[1,%d] x) => (float[1,%d] y) <float s = {0.1}> {
    t = DequantizeLinear(x, s)
    y = Softmax(t)
}"""


def test_the_npu_refuses_a_quantised_softmax_over_two_classes():
    assert errors(SOFTMAX % (2, 2), "example-npu") == [
        "a quantised softmax needs at least 3 classes"
    ]
    assert errors(SOFTMAX % (3, 3), "example-npu") == []
    assert errors("g (float[1,2] x) => (float[1,2] y) { y = Softmax(x) }", "example-npu") == []


def test_the_npu_refuses_a_layout_change_on_a_dynamic_shape():
    text = "g (float[1,3,%s,8] x) => (y) { y = Transpose<perm=[0,2,3,1]>(x) }"
    assert errors(text % "height", "example-npu") == ["a change of layout needs a static shape"]
    assert errors(text % 8, "example-npu") == []


def network(middle, tail="y = Identity(b)", batch=1):
    quant = "qonnx.Quant<signed=1, narrow=0>"
    return f"""g (float[{batch},2] x) => (y)
        <float s = {{0.5}}, float z = {{0}}, float n = {{4}}, float[2,2] w = {{0.1, 2, 3, 4}}> {{
        e = Cos(x)
        q = {quant}(e, s, z, n)
        v = {quant}(w, s, z, n)
        a = MatMul(q, v)
        m = {middle}(a)
        r = {quant}(m, s, z, n)
        b = MatMul(r, v)
        {tail}
    }}"""


def test_dataflow_leaves_both_ends_to_the_host():
    text = network("Sigmoid", "t = Softmax(b) y = Flatten(t)", batch="N")
    inside = [(op, "accelerator") for op in ("Quant", "MatMul", "Sigmoid", "Quant", "MatMul")]
    expected = [("Cos", "host"), *inside, ("Softmax", "host"), ("Flatten", "host")]
    assert places(text, "dataflow") == expected
    assert errors(text, "dataflow") == []


def test_dataflow_refuses_a_host_node_between_layers():
    (why,) = errors(network("Hardmax"), "dataflow")
    assert why.startswith("Hardmax is not among its ops, and it lies between")


def test_dataflow_needs_a_quantiser_after_a_curve():
    assert places(network("Relu", "y = Tanh(b)"), "dataflow")[-1] == ("Tanh", "host")


def test_dataflow_refuses_a_float_network():
    text = "g (float[1,1] x) => (y) <float[1,1] w = {0.3}> { y = MatMul(x, w) }"
    assert errors(text, "dataflow") == ["every node stays on the host"]


def test_dataflow_takes_every_real_model(corpus):
    target = load_target("dataflow")
    for path in sorted(corpus.glob("models/*.onnx")):
        result = check_target(Snapshot(freeze(path)), target)
        assert [each for each in result.findings if each.severity != "note"] == [], path.name
        assert sum(row.place == "accelerator" for row in result.placements) > 10


def test_onnxruntime_is_asked_for_its_kernels():
    gemm = "g ({0}[2,2] x) => (y) {{ y = Gemm(x, x) }}"
    assert errors(gemm.format("float"), "onnxruntime") == []
    assert errors(gemm.format("int32"), "onnxruntime") == [
        "onnxruntime has no kernel for Gemm on int32"
    ]
    assert errors(network("Relu"), "onnxruntime") == ["onnxruntime does not know the op Quant"]
    too_new = '<ir_version: 8, opset_import: ["": 900]>\n' + gemm.format("float")
    assert places(too_new, "onnxruntime") == [("Gemm", "refused")]


HEAD = 'format_version = 1\nops = ["Relu", "LeakyRelu"]\n'
RELU = "g (float[1,6,8] x) => (y) {\n# x: INT8\n y = LeakyRelu(x) }"


@pytest.mark.parametrize(
    ("kept", "broken"),
    [
        ('dtypes = "float"', 'dtypes = ["int8"]'),
        ("max_rank = 3", "max_rank = 2"),
        ("min_rank = 3", "min_rank = 4"),
        ("max_dim = 8", "max_dim = 7"),
        ("axis = 1\nmin_dim = 6", "min_dim = 2"),
        ("multiple_of = 4", "axis = -2\nmultiple_of = 4"),
        ("max_bits = 8", "max_bits = 4"),
        ("attributes = { beta = 1 }", "attributes = { alpha = 0.5 }"),
        ('ops = "Relu"\nmax_rank = 1', 'when = "quantized"\nmax_rank = 1'),
    ],
)
def test_each_kind_of_limit(written, kept, broken):
    assert places(RELU, written(f"{HEAD}[[limit]]\n{kept}")) == [("LeakyRelu", "accelerator")]
    assert places(RELU, written(f"{HEAD}[[limit]]\n{broken}")) == [("LeakyRelu", "host")]


def test_versions(written):
    tools = '[tools]\nonnx = "<1"\nnumpy = ">=1"\nno-such-compiler = ">=2"'
    assert errors(RELU, written(f"{HEAD}max_opset = 13\nmax_ir_version = 7\n{tools}")) == [
        "it reads opsets 1 to 13",
        "it reads IR versions up to 7",
        "it needs onnx<1",
        "it needs no-such-compiler>=2",
    ]


def test_a_limit_that_cannot_be_tested_says_so(written):
    result = report(RELU.replace("8]", "n]", 1), written(f"{HEAD}[[limit]]\nmultiple_of = 4"))
    assert [each.rule for each in result.findings] == ["not-checked"]
    assert "not checked" in result.table()


def test_a_file_saved_on_windows(written):
    text = f"{HEAD}[[limit]]\nmax_rank = 2\n"
    plain = load_target(written(text))
    assert load_target(written(text.replace("\n", "\r\n"), "utf-16")) == plain


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('ops = ["Relu"]', "no format_version"),
        ("format_version = 2", "upgrade Leeboard"),
        ("format_version = 1", "exactly one of 'ops' and 'kernels'"),
        (HEAD + "hots = 'ends'", "mine.toml:3: 'hots' is not a key.*\n.*did you mean 'host'"),
        (HEAD.replace("Relu", "ReLu", 1), "did you mean 'Relu'"),
        (HEAD + "[[limit]]\nmax_rank = 1\n[[limit]]\nmax_rank = 'x'", "mine.toml:6: max_rank"),
        (HEAD + "[[limit]]\nmax_rnak = 1", "did you mean 'max_rank'"),
        (HEAD + "[[limit]]\nmax_rank = 1\nhost = 'ends'", "move it above"),
        (HEAD + "[[limit]]\ndtypes = ['flaot32']", "did you mean 'float32'"),
        (HEAD + "[[limit]]\nmin_dim = 9\nmax_dim = 2", "is above max_dim"),
        (HEAD + "[[limit]]\nops = 'Relu'", "limits nothing"),
        (HEAD + "[tools]\nonnx = 'new'", "not a range of versions"),
    ],
)
def test_mistakes_are_refused_with_a_remedy(written, text, message):
    with pytest.raises(LeeboardError, match=message):
        load_target(written(text))


def test_a_misspelt_name():
    with pytest.raises(LeeboardError, match="did you mean 'dataflow'"):
        load_target("datafow")
