"""The line of a fault, in every form of pass that `opt` takes."""

import onnx
import onnx_graphsurgeon as gs
import onnx_ir as ir
import pytest
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.transformation.general import GiveReadableTensorNames, GiveUniqueNodeNames

from leeboard import check
from leeboard.graph.bridges import freeze
from leeboard.isolation.blame import with_sources
from leeboard.passes.foreign import as_pass
from tests.hooks import flows
from tests.hooks.flows import blamed_line, classifier


def retype(info):
    info.type.tensor_type.elem_type = onnx.TensorProto.FLOAT16  # blame: on_proto


def on_proto(model):
    model.graph.doc_string = "harmless"
    retype(next(info for info in model.graph.value_info if info.name == "r"))
    model.graph.name = "harmless too"
    return model


def on_surgeon(graph: gs.Graph):
    graph.cleanup()
    graph.tensors()["r"].shape = [2, 2]  # blame: on_surgeon
    return graph.toposort()


def on_ir(model: ir.Model):
    node = model.graph.node(1)
    node.outputs[0].dtype = ir.DataType.INT8  # blame: on_ir
    return model


def drops_node(model):
    del model.graph.node[1]  # blame: drops_node
    model.graph.name = "shorter"
    return model


def drops_annotations(model):
    model.graph.name = "plain"
    model.graph.ClearField("quantization_annotation")  # blame: drops_annotations
    return model


def buffers_and_renames(model: ModelWrapper):
    model = model.transform(flows.Buffer()).transform(GiveUniqueNodeNames())
    return model.transform(GiveReadableTensorNames())


def sources_of(target):
    transform = as_pass(target).transform
    before, after = freeze(classifier()), freeze(transform(classifier().model))
    findings = check(before, after, allow=["io-names"])
    return with_sources(transform, before, after, findings)


@pytest.mark.parametrize("function", [on_proto, on_surgeon, on_ir, drops_node, drops_annotations])
def test_functions(function):
    assert sources_of(function)[0].source == blamed_line(function.__name__, __file__)


@pytest.mark.parametrize("target", [flows.Buffer, buffers_and_renames])
def test_a_tensor_with_a_random_name(target):
    assert sources_of(target)[0].source == blamed_line("buffer")


def test_a_pass_that_fails_the_second_time_leaves_the_findings_whole():
    runs = []

    def once(model):
        runs.append(model)
        assert len(runs) == 1
        return on_proto(model)

    assert [(f.rule, f.source) for f in sources_of(once)] == [("dtype-drift", None)]
