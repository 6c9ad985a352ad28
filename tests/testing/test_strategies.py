import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import Phase, find, given, settings

from leeboard import LeeboardError, check
from leeboard.diagnostics.finding import at_least
from leeboard.graph.bridges import freeze
from leeboard.graph.dtypes import numpy_dtype
from leeboard.graph.to_proto import model_proto
from leeboard.search import Verdict
from leeboard.search.generate.space import Space
from leeboard.search.steer.hints import Hints
from leeboard.search.steer.marks import ops_of, structure_of
from leeboard.search.steer.steering import Sampler
from leeboard.testing import strategies


def run_in_onnxruntime(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    feed = {
        name: np.ones(
            [d if isinstance(d, int) else 3 for d in found.shape], numpy_dtype(found.dtype)
        )
        for name, found in freeze(model).graph.fed_inputs
    }
    return session.run(None, feed)


@settings(max_examples=120)
@given(strategies.onnx_models())
def test_onnx_and_onnxruntime_accept_plain_models(model):
    onnx.checker.check_model(model, full_check=True)
    for array, (_, declared) in zip(run_in_onnxruntime(model), freeze(model).graph.outputs):
        assert array.dtype == numpy_dtype(declared.dtype)
        assert array.ndim == len(declared.shape)
        assert all(a == b or not isinstance(b, int) for a, b in zip(array.shape, declared.shape))


@settings(max_examples=40)
@given(strategies.qonnx_models() | strategies.hardware_models(without=["unmatched-widths"]))
def test_custom_models_have_no_flaw(model):
    onnx.checker.check_model(model)
    assert at_least(check(model, execute=True), "warning") == []


def test_graphs_reach_what_breaks_passes():
    sampler = Sampler(Space(), Hints({}, frozenset(), ()), seed=0)
    models = []
    for _ in range(200):
        drawn = sampler.draw()
        sampler.learn(drawn, Verdict("idle"))
        models.append(drawn.built.model)
    graphs = [model.graph for model in models]
    declared = [found for graph in graphs for found in graph.declared.values()]
    constants = [constant.array for graph in graphs for constant in graph.constants.values()]
    assert {f.dtype for f in declared} >= {"int64", "uint8", "bool", "float16", "float64"}
    assert {dim for found in declared for dim in found.shape} >= {1, 2, 3, 5, 7, "N"}
    assert len(frozenset().union(*map(structure_of, models))) == 12
    assert frozenset().union(*map(ops_of, models)) >= {"Conv", "Quant", "MVAU", "If"}
    keys = {key for graph in graphs for entries in graph.annotations.values() for key in entries}
    assert keys >= {"finn_datatype", "tensor_layout"}
    for test in (np.less, np.equal):
        assert any(test(array, 0).all() for array in constants)
    assert any(len(graph.outputs) > 2 for graph in graphs)
    for model in models:
        onnx.checker.check_model(model_proto(model))


def test_a_depthwise_matrix_is_annotated_as_sparse():
    def is_sparse(model):
        return any("tensor_sparsity" in each for each in freeze(model).graph.annotations.values())

    windows = strategies.qonnx_models(ops=["Im2Col", "MatMul"], max_nodes=2)
    model = find(windows, is_sparse, settings=settings(phases=[Phase.generate], max_examples=500))
    assert [node.op_type for node in model.graph.node] == ["Im2Col", "MatMul"]


@pytest.mark.slow
def test_hypothesis_shrinks_to_one_node():
    model = find(
        strategies.onnx_models(ops=["Relu", "Conv", "Add"]),
        lambda model: any(node.op_type == "Conv" for node in model.graph.node),
    )
    assert [node.op_type for node in model.graph.node] == ["Conv"]


@settings(max_examples=30)
@given(
    strategies.onnx_models(
        ops=["Add", "Neg"], dtypes=["int64"], ranks=[3], without=["dynamic-dims"], max_nodes=2
    )
)
def test_narrowing(model):
    graph = freeze(model).graph
    assert {node.op_type for node in graph.nodes} <= {"Add", "Neg"}
    assert len(graph.nodes) <= 2
    assert all(found.dtype == "int64" and found.size for _, found in graph.fed_inputs)


@strategies.op("Scale")
def scale(g):
    x = g.operand()
    g.node("Scale", [x], {"by": g.choose([2.0, -1.0])}, domain="example", outputs=[x.type])


@settings(max_examples=10)
@given(strategies.onnx_models(ops=[], extra=[scale]))
def test_an_op_of_the_users_own(model):
    assert {(node.domain, node.op_type) for node in model.graph.node} == {("example", "Scale")}
    onnx.checker.check_model(model)


@settings(max_examples=5)
@given(strategies.onnx_models(ops=["Softsign"]))
def test_a_standard_op_without_a_maker_is_made_from_its_schema(model):
    assert {node.op_type for node in model.graph.node} == {"Softsign"}
    assert run_in_onnxruntime(model)


@pytest.mark.parametrize(
    ("narrowing", "message"),
    [
        ({"ops": ["Matmul"]}, "did you mean 'MatMul'"),
        ({"dtypes": ["int46"]}, "did you mean 'int64'"),
        ({"without": ["subgraph"]}, "did you mean 'subgraphs'"),
        ({"dtype": ["int64"]}, "did you mean 'dtypes'"),
        ({"ops": ["Conv"], "dtypes": ["bool"]}, "no graph can be made"),
    ],
)
def test_bad_narrowing_is_refused(narrowing, message):
    with pytest.raises(LeeboardError, match=message):
        strategies.onnx_models(**narrowing)


def test_a_pool_s_window_fits_its_padded_image():
    pools = strategies.onnx_models(ops=["AveragePool", "MaxPool"], max_nodes=1)
    for model in strategies.draw_models(pools, 150, seed=0):
        graph = freeze(model).graph
        (node,) = graph.nodes
        sizes = (graph.declared.get(node.inputs[0]) or graph.constants[node.inputs[0]]).shape[2:]
        pads = node.attrs.get("pads", (0, 0) * len(sizes))
        for axis, kernel in enumerate(node.attrs["kernel_shape"]):
            assert kernel <= sizes[axis] + sum(pads[axis :: len(sizes)])
