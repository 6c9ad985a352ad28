"""Range analysis against the execution of small graphs on every input that they can be given."""

import itertools

import numpy as np
import onnx
import pytest

from leeboard.graph.annotations import declared_datatype
from leeboard.graph.bridges import freeze
from leeboard.graph.constant import Constant
from leeboard.graph.datatypes import named_datatype
from leeboard.graph.dtypes import dtype_of
from leeboard.graph.frozen import TensorType
from leeboard.invariants.examples import parse_model
from leeboard.invariants.snapshot import Snapshot
from leeboard.numerics.executor import Executor
from leeboard.ops.ranges import Operand, Reach, graph_ranges, node_ranges
from leeboard.ops.ranges.interval import exactly, of_datatype
from tests.layers import KINDS, design_of, evaluate, model_of, random_inputs, random_layer

CANDIDATES = [
    named_datatype(name) for name in ("BINARY", "BIPOLAR", "TERNARY", "INT3", "UINT3", "INT9")
]


def analysed(text):
    snapshot = Snapshot(freeze(parse_model(text)))
    assert not snapshot.main.invalid
    return snapshot.model, graph_ranges(snapshot.graph, snapshot.types).derived


def every_result(model):
    """Each tensor's values over all inputs, stacked on a new first axis."""
    ((name, declared),) = model.graph.fed_inputs
    kind = declared_datatype(model.graph, name)
    levels = np.arange(kind.min, kind.max + 1, kind.step, dtype=np.float32)
    executor = Executor(model)
    runs = [
        executor.tensors({name: np.reshape(values, declared.static_shape)})
        for values in itertools.product(levels, repeat=declared.size)
    ]
    return {tensor: np.stack([run[tensor] for run in runs]) for tensor in model.graph.producers}


def assert_sound(found, values, slack=1e-5):
    """The bounds hold; and if they are said to be reached, they are, and each proof is true."""
    assert (values >= found.low - slack).all()
    assert (values <= found.high + slack).all()
    assert not found.whole or (values == np.rint(values)).all()
    if found.reach >= Reach.SOME:
        np.testing.assert_allclose([values.min(), values.max()], [found.min, found.max], atol=slack)
    if found.reach >= Reach.EACH:
        assert np.allclose(values.min(axis=0), found.low, atol=slack)
        assert np.allclose(values.max(axis=0), found.high, atol=slack)
    for kind in CANDIDATES:
        assert not found.misfit(kind) or not kind.allows(values).all(), kind


def random_graph(seed):
    """Five nodes on [1, 2] tensors, each reading any earlier ones, so that branches are tied."""
    rng = np.random.default_rng(seed)
    names, lines, constants = ["x"], [], []

    def constant(*shape, choices=(-2, -1, -0.5, 0.5, 1, 2, 3)):
        values = ", ".join(map(str, rng.choice(choices, int(np.prod(shape)))))
        constants.append(f"float{list(shape) or ''} c{len(constants)} = {{{values}}}")
        return f"c{len(constants) - 1}"

    def pick():
        return names[-1] if rng.random() < 0.6 else rng.choice(names)

    makers = [
        lambda: (
            f"{rng.choice(['Add', 'Sub', 'Mul', 'Div', 'Max', 'Min'])}({pick()}, {constant(2)})"
        ),
        lambda: f"{rng.choice(['Add', 'Sub', 'Mul', 'Max'])}({pick()}, {pick()})",
        lambda: f"{rng.choice(['Relu', 'Neg', 'Abs', 'Floor', 'Round', 'Sign', 'Tanh'])}({pick()})",
        lambda: f"MatMul({pick()}, {constant(2, 2)})",
        lambda: f"Gemm<alpha=0.5, transB=1>({pick()}, {constant(2, 2)}, {constant(2)})",
        lambda: f"Clip({pick()}, {constant(choices=(-1, -0.5))}, {constant(choices=(1, 2.5))})",
    ]
    for index in range(5):
        lines.append(f"t{index} = {makers[rng.integers(len(makers))]()}")
        names.append(f"t{index}")
    declared = f"<{', '.join(constants)}>" if constants else ""
    kind = rng.choice(["INT2", "UINT2", "BIPOLAR", "TERNARY"])
    return "\n".join(
        [f"g (float[1,2] x) => (float[1,2] t4) {declared} {{", f"# x: {kind}", *lines, "}"]
    )


@pytest.mark.parametrize("batch", [0, 1, 2, 3])
def test_random_graphs(batch):
    reached = 0
    for seed in range(batch * 60, batch * 60 + 60):
        model, ranges = analysed(random_graph(seed))
        for name, values in every_result(model).items():
            assert_sound(ranges[name], values)
            reached += ranges[name].reach > Reach.BOUND
    assert reached > 120


W = "float[2,1,2,2] w = {1, -2, 3, 1, -1, -1, 2, 0}"
COLUMNS = "float[4,2] w = {1, -2, 3, 1, -1, -1, 2, 0}"
WINDOWS = "qonnx.Im2Col<kernel_size=[2,2], stride=[1,1], pad_amount=[1,1,0,0]>"


@pytest.mark.parametrize(
    ("shape", "constants", "body", "reached"),
    [
        ("1,1,2,2", W, "y = Conv(x, w)", True),
        ("1,1,2,2", W, "y = Conv<pads=[1,1,0,0]>(x, w)", True),
        ("1,1,1,1", W, "y = Conv<pads=[1,1,0,0]>(x, w)", False),
        ("1,1,2,2", W, "y = Conv<pads=[1,1,1,1], strides=[2,2]>(x, w)", False),
        (
            "1,2,1,2",
            "float[2,1,1,2] w = {1, -2, 3, 1}, float[2,1,1] k = {2, -1}, float[2] b = {1, 0.5}",
            "t = Mul(x, k) y = Conv<group=2>(t, w, b)",
            True,
        ),
        ("1,2,2,1", COLUMNS, f"t = {WINDOWS}(x) y = MatMul(t, w)", True),
        ("1,1,1,1", COLUMNS, f"t = {WINDOWS}(x) y = MatMul(t, w)", False),
        ("1,2", COLUMNS, "t = Concat<axis=1>(x, x) y = MatMul(t, w)", False),
        (
            "1,2,2",
            COLUMNS + ", float[2,1] k = {3, -1}",
            "t = Mul(x, k) u = Transpose<perm=[0,2,1]>(t) v = Flatten(u) y = MatMul(v, w)",
            True,
        ),
        ("1,4", "float[4] k = {1, 2, 3, 4}", "t = Mul(x, k) u, y = Split<axis=1>(t)", True),
        ("1,1,2,2", W, "y = AveragePool<kernel_shape=[2,2]>(x)", True),
        ("1,1,2,2", W, "y = MaxPool<kernel_shape=[2,2], pads=[1,1,0,0]>(x)", True),
        ("1,4", W, "y = ReduceSum(x)", True),
        ("1,2", "int64[4] p = {0,1,0,0}, float v = {2.5}", "y = Pad(x, p, v)", True),
        (
            "1,2",
            "float[2] a = {2, -1}, float[2] b = {1, 4}",
            "y = BatchNormalization(x, a, b, a, b)",
            True,
        ),
        (
            "1,2",
            "float s = {0.5}, float z = {0}, float n = {2}",
            "y = qonnx.Quant<signed=1, narrow=1>(x, s, z, n)",
            True,
        ),
        (
            "1,2",
            "float[2,2] t = {-5, 0, 1, 9}",
            'y = qonnx.MultiThreshold<out_dtype="INT2", out_bias=-1.0>(x, t)',
            True,
        ),
        ("1,1,2,2", W, "y = qonnx.QuantAvgPool2d<kernel=2, stride=1, ibits=2, obits=3>(x)", True),
    ],
)
def test_structured_graphs(shape, constants, body, reached):
    model, ranges = analysed(
        f"g (float[{shape}] x) => (y) <{constants}> {{\n# x: TERNARY\n{body} }}"
    )
    for name, values in every_result(model).items():
        assert_sound(ranges[name], values)
    assert (ranges["y"].reach > Reach.BOUND) == reached
    assert ranges["y"].is_finite


@pytest.mark.parametrize("kind", KINDS)
def test_hardware_layers_stay_within_their_ranges(kind):
    rng = np.random.default_rng(5)
    layers = [random_layer(kind, rng, f"{kind}_{n}") for n in range(12)]
    design, snapshot = design_of(layers), Snapshot(model_of(layers))
    ranges = graph_ranges(snapshot.graph, snapshot.types).derived
    tensors = evaluate(design, random_inputs(design, rng, frames=4))
    for link in design.outputs:
        found = ranges[link.tensor]
        assert found.is_finite or not link.stream.datatype.is_integer
        assert ((tensors[link.tensor] >= found.low) & (tensors[link.tensor] <= found.high)).all()
        assert not found.misfit(link.stream.datatype)


def test_one_node_alone():
    node = freeze(parse_model("g (x, w) => (y) { y = MatMul(x, w) }")).graph.nodes[0]
    weights = Constant(np.array([[1, -2], [3, 4]], np.float32))
    data = Operand(known=of_datatype(named_datatype("UINT2")))
    (found,) = node_ranges(node, [data, Operand(constant=weights)])
    assert (found.low.tolist(), found.high.tolist(), found.whole) == ([0, -6], [12, 12], True)


def test_external_weights_that_no_datatype_needs_are_not_read(tmp_path, monkeypatch):
    model = parse_model("""
        g (float[1,300] x) => (float[1,300] y) {
            # y: BINARY
            t = MatMul(x, w)
            y = qonnx.MultiThreshold<out_dtype="BINARY">(t, limit)
        }
    """)
    for name, shape in (("w", (300, 300)), ("limit", (1, 1))):
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(shape, "f"), name))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="weights")
    snapshot = Snapshot(freeze(tmp_path / "m.onnx"))
    assert snapshot.graph.constants["w"].is_external
    monkeypatch.setattr(snapshot.graph.constants["w"], "_chunks", None)
    assert str(graph_ranges(snapshot.graph, snapshot.types, ["y"]).derived["y"]) == "0..1"


def test_a_long_chain_needs_no_recursion():
    lines = "\n".join(f"t{n + 1} = Add(t{n}, one)" for n in range(1500))
    _, ranges = analysed(
        f"g (float[1] t0) => (t1500) <float one = {{1}}> {{\n# t0: BINARY\n{lines} }}"
    )
    assert str(ranges["t1500"]) == "1500..1501"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_ranges_hold_the_outputs_of_onnx_node_tests():
    """Each case's first input is known only by its least and greatest value."""
    from onnx.backend.test.case.node import collect_testcases

    bounded = 0
    for case in collect_testcases(None):
        (inputs, outputs), graph = case.data_sets[0], freeze(case.model).graph
        arrays = [*inputs, *outputs]
        plain = all(isinstance(a, np.ndarray) and a.dtype.kind in "biuf" and a.size for a in arrays)
        if len(graph.nodes) != 1 or not inputs or not plain or not np.isfinite(inputs[0]).all():
            continue
        given = {
            name: Operand(TensorType(dtype_of(array), array.shape), constant=Constant(array))
            for (name, _), array in zip(graph.inputs, inputs)
        }
        first = graph.inputs[0].name
        given[first] = Operand(given[first].type, exactly(inputs[0]).hull())
        node, types = graph.nodes[0], [TensorType(dtype_of(a), a.shape) for a in outputs]
        ranges = node_ranges(node, [given.get(name, Operand()) for name in node.inputs], types)
        for found, values in zip(ranges, outputs):
            slack = 1e-3 * (1 + np.abs(values.astype(float)))
            assert not ((values < found.low - slack) | (values > found.high + slack)).any(), (
                case.name
            )
            bounded += found.is_finite
    assert bounded > 400
