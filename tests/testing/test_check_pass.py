import importlib
import itertools
import pickle
import runpy
import threading
import time
from pathlib import Path

import onnx
import pytest
from qonnx.transformation.base import Transformation

from benchmarks import mutations, plain_passes
from leeboard import DriftError, LeeboardError
from leeboard.isolation.failures import error_finding
from leeboard.isolation.time_limits import OverdueError, time_limit
from leeboard.ops.catalogue import has
from leeboard.ops.traits import Trait
from leeboard.search import Budget, Judge, explore
from leeboard.search.generate.space import Space
from leeboard.search.judge.running import run_pass
from leeboard.search.saving import model_from_text
from leeboard.search.steer.hints import read_hints
from leeboard.search.steer.steering import Sampler
from leeboard.testing import PassFailedError, check_pass, strategies

RELU = "g (float[2] x) => (float[2] y) { y = Relu(x) }"
BRANCHES = """
g (float[2] x, bool c) => (float[2] y) <float[2] w = {1, 2}> {
  y = If <then_branch = a () => (float[2] p) { p = Add(x, w) },
          else_branch = b () => (float[2] q) { q = Sub(x, w) }> (c)
}"""


@pytest.fixture
def failure(tmp_path):
    def run(*args, **options):
        with pytest.raises(PassFailedError) as caught:
            check_pass(*args, save_to=tmp_path, **{"seconds": 120, **options})
        return caught.value

    return run


def rules(error):
    return [finding.rule for finding in error.findings]


def first_graphs(function, count=20):
    sampler = Sampler(Space(), read_hints(Judge(function).subject), seed=0)
    return [sampler.draw().built.model.graph for _ in range(count)]


def float_buffers(model):
    for node in [node for node in model.graph.node if node.op_type == "Neg"]:
        inner = f"{node.output[0]}_inner"
        buffer = onnx.helper.make_node("Identity", [inner], [node.output[0]], name=inner)
        dims = plain_passes.info(model.graph, node.output[0])[1]
        node.output[0] = inner
        model.graph.node.insert(list(model.graph.node).index(node) + 1, buffer)
        declared = onnx.helper.make_tensor_value_info(inner, onnx.TensorProto.FLOAT, dims)
        model.graph.value_info.append(declared)
    return model


def rename_nodes(model):
    for node in model.graph.node:
        node.name += "_"
    return model


class RenameNodes(Transformation):
    def apply(self, model):
        rename_nodes(model.model)
        return model, False


def test_a_fault_is_shrunk_located_shown_and_saved(failure):
    error = failure(float_buffers)
    fault = error.faults[0]
    assert isinstance(error, DriftError)
    assert fault.finding.rule == "dtype-drift"
    assert [node.op_type for node in fault.before.graph.nodes] == ["Neg"]
    file, line = fault.finding.source.rsplit(":", 1)
    assert "TensorProto.FLOAT" in Path(file).read_text().splitlines()[int(line) - 1]
    assert f"y = Neg ({fault.before.graph.inputs[0].name})" in str(error)
    assert str(pickle.loads(pickle.dumps(error))) == str(error)
    saved = {path.name for path in Path(fault.finding.reproducer).iterdir()}
    assert saved >= {"before.onnx", "after.onnx", "graph.txt", "regression.py"}


def test_the_regression_test_fails_until_the_pass_is_mended(failure, tmp_path, monkeypatch):
    folder = Path(failure(float_buffers).findings[0].reproducer)
    test = runpy.run_path(str(folder / "regression.py"))["test_float_buffers_dtype_drift"]
    monkeypatch.setattr("leeboard.testing.session.SESSION.folder", tmp_path)
    with pytest.raises(PassFailedError, match="dtype-drift"):
        test()
    monkeypatch.setitem(globals(), "float_buffers", lambda model: model)
    test()


def test_a_correct_pass_is_quiet_and_says_how_often_it_fired(tmp_path):
    report = check_pass(plain_passes.sub_to_add, examples=30, seconds=120, save_to=tmp_path)
    assert report.fired > report.graphs / 4
    assert f"fired on {report.fired} of {report.graphs} graphs" in str(report)


def test_each_slip_of_the_benchmark_still_applies_to_its_pass():
    for name, entries in mutations.SLIPS.items():
        if not hasattr(plain_passes, name):
            for entry in entries:
                assert mutations.mutated(mutations.Slip(name, *entry)) != mutations.correct(name)


def test_a_seed_replays():
    judge = Judge(plain_passes.merge_reshapes)
    first, again, other = (explore(judge, Budget(12, 120), seed=n).fired_on for n in (3, 3, 4))
    assert first == again != other


def test_the_search_follows_op_names_through_helpers():
    wanted = {"GlobalMaxPool"}

    def is_wanted(node):
        return node.op_type in wanted

    def visit(model):
        return [node for node in model.graph.node if is_wanted(node)] and model

    graphs = first_graphs(visit)
    assert sum(any(map(is_wanted, graph.nodes)) for graph in graphs) >= 10


def test_the_search_follows_a_trait_to_its_ops_and_no_further():
    def visit(model):
        return [node for node in model.graph.node if has(node, Trait.RANKS)] and model

    hints = Judge(visit).hints
    assert (hints.interest("ArgMax"), hints.interest("Conv")) == (1, 0)


def test_an_idiom_of_the_named_ops_is_among_the_first_graphs():
    def visit(model):
        return [n for n in model.graph.node if n.op_type in ("Sigmoid", "Mul")] and model

    graphs = first_graphs(visit)
    pairs = [graph.nodes for graph in graphs if len(graph.nodes) == 2]
    assert any(set(last.inputs) == {*first.inputs, *first.outputs} for first, last in pairs)


def test_two_faults_of_one_rule_and_one_op_are_told_apart():
    def skew(model):
        for node in [node for node in model.graph.node if node.op_type == "Gemm"]:
            node.name += "_"
            for attribute in node.attribute:
                attribute.f += attribute.f == 0.5
        return model

    gemm = """
        g (float[1,2] x) => (float[1,2] y) <float[2,2] w = {{1, 2, 3, {}}}, float[2] b = {{1, 2}}>
        {{ y = Gemm <alpha = {}, beta = {}> (x, w, b) }}"""
    factors = (0.5, 1.0), (1.0, 0.5), (1.0, 1.0)
    models = [model_from_text(gemm.format(n, *pair)) for pair in factors for n in range(3)]
    faults = explore(Judge(skew), Budget(0), models=models).faults
    assert [fault.before.graph.nodes[0].attrs["alpha"] for fault in faults] == [0.5, 1.0]


def test_a_hang_is_placed_in_the_pass_and_not_in_what_its_loop_calls():
    def spin(model):
        while True:
            plain_passes.uses(model.graph, "x")

    subject = Judge(spin).subject
    error = run_pass(subject, model_from_text(RELU), 0.05).error
    assert error_finding(error, "spin", __name__).source.rpartition(":")[0] == __file__


def test_two_exceptions_from_one_line_are_two_faults():
    def fail(model):
        kinds = {node.op_type for node in model.graph.node}
        return {True: model}["Tanh" not in kinds] if 1 / ("Erf" not in kinds) else model

    models = [model_from_text(RELU.replace("Relu", op_type)) for op_type in ("Tanh", "Erf")]
    report = explore(Judge(fail), Budget(0), models=models)
    assert [finding.rule for finding in report.findings] == ["pass-crashed"] * 2


def test_a_pass_that_never_fires_fails(failure):
    assert rules(failure(lambda model: model, examples=5)) == ["never-fired"]


def test_qonnxs_clean_up_is_not_the_pass_firing(failure):
    class Idle(Transformation):
        def apply(self, model):
            return model, False

    assert rules(failure(Idle(), examples=10)) == ["never-fired"]


def test_qonnxs_clean_up_is_not_held_against_a_users_transformation():
    (finding,) = Judge(RenameNodes()).judge(model_from_text(BRANCHES)).findings
    assert (finding.rule, finding.severity) == ("dangling-tensor", "note")
    own = Judge("qonnx.transformation.general:GiveUniqueNodeNames").judge(model_from_text(BRANCHES))
    assert [finding.severity for finding in own.findings] == ["error"]


@pytest.mark.parametrize(
    ("error", "outcome"),
    [
        (NotImplementedError(), "refused"),
        (ValueError("only images"), "refused"),
        (AssertionError("expected a constant"), "refused"),
        (RuntimeError("groups are not supported"), "crashed"),
        (LeeboardError("no"), "refused"),
        (AssertionError(), "crashed"),
        (RuntimeError("boom"), "crashed"),
        (KeyError("x"), "crashed"),
        (SystemExit(1), "crashed"),
    ],
)
def test_a_refusal_is_told_from_a_crash(error, outcome):
    def fail(model):
        raise error

    verdict = Judge(fail).judge(model_from_text(RELU))
    assert verdict.outcome == outcome
    assert [finding.rule for finding in verdict.findings] == ["pass-crashed"] * (
        outcome == "crashed"
    )


def test_a_value_error_from_a_library_is_a_crash():
    verdict = Judge(lambda model: onnx.helper.make_attribute("a", [])).judge(model_from_text(RELU))
    assert verdict.outcome == "crashed"


def test_a_fault_that_needs_an_untidy_graph_is_a_note():
    def needs_names(model):
        return rename_nodes(model) if all(node.name[0] for node in model.graph.node) else model

    report = check_pass(needs_names, examples=200, seconds=120)
    (finding,) = (each for each in report.findings if each.rule == "pass-crashed")
    assert finding.severity == "note"
    assert "every node has a name" in finding.why


def test_a_product_that_becomes_a_copy_may_keep_its_wider_datatype():
    model = """
        # x: BIPOLAR
        # t: INT2
        g (float[2] x) => (float[2] y) <float c = {1}, float[2] t> { t = Mul(x, c) y = Relu(t) }"""
    assert check_pass(plain_passes.remove_neutral_operands, models=[model], examples=0).fired


def test_a_new_tensor_that_happens_to_repeat_another_has_lost_nothing():
    model = """
        # x: INT4
        # z: UINT3
        g (float[2] x) => (float[2] y, float[2] z) <float c = {2}, float[2] t>
        { t = Mul(x, c) y = Relu(t) z = Relu(x) }"""
    assert check_pass(plain_passes.move_relu_before_mul, models=[model], examples=0).fired


def test_like_branches_are_not_taken_for_swapped_outputs():
    def swap(model):
        model.graph.node[2].output[0], model.graph.node[3].output[0] = "z", "y"
        return model

    model = """
        g (float[N,2] x) => (float[N,2] y, float[N,2] z)
        <int64[2] a = {0, -1}, int64[2] b = {0, 2}, int64[2] c = {-1, 2}, int64[2] d = {-1, 2},
         float[N,2] s, float[N,2] t>
        { s = Reshape(x, a) t = Reshape(s, b) y = Reshape(t, c) z = Reshape(s, d) }"""
    assert check_pass(plain_passes.merge_reshapes, models=[model], examples=0).fired
    unlike = model_from_text(model.replace("Reshape(s, d)", "Neg(s)"))
    assert "error" in [finding.severity for finding in Judge(swap).judge(unlike).findings]


def test_an_endless_loop_is_a_finding(failure):
    def spin(model):
        while any(node.op_type == "Tanh" for node in model.graph.node):
            try:  # noqa: SIM105
                len(model.graph.node)
            except Exception:
                pass
        return rename_nodes(model)

    error = failure(spin, models=[RELU], examples=40)
    assert rules(error) == ["never-settles"]
    assert [node.op_type for node in error.faults[0].before.graph.nodes] == ["Tanh"]


def test_a_loop_outside_the_main_thread_is_stopped():
    caught = []

    def work():
        try:
            with time_limit(0.05):
                while True:
                    time.process_time()
        except OverdueError as error:
            caught.append(error)

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    thread.join(60)
    assert len(caught) == 1


def test_a_slow_import_is_no_hang(tmp_path, monkeypatch):
    source = "import time\nend = time.process_time() + 0.3\nwhile time.process_time() < end: pass\n"
    (tmp_path / "slow_to_import.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    with time_limit(0.15):
        module = importlib.import_module("slow_to_import")
    assert time.process_time() >= module.end


def test_state_between_calls_is_found(failure):
    calls = itertools.count()

    def numbered(model):
        model.graph.node[0].name = f"node{next(calls)}"
        return model

    assert rules(failure(numbered, models=[RELU], examples=0)) == ["not-deterministic"]


def test_idempotence_is_tested_only_where_claimed(failure):
    assert check_pass(rename_nodes, models=[RELU], examples=0).fired == 1
    error = failure(rename_nodes, models=[RELU], examples=0, idempotent=True)
    assert rules(error) == ["not-idempotent"]


def test_allow_widens_the_contract(failure):
    def rename_output(model):
        model.graph.output[0].name = model.graph.node[0].output[0] = "z"
        return model

    assert rules(failure(rename_output, models=[RELU], examples=0)) == ["io-renamed"]
    assert check_pass(rename_output, models=[RELU], examples=0, allow=["io-names"]).fired == 1


def test_a_strategy_narrows_the_search(failure):
    floats = strategies.onnx_models(ops=["Neg", "Relu"], dtypes=["float32"])
    assert check_pass(float_buffers, floats, examples=15, seconds=120).fired
    integers = strategies.onnx_models(ops=["Neg"], dtypes=["int64"], without=["undeclared-shapes"])
    assert rules(failure(float_buffers, integers.map(lambda m: m), examples=5)) == ["dtype-drift"]


def test_each_distinct_fault_of_a_released_transformation_is_reported():
    report = explore(Judge("qonnx.transformation.general:ConvertSubToAdd"), Budget(120, 120))
    assert {"value-change", "annotation-unsound"} <= {finding.rule for finding in report.findings}
    assert all(
        len(fault.before.graph.nodes) <= 5
        for fault in report.faults
        if fault.finding.severity == "error"
    )


@pytest.mark.parametrize(
    "options",
    [{"examples": -1}, {"seconds": 0}, {"examples": 0}, {"fail_on": "eror"}, {"strategy": RELU}],
)
def test_bad_arguments_are_refused(options):
    with pytest.raises(LeeboardError):
        check_pass(rename_nodes, **options)


def test_one_stalled_call_is_no_hang(tmp_path, monkeypatch):
    monkeypatch.setattr("leeboard.search.judge.judge._LIMIT", 0.05)
    calls = []

    def stalls_once(model):
        calls.append(model)
        while len(calls) == 1:
            pass
        for index, node in enumerate(model.graph.node):
            node.name = f"renamed{index}"
        return model

    assert check_pass(stalls_once, examples=3, save_to=tmp_path).fired
