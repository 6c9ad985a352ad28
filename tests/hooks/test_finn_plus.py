"""The hooks on finn-plus's own steps and transformations."""

from collections import Counter

import numpy as np
import pytest
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.custom_op.registry import getCustomOp
from qonnx.transformation.infer_shapes import InferShapes
from qonnx.util.cleanup import cleanup_model

from leeboard import DriftError, checked_steps, guard
from leeboard.invariants.examples import parse_model
from tests.hooks.finn_plus import finn

pytestmark = pytest.mark.filterwarnings("ignore")

PART = "xc7z020clg400-1"
FRONT = "qonnx_to_finn tidy_up streamline"
BACK = """convert_to_hw minimize_bit_width_initial create_dataflow_partition specialize_layers
    target_fps_parallelization minimize_bit_width transpose_decomposition"""


def transformation(module, name, *arguments, **options):
    return getattr(finn(f"transformation.{module}"), name)(*arguments, **options)


def steps(names):
    return [getattr(finn("builder.build_dataflow_steps"), f"step_{name}") for name in names.split()]


def step_qonnx_to_finn(model, cfg):
    convert = transformation("qonnx.convert_qonnx_to_finn", "ConvertQONNXtoFINN")
    return cleanup_model(model).transform(convert)


def step_streamline(model, cfg):
    model = model.transform(transformation("streamline.absorb", "AbsorbSignBiasIntoMultiThreshold"))
    return model.transform(transformation("streamline", "Streamline"))


def step_stitch(model, cfg):
    specialise = transformation("fpgadataflow.specialize_layers", "SpecializeLayers", PART)
    converters = transformation("fpgadataflow.insert_dwc", "InsertDWC")
    fifos = transformation("fpgadataflow.insert_fifo", "InsertFIFO", create_shallow_fifos=True)
    for each in (converters, specialise, fifos, specialise):
        model = model.transform(each)
    return model


@pytest.fixture
def cfg(tmp_path, monkeypatch):
    (tmp_path / "settings.yaml").write_text("{}")
    monkeypatch.setenv("FINN_SETTINGS", str(tmp_path / "settings.yaml"))
    monkeypatch.setenv("FINN_BUILD_DIR", str(tmp_path))
    monkeypatch.setattr(finn("util.settings"), "_SETTINGS", None)
    return finn("builder.build_dataflow_config").DataflowBuildConfig(
        output_dir=str(tmp_path), target_fps=20_000, synth_clk_period_ns=10.0, fpga_part=PART
    )


def guarded(model, flow, cfg):
    """How many nodes of each op type the flow ends with. An error raises."""
    with guard() as watch:
        for step in flow:
            model = step(model, cfg)
    assert not {"not-checked", "stream-width"} & {finding.rule for finding in watch.findings}
    return Counter(node.op_type.rsplit("_", 1)[0] for node in model.graph.node)


def test_streamlining_a_trained_network_raises_no_alarm(corpus):
    model = ModelWrapper(str(corpus / "models" / "tfc_w2a2.onnx"))
    flow = [step_qonnx_to_finn, step_streamline]
    for step in checked_steps(flow, fail_on="warning", ignore=["opset-import"]):
        model = step(model, None)
    assert len(model.get_nodes_by_op_type("MultiThreshold")) == 4
    assert not model.get_nodes_by_op_type("BatchNormalization")


def test_inputs_that_all_lie_on_ties_raise_no_alarm(corpus):
    model = ModelWrapper(str(corpus / "networks" / "jet_w6a6.onnx"))
    (step,) = checked_steps([step_qonnx_to_finn], execute=True)
    assert len(step(model, None).get_nodes_by_op_type("MultiThreshold")) == 4


@pytest.mark.parametrize(
    "network",
    [
        "models/tfc_w1a1",
        "models/kws_w3a3",
        "networks/cnn_w4a4",
        pytest.param("models/cnv_w2a2", marks=pytest.mark.slow),
    ],
)
def test_a_build_from_import_to_fifos_raises_no_error(corpus, cfg, network):
    model = ModelWrapper(str(corpus / f"{network}.onnx"))
    ops = guarded(model, [*steps(FRONT), *steps(BACK), step_stitch], cfg)
    assert ops["StreamingDataWidthConverter"] and ops["StreamingFIFO"] > ops["MVAU"] > 1


def streamlined(text, **constants):
    model = ModelWrapper(parse_model(text))
    for name, array in constants.items():
        model.set_initializer(name, np.float32(array))
    return model.transform(InferShapes())


def step_fold_unevenly(model, cfg):
    for node in model.get_nodes_by_op_type("Thresholding_rtl"):
        getCustomOp(node).set_nodeattr("PE", 2)
    return step_stitch(model, cfg)


WEIGHTS = np.arange(16).reshape(4, 4) % 5 - 2
LEVELS = 'qonnx.MultiThreshold<out_dtype="UINT2", data_layout="NWC">'


def product_of_two_streams(cfg, heads):
    text = f"""# x: INT4
    # w: INT3
    # w2: INT3
    g (float[1,{heads},4,4] x) => (float[1,{heads},4,4] y) {{
        p = MatMul(x, w)  a = {LEVELS}(p, t)
        q = MatMul(x, w2)  b = {LEVELS}(q, t2)
        m = MatMul(a, b)  c = {LEVELS}(m, t3)
        y = Add(c, a)
    }}"""
    tables = dict.fromkeys(["t", "t2", "t3"], np.array([[1, 4, 9]]))
    model = streamlined(text.replace("NWC", "NHWC"), w=WEIGHTS, w2=WEIGHTS.T, **tables)
    cfg.standalone_thresholds = True
    flow = [
        *steps("tidy_up convert_to_hw minimize_bit_width specialize_layers"),
        step_fold_unevenly,
    ]
    return guarded(model, flow, cfg)


def test_forks_and_streamed_weights(cfg):
    ops = product_of_two_streams(cfg, heads=1)
    assert (ops["MVAU"], ops["DuplicateStreams"], ops["ElementwiseAdd"]) == (3, 2, 1)
    assert ops["StreamingDataWidthConverter"]


def test_a_converter_that_declares_one_matrix_of_two_is_a_real_fault(cfg):
    with pytest.raises(DriftError, match=r"changed from \[1, 2, 4, 4\] to \[4, 4\]") as caught:
        product_of_two_streams(cfg, heads=2)
    assert caught.value.findings[0].pass_name == "InsertDWC"


def test_attention(cfg):
    text = f"""# x: INT4
    g (float[2,4,4] x) => (float[2,4,4] y) {{
        i = {LEVELS}(x, t0)  q = {LEVELS}(i, t)  k = {LEVELS}(i, t2)  v = {LEVELS}(i, t3)
        kt = Transpose<perm=[0,2,1]>(k)
        s = MatMul(q, kt)  l = {LEVELS}(s, t4)
        r = Mul(l, scale)  e = Softmax<axis=-1>(r)  a = {LEVELS}(e, fractions)
        m = MatMul(a, v)  y = {LEVELS}(m, t5)
    }}"""
    tables = dict.fromkeys(["t0", "t", "t2", "t3", "t4", "t5"], np.array([[1, 2, 3]]))
    model = streamlined(text, scale=0.5, fractions=[[0.2, 0.4, 0.6]], **tables)
    convert = finn("builder.custom_step_library.transformer_adhoc").step_convert_to_hw
    cfg.standalone_thresholds = True
    ops = guarded(
        model, [*steps("tidy_up"), convert, *steps("specialize_layers"), step_fold_unevenly], cfg
    )
    assert (ops["ScaledDotProductAttention"], ops["ReplicateStream"]) == (1, 1)
    assert ops["StreamingDataWidthConverter"]


def test_a_real_fault_is_traced_into_finn():
    """`ConvertSignToThres` adds a QONNX node, and does not import its domain."""
    model = ModelWrapper(
        parse_model("g (float[1,4] x) => (float[1,4] y) { s = Sign(x) y = Neg(s) }")
    )
    with pytest.raises(DriftError) as caught, guard(fail_on="warning"):
        model.transform(transformation("streamline", "Streamline"))
    finding = caught.value.findings[0]
    assert finding.rule == "opset-import"
    assert finding.pass_name == "ConvertSignToThres"
    assert "sign_to_thres.py:" in finding.source
