"""What an earlier release stored still opens, whole.

Each folder here holds files that Leeboard wrote or read in that format version, made from the
digits example; a later folder has only what changed. Never write one again: a new version gets a
new folder.
"""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from leeboard import open_build
from tests.build.support import leeboard

VERSIONS = sorted(Path(__file__).parent.glob("v*"))


@pytest.fixture(autouse=True, params=VERSIONS, ids=lambda path: path.name)
def stored(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for version in VERSIONS[: VERSIONS.index(request.param) + 1]:
        shutil.copytree(version, tmp_path, dirs_exist_ok=True)
        shutil.rmtree("build", ignore_errors=True)
        subprocess.run(["tar", "xf", "folders.tar.xz"], check=True)
    return request.param.name


def document(*arguments, status=0):
    outcome = leeboard(*arguments, "--format", "json")
    assert outcome.status == status, outcome
    return outcome.json


@pytest.mark.needs("g++", "verilator")
@pytest.mark.parametrize("backend", ["python", "cppsim", "rtlsim"])
def test_a_build_runs(backend):
    ran = document("run", "build", "--inputs", "few.npz", "-o", "y.npz", "--backend", backend)
    np.testing.assert_array_equal(np.load("y.npz")["y"].ravel(), np.load("few.npz")["labels"])
    sizing = json.loads(Path("build/report/fifo_sizing.json").read_text())
    assert sizing["cycles_per_frame"] == 4608
    assert ran.get("cycles_per_frame") == (4608 if backend == "rtlsim" else None)


def test_a_build_opens_in_python():
    built = open_build("build")
    assert (built.status, built.cycles_per_frame) == ("complete", 4608)
    assert [port["direction"] for port in built.ports] == ["input", "output"]
    assert all(node["why"] for node in built.host_nodes)
    np.testing.assert_array_equal(built.run("few.npz").ravel(), np.load("few.npz")["labels"])


def test_a_build_and_its_certificate_are_checked_and_shown():
    assert document("check", "build", "--fail-on", "warning")["findings"] == []
    assert leeboard("report", "build", "-o", "again.html").status == 0
    assert "step_set_fifo_depths" in Path("again.html").read_text()


@pytest.mark.parametrize("step", ["step_streamline", "step_set_fifo_depths"])
def test_a_build_resumes_under_its_config(step):
    flags = ("--config", "leeboard.toml", "--start-step", step, "--verify", "python")
    assert document("build", "model.onnx", "-o", "build", *flags)["status"] == "complete"


@pytest.mark.needs("verilator")
def test_its_verilog_runs_under_a_new_top_level():
    flags = ("--config", "leeboard.toml", "--start-step", "step_create_stitched_ip")
    outcome = document("build", "model.onnx", "-o", "build", *flags, "--verify", "rtlsim")
    assert "stitched_ip_rtlsim" in outcome["verified"]


def test_a_resume_compares_what_was_recorded_and_names_the_rest(stored):
    command = ("build", "model.onnx", "-o", "build", "--config", "leeboard.toml")
    command += ("--start-step", "step_hw_codegen")
    assert "with no topk" in document(*command, "--topk", 1, status=2)["error"]
    assert "= 10.0, not 5.0" in document(*command, "--clock-ns", 5, status=2)["error"]
    notes = [each["message"] for each in document(*command, "--fail-on", "warning")["findings"]]
    assert any("no record of" in note and "target_fps" in note for note in notes) == (
        stored == "v1"
    )
    assert json.loads(Path("build/manifest.json").read_text())["format_version"] == 3


@pytest.mark.parametrize("killed", [False, True])
def test_edits_survive_a_new_build(killed):
    edited = ["rtl/leeboard_top.v", "final_hw_config.json", *["report.html"] * (not killed)]
    for name in edited:
        Path("build", name).write_text("mine")
    if killed:
        shutil.copytree("build", "previous")
        shutil.move("previous", "build/.leeboard")
        for name in edited:
            Path("build", name).unlink()
    document("build", "model.onnx", "-o", "build", "--stop-step", "step_tidy_up")
    kept = [path for path in Path("build/kept").rglob("*") if path.is_file()]
    assert [path.read_text() for path in kept if path.name != "report.html" or not killed] == [
        "mine"
    ] * len(edited)


def test_a_reproducer_replays_and_its_baseline_accepts_it():
    replay = shlex.split(Path("reproducer/replay.sh").read_text().splitlines()[-1])[1:]
    assert [each["rule"] for each in document(*replay, status=1)["findings"]] == ["dtype-drift"]
    assert document(*replay, "--baseline", "baseline.json")["findings"] == []


def test_a_target():
    (finding,) = document("check", "model.onnx", "--target", "target.toml")["findings"]
    assert (finding["rule"], finding["node"]) == ("target-limit", "pool")


def test_a_dump():
    traced = document("trace", "model.onnx", "dump", "--inputs", "few.npz")
    assert traced["first_divergence"] is None
    assert len(traced["tensors"]) >= len(list(Path("dump").glob("*.npy"))) - 1 > 0
