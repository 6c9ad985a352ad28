import json
import random
from pathlib import Path

import onnx
import pytest
from qonnx.util.basic import random_string

from leeboard import Finding, LeeboardError
from leeboard.diagnostics.baseline import Baseline, Entry, read_baseline, write_baseline
from leeboard.invariants.examples import parse_model
from tests.hooks.flows import CLASSIFIER, DRIFTED


@pytest.fixture
def check(leeboard, tmp_path):
    pair = tmp_path / "step_tidy_up.onnx", tmp_path / "step_streamline.onnx"
    for path, text in zip(pair, (CLASSIFIER, DRIFTED)):
        onnx.save(parse_model(text), path)
    return lambda *options: leeboard("check", *pair, *options)


@pytest.mark.parametrize(
    ("pattern", "status"),
    [
        ("dtype-drift", 0),
        ("*-drift:step_stream*", 0),
        ("::top", 0),
        ("shape-drift", 1),
        ("dtype-drift:step_tidy_up", 1),
        ("dtype-drift::other:0", 1),
        ("dtype-drfit", 2),
        ("", 2),
    ],
)
def test_flags(check, pattern, status):
    assert check("--ignore", pattern).status == status


@pytest.mark.parametrize(
    ("setting", "status"),
    [
        ('ignore = ["dtype-drift"]', 0),
        ('ignore = "dtype-drift"', 0),
        ('ignore = [{ rule = "dtype-drift", tensor = "t*", reason = "known" }]', 0),
        ('ignore = [{ step = "step_tidy_up" }]', 1),
        ('passes = ["mine"]', 1),
        ('ignore = [{ rules = "dtype-drift" }]', 2),
        ('ignore = [{ reason = "everything" }]', 2),
        ("ignore = [3]", 2),
        ("baseline = 3", 2),
    ],
)
def test_the_project_file_is_found_from_a_subfolder(check, tmp_path, monkeypatch, setting, status):
    (tmp_path / "pyproject.toml").write_text(f"[tool.leeboard]\n{setting}\n")
    (tmp_path / "inner").mkdir()
    monkeypatch.chdir(tmp_path / "inner")
    result = check()
    assert result.status == status
    assert ("pyproject.toml:2" in result.err) == (status == 2)


def test_a_baseline_accepts_what_is_there(check):
    Path("pyproject.toml").write_text('[tool.leeboard]\nbaseline = "accepted.json"\n')
    assert check().status == 2
    assert check("--write-baseline", "accepted.json").status == 0
    result = check("--format", "json")
    assert (result.status, result.json["suppressed"]) == (0, 1)


def test_a_baseline_never_replaces_another_kind_of_file(check, tmp_path):
    model = (tmp_path / "step_tidy_up.onnx").read_bytes()
    assert check("--write-baseline", "step_tidy_up.onnx").status == 2
    assert (tmp_path / "step_tidy_up.onnx").read_bytes() == model


@pytest.mark.parametrize(
    "document",
    [
        {"format_version": 2, "accepted": []},
        {"accepted": []},
        {"format_version": 1, "accepted": [3]},
        {"format_version": 1, "accepted": [{"rule": "dtype-drift", "severity": "fatal"}]},
    ],
)
def test_a_newer_or_damaged_baseline_is_refused(check, document):
    Path("accepted.json").write_text(json.dumps(document))
    assert check("--baseline", "accepted.json").status == 2


def test_a_baseline_as_typed(tmp_path):
    entry = '{"rule": "dead-node", "severity": "%s"}'
    text = '{"format_version": 1, "accepted": [\n%s,\n%s]}'
    (tmp_path / "b.json").write_text(text % (entry % "note", entry % " Note"))
    assert len(set(read_baseline(tmp_path / "b.json").entries)) == 1
    (tmp_path / "b.json").write_text(text % (entry % "note", entry % "remark"))
    with pytest.raises(LeeboardError, match=r"b\.json:3: entry 2"):
        read_baseline(tmp_path / "b.json")


def drift(tensor, after="float32"):
    return Finding("dtype-drift", "error", "", tensor=tensor, node=f"TopK({tensor})", after=after)


def test_an_entry_excuses_one_finding_whatever_its_random_name(tmp_path):
    write_baseline(tmp_path / "b.json", [drift("aB3xYz"), drift("logits"), drift("global_out")])
    baseline = read_baseline(tmp_path / "b.json")
    assert baseline.new([drift("Qq90ab"), drift("logits"), drift("global_out")]) == []
    assert baseline.new([drift("Qq90ab"), drift("zzTT12"), drift("logits")]) == [drift("zzTT12")]
    others = [drift("global_in"), drift("aB3xYz", after="float16")]
    assert baseline.new(others) == others


@pytest.mark.parametrize(
    ("accepted", "found"),
    [
        ("logits", "labels"),
        ("Output", "input1"),
        ("fc1out", "fc2out"),
        ("MatMul", "Conv2D"),
        ("100234", "100235"),
        ("logits", "aB3xYz"),
        ("aB3xYz", "labels"),
    ],
)
def test_a_name_that_a_person_chose_is_no_wildcard(tmp_path, accepted, found):
    write_baseline(tmp_path / "b.json", [drift(accepted)])
    assert read_baseline(tmp_path / "b.json").new([drift(found)]) == [drift(found)]


def test_the_names_that_qonnx_makes_up_match_each_other():
    random.seed(0)
    pairs = [(drift(random_string()), drift(random_string())) for _ in range(5000)]
    missed = [new for old, new in pairs if Baseline((Entry.of(old),)).new([new])]
    assert len(missed) < 40
