"""The passes of other libraries, with no glue: real ones pass, and a planted slip is found."""

import numpy as np
import onnx
import onnx_ir as ir
import pytest
from onnx_ir.passes.common import IdentityEliminationPass, RemoveUnusedNodesPass
from onnxruntime.quantization import quantize_dynamic, quantize_static
from onnxscript.rewriter.rules.common import successive_relu_rule, transpose_transpose_rule
from qonnx.core.datatype import DataType
from qonnx.core.modelwrapper import ModelWrapper

from leeboard.graph import surgeon
from leeboard.invariants.examples import parse_model
from leeboard.passes.foreign import as_pass
from leeboard.passes.lookup import parse_pass
from leeboard.search import Judge
from leeboard.support.errors import LeeboardError
from leeboard.testing import check_pass
from tests.lint.scratch import document, found, listing, passes_run, run

RELUS = """
    g (float[2, 3] x) => (float[2, 3] y) <float[2, 3] a, float[2, 3] b, float[2, 3] c>
    { [n0] a = Neg(x) [n1] b = Relu(a) [n2] c = Relu(b) [n3] y = Abs(c) }"""
COPY = RELUS.replace("c = Relu", "c = Identity")
PRODUCT = """
    g (float[2, 3] x) => (float[2, 2] y)
    <float[3, 2] w = {1, -2, 0.3, 0.7, -1.1, 0.5}, float[2] b = {0.5, -1}, float[2, 2] p>
    { [n0] p = MatMul(x, w) [n1] y = Add(p, b) }"""

# For each form: a file with a pass `tidy`, its right text, the slip, and a graph that it changes.
FORMS = {
    "onnx-ir": (
        """
        import onnx_ir as ir

        class DropSecondRelu(ir.passes.InPlacePass):
            def call(self, model):
                for node in model.graph:
                    first = node.inputs[0].producer() if node.op_type == "Relu" else None
                    if first and first.op_type == "Relu":
                        node.replace_input_with(0, first.inputs[0])
                return ir.passes.PassResult(model, True)

        tidy = ir.passes.PassManager([DropSecondRelu()])
        """,
        ('first.op_type == "Relu"', 'first.op_type in ("Relu", "Neg")'),
    ),
    "rule": (
        """
        from onnxscript.rewriter import pattern

        tidy = pattern.RewriteRule(lambda op, x: op.Relu(op.Relu(x)), lambda op, x: op.Relu(x))
        """,
        ("x: op.Relu(x))", "x: op.Identity(x))"),
    ),
    "rule class": (
        """
        from onnxscript.rewriter import pattern

        class Fuse(pattern.RewriteRuleClassBase):
            def pattern(self, op, x):
                return op.Relu(op.Relu(x))

            def rewrite(self, op, x):
                return op.Relu(x)

        tidy = pattern.RewriteRuleSet([Fuse.rule()])
        """,
        ("return op.Relu(x)", "return op.Abs(x)"),
    ),
    "onnxslim": (
        """
        from onnxslim.core.pattern import Pattern, PatternMatcher

        class tidy(PatternMatcher):
            name = "Relus"

            def __init__(self, priority):
                rows = ["input input 0 1 a", "Relu a 1 1 input b", "Relu b 1 1 a output"]
                super().__init__(Pattern("\\n".join([*rows, "output output 1 0 b"])), priority)

            def rewrite(self, opset=11):
                inputs, outputs = list(self.a.inputs), list(self.b.outputs)
                self.b.outputs.clear()
                return {outputs[0].name: {"op": "Relu", "inputs": inputs, "outputs": outputs,
                                          "domain": None}}
        """,
        ('"op": "Relu"', '"op": "Abs"'),
    ),
    "onnxoptimizer": (
        """
        import onnxoptimizer

        def tidy(model):
            for node in model.graph.node:
                if node.op_type in ("Identity",):
                    node.op_type = "Identity"
            return onnxoptimizer.optimize(model, ["eliminate_consecutive_idempotent_ops"])
        """,
        ('("Identity",)', '("Identity", "Neg")'),
    ),
    "files": (
        """
        import onnx, onnxruntime

        def tidy(model_input, model_output):
            model = onnx.load(model_input)
            model.graph.node[2].op_type = "Identity"
            options = onnxruntime.SessionOptions()
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
            options.optimized_model_filepath = model_output
            onnxruntime.InferenceSession(model.SerializeToString(), options)
        """,
        ("node[2]", "node[0]"),
    ),
    # It leaves a dead node and an unsorted one for its caller.
    "two graphs": (
        """
        import onnx_graphsurgeon as gs

        def tidy(graph, onnx_graph):
            assert len(onnx_graph.node) == len(graph.nodes)
            for node in list(graph.nodes):
                if node.op == "Relu" and node.i().op == "Relu":
                    outputs, node.outputs = list(node.outputs), []
                    graph.nodes.append(gs.Node("Relu", "new", None, node.i().inputs, outputs))
        """,
        ('gs.Node("Relu"', 'gs.Node("Abs"'),
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_planted_slip_is_found_against_the_base(repo, form):
    text, (right, wrong) = FORMS[form]
    assert text.count(right) == 1
    repo.commit({"flow.py": text, **listing("flow")})
    status, report = document("lint", "flow.py:tidy", *repo.only(RELUS))
    assert (status, [each["fired"] for each in report["passes"]]) == (0, [1])
    repo.write({"flow.py": text.replace(right, wrong)})
    status, report = document("lint", "--base", "HEAD", *repo.only(RELUS))
    assert (status, {rule for rule, _ in found(report)}) == (1, {"value-change"})
    assert "flow:tidy" in passes_run(report)


REAL = {
    "onnx_ir.passes.common:IdentityEliminationPass": COPY,
    "onnxscript.rewriter.rules.common:successive_relu_rule": RELUS,
    "onnxslim:slim": COPY,
    "onnxslim.core.optimization.dead_node_elimination:dead_node_elimination": COPY,
    "onnxslim.core.pattern.fusion.gemm:MatMulAddPatternMatcher": PRODUCT,
    "onnxoptimizer:fuse_matmul_add_bias_into_gemm": PRODUCT,
    "onnxoptimizer:optimize(['eliminate_identity'])": COPY,
    "onnxruntime:GraphOptimizationLevel.ORT_ENABLE_BASIC": PRODUCT,
    "onnxruntime.quantization:quantize_dynamic(weight_type='QUInt8')": PRODUCT,
    "onnxruntime.quantization:quantize_static": PRODUCT,
}


@pytest.mark.parametrize("spec", REAL)
def test_a_real_pass_is_linted(repo, spec):
    status, report = document("lint", spec, *repo.only(REAL[spec]), "--fail-on", "warning")
    assert (status, [each["fired"] for each in report["passes"]]) == (0, [1]), report


@pytest.mark.parametrize(
    "spec",
    [
        pytest.param(
            "onnx_ir.passes.common:CommonSubexpressionEliminationPass", marks=pytest.mark.slow
        ),
        pytest.param(
            "onnxscript.rewriter.rules.common:successive_relu_rule", marks=pytest.mark.slow
        ),
        "onnxoptimizer:fuse_consecutive_transposes",
    ],
)
def test_generated_graphs_reach_a_real_pass(spec):
    assert check_pass(spec, examples=40, fail_on="error").fired


def test_check_pass_takes_the_objects_themselves():
    manager = ir.passes.PassManager([IdentityEliminationPass(), RemoveUnusedNodesPass()])
    for target, model in ((manager, COPY), ([successive_relu_rule], RELUS)):
        assert check_pass(target, models=model, examples=0).fired == 1


def test_opt_runs_them_in_a_row(tmp_path):
    onnx.save(parse_model(RELUS), tmp_path / "in.onnx")
    passes = "onnxscript.rewriter.rules.common:successive_relu_rule,onnxoptimizer:eliminate_deadend"
    run("opt", tmp_path / "in.onnx", "--passes", passes, "-o", tmp_path / "out.onnx")
    assert [n.op_type for n in onnx.load(tmp_path / "out.onnx").graph.node] == [
        "Neg",
        "Relu",
        "Abs",
    ]


MODULE = """
    import onnx_ir as ir
    from onnx_ir.passes.common import NameFixPass
    from onnxscript.rewriter import pattern
    from onnxscript.rewriter.rules.common import cast_cast_rule

    class Fuse(pattern.RewriteRuleClassBase):
        def pattern(self, op, x):
            return op.Relu(op.Relu(x))

        def rewrite(self, op, x):
            return op.Relu(x)

    class Alone(Fuse):
        pass

    fuse = Fuse.rule()
    rules = pattern.RewriteRuleSet([fuse])

    def find_relus(graph, onnx_graph) -> list:
        return []
"""


@pytest.mark.parametrize("entry", ["tools/rules.py", "tools/", "tools.rules"])
def test_a_module_gives_each_of_its_own_passes_once(repo, entry):
    repo.commit({"tools/rules.py": MODULE, "tools/rules_test.py": "raise SystemExit"})
    status, report = document("lint", entry, *repo.only(RELUS))
    assert (status, sorted(spec.split(":")[1] for spec in passes_run(report))) == (
        0,
        ["Alone", "fuse"],
    )


def test_a_file_is_found_in_the_base_by_its_absolute_path(repo):
    text, (right, wrong) = FORMS["two graphs"]
    repo.commit({"my-tools/flow.py": text})
    repo.write({"my-tools/flow.py": text.replace(right, wrong)})
    file = repo.root / "my-tools/flow.py"
    status, report = document("lint", file, "--base", "HEAD", *repo.only(RELUS))
    assert (status, [rule for rule, _ in found(report)]) == (1, ["value-change"])


@pytest.mark.parametrize(
    ("spec", "cause"),
    [("tools/gone.py:f", "there is no file"), ("onnxoptimizer:fuse_bn", "has no pass")],
)
def test_a_wrong_name_is_told(spec, cause):
    with pytest.raises(LeeboardError, match=cause):
        parse_pass(spec)


def test_a_function_of_a_model_that_can_also_save_it_gets_the_model():
    def rename(model, output_path=None):
        model.graph.node[0].name = "renamed"

    assert Judge(rename).judge(parse_model(RELUS)).outcome == "fired"


def test_the_search_is_told_the_ops_of_every_rule_in_a_set():
    hints = Judge([successive_relu_rule, transpose_transpose_rule]).hints
    assert hints.interest("Relu") == hints.interest("Transpose") == 1


class Picky(ir.passes.InPlacePass):
    def requires(self, model):
        if len(model.graph) < 4:
            raise ValueError("too few nodes")

    def call(self, model):
        return {}["missing"]


def test_a_precondition_is_a_refusal_and_a_crash_in_a_manager_has_its_line():
    judge = Judge(ir.passes.PassManager([Picky()]))
    assert judge.judge(parse_model(PRODUCT)).outcome == "refused"
    (crash,) = judge.judge(parse_model(RELUS)).findings
    assert "KeyError" in crash.message
    assert crash.source == f"{__file__}:{Picky.call.__code__.co_firstlineno + 1}"


def test_the_callers_clean_up_is_not_the_pass_firing():
    dead = parse_model(RELUS.replace("[n3]", "[dead] d = Exp(x) [n3]"))
    assert Judge(lambda graph, onnx_graph: None).judge(dead).outcome == "idle"


@pytest.mark.parametrize("spec", [spec for spec in REAL if spec.startswith("onnxslim")])
def test_onnxslim_may_drop_an_unread_input(spec):
    text = PRODUCT.replace("g (", "g (float[1] u, ").replace("[n1]", "[dead] d = Exp(u) [n1]")
    verdict = Judge(spec).judge(parse_model(text))
    assert [each for each in verdict.findings if each.severity != "note"] == []


def test_outputs_that_come_to_look_alike_are_not_reordered():
    text = "g (float[2] x) => (float[2] z, float[2] y) { a = Relu(x) y = Relu(a) z = Relu(y) }"
    verdict = Judge(successive_relu_rule).judge(parse_model(text))
    assert (verdict.outcome, verdict.findings) == ("fired", ())


def test_a_crash_in_leeboard_is_not_the_passs(monkeypatch):
    def rename(graph, onnx_graph):
        graph.nodes[0].name = "renamed"
        monkeypatch.setattr(surgeon, "_attributes", None)

    (finding,) = Judge(rename).judge(parse_model(RELUS)).findings
    assert finding.rule == "not-checked"
    assert "Leeboard raised TypeError" in finding.message


def test_a_quantiser_may_compute_in_bytes_and_leaves_no_false_datatype():
    text = PRODUCT.replace("y = Add(p, b)", "t = Transpose(p) [n2] y = Add(t, b)")
    model = ModelWrapper(parse_model(text))
    model.set_initializer("w", np.array([[1, -2], [3, 1], [-1, 2]], np.float32))
    for name, datatype in (("x", "INT2"), ("w", "INT3"), ("p", "INT8"), ("t", "INT8")):
        model.set_tensor_datatype(name, DataType[datatype])
    for form in ("QDQ", "QOperator"):
        judge = Judge(f"onnxruntime.quantization:quantize_static(quant_format='{form}')")
        verdict = judge.judge(model)
        assert verdict.outcome == "fired"
        assert [each for each in verdict.findings if each.severity != "note"] == []


def faulty(quantiser, suffix, change):
    """onnxruntime's quantiser, with a slip in the constant whose name ends so."""
    right = as_pass(quantiser).transform

    def quantise(model: onnx.ModelProto):
        result = right(model)
        (tensor,) = (each for each in result.graph.initializer if each.name.endswith(suffix))
        values = onnx.numpy_helper.to_array(tensor)
        changed = change(values).astype(values.dtype)
        tensor.CopyFrom(onnx.numpy_helper.from_array(changed, tensor.name))
        return result

    return quantise


@pytest.mark.parametrize(
    ("quantiser", "suffix", "change"),
    [
        (quantize_dynamic, "w_scale", lambda scale: scale * 1.25),
        (quantize_dynamic, "w_zero_point", lambda point: point + 16),
        (quantize_dynamic, "w_quantized", lambda levels: levels // 32 * 32),
        (quantize_static, "x_scale", lambda scale: scale / 2),
        (quantize_static, "p_scale", lambda scale: scale * 32),
    ],
)
def test_a_wrong_quantiser_breaks_the_bound(quantiser, suffix, change):
    def rules(edit, allow):
        verdict = Judge(faulty(quantiser, suffix, edit), allow).judge(parse_model(PRODUCT))
        return {finding.rule for finding in verdict.findings if finding.severity != "note"}

    assert rules(change, "quantisation") == {"value-change"}
    assert rules(lambda same: same, "quantisation") == set()
    assert rules(lambda same: same, "rounding") == {"value-change"}


def test_a_relu_that_was_merged_into_a_quantiser_is_not_blamed_for_a_later_slip():
    text = PRODUCT.replace(
        "[n0] p = MatMul(x, w)", "[first] a = MatMul(x, v) r = Relu(a) p = MatMul(r, w)"
    )
    text = text.replace(
        "<float[3, 2] w", "<float[3, 3] v = {1, 2, -1, 0, 1, 1, -2, 1, 3}, float[3, 2] w"
    )
    slip = faulty(quantize_static, "w_scale", lambda scale: scale * 2)
    (finding,) = Judge(slip, "quantisation").judge(parse_model(text)).findings
    assert finding.rule == "value-change"
    assert finding.node != "first"
