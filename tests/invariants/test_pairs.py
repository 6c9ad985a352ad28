"""The corpus: graphs before and after real transformations, and FINN's LabelSelect bug."""

import json
import re
import tarfile

import pytest

from leeboard import check


def outcome(folder, execute):
    case = json.loads((folder / "case.json").read_text())
    samples = folder / "inputs.npz" if execute == "given inputs" else None
    models = folder / "before.onnx", folder / "after.onnx"
    found = check(*models, allow=case["allow"], execute=bool(execute), inputs=samples)
    return case, [finding for finding in found if finding.severity != "note"]


def points_at(finding, tensor):
    named = re.split(r"[\s,;()]+", finding.message)
    return tensor is None or tensor in (finding.tensor, finding.was, *named)


MODES = pytest.mark.parametrize("execute", [None, "given inputs", "generated inputs"])


@MODES
def test_every_faulty_pair_is_caught_at_its_tensor(corpus, execute):
    missed = {}
    folders = sorted((corpus / "pairs" / "faulty").iterdir())
    for folder in folders:
        case, found = outcome(folder, execute)
        due = execute or not case["needs_execution"]
        if due and not any(points_at(finding, case["tensor"]) for finding in found):
            missed[folder.name] = [finding.message for finding in found]
    assert folders and missed == {}


@MODES
def test_no_clean_pair_gives_an_error_or_a_warning(corpus, execute):
    found = {f.name: outcome(f, execute)[1] for f in (corpus / "pairs" / "clean").iterdir()}
    assert found and {name: each for name, each in found.items() if each} == {}


def test_half_precision_inside_needs_its_contract_word(corpus):
    folder = corpus / "pairs" / "clean" / "fp16_inside_only"
    (finding,) = check(folder / "before.onnx", folder / "after.onnx")
    assert (finding.rule, finding.before, finding.after) == ("dtype-drift", "float32", "float16")


def errors(folder):
    found = check(folder / "step_hw_codegen.onnx", folder / "step_set_fifo_depths.onnx")
    return [finding for finding in found if finding.severity == "error"]


def assert_is_the_drift(found):
    (drift,) = found
    assert (drift.rule, drift.before, drift.after) == ("dtype-drift", "int64", "float32")
    assert drift.message == "output of LabelSelect_hls_0 changed from int64 to float32"
    assert (drift.tensor, drift.node) == ("LabelSelect_hls_0_out0", "LabelSelect_hls_0")
    assert re.fullmatch(
        r"LabelSelect produces int64, and StreamingFIFO_rtl_\d+ passes it on as int64", drift.why
    )
    assert drift.fix == "give the new tensor the element type of the one it replaces"


@pytest.mark.parametrize("network", ["tfc_w1a1", "tfc_w2a2"])
def test_the_labelselect_bug(corpus, network):
    root = corpus / "finn" / "labelselect"
    found = errors(root / "buggy" / network)
    assert_is_the_drift(found)
    assert found[0].was == "global_out"
    assert errors(root / "fixed" / network) == []


def test_the_labelselect_bug_in_mobilenet(corpus, tmp_path):
    with tarfile.open(corpus / "finn" / "labelselect" / "mobilenet_v1.tar.xz") as archive:
        for member in archive:
            if member.isfile():
                *_, version, name = member.name.split("/")
                (tmp_path / version).mkdir(exist_ok=True)
                (tmp_path / version / name).write_bytes(archive.extractfile(member).read())
    assert_is_the_drift(errors(tmp_path / "buggy"))
    assert errors(tmp_path / "fixed") == []


def test_real_streamlining_keeps_the_values(corpus):
    models = corpus / "finn" / "builds" / "tfc_w2a2" / "intermediate_models"
    steps = [models / f"step_{name}.onnx" for name in ("qonnx_to_finn", "streamline")]
    assert [
        f for f in check(*steps, allow=["io-names"], execute=True) if f.severity != "note"
    ] == []
