import linecache
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import onnx_graphsurgeon as gs
import pytest
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.transformation.base import Transformation
from qonnx.transformation.batchnorm_to_affine import BatchNormToAffine
from qonnx.transformation.change_batchsize import ChangeBatchSize
from qonnx.transformation.general import (
    ConvertDivToMul,
    ConvertSubToAdd,
    GiveRandomTensorNames,
    GiveReadableTensorNames,
    GiveUniqueNodeNames,
)
from qonnx.transformation.infer_data_layouts import InferDataLayouts
from qonnx.transformation.infer_datatypes import InferDataTypes
from qonnx.transformation.infer_shapes import InferShapes
from qonnx.transformation.merge_onnx_models import MergeONNXModels
from qonnx.util.cleanup import cleanup_model

from leeboard import DriftError, LeeboardError, guard
from leeboard.hooks import session
from leeboard.interop.known_contracts import transformation_contract
from leeboard.invariants.examples import parse_model
from tests.hooks import flows
from tests.hooks.flows import blamed_line, classifier, errors


def test_drift_raises_with_its_pass_and_line():
    with pytest.raises(DriftError) as caught, guard():
        classifier().transform(flows.Buffer())
    (finding,) = errors(caught.value.findings)
    assert (finding.rule, finding.before, finding.after) == ("dtype-drift", "int64", "float32")
    assert (finding.pass_name, finding.source) == ("Buffer", blamed_line("buffer"))


def test_the_innermost_transformation_is_named_though_the_tensor_is_renamed_after_it():
    with guard(fail_on=None) as guarded:
        classifier().transform(flows.Pipeline())
    (finding,) = guarded.findings
    assert (finding.pass_name, finding.source) == ("Buffer", blamed_line("buffer"))
    assert finding.tensor == "ArgMax_0_out0"


@pytest.mark.parametrize(
    ("transformation", "mark"),
    [
        (flows.Reshape, "reshape"),
        (flows.Narrow, "narrow"),
        (flows.Rescale, "rescale"),
        (flows.RenameOutput, "rename"),
    ],
)
def test_each_kind_of_fault_has_its_line(transformation, mark):
    with guard(fail_on=None, execute=True) as guarded:
        classifier().transform(transformation())
    assert guarded.findings[0].source == blamed_line(mark)


def test_a_transformation_that_edits_in_place_is_caught():
    with pytest.raises(DriftError), guard():
        classifier().transform(flows.Buffer(), make_deepcopy=False)


def test_an_edit_between_transformations_is_not_blamed_on_the_next():
    with guard() as guarded:
        model = classifier().transform(InferShapes())
        model.set_tensor_shape("s", [4, 1])
        model.transform(GiveRandomTensorNames())
    assert guarded.findings == []


def test_fail_on_allow_and_ignore():
    with pytest.raises(DriftError), guard(fail_on="warning"):
        classifier().transform(flows.RenameOutput())
    for options in ({"allow": ["io-names"]}, {"allow": "io-names"}, {"ignore": ["io-*:Rename*"]}):
        with guard(fail_on="warning", **options) as guarded:
            classifier().transform(flows.RenameOutput())
        assert guarded.findings == []


def test_nested_guards_add_their_words_and_both_hear():
    with guard(allow=["io-names"]) as outer, guard(fail_on=None) as inner:
        classifier().transform(flows.RenameOutput())
        classifier().transform(flows.Reshape())
    assert [f.rule for f in inner.findings] == [f.rule for f in outer.findings] == ["shape-drift"]


@pytest.mark.parametrize("options", [{"allow": ["io-name"]}, {"fail_on": "eror"}, {"timeout": -1}])
def test_bad_options_are_refused_at_once(options):
    with pytest.raises(LeeboardError):
        guard(**options)


def test_results_and_random_names_are_as_without_the_guard():
    def run():
        random.seed(1)
        buffer = flows.Buffer()
        model = classifier().transform(buffer).transform(GiveRandomTensorNames())
        return model.model.SerializeToString(), buffer.seen, random.random()

    with guard(fail_on=None) as guarded:
        watched = run()
    assert errors(guarded.findings)
    assert watched == run()


def test_a_replay_repeats_no_side_effect(tmp_path, capsys):
    class Synthesise(flows.Reshape):
        def apply(self, model):
            print("synthesising")
            model, changed = super().apply(model)
            subprocess.run(["sh", "-c", "echo run >> runs"], check=True)
            return model, changed

    class Record(flows.Reshape):
        def apply(self, model):
            with (tmp_path / "runs").open("a") as file:
                file.write("write\n")
            return super().apply(model)

    with guard(fail_on=None) as guarded:
        classifier().transform(Synthesise())
        classifier().transform(Record())
    assert (tmp_path / "runs").read_text() == "run\nwrite\n"
    assert capsys.readouterr().out == "synthesising\n"
    assert [f.pass_name for f in guarded.findings] == ["Synthesise", "Record"]
    assert guarded.findings[0].source == blamed_line("reshape")


def test_everything_is_put_back():
    def state():
        return ModelWrapper.transform, gs.export_onnx, sys.gettrace(), list(sys.meta_path)

    before = state()
    with pytest.raises(DriftError), guard():
        classifier().transform(flows.Buffer())
    assert state() == before


def test_an_exception_of_the_transformation_passes_through():
    class Broken(Transformation):
        def apply(self, model):
            raise KeyError("mine")

    with guard():
        with pytest.raises(KeyError, match="mine"):
            classifier().transform(Broken())
        with pytest.raises(DriftError):
            classifier().transform(flows.Buffer())


def test_a_failure_of_the_checker_is_told_and_the_flow_goes_on(monkeypatch):
    monkeypatch.setattr(session, "compare", lambda *args, **kwargs: 1 / 0)
    with guard() as guarded:
        model = classifier().transform(flows.RenameOutput())
    assert model.graph.output[0].name == "label"
    assert [(f.rule, f.severity) for f in guarded.findings] == [("not-checked", "warning")]


@pytest.mark.parametrize(
    ("transformation", "why"),
    [(flows.Liar, "changes nothing"), (flows.Seesaw, "undoing"), (flows.Grower, "rounds")],
)
def test_an_endless_transformation_is_stopped(transformation, why):
    with pytest.raises(DriftError, match=why), guard():
        classifier().transform(transformation())
    with guard(fail_on=None) as guarded:
        classifier().transform(transformation())
    assert [(f.rule, f.pass_name) for f in errors(guarded.findings)] == [
        ("never-settles", transformation.__name__)
    ]


def test_a_loop_inside_apply_is_stopped_by_the_timeout():
    with pytest.raises(DriftError) as caught, guard(timeout=0.5):
        classifier().transform(flows.Spinner())
    assert caught.value.findings[0].rule == "never-settles"
    assert caught.value.findings[0].pass_name == "Spinner"


def test_worker_processes_and_threads():
    with guard(), ThreadPoolExecutor(1) as pool:
        model = classifier().transform(flows.Describe(num_workers=2))
        with pytest.raises(DriftError):
            pool.submit(model.transform, flows.Buffer()).result()
    assert [node.doc_string for node in model.graph.node] == ["Mul", "Relu", "ArgMax"]


def test_the_reproducer_shows_the_fault_again(tmp_path, leeboard):
    with guard(fail_on=None, reproducer_dir=tmp_path) as guarded:
        classifier().transform(flows.Buffer())
    command = str(guarded.findings[0]).rpartition("replay  leeboard ")[2].split()
    again = leeboard(*command, "--format", "json")
    assert again.json["findings"][0]["tensor"] == guarded.findings[0].tensor


@pytest.mark.filterwarnings("ignore")
def test_real_qonnx_transformations_pass_under_their_own_contracts(corpus):
    model = ModelWrapper(str(corpus / "models" / "tfc_w2a2.onnx"))
    with guard(fail_on="warning", ignore=["opset-import"]):
        model = cleanup_model(model)
        for transformation in (
            *(BatchNormToAffine(), ConvertSubToAdd(), ConvertDivToMul(), InferDataTypes()),
            *(InferDataLayouts(), GiveRandomTensorNames(), GiveUniqueNodeNames()),
            GiveReadableTensorNames(),
        ):
            model = model.transform(transformation)
    assert not model.get_nodes_by_op_type("BatchNormalization")


def test_a_real_fault_is_traced_into_qonnx(corpus):
    model = ModelWrapper(str(corpus / "pairs" / "faulty" / "batchnorm_float16" / "before.onnx"))
    with pytest.raises(DriftError) as caught, guard():
        model.transform(BatchNormToAffine())
    file, _, line = caught.value.findings[0].source.rpartition(":")
    assert file.endswith("batchnorm_to_affine.py")
    assert "TensorProto.FLOAT" in linecache.getline(file, int(line))


def test_merging_may_change_the_interface_only_if_its_front_part_does():
    two = "g (float[1,4] x) => (float[1,4] y, float[1,4] z) { y = Relu(x) z = Neg(x) }"
    front = ModelWrapper(parse_model("g (uint8[1,4] u) => (float[1,4] v) { v = Cast<to = 1>(u) }"))
    same = ModelWrapper(parse_model("g (float[1,4] u) => (float[1,4] v) { v = Abs(u) }"))
    with guard():
        merged = ModelWrapper(parse_model(two)).transform(MergeONNXModels(front))
    assert merged.graph.input[0].type == front.graph.input[0].type
    assert not transformation_contract(MergeONNXModels(same)).allows("interface")


def test_a_contract_excuses_the_interface_but_no_contradiction():
    model = ModelWrapper(parse_model("g (float[1,4] x) => (float[1,4] y) { y = Relu(x) }"))
    with guard(fail_on="warning"):
        assert model.transform(ChangeBatchSize(3)).get_tensor_shape("x") == [3, 4]
    with pytest.raises(DriftError), guard(allow=["interface", "precision", "values"]):
        classifier().transform(flows.Buffer())


def test_a_graphsurgeon_round_trip_loses_annotations():
    with guard() as guarded:
        gs.export_onnx(gs.import_onnx(classifier().model))  # blame: export
    (finding,) = guarded.findings
    assert (finding.rule, finding.tensor) == ("annotation-lost", "x")
    assert finding.source == blamed_line("export", __file__)


def test_a_graphsurgeon_graph_edited_in_place():
    graph = gs.import_onnx(classifier().model)
    with guard(graph, fail_on="warning"):
        graph.tensors()["s"].name = "scaled"
        graph.cleanup().toposort()
    with pytest.raises(DriftError) as caught, guard(graph):
        graph.tensors()["r"].dtype = "float16"
    assert (caught.value.findings[0].rule, caught.value.findings[0].tensor) == ("dtype-drift", "r")
