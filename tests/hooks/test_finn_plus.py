"""The hooks on finn-plus's own transformations (`pip install --no-deps finn-plus`)."""

from importlib import import_module

import pytest
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.util.cleanup import cleanup_model

from leeboard import DriftError, checked_steps, guard
from leeboard.invariants.examples import parse_model

pytest.importorskip("finn.transformation.streamline", reason="finn-plus is not installed")
pytestmark = pytest.mark.filterwarnings("ignore")


def finn(module, name):
    return getattr(import_module(f"finn.transformation.{module}"), name)


def step_qonnx_to_finn(model, cfg):
    convert = finn("qonnx.convert_qonnx_to_finn", "ConvertQONNXtoFINN")
    return cleanup_model(model).transform(convert())


def step_streamline(model, cfg):
    model = model.transform(finn("streamline.absorb", "AbsorbSignBiasIntoMultiThreshold")())
    return model.transform(finn("streamline", "Streamline")())


def test_streamlining_a_trained_network_raises_no_alarm(corpus):
    model = ModelWrapper(str(corpus / "models" / "tfc_w2a2.onnx"))
    steps = [step_qonnx_to_finn, step_streamline]
    for step in checked_steps(steps, fail_on="warning", ignore=["opset-import"]):
        model = step(model, None)
    assert len(model.get_nodes_by_op_type("MultiThreshold")) == 4
    assert not model.get_nodes_by_op_type("BatchNormalization")


def test_a_real_fault_is_traced_into_finn():
    """`ConvertSignToThres` adds a QONNX node, and does not import its domain."""
    model = ModelWrapper(
        parse_model("g (float[1,4] x) => (float[1,4] y) { s = Sign(x) y = Neg(s) }")
    )
    with pytest.raises(DriftError) as caught, guard(fail_on="warning"):
        model.transform(finn("streamline", "Streamline")())
    finding = caught.value.findings[0]
    assert finding.rule == "opset-import"
    assert finding.pass_name == "ConvertSignToThres"
    assert "sign_to_thres.py:" in finding.source
