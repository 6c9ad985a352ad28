"""No command deletes or overwrites a file that it reads, or one that the user has edited."""

import json
import os
import shutil
import signal

import numpy as np
import onnx
import pytest

from leeboard.hardware.toolchain import cached_build
from tests.build.support import DIGITS, QUICK, build, built, leeboard, with_module
from tests.build.test_interruptions import start

EARLY = ("--stop-step", "step_tidy_up")
SAMPLES = "examples/digits/samples.npz"
CHECKPOINT = "intermediate_models/step_streamline.onnx"
EDITED = ["build.log", "final_hw_config.json", CHECKPOINT, "report.html", "rtl/leeboard_top.v"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    built(DIGITS, folder, *QUICK)
    return folder / "out"


@pytest.fixture
def out(original, tmp_path):
    return shutil.copytree(original, tmp_path / "out")


def contents(folder):
    files = [p for p in folder.rglob("*") if p.is_file() and ".leeboard" not in p.parts]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def edit(out, names=EDITED):
    for name in names:
        with (out / name).open("ab") as file:
            file.write(b"\n\n")
    return {name: (out / name).read_bytes() for name in names}


def test_an_unedited_build_is_replaced_without_a_word(out):
    bug = ("--config", "examples/founding_bug/leeboard.toml", *QUICK)
    for flags in (bug, EARLY, (*QUICK, "--start-step", "step_streamline"), EARLY):
        assert "file-kept" not in build(DIGITS, out.parent, *flags).out
    assert not (out / "kept").exists()


@pytest.mark.parametrize("has_journal", [True, False])
def test_edited_files_are_moved_aside_and_named(has_journal, out):
    edited = edit(out)
    if not has_journal:
        shutil.rmtree(out / ".leeboard")
    (warning,) = build(DIGITS, out.parent, *EARLY).findings("warning")
    assert (warning["rule"], "rtl/leeboard_top.v" in warning["message"]) == ("file-kept", True)
    again = edit(out, ["report.html"])
    build(DIGITS, out.parent, *EARLY)
    assert (contents(out / "kept/1"), contents(out / "kept/2")) == (edited, again)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_edits_outlive_an_interrupted_build_and_the_next(how, out):
    edited = edit(out)
    code = f"import os\ndef die(model):\n    os.kill(os.getpid(), {int(how)})"
    flags = with_module(out.parent, "stop", code, {"extra_passes": {"step_tidy_up": "stop:die"}})
    told = start(out.parent, *QUICK, *flags).communicate()[1]
    assert how == signal.SIGKILL or str(out / "kept/1") in told
    later = edit(out, ["intermediate_models/step_qonnx_to_finn.onnx"])
    build(DIGITS, out.parent, *EARLY)
    assert contents(out / "kept/1") == edited
    assert later.items() <= contents(out / "kept/2").items()


def test_bad_input_puts_edits_back_and_they_still_count_as_edits(out):
    edited, before = edit(out), contents(out)
    assert build(DIGITS, out.parent, "--input-datatype", "NOPE").status == 2
    assert (contents(out), (out / "kept").exists()) == (before, False)
    build(DIGITS, out.parent, *EARLY)
    assert contents(out / "kept/1") == edited


def test_a_resume_leaves_earlier_steps_edits_in_place(out):
    edited = edit(out)
    build(DIGITS, out.parent, *QUICK, "--start-step", "step_create_stitched_ip")
    assert set(contents(out / "kept/1")) == {"report.html", "rtl/leeboard_top.v"}
    build(DIGITS, out.parent, *EARLY)
    kept = contents(out / "kept/2")
    assert kept.pop("build.log").startswith(edited["build.log"])
    assert kept == {name: edited[name] for name in ("final_hw_config.json", CHECKPOINT)}


def test_a_link_in_place_of_a_generated_file_is_an_edit(out, tmp_path):
    shutil.move(out / "rtl/leeboard_top.v", tmp_path / "top.v")
    (out / "rtl/leeboard_top.v").symlink_to(tmp_path / "top.v")
    build(DIGITS, tmp_path, *EARLY)
    assert (out / "kept/1/rtl/leeboard_top.v").readlink() == tmp_path / "top.v"


@pytest.mark.parametrize("flags", [EARLY, (), ("--start-step", "step_apply_folding_config")])
def test_the_folding_file_that_is_read_stays(flags, out, tmp_path):
    folding = json.loads((out / "final_hw_config.json").read_text())
    folding["MVAU_hls_0"]["PE"] = 2
    (out / "final_hw_config.json").write_text(text := json.dumps(folding))
    (tmp_path / "link.json").symlink_to(out / "final_hw_config.json")
    built(DIGITS, tmp_path, *QUICK, "--folding", tmp_path / "link.json", *flags)
    assert (out / "final_hw_config.json").read_text() == text
    if flags != EARLY:
        assert json.loads((out / "final_hw_config.new.json").read_text())["MVAU_hls_0"]["PE"] == 2
    build(DIGITS, tmp_path, *EARLY)
    assert contents(out / "kept/1") == {"final_hw_config.json": text.encode()}


@pytest.mark.parametrize("name", [CHECKPOINT, "reference.onnx", ".leeboard/previous/model.onnx"])
def test_a_model_among_the_builds_own_files_is_refused(name, out, tmp_path):
    if not (out / name).exists():
        (out / name).parent.mkdir()
        shutil.copy(DIGITS, out / name)
    before = contents(out)
    (tmp_path / "link.onnx").symlink_to(out / name)
    for model in (out / name, tmp_path / "link.onnx"):
        assert "which this build would replace" in build(model, tmp_path, *EARLY).err
    assert (contents(out), (out / name).is_file()) == (before, True)


def test_building_in_the_project_folder_keeps_its_files(tmp_path):
    shutil.copy(DIGITS, tmp_path / "model.onnx")
    (tmp_path / "leeboard.toml").write_text('output_dir = "."\nstop_step = "step_tidy_up"')
    before = contents(tmp_path)
    assert [leeboard("build", tmp_path).status for _ in range(2)] == [0, 0]
    assert before.items() <= contents(tmp_path).items()


@pytest.mark.parametrize("name", ["manifest.json", "rtl/leeboard_top.v", ".leeboard/written"])
def test_no_command_writes_over_a_builds_file(name, out):
    before = (out / name).read_bytes()
    for command in (
        ("run", out, "--inputs", SAMPLES, "-o"),
        ("run", out, "--inputs", SAMPLES, "-o", out / "y.npz", "--waveform"),
        ("opt", DIGITS, "-p", "tidy", "-o"),
        ("extract", DIGITS, "--expose-all", "-o"),
        ("reduce", DIGITS, "--command", "false", "-o"),
        ("report", out, "-o"),
        ("trace", out, "--html"),
    ):
        outcome = leeboard(*command, out / name)
        assert (outcome.status, "is a file of the build" in outcome.err) == (2, True), command
    assert (out / name).read_bytes() == before


def test_outputs_may_lie_in_a_build_and_its_unedited_report_is_renewed(out):
    for _ in range(2):
        assert leeboard("opt", DIGITS, "-p", "tidy", "-o", out / "tidy.onnx").status == 0
    assert leeboard("report", out, "-o", out / "report.html").status == 0
    edit(out, ["report.html"])
    assert leeboard("report", out, "-o", out / "report.html").status == 2


def test_no_command_writes_over_its_input(out, tmp_path, monkeypatch):
    onnx.save(onnx.load(DIGITS), tmp_path / "m.onnx", save_as_external_data=True, location="w.bin")
    np.savez(tmp_path / "x.npz", x=np.load(SAMPLES)["x"][:2])
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text("def keep(model): pass")
    (tmp_path / "link.npz").symlink_to("x.npz")
    assert leeboard("trace", "m.onnx", "--inputs", "x.npz", "--dump", "dump").status == 0
    before = contents(tmp_path)
    for command in (
        "run out --inputs link.npz -o x.npz",
        "run out --inputs x.npz -o y.npz --waveform x.npz",
        "opt m.onnx -p tidy -o w.bin",
        "opt m.onnx -p mine:keep -o mine.py",
        "extract m.onnx --expose-all -o w.bin",
        "extract m.onnx --expose-all -o m.onnx",
        "reduce m.onnx --pass mine:keep -o mine.py",
        "reduce m.onnx --command false -o w.bin",
        "trace m.onnx m.onnx --html w.bin",
        "trace m.onnx --inputs dump/image.npy --dump dump",
    ):
        assert leeboard(*command.split()).status == 2, command
        assert contents(tmp_path) == before, command


def test_opt_in_place_keeps_the_original(tmp_path):
    model = shutil.copy(DIGITS, tmp_path / "m.onnx")
    assert "m.orig1.onnx" in leeboard("opt", model, "-p", "tidy,streamline", "-o", model).err
    assert (tmp_path / "m.orig1.onnx").read_bytes() == DIGITS.read_bytes() != model.read_bytes()


def test_a_reproducer_moves_an_edited_one_aside(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "breaker.py").write_text("def cut(model):\n    del model.graph.node[0]")
    command = ("opt", DIGITS, "-p", "breaker:cut", "-o", tmp_path / "o.onnx")
    assert [leeboard(*command).status for _ in range(2)] == [1, 1]
    folder = tmp_path / "o.onnx.reproducer"
    assert not (folder / "kept").exists()
    edit(folder, ["replay.sh"])
    before = contents(folder)
    leeboard(*command)
    assert contents(folder / "kept/1") == before


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: os.truncate(path, 3),
        lambda path: path.write_text("PROGRAM"),
        lambda path: path.chmod(0o644),
    ],
    ids=["truncated", "changed", "not executable"],
)
def test_a_damaged_cache_entry_is_made_again(damage, tmp_path, monkeypatch):
    monkeypatch.setenv("LEEBOARD_CACHE", str(tmp_path))
    calls = []

    def make(scratch):
        calls.append(scratch)
        (scratch / "source").chmod(0o755)
        return scratch / "source"

    def entry():
        return cached_build("shelf", [], {"source": b"program"}, make)

    assert (entry() == entry(), len(calls)) == (True, 1)
    damage(entry())
    assert (entry().read_text(), os.access(entry(), os.X_OK), len(calls)) == ("program", True, 2)
    assert list((tmp_path / "shelf").iterdir()) == [entry()]
