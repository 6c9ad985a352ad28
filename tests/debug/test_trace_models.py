import numpy as np
import onnx
import pytest

from leeboard import LeeboardError
from leeboard.debug.trace.compare import compare
from leeboard.debug.trace.feeds import load_feeds
from leeboard.debug.trace.sides import open_side
from tests.build.support import leeboard
from tests.debug.models import edit, save, trace, verdicts

RNG = np.random.default_rng(0)
W1, W2 = RNG.normal(size=(4, 3, 1, 1)), RNG.normal(size=(2, 4, 1, 1))
GAIN = np.array([0.5, 2, 3, -1]).reshape(4, 1, 1)
CONVS = """g (float[1,3,5,6] x) => (float[1,2,5,6] y) {
    c = Conv(x, w1)  m = Mul(c, gain)  r = Relu(m)  y = Conv(r, w2) }"""
FUSED_NHWC = """g (float[1,5,6,3] image) => (float[1,5,6,2] out) {
    p = MatMul(image, w1)  q = Relu(p)  out = MatMul(q, w2) }"""


@pytest.fixture
def convs(tmp_path):
    return save(tmp_path / "a.onnx", CONVS, w1=W1, w2=W2, gain=GAIN)


@pytest.fixture
def fused(tmp_path):
    w1, w2 = (W1 * GAIN[..., None])[..., 0, 0].T, W2[..., 0, 0].T
    return save(tmp_path / "b.onnx", FUSED_NHWC, w1=w1, w2=w2)


def bump(array):
    array.flat[1] += 1
    return array


def test_a_fault_is_told_from_the_error_that_it_hands_on(convs, tmp_path):
    np.save(tmp_path / "x.npy", x := RNG.normal(size=(1, 3, 5, 6)).astype("float32"))
    broken = edit(convs, tmp_path / "bad.onnx", "make_m", 1, bump)
    found = trace(convs, broken, "--inputs", tmp_path / "x.npy")
    assert verdicts(found) == {"c": "equal", "m": "fault", "r": "inherited", "y": "inherited"}
    first, c = found["first_divergence"], np.einsum("oi,nihw->nohw", W1[..., 0, 0], x)
    error = np.abs(c[0, 1])
    assert (first["tensor_a"], first["tensor_b"], first["node"]) == ("m", "m", "make_m")
    assert first["worst"]["index"] == [0, 1, *np.unravel_index(error.argmax(), error.shape)]
    assert first["mismatch_share"] == 0.25
    snr = 10 * np.log10(np.sum((c * GAIN) ** 2) / np.sum(error**2))
    figures = first["max_error"], first["mean_error"], first["snr_db"]
    assert figures == pytest.approx((error.max(), error.mean() / 4, snr), rel=1e-4)


def test_a_renamed_fused_channels_last_model_agrees(convs, fused):
    found = trace(convs, fused)
    assert found["first_divergence"] is None
    pairs = {(each["tensor_a"], each["tensor_b"]) for each in found["tensors"]}
    assert pairs >= {("r", "q"), ("y", "out")}


@pytest.mark.parametrize("node", ["make_p", "make_out"])
def test_a_fault_is_found_across_fusion_and_layout(convs, fused, tmp_path, node):
    first = trace(convs, edit(fused, tmp_path / "bad.onnx", node, 1, bump))["first_divergence"]
    assert first["node"] == node


def test_another_op_is_found_at_its_own_tensor(convs, tmp_path):
    other = save(tmp_path / "tanh.onnx", CONVS.replace("Relu", "Tanh"), w1=W1, w2=W2, gain=GAIN)
    assert verdicts(trace(convs, other)) == {
        "c": "equal",
        "m": "equal",
        "r": "fault",
        "y": "inherited",
    }


def test_an_output_is_not_paired_with_an_inner_tensor(tmp_path):
    head = "g (float[1,3,5,6] x) => (float[1,4,5,6] y) "
    apart = save(tmp_path / "a.onnx", head + "{ c = Conv(x, w)  y = Mul(c, k) }", w=W1, k=GAIN)
    wrong = save(tmp_path / "b.onnx", head + "{ y = Conv(x, w) }", w=W1[:, ::-1])
    assert verdicts(trace(apart, wrong)) == {"y": "fault"}


def test_a_scale_that_a_later_node_undoes_is_no_fault(convs, tmp_path):
    moved = save(tmp_path / "moved.onnx", CONVS, w1=W1 * 4, w2=W2, gain=GAIN / 4)
    assert trace(convs, moved)["first_divergence"] is None


@pytest.mark.parametrize(("threshold", "verdict"), [(16, "tie"), (18, "fault")])
def test_a_tie_is_no_fault(tmp_path, threshold, verdict):
    # 15 * 0.1 rounds to exactly 1.5, and that to the level 2.
    source = save(
        tmp_path / "float.onnx",
        """g (float[1,64] x) => (float[1,64] y) {
        m = Mul(x, tenth)
        y = qonnx.custom_op.general.Quant<signed=0, narrow=0>(m, one, zero, two) }""",
        tenth=0.1,
        one=1,
        zero=0,
        two=2,
    )
    integer = save(
        tmp_path / "integer.onnx",
        """g (float[1,64] x) => (float[1,64] y) {
        y = qonnx.custom_op.general.MultiThreshold<out_dtype="UINT2">(x, steps) }""",
        steps=[[6, threshold, 26]],
    )
    np.save(tmp_path / "x.npy", np.arange(64.0)[None])
    for sides in ((source, integer), (integer, source)):
        assert verdicts(trace(*sides, "--inputs", tmp_path / "x.npy"))["y"] == verdict


def test_nan_and_a_changed_shape_are_faults(convs, tmp_path):
    first = trace(convs, edit(convs, tmp_path / "nan.onnx", "make_m", 1, lambda a: a * np.nan))
    assert first["first_divergence"]["max_error"] == "inf"
    first = trace(convs, edit(convs, tmp_path / "thin.onnx", "make_y", 1, lambda a: a[:1]))
    assert first["first_divergence"]["note"] == "shapes [1, 2, 5, 6] and [1, 1, 5, 6]"


def test_onnxruntime_with_and_without_its_optimisations(convs):
    found = trace(convs, "--onnxruntime")
    assert found["first_divergence"] is None
    assert "y" in verdicts(found)
    assert len(found["tensors"]) < 4, "the Mul should have been fused away"


def test_text_and_page_name_the_layer(convs, tmp_path):
    broken = edit(convs, tmp_path / "bad.onnx", "make_y", 1, bump)
    outcome = leeboard("trace", convs, broken, "--html", tmp_path / "trace.html")
    assert (outcome.status, "first divergence: make_y" in outcome.out) == (1, True)
    assert "make_y" in (tmp_path / "trace.html").read_text()


def test_what_cannot_run_never_passes(convs, tmp_path):
    text = "g (float[1,3,5,6] x) => (float[1,2,5,6] y) { c = Conv(x, w1)  y = other.Op(c) }"
    outcome = leeboard("trace", convs, save(tmp_path / "odd.onnx", text, w1=W1))
    assert (outcome.status, "make_y" in outcome.err) == (2, True)
    assert leeboard("trace", convs).status == 2


def test_the_clean_pairs_have_no_divergence(corpus):
    cases = sorted((corpus / "pairs" / "clean").iterdir())
    found = {c.name: trace(c / "before.onnx", c / "after.onnx")["first_divergence"] for c in cases}
    assert found
    assert not any(found.values()), found


@pytest.mark.parametrize(
    ("dims", "body", "cause"),
    [("20000,20000", "Relu(x)", "134,217,728 elements"), ("4", "Identity()", "input size 0")],
)
def test_a_model_that_cannot_be_run_is_refused(tmp_path, dims, body, cause):
    model = save(tmp_path / "a.onnx", f"g (float[{dims}] x) => (float[{dims}] y) {{ y = {body} }}")
    with pytest.raises(LeeboardError, match=cause):
        sides, feeds = load_feeds([open_side(model)] * 2, None)
        compare(*sides, feeds)


def test_an_input_that_went_channels_last_with_all_its_axes_equal(tmp_path):
    paths = []
    for layout, body in (
        ("NCHW", "y = Conv(x, w)"),
        ("NHWC", "t = Transpose<perm=[0,3,1,2]>(x)  y = Conv(t, w)"),
    ):
        text = f"g (float[1,3,3,3] x) => (float[1,4,3,3] y) {{ {body} }}"
        model = onnx.load(path := save(tmp_path / f"{layout}.onnx", text, w=W1))
        entry = model.graph.quantization_annotation.add(tensor_name="x")
        entry.quant_parameter_tensor_names.add(key="tensor_layout", value=str(list(layout)))
        onnx.save(model, path)
        paths.append(path)
    assert verdicts(trace(*paths))["y"] == "equal"
