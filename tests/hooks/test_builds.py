import json
import os
import shutil
import tarfile

import numpy as np
import onnx
import pytest

from leeboard.graph.bridges import freeze
from leeboard.interop import known_contracts
from leeboard.interop.flow_folder import read_build
from leeboard.interop.inferred_contract import contract_for_step
from leeboard.interop.known_contracts import STANDARD_STEPS, step_contract
from leeboard.invariants.examples import parse_model
from tests.hooks.flows import CLASSIFIER, DRIFTED

BUILDS = ["tfc_w1a1", "tfc_w2a2", "unsw"]
RENAMED = CLASSIFIER.replace(" y", " label")


def write_build(root, **steps):
    (root / "intermediate_models").mkdir(parents=True)
    for name, text in steps.items():
        onnx.save(parse_model(text), root / "intermediate_models" / f"{name}.onnx")
    return root


def order_of(folder):
    return [checkpoint.step for checkpoint in read_build(folder).checkpoints]


def copied(corpus, name, tmp_path):
    """A moved build, whose file times run backwards."""
    folder = tmp_path / "moved"
    shutil.copytree(corpus / "finn" / "builds" / name, folder, copy_function=shutil.copyfile)
    for path in (folder, folder / "intermediate_models"):
        path.chmod(0o755)
    recorded = list(json.loads((folder / "time_per_step.json").read_text()))
    for place, step in enumerate(recorded):
        os.utime(folder / "intermediate_models" / f"{step}.onnx", (1000 - place, 1000 - place))
    return folder, recorded


def grave(result):
    return [(f["step"], f["rule"]) for f in result.json["findings"] if f["severity"] == "error"]


@pytest.mark.parametrize("name", BUILDS)
def test_real_builds_have_no_error_and_few_warnings(leeboard, corpus, name):
    result = leeboard("check", corpus / "finn" / "builds" / name, "--format", "json")
    assert (result.status, result.json["first_step_at_fault"]) == (0, None)
    assert sum(step["warnings"] for step in result.json["steps"]) <= 4


@pytest.mark.parametrize("name", BUILDS)
def test_the_order_is_found_without_any_record(corpus, tmp_path, name):
    folder, recorded = copied(corpus, name, tmp_path)
    assert order_of(folder) == order_of(folder / "intermediate_models") == recorded
    (folder / "time_per_step.json").unlink()
    assert order_of(folder) == recorded


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cnv_w2a2", "mobilenet_v1"])
def test_large_builds(leeboard, corpus, tmp_path, name):
    with tarfile.open(corpus / "finn" / "builds" / f"{name}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    (record,) = tmp_path.rglob("time_per_step.json")
    recorded = list(json.loads(record.read_text()))
    record.unlink()
    result = leeboard("check", record.parent, "--format", "json")
    assert result.status == 0
    assert [step["name"] for step in result.json["steps"]] == recorded


@pytest.mark.parametrize("name", ["tfc_w1a1", "tfc_w2a2"])
def test_the_label_select_drift(leeboard, corpus, name):
    folder = corpus / "finn" / "labelselect"
    for paths in ([folder / "buggy" / name], sorted((folder / "buggy" / name).glob("step_*"))):
        result = leeboard("check", *paths, "--format", "json")
        assert grave(result) == [("step_set_fifo_depths", "dtype-drift")]
    assert leeboard("check", folder / "fixed" / name).status == 0


def test_a_flaw_is_told_once_at_the_step_that_brought_it(leeboard, tmp_path):
    steps = {"step_tidy_up": CLASSIFIER, "step_streamline": DRIFTED, "step_hw_codegen": DRIFTED}
    folder = write_build(tmp_path / "out", **steps)
    assert grave(leeboard("check", folder, "--format", "json")) == [
        ("step_streamline", "dtype-drift")
    ]
    lines = leeboard("check", folder).out.splitlines()
    assert [line.split()[0] for line in lines if "first at fault" in line] == ["step_streamline"]


def test_a_partition_that_changes_a_weight_or_its_interface_is_caught(leeboard, corpus, tmp_path):
    folder, _ = copied(corpus, "tfc_w2a2", tmp_path)
    models = folder / "intermediate_models"
    pair = models / "step_convert_to_hw.onnx", models / "step_create_dataflow_partition.onnx"
    assert leeboard("check", *pair, "--execute", "--fail-on", "warning").status == 0
    partition = onnx.load(pair[1])
    weights = max(partition.graph.initializer, key=lambda tensor: len(tensor.raw_data))
    weights.raw_data = (-onnx.numpy_helper.to_array(weights)).tobytes()
    onnx.save(partition, pair[1])
    assert leeboard("check", *pair, "--execute").status == 1
    partition.graph.input[0].type.tensor_type.shape.dim[1].dim_value += 1
    onnx.save(partition, pair[1])
    assert (pair[1].stem, "partition-mismatch") in grave(
        leeboard("check", *pair, "--format", "json")
    )


def log_of(*runs):
    return "".join(f"[now] Running step: {s} [{n}/9]\n" for r in runs for n, s in enumerate(r, 1))


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("time_per_step.json", '{"c": 1, "a": 1, "b": 1}'),
        ("report/time_per_step.json", '{"c": 1, "a": 1, "b": 1, "total_build_time": 3}'),
        ("build_dataflow.log", log_of("bca", "cab")),
        ("build_dataflow.log", log_of("ca", "ab")),
        ("manifest.json", json.dumps({"format_version": 1, "steps": [{"name": n} for n in "cab"]})),
    ],
)
def test_each_record_of_the_order(tmp_path, file, text):
    folder = write_build(tmp_path / "out", a=CLASSIFIER, b=CLASSIFIER, c=CLASSIFIER)
    (folder / file).parent.mkdir(exist_ok=True)
    (folder / file).write_text(text)
    assert order_of(folder) == ["c", "a", "b"]
    assert read_build(folder).missing == ()


@pytest.mark.parametrize(
    "times", ['{"step_streamline": 1, "step_ti', '{"step_streamline": 1, "step_tidy_up": 1}']
)
def test_times_that_were_cut_or_sorted_are_not_trusted(tmp_path, times):
    folder = write_build(tmp_path / "out", step_tidy_up=CLASSIFIER, step_streamline=CLASSIFIER)
    (folder / "time_per_step.json").write_text(times)
    assert order_of(folder) == ["step_tidy_up", "step_streamline"]


def test_a_resumed_build_keeps_earlier_steps_and_tells_of_later_ones(leeboard, tmp_path):
    steps = {"step_tidy_up": CLASSIFIER, "step_streamline": CLASSIFIER, "step_hw_codegen": DRIFTED}
    folder = write_build(tmp_path / "out", **steps)
    (folder / "time_per_step.json").write_text('{"step_streamline": 1, "step_mine": 1}')
    result = leeboard("check", folder)
    assert order_of(folder) == ["step_tidy_up", "step_streamline"]
    assert result.status == 0
    assert "left out: step_hw_codegen.onnx" in result.out
    assert "no checkpoint was saved for step_mine" in result.out


PLAIN = "g (float[1,4] x) => (float[1,4] y) { t = Neg(x) y = Relu(t) }"


@pytest.mark.parametrize(
    ("after", "free"),
    [
        ("g (float[1,4] x) => (int64[1,1] z) { t = Neg(x) y = Relu(t) z = ArgMax(y) }", True),
        ("g (uint8[1,4] u) => (float[1,4] y) { x = Cast<to=1>(u) t = Neg(x) y = Relu(t) }", True),
        ("g (float[1,4] x) => (int8[1,4] z) { t = Neg(x) y = Relu(t) z = Cast<to=3>(y) }", False),
        (f"# x: UINT8\n{PLAIN}", True),
        ("g (float16[1,4] x) => (float16[1,4] y) { t = Neg(x) y = Relu(t) }", False),
        ("g (float[1,4] u) => (float[1,4] y) { x = Identity(u) t = Neg(x) y = Relu(t) }", False),
    ],
)
def test_a_custom_step_may_change_the_interface_only_by_working_at_it(after, free):
    graphs = (freeze(parse_model(text)).graph for text in (PLAIN, after))
    assert contract_for_step("step_mine", *graphs).allows("interface") == free


def test_the_contract_tables_are_well_formed():
    names = " ".join(known_contracts._TRANSFORMATIONS.values()).split()
    assert len(names) == len(set(names))
    for name in names:
        assert known_contracts.transformation_contract(type(name, (), {})()).words
    assert all(step_contract(step) is not None for step in STANDARD_STEPS)
    assert step_contract("step_mine") is None


def test_a_file_is_judged_by_the_step_it_is_named_after(leeboard, tmp_path):
    names = {
        "start": CLASSIFIER,
        "step_tidy_up": RENAMED,
        "step_hw_codegen": RENAMED,
        "end": RENAMED,
    }
    models = write_build(tmp_path, **names) / "intermediate_models"

    def found(name, *options):
        pair = models / "start.onnx", models / f"{name}.onnx"
        result = leeboard("check", *pair, *options, "--format", "json")
        return [(f["step"], f["rule"]) for f in result.json["findings"]]

    assert found("step_tidy_up") == found("end", "--allow", "io-names") == []
    assert found("step_hw_codegen") == [("step_hw_codegen", "io-renamed")]
    assert found("end") == [(None, "io-renamed")]


def test_one_model_has_flaws_and_a_pair_only_changes(leeboard, tmp_path):
    onnx.save(parse_model(DRIFTED), "a.onnx")
    assert leeboard("check", "a.onnx").status == 1
    assert leeboard("check", "a.onnx", "a.onnx").status == 0


def test_given_inputs_are_the_ones_that_run(leeboard):
    clip = "g (float[2] x) => (float[2] y) <float top = {1e9}> { y = Min(x, top) }"
    onnx.save(parse_model(clip), "a.onnx")
    onnx.save(parse_model(clip.replace("1e9", "2e9")), "b.onnx")
    np.save("large.npy", np.float32([3e9, 0]))
    np.save("wrong.npy", np.zeros(3))
    assert leeboard("check", "a.onnx", "b.onnx", "--inputs", "large.npy").status == 1
    assert leeboard("check", "a.onnx", "b.onnx", "--inputs", "wrong.npy").status == 2


def test_a_target_gives_a_table(leeboard):
    onnx.save(parse_model(CLASSIFIER), "a.onnx")
    result = leeboard("check", "a.onnx", "--target", "onnxruntime", "--format", "json")
    assert (result.status, result.json["target"]) == (0, "onnxruntime")
    assert "ArgMax" in leeboard("check", "a.onnx", "--target", "dataflow").out


def test_bad_input_gives_status_2_and_one_document(leeboard, tmp_path):
    newer = write_build(tmp_path / "newer", step_tidy_up=CLASSIFIER)
    (newer / "manifest.json").write_text('{"format_version": 99}')
    cut = write_build(tmp_path / "cut", step_tidy_up=CLASSIFIER)
    (cut / "intermediate_models" / "step_streamline.onnx").write_bytes(b"\x08\x08\x3a\x7f")
    for paths, message in [
        ([tmp_path], "no checkpoints"),
        ([newer], "format_version 99"),
        ([cut], "step_streamline.onnx is truncated"),
        ([newer, "a.onnx"], "together"),
        (["absent.onnx"], "cannot read"),
    ]:
        result = leeboard("check", *paths, "--format", "json")
        assert result.status == 2
        assert message in result.json["error"]
