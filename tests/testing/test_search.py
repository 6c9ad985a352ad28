"""What the search tries, what it counts, and whom it charges."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from qonnx.core.datatype import DataType
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.transformation.base import Transformation
from qonnx.transformation.general import ConvertSubToAdd
from qonnx.transformation.infer_datatypes import InferDataTypes

from benchmarks import mutations, pattern_passes
from leeboard.diagnostics.finding import at_least
from leeboard.graph import annotations
from leeboard.graph.bridges import freeze
from leeboard.graph.to_proto import model_proto
from leeboard.search import Budget, Judge, explore
from leeboard.search.generate.space import Space
from leeboard.search.judge.excuses import EXCUSES
from leeboard.search.judge.unusual import unusual_traits
from leeboard.search.saving import model_from_text
from tests.hooks.finn_plus import finn

SCALED_POOL = """
    g (float[1,2,4,4] x) => (float[1,2,2,2] y) <float c = {2}, float[1,2,4,4] t>
    { t = Mul(x, c) y = MaxPool <kernel_shape = [2, 2], strides = [2, 2], pads = [0,0,0,0]> (t) }"""
# InferDataTypes gives a Concat the datatype of its first operand.
CONCAT_AND_RELU = """
    # x: INT2
    # w: INT8
    g (float[1,2] x, float[1,2] w) => (float[1,4] y, float[1,2] z)
    { y = Concat <axis = 1> (x, w) z = Relu(x) }"""


def test_a_given_graph_is_varied_until_a_negative_scale_shows():
    slip = mutations.Slip("MulPastMaxPool", "", " or not (scale > 0).all()", "")
    # No graph can be generated of these ops that the pass would change.
    space, model = Space(ops=frozenset({"Relu"})), model_from_text(SCALED_POOL)
    judge = Judge(mutations.mutated(slip))
    assert not at_least(explore(judge, Budget(0), models=[model]).findings, "error")
    report = explore(judge, Budget(150, stop_on="error"), space=space, models=[model])
    fault = report.faults[0]
    assert fault.finding.rule == "value-change"
    assert min(each.array.min() for each in fault.before.graph.constants.values()) < 0


@pytest.mark.parametrize("name", ["MulPastJoin", "TransposePastConcat"])
def test_a_pass_on_a_join_fires(name):
    assert explore(Judge(getattr(pattern_passes, name)), Budget(80)).fired > 3


def test_work_and_not_time_ends_a_search(monkeypatch):
    def search():
        report = explore(Judge(pattern_passes.MulPastPad), Budget(work=40), seed=5)
        return report.graphs, report.fired_on, report.cut_short

    first = search()
    clock = iter(range(10**9))
    monkeypatch.setattr("leeboard.search.budget.time.process_time", lambda: next(clock) / 10**3)
    assert search() == first
    assert first[0] > 10 and not first[2]


def test_a_time_limit_that_cuts_a_search_short_says_so():
    report = explore(Judge(pattern_passes.MulPastPad), Budget(seconds=0.01))
    assert report.cut_short and "cut short" in str(report)


class OnUnknownOp(Transformation):
    def apply(self, model):
        for node in model.graph.node:
            if node.op_type == "Unheard":
                node.op_type = "Heard"
        return model.transform(InferDataTypes()), False


class OnlyRunsOthers(Transformation):
    def apply(self, model):
        return model.transform(InferDataTypes()), False


def test_what_qonnx_does_for_a_pass_is_not_the_pass_firing():
    report = explore(Judge(OnUnknownOp()), Budget(5))
    assert (report.fired, [f.rule for f in report.findings]) == (0, ["never-fired"])
    assert (report.lines_reached, report.lines) == (3, 4)
    assert explore(Judge(OnlyRunsOthers()), Budget(20)).fired


def test_a_crash_does_not_hide_that_a_pass_never_fired():
    report = explore(Judge(lambda model: model.graph.node[2] and model), Budget(5))
    assert [finding.rule for finding in report.findings] == ["pass-crashed", "never-fired"]


class Renames(Transformation):
    leeboard_allow = ("datatypes",)
    op_type = "Relu"

    def apply(self, model):
        for node in model.get_nodes_by_op_type("Relu"):
            node.name, node.op_type = f"{node.name}_seen", self.op_type
        return model.transform(InferDataTypes()), False


class RenamesWrongly(Renames):
    op_type = "Abs"


def test_a_fault_of_qonnxs_inference_is_charged_to_it_and_hides_no_other():
    model = model_from_text(CONCAT_AND_RELU)

    def told(transformation, **options):
        findings = Judge(transformation, **options).judge(model).findings
        return {(f.rule, f.severity, f.pass_name) for f in findings}

    inherited = ("annotation-unsound", "note", "InferDataTypes")
    assert told(Renames()) == {inherited}
    assert told(RenamesWrongly()) == {inherited, ("value-change", "error", "RenamesWrongly")}
    assert told(Renames(), strict=True) == {("annotation-unsound", "error", "InferDataTypes")}


def test_a_fault_of_inference_is_charged_to_it_where_only_running_shows_it():
    model = model_from_text("""
        # x: INT4 NHWC
        # p: INT4 NHWC
        # c: UINT2
        # t: INT32 NHWC
        # y: INT32 NHWC
        <ir_version: 8, opset_import: ["": 13, "qonnx.custom_op.general": 1]>
        g (float[1,2,2,2] x) => (float[1,4,2,2] y)
        <float c = {3}, float[1,2,2,2] p, float[1,2,2,2] t> {
            p = qonnx.custom_op.general.MaxPoolNHWC
                <kernel_shape = [2, 2], strides = [2, 2], pads = [1, 1, 1, 1], ceil_mode = 0> (x)
            t = Mul(p, c)
            y = Concat <axis = 1> (p, t)
        }""")
    converter = finn("transformation.fpgadataflow.convert_to_hw.pool").InferPool()
    told = {(f.rule, f.severity, f.pass_name) for f in Judge(converter).judge(model).findings}
    assert ("runtime-mismatch", "note", "InferDataTypes") in told


@pytest.mark.parametrize(
    ("module", "name"),
    [("absorb", "AbsorbScalarBiasIntoMultiThreshold"), ("reorder", "MoveMulPastJoinAdd")],
)
def test_generated_graphs_have_what_finn_makes_of_signed_and_residual_layers(module, name):
    subject = getattr(finn(f"transformation.streamline.{module}"), name)()
    assert explore(Judge(subject), Budget(200)).fired >= 5


def drop_quantisers_of_biases(model: ModelWrapper):
    for node in model.get_nodes_by_op_type("Add"):
        quantiser = model.find_producer(node.input[1])
        is_quantised = quantiser is not None and quantiser.op_type in ("Quant", "IntQuant")
        if is_quantised and model.get_initializer(quantiser.input[0]) is not None:
            node.input[1] = quantiser.input[0]
    return model


@pytest.mark.parametrize("seed", range(3))
def test_a_bias_soon_comes_through_a_quantiser(seed):
    report = explore(Judge(drop_quantisers_of_biases), Budget(60, stop_on="error"), seed=seed)
    assert "value-change" in [each.rule for each in at_least(report.findings, "error")]


def test_a_stale_annotation_is_the_passs_though_inference_passes_it_on():
    class Halves(Transformation):
        leeboard_allow = ("datatypes", "values")

        def apply(self, model):
            model.set_initializer("c", np.float32(0.5))
            return model.transform(InferDataTypes()), False

    model = ModelWrapper(model_proto(model_from_text(SCALED_POOL)))
    for name in "xc":
        model.set_tensor_datatype(name, DataType["INT4"])
    findings = at_least(Judge(Halves()).judge(model).findings, "error")
    assert {(f.rule, f.pass_name) for f in findings} == {("annotation-unsound", "Halves")}


def test_a_wrong_rewrite_of_another_package_is_a_warning_that_names_it():
    def pipeline(model: ModelWrapper):
        return model.transform(ConvertSubToAdd())

    shared = """g (float[1,2] x) => (float[1,2] y, float[1,2] z) <float c = {2}>
        { y = Sub(x, c) z = Mul(x, c) }"""
    (finding,) = explore(Judge(pipeline), Budget(0), models=[model_from_text(shared)]).findings
    assert (finding.severity, finding.pass_name) == ("warning", "ConvertSubToAdd")
    assert "qonnx" in Path(finding.source).parts


class BuffersInFloat32(Transformation):
    op_type = "Tanh"

    def apply(self, model):
        for node in model.get_nodes_by_op_type(self.op_type):
            last, inner = node.output[-1], f"{node.output[-1]}_inner"
            shape = model.get_tensor_shape(last)
            model.graph.value_info.append(
                helper.make_tensor_value_info(inner, TensorProto.FLOAT, shape)
            )
            model.graph.node.append(helper.make_node("Identity", [inner], [last], name=inner))
            node.output[-1] = inner
        return model, False


class BuffersLabels(BuffersInFloat32):
    op_type = "TopK"


@pytest.mark.parametrize(
    ("transformation", "strict", "severity", "needs"),
    [
        (BuffersInFloat32, False, "warning", True),
        (BuffersInFloat32, True, "error", True),
        (BuffersLabels, False, "error", False),
    ],
)
def test_a_fault_that_needs_an_unusual_graph_is_a_warning(transformation, strict, severity, needs):
    space = Space(ops=frozenset({transformation.op_type}), traits=frozenset(), max_nodes=1)
    report = explore(Judge(transformation(), strict=strict), Budget(120), space=space)
    drift = next(f for f in report.findings if f.rule == "dtype-drift")
    assert drift.severity == severity
    assert drift.to_json()["needs"] in ([["float16"], ["float64"]] if needs else [[]])


@pytest.mark.parametrize("seed", range(4))
def test_a_graph_that_the_pass_changed_is_soon_tried_in_other_element_types(seed):
    report = explore(Judge(BuffersInFloat32()), Budget(8), seed=seed)
    assert "dtype-drift" in [finding.rule for finding in report.findings]


def test_what_the_projects_own_graphs_have_is_ordinary():
    model = model_from_text("g (float16[1,2] x) => (float16[1,2] y) { y = Tanh(x) }")
    (finding,) = explore(Judge(BuffersInFloat32()), Budget(0), models=[model]).findings
    assert (finding.severity, finding.needs) == ("error", ())


@pytest.mark.parametrize(
    ("text", "traits"),
    [
        ("(float[1,2] x) => (float[1,2] y, float[1,2] z) { y = Relu(x) z = Neg(x) }", set()),
        ("(int64[1,2] x) => (int64[1,2] y) { y = Identity(x) }", set()),
        (
            "(int64[1,2,2,2] x) => (int64[1,2,2,2] y) { y = Identity(x) }",
            {"integer-data", "missing-layouts"},
        ),
        ("(int64[1,2] x) => (int64[1,2] y) <int64 c = {2}> { y = Mul(x, c) }", {"integer-data"}),
        ("(float x) => (float y) { y = Relu(x) }", {"rank-0", "batches"}),
        ("(float[1,2] x) => (float[2,1] y) { y = Transpose(x) }", {"omitted-defaults"}),
        ("(float[1,2] x) => (float[1,2] y) <float c = {2}> { y = Mul(c, x) }", {"odd-operands"}),
        (
            "(float[1,2] x) => (float[1,2] y) <float[1,1] c = {2}> { y = MatMul(c, x) }",
            {"odd-operands"},
        ),
        ("(float[1,2] x) => (float[1,2] y) { y = Add(x, x) }", {"repeated-inputs"}),
    ],
)
def test_the_unusual_traits_of_a_graph(text, traits):
    assert unusual_traits(model_from_text(f"g {text}")) == traits <= EXCUSES.keys()


@pytest.mark.parametrize("kind", [ValueError, RuntimeError, TypeError])
def test_the_text_of_an_error_decides_nothing(kind):
    def outcome(text):
        def fail(model):
            raise kind(text)

        return Judge(fail).judge(model_from_text(SCALED_POOL)).outcome

    assert len({outcome(text) for text in ("boom", "only images are supported", "assert x")}) == 1


def test_a_strict_judge_excuses_no_refusal():
    def refuses(model):
        raise ValueError("only images")

    assert Judge(refuses, strict=True).judge(model_from_text(SCALED_POOL)).outcome == "crashed"


def test_a_graph_is_excused_only_for_a_precondition_that_it_breaks():
    def refuse(model: ModelWrapper):
        raise AssertionError("no graph will do")

    breaks = {
        "unmatched-widths": lambda g: any("fpgadataflow" in n.domain for n in g.node),
        "constant-nodes": lambda g: "Constant" in onnx.printer.to_text(g),
        "dynamic-dims": lambda g: "dim_param" in str(g.input),
        "initializer-inputs": lambda g: {t.name for t in g.initializer} & {t.name for t in g.input},
        "unnamed-nodes": lambda g: not all(node.name for node in g.node),
    }
    trials = explore(Judge(refuse), Budget(300)).trials
    claims = [(name, each.model) for each in trials for name in each.unmet & breaks.keys()]
    assert {"constant-nodes", "dynamic-dims"} <= {name for name, _ in claims}
    assert [name for name, model in claims if not breaks[name](model_proto(model).graph)] == []


def test_the_docs_list_every_excuse():
    text = (Path(__file__).parents[2] / "docs" / "lint.md").read_text()
    for name, excuse in EXCUSES.items():
        assert f"| `{name}` | {excuse.reason} | {excuse.severity} |" in text


def test_each_pattern_slip_still_applies_to_its_pass():
    for name, entries in mutations.PATTERN_SLIPS.items():
        for entry in entries:
            assert mutations.mutated(mutations.Slip(name, *entry)) != mutations.correct(name)


def test_a_large_given_model_is_varied_by_its_regions():
    model = model_proto(model_from_text(SCALED_POOL))
    for index in range(20):
        name = model.graph.output[0].name
        model.graph.node.append(helper.make_node("Relu", [name], [f"r{index}"], name=f"r{index}"))
        model.graph.output[0].name = f"r{index}"
    model = onnx.shape_inference.infer_shapes(model)
    space = Space(ops=frozenset({"Neg"}))
    report = explore(Judge(pattern_passes.MulPastMaxPool), Budget(30), space=space, models=[model])
    sizes = [len(each.graph.nodes) for each in report.fired_on]
    assert sizes[0] == len(freeze(model).graph.nodes) and 0 < max(sizes[1:]) < 16
    assert any(annotations.LAYOUT in e for e in report.fired_on[-1].graph.annotations.values())


def test_nodes_that_the_clean_up_drops_from_a_broken_graph_are_the_passs_fault():
    class DropsScale(Transformation):
        def apply(self, model):
            del model.graph.node[0]
            return model, False

    findings = at_least(Judge(DropsScale()).judge(model_from_text(SCALED_POOL)).findings, "warning")
    assert {(f.severity, f.pass_name) for f in findings} == {("error", "DropsScale")}
