"""The rewriter, the drivers, other people's passes, and `leeboard opt`."""

from dataclasses import dataclass

import onnx
import onnx_graphsurgeon as gs
import pytest

from leeboard import DriftError, LeeboardError, check
from leeboard.graph.ir_values import input_of
from leeboard.passes import Pass, PassManager, RewritePass
from leeboard.passes.base import FixedPoint
from leeboard.passes.lookup import our_passes, parse_pass, parse_pipeline
from tests.build.support import leeboard
from tests.passes.graphs import after, ops, parse

HERE = "tests.passes.test_framework"


def labels():
    text = """g (float[1,4] x) => (int64[1,1] y) <int64[1] k = {1}, int64[1,1] t> {
        r = Relu(x)  v, t = TopK(r, k)  y = Identity(t) }"""
    return parse(text, x="INT4", r="UINT3")


@dataclass(frozen=True)
class Reissue(RewritePass):
    """Replaces each Relu by another, for ever."""

    op_types = ("Relu",)

    def rewrite(self, node, rewriter):
        rewriter.replace(node.outputs[0], rewriter.apply("Relu", input_of(node, 0)))


@dataclass(frozen=True)
class ReissueOnce(Pass):
    def run(self, rewriter):
        rewriter.cursor = node = next(node for node in rewriter.graph if node.op_type == "Relu")
        Reissue().rewrite(node, rewriter)


@dataclass(frozen=True)
class EditBehindTheRewriter(Pass):
    def run(self, rewriter):
        next(iter(rewriter.graph)).name = "renamed"


def retype(model):
    model.graph.value_info[0].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    return model


def crash(model):
    print("about to crash")
    return model.graph.node[99]


def surgery(graph: gs.Graph):
    graph.nodes[0].outputs[0].name = "rectified"
    return graph.cleanup()


def wrapped(model, datatype="INT4"):
    from qonnx.core.datatype import DataType

    model.set_tensor_datatype("v", DataType[datatype])
    return model


def test_a_new_tensor_takes_over_name_and_annotations():
    graph = after(labels(), ReissueOnce()).model.graph
    assert graph.nodes[0].outputs == ("r",)
    assert graph.annotations["r"] == {"finn_datatype": "UINT3"}


@pytest.mark.parametrize("stage", [Reissue(), FixedPoint((ReissueOnce(),), cap=3)])
def test_drivers_fail_at_their_cap(stage):
    with pytest.raises(DriftError, match="never-settles"):
        PassManager(labels()).run(stage)


def test_a_claim_to_have_changed_nothing_is_checked():
    with pytest.raises(DriftError, match="unreported-change"):
        after(labels(), EditBehindTheRewriter())


def test_hooks_see_the_model_before_and_after():
    seen = []
    manager = PassManager(
        labels(),
        before_pass=[lambda each, model: seen.append((each.name, len(model.graph.nodes)))],
        after_pass=[lambda each, model: seen.append(len(model.graph.nodes))],
    )
    manager.run(parse_pass("remove-identities"))
    assert seen == [("RemoveIdentities", 3), 2]


def test_a_faulty_function_is_named_with_its_line_and_the_last_good_model_stays():
    model = labels()
    manager = PassManager(model)
    with pytest.raises(DriftError) as raised:
        manager.run(retype)
    (finding,) = raised.value.findings
    assert (getattr(finding, "pass"), finding.tensor, finding.after) == ("retype", "t", "float32")
    assert finding.source.endswith(f"test_framework.py:{retype.__code__.co_firstlineno + 1}")
    assert check(manager.to_proto()) == check(model) == []


def test_graphsurgeon_keeps_annotations_and_metadata_through_a_rename():
    model = labels()
    model.metadata_props.add(key="author", value="someone")
    result = after(model, surgery).model
    assert result.graph.annotations["rectified"] == {"finn_datatype": "UINT3"}
    assert result.metadata == {"author": "someone"}


def test_wrapper_functions_and_transformations_take_literal_arguments():
    manager = after(labels(), *parse_pipeline(f"tidy,{HERE}:wrapped(datatype='UINT5')"))
    assert manager.model.graph.annotations["v"] == {"finn_datatype": "UINT5"}
    scores = parse("g (float[1,9] x) => (float[1,9] y) { y = Relu(x) }")
    manager = PassManager(scores)
    manager.run(parse_pass("qonnx.transformation.insert_topk:InsertTopK(k=2)"))
    assert ops(manager) == ["Relu", "TopK"]


def test_our_passes_print_as_they_are_named():
    for kind in our_passes().values():
        assert parse_pass(kind().spec) == kind()
    assert parse_pass("insert-topk(k=5)").spec == "InsertTopK(k=5)"


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("FoldConstant", "did you mean 'FoldConstants'"),
        ("no_such_module:f", "cannot import no_such_module"),
        (f"{HERE}:retyp", "did you mean 'retype'"),
        ("InsertTopK(k=__import__('os'))", "not Python literals"),
        ("InsertTopK(j=1)", "bad arguments"),
        (f"{HERE}:HERE", "not a pass"),
    ],
)
def test_bad_pass_names(spec, message):
    with pytest.raises(LeeboardError, match=message):
        parse_pass(spec)


def test_opt_leaves_a_reproducer_and_no_output_after_a_crash(tmp_path):
    onnx.save(labels(), tmp_path / "in.onnx")
    command = ("opt", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", "--format", "json", "-p")
    outcome = leeboard(*command, f"tidy,{HERE}:crash")
    (error,) = outcome.findings("error")
    assert (outcome.status, error["rule"], error["pass"]) == (1, "pass-crashed", "crash")
    assert not (tmp_path / "out.onnx").exists()
    assert len(onnx.load(f"{error['reproducer']}/before.onnx").graph.node) == 2
    assert leeboard(*command, "tidy").status == 0
    assert [node.op_type for node in onnx.load(tmp_path / "out.onnx").graph.node] == [
        "Relu",
        "TopK",
    ]
