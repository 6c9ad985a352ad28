import numpy as np
import onnx
import onnxruntime
import pytest

from tests.build.support import leeboard
from tests.debug.models import checkpoint, save

FORK = """g (float[1,4] x) => (float[1,4] y) {
    a = Mul(x, k)  b = Relu(a)  c = Neg(b)  y = Add(c, x) }"""
X = np.array([[1, -2, 3, -4]], "float32")


@pytest.fixture
def model(tmp_path):
    np.save(tmp_path / "x.npy", X)
    return save(tmp_path / "m.onnx", FORK, k=2)


def extracted(model, target, *flags):
    outcome = leeboard("extract", model, "-o", target, *flags)
    assert outcome.status == 0, outcome
    return onnx.load(target)


def test_a_cut_gives_the_models_output_on_the_captured_inputs(model, tmp_path):
    part = extracted(model, tmp_path / "cut.onnx", "--from", "b", "--inputs", tmp_path / "x.npy")
    onnx.checker.check_model(part, full_check=True)
    assert [node.op_type for node in part.graph.node] == ["Neg", "Add"]
    with np.load(tmp_path / "cut.inputs.npz") as arrays:
        feed = {name: arrays[name][0] for name in arrays.files}
    (result,) = onnxruntime.InferenceSession(part.SerializeToString()).run(None, feed)
    np.testing.assert_array_equal(result, X - (2 * X).clip(0))


def test_inner_tensors_become_outputs(model, tmp_path):
    part = extracted(model, tmp_path / "wide.onnx", "--expose", "a")
    onnx.checker.check_model(part, full_check=True)
    results = onnxruntime.InferenceSession(part.SerializeToString()).run(["a", "y"], {"x": X})
    np.testing.assert_array_equal(results[0], 2 * X)


def test_a_layer_keeps_its_annotations(digits, tmp_path):
    source, layer = checkpoint(digits, "set_fifo_depths"), "MVAU_hls_1"
    flags = "--from", layer, "--to", layer, "--inputs", digits / "samples.npz"
    part = extracted(source, tmp_path / "layer.onnx", *flags)
    (node,) = part.graph.node

    def annotations(graph):
        return {
            each.tensor_name: {pair.key: pair.value for pair in each.quant_parameter_tensor_names}
            for each in graph.quantization_annotation
            if each.tensor_name in (*node.input, *node.output)
        }

    assert annotations(part.graph) == annotations(onnx.load(source).graph) != {}
    with np.load(tmp_path / "layer.inputs.npz") as arrays:
        assert arrays[node.input[0]].shape == (4, 1, 8, 8, 144)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--to", "make_cc"], "did you mean 'make_c'"),
        (["--from", "c", "--to", "a"], "does not depend on 'c'"),
        (["--to", "x"], "no node of the cut"),
        ([], "say what to extract"),
    ],
)
def test_a_bad_cut_writes_nothing(model, tmp_path, flags, message):
    outcome = leeboard("extract", model, "-o", tmp_path / "cut.onnx", *flags)
    assert (outcome.status, message in outcome.err) == (2, True), outcome
    assert not (tmp_path / "cut.onnx").exists()


def test_the_model_is_never_overwritten(model):
    before = model.read_bytes()
    assert leeboard("extract", model, "--to", "a", "-o", model).status == 2
    assert model.read_bytes() == before
