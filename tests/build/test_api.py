"""`leeboard.build`, `open_build` and `run`."""

import numpy as np
import onnx
import pytest

import leeboard
from tests.build import support
from tests.build.networks import Net, qonnx_outputs
from tests.build.support import DIGITS

SAMPLES = DIGITS.with_name("samples.npz")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    out = tmp_path_factory.mktemp("api") / "out"
    return leeboard.build(DIGITS, out, target_fps=1e9, verify_input_npy=dict(np.load(SAMPLES)))


def test_its_attributes_are_the_keys_of_the_commands_json(built, tmp_path):
    document = support.build(DIGITS, tmp_path, "--target-fps", 1e9, "--inputs", SAMPLES).json
    assert built.to_json() == document | {"output": str(built.output)}
    assert (built.cycles_per_frame, built.resources) == (
        document["cycles_per_frame"],
        document["resources"],
    )
    assert [finding.rule for finding in built.findings] == [
        each["rule"] for each in document["findings"]
    ]


def test_an_opened_build_is_the_one_that_was_made(built):
    assert leeboard.open_build(str(built.output)).to_json() == built.to_json()


def test_it_runs_arrays_lists_and_files(built):
    samples = np.load(SAMPLES)
    labels = built.run(samples["x"])
    assert np.mean(labels[:, 0] == samples["labels"]) == built.accuracy
    np.testing.assert_array_equal(built.run(SAMPLES), labels)
    np.testing.assert_array_equal(built.run(samples["x"][:2].tolist()), labels[:2])


def test_a_model_in_memory_with_two_inputs_and_outputs(tmp_path):
    net = Net(1)
    first, second = (net.quant(net.input((1, 3)), 3, 0.5) for _ in range(2))
    model = net.model(
        hidden := net.quant(net.dense(first, 3), 3, 0.5),
        net.dense(net.op("Add", hidden, second), 2),
    )
    untouched, samples = model.SerializeToString(), net.samples(3)
    outputs = leeboard.build(model, tmp_path).run(samples)
    assert list(outputs) == [entry.name for entry in model.graph.output]
    np.testing.assert_equal(list(outputs.values()), qonnx_outputs(model, samples))
    assert model.SerializeToString() == untouched


def test_the_table_for_a_notebook_keeps_names_plain(tmp_path):
    model = onnx.load(DIGITS)
    model.graph.node.append(
        onnx.helper.make_node("Neg", [model.graph.output[0].name], ["y"], "<script>")
    )
    model.graph.output[0].name = "y"
    page = leeboard.build(model, tmp_path, verify="none")._repr_html_()
    assert "cycles a frame" in page and "&lt;script&gt;" in page and "<script>" not in page


def test_bad_input_and_faults_raise(built, tmp_path):
    with pytest.raises(leeboard.LeeboardError, match="did you mean 'target_fps'"):
        leeboard.build(DIGITS, tmp_path, target_fsp=10)
    with pytest.raises(leeboard.LeeboardError, match="did you mean 'rtlsim'"):
        built.run(SAMPLES, backend="rtl_sim")
    with pytest.raises(leeboard.DriftError, match="dtype-drift"):
        leeboard.build(DIGITS, tmp_path, config="examples/founding_bug/leeboard.toml")
    assert leeboard.open_build(tmp_path).status == "failed"
