import numpy as np
import onnx
import pytest

from leeboard.numerics.executor import Executor
from leeboard.passes import PassManager, tidy
from leeboard.passes.tidy.qcdq_to_quant import QcdqToQuant
from leeboard.passes.tidy.remove_identities import RemoveIdentities
from tests.build.support import built, host_products, run
from tests.passes.graphs import after, in_onnxruntime, ops, parse


def test_shape_arithmetic_folds_to_one_reshape():
    model = parse("""g (float[2,3,4] x) => (float[?,?] y)
        <int64[1] zero = {0}, int64[1] rest = {-1}> {
        s = Shape(x)  n = Gather(s, zero)  to = Concat<axis=0>(n, rest)  y = Reshape(x, to) }""")
    manager = after(model, *tidy.PIPELINE)
    assert ops(manager) == ["Reshape"]
    assert manager.model.graph.outputs[0].type.shape == (2, 12)


@pytest.mark.parametrize(
    ("body", "kept"),
    [
        ("s = Shape(x)  y = Expand(one, s)", ["Shape", "Expand"]),
        ("r = RandomUniformLike(one)  y = Add(x, r)", ["RandomUniformLike", "Add"]),
        ("w = q.Quant<signed=1, narrow=0>(one, one, one, four)  y = Add(x, w)", ["Quant", "Add"]),
    ],
    ids=["dynamic shape", "random", "quantiser"],
)
def test_what_must_not_fold(body, kept):
    text = f"g (float[N] x) => (float[N] y) <float[1] one = {{1}}, float four = {{4}}> {{ {body} }}"
    assert ops(after(parse(text), *tidy.PIPELINE)) == kept


def test_a_sparse_initializer_is_kept():
    model = parse("g (float[2,2] x) => (float[2,2] y) { y = Add(x, w) }")
    values = onnx.numpy_helper.from_array(np.float32([5]), "w")
    indices = onnx.numpy_helper.from_array(np.int64([2]))
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, indices, [2, 2]))
    assert after(model, *tidy.PIPELINE).model.graph.constants["w"].array.tolist() == [
        [0, 0],
        [5, 0],
    ]


def test_a_huge_constant_is_not_made():
    model = parse("""g (float[1] x) => (float[?,?] y) <int64[2] s = {100000, 100000}> {
        c = ConstantOfShape(s)  y = Add(x, c) }""")
    manager = PassManager(model)
    manager.run(*tidy.PIPELINE)
    assert ops(manager) == ["ConstantOfShape", "Add"]


@pytest.mark.parametrize(
    ("shape", "body", "kept"),
    [
        ("1,2", "r = Relu(x)  t = Mul(one, r)  y = Identity(t)", ["Relu"]),
        ("1,2", "y = Identity(x)", ["Identity"]),
        ("3,2", "t = Add(x, zeros)  y = Relu(t)", ["Add", "Relu"]),
        ("1,2", "t = Div(one, x)  y = Relu(t)", ["Div", "Relu"]),
    ],
    ids=["removed", "between input and output", "broadcasts", "wrong side"],
)
def test_identities(shape, body, kept):
    model = parse(f"""g (float[1,2] x) => (float[{shape}] y)
        <float one = {{1}}, float[3,1] zeros = {{0,0,0}}> {{ {body} }}""")
    manager = after(model, tidy.InferShapes(), RemoveIdentities())
    assert (ops(manager), manager.model.graph.outputs[0].name) == (kept, "y")


@pytest.mark.parametrize(
    ("kind", "zero_point", "low", "high"),
    [
        ("int8", 0, -7, 7),
        ("int8", 0, -8, 7),
        ("uint8", 0, 0, 3),
        ("uint8", 5, 0, 15),
        ("int8", -1, -3, 2),
    ],
)
def test_qcdq_matches_onnxruntime_on_ties(kind, zero_point, low, high):
    model = parse(f"""g (float[1,81] x) => (float[1,81] y)
        <float s = {{0.5}}, {kind} z = {{{zero_point}}},
         {kind} lo = {{{low}}}, {kind} hi = {{{high}}}> {{
        a = QuantizeLinear(x, s, z)  c = Clip(a, lo, hi)  y = DequantizeLinear(c, s, z) }}""")
    manager = after(model, *tidy.PIPELINE, QcdqToQuant())
    feed = {"x": np.arange(-40, 41, dtype=np.float32).reshape(1, 81) / 4}
    assert ops(manager)[-1] == "Quant"
    np.testing.assert_array_equal(
        Executor(manager.model).run(feed)["y"], in_onnxruntime(model, feed)[0]
    )


def test_a_qcdq_network_builds_and_matches_onnxruntime(tmp_path):
    model = parse("""g (float[1,3] x) => (float[1,2] y)
        <float s = {0.25}, int8 z = {0}, int8 lo = {-3}, int8 hi = {3}, uint8 u = {0},
         float[2] ws = {0.5, 0.125}, int8[2] wz = {0, 0},
         float[2,3] w = {1, -0.7, 0.2, 0.3, -9, 0.1},
         int32[2] b = {3, -5}, float[2] bs = {0.125, 0.03125}, int8[2,2] v = {1, -2, 3, 4}> {
        xq = QuantizeLinear(x, s, z)  xd = DequantizeLinear(xq, s, z)
        wq = QuantizeLinear<axis=0>(w, ws, wz)  wc = Clip(wq, lo, hi)
        wd = DequantizeLinear<axis=0>(wc, ws, wz)  bd = DequantizeLinear<axis=0>(b, bs)
        h = Gemm<transB=1>(xd, wd, bd)  hq = QuantizeLinear(h, s, u)
        hd = DequantizeLinear(hq, s, u)
        vd = DequantizeLinear(v, s, z)  y = MatMul(hd, vd) }""")
    samples = np.random.default_rng(0).integers(-40, 40, (20, 1, 3)).astype(np.float32) / 8
    built(model, tmp_path, samples={"x": samples})
    assert host_products(tmp_path) == []
    expected = np.concatenate([in_onnxruntime(model, {"x": row})[0] for row in samples])
    np.testing.assert_array_equal(run(tmp_path)[0][0], expected)


@pytest.mark.parametrize("domain", ["onnx.brevitas", "finn.custom_op.general", "finn"])
def test_every_exporters_domain(domain):
    model = parse("""g (float[1,2] x) => (float[1,2] y)
        <float one = {1}, float zero = {0}, float b = {3}> {
        y = q.IntQuant<signed=1, narrow=0>(x, one, zero, b) }""")
    model.graph.node[0].domain = domain
    del model.opset_import[1:]
    result = after(model, *tidy.PIPELINE).to_proto()
    assert result.graph.node[0].domain == "qonnx.custom_op.general"
    onnx.checker.check_model(result)
