import json
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import onnx
import pytest

from leeboard.debug.doctor import folders, tools
from leeboard.debug.doctor.packages import examine_packages
from leeboard.debug.doctor.runtimes import examine_runtimes
from leeboard.invariants.examples import parse_model
from leeboard.support.errors import LeeboardError

RUNTIME = {"numpy", "onnx", "onnxruntime"}


def by_name(diagnoses):
    return {each.name: each for each in diagnoses}


def assert_told(diagnosis, status, detail, fix):
    assert diagnosis.status == status
    assert detail in diagnosis.detail
    assert fix in diagnosis.fix


def doctor(*arguments, **settings):
    command = [sys.executable, "-m", "leeboard", "doctor", *map(str, arguments)]
    return subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)


def test_a_machine_without_any_optional_tool_is_healthy(tmp_path):
    result = doctor("--format", "json", "-o", tmp_path / "out", PATH=str(tmp_path), CXX="")
    document = json.loads(result.stdout)
    checks = {(check["topic"], check["name"]): check for check in document["checks"]}
    assert (result.returncode, document["healthy"]) == (0, True)
    assert checks["packages", "onnx"]["version"] == onnx.__version__
    assert checks["runtimes", "onnxruntime"]["status"] == "ok"
    assert {check["status"] for key, check in checks.items() if key[0] == "tools"} == {"absent"}
    assert "apt install verilator" in checks["tools", "verilator"]["fix"]
    assert list(tmp_path.iterdir()) == []


def test_the_doctor_still_works_when_onnx_does_not_load(tmp_path):
    (tmp_path / "onnx.py").write_text("raise ValueError('numpy.dtype size changed')")
    result = doctor(PATH=str(tmp_path), PYTHONPATH=str(tmp_path), CXX="")
    assert result.returncode == 1
    assert "it does not load: ValueError: numpy.dtype size changed" in result.stdout
    assert "fix: pip install --upgrade --force-reinstall onnx;" in result.stdout
    assert "Traceback" not in result.stderr


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def write(name, version, *requirements):
        folder = tmp_path / f"{name}-{version}.dist-info"
        folder.mkdir()
        lines = [f"Name: {name}", f"Version: {version}"]
        lines += [f"Requires-Dist: {requirement}" for requirement in requirements]
        (folder / "METADATA").write_text("\n".join(lines))

    return write


def test_packages_that_are_missing_or_too_old(install):
    install("lb_old", "1.0")
    install("lb_stale", "1.0")
    extras = ("lb_more; extra == 'all'", "lb_stale>=2; extra == 'all'", "lb_dev; extra == 'test'")
    install("lb_app", "1.0", "lb_gone>=3", "lb_old>=2", "lb_other; python_version < '3'", *extras)
    found = by_name(examine_packages("lb_app"))
    assert_told(found["lb_gone"], "error", "not installed", "pip install 'lb_gone>=3'")
    assert_told(found["lb_old"], "error", "needs lb_old>=2", "pip install 'lb_old>=2'")
    assert_told(found["lb_more"], "absent", "build", "pip install 'lb_app[all]'")
    assert_told(found["lb_stale"], "warning", "lb_app[all] needs", "lb_stale>=2")
    assert not {"lb_dev", "lb_other"} & set(found)


def test_running_from_a_folder_that_is_not_installed():
    found = by_name(examine_packages("lb_nowhere"))["lb_nowhere"]
    assert_told(found, "warning", "not checked", "pip install")


@pytest.mark.parametrize(
    ("ir_version", "opset", "told"),
    [(8, 99, "opset 99 is too new"), (99, 17, "IR version 99 is too new")],
)
def test_a_model_that_is_too_new_and_its_remedy(tmp_path, ir_version, opset, told):
    def examined(ir_version, opset):
        model = parse_model("g (float[1] x) => (float[1] y) { y = Abs(x) }")
        model.ir_version, model.opset_import[0].version = ir_version, opset
        (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
        return list(examine_runtimes(RUNTIME, tmp_path / "m.onnx"))[-1]

    found = examined(ir_version, opset)
    assert_told(found, "error", told, "upgrade onnxruntime")
    newest_opset, newest_ir = (int(w) for w in found.fix.replace(",", "").split() if w.isdigit())
    assert examined(newest_ir, newest_opset).status == "ok"
    assert examined(newest_ir, newest_opset + 1).status == "error"


def test_defaults_of_onnx_that_are_too_new(monkeypatch):
    monkeypatch.setattr(onnx, "IR_VERSION", 99)
    found = by_name(examine_runtimes(RUNTIME, None))["onnx's defaults"]
    assert_told(found, "warning", "IR version 99 is too new", "make_model")


def test_a_model_that_cannot_be_read_is_bad_input(tmp_path):
    with pytest.raises(LeeboardError, match="cannot read"):
        list(examine_runtimes(RUNTIME, tmp_path / "none.onnx"))


def test_runtimes_that_fail_their_job(monkeypatch):
    def refuse(*_):
        raise OSError("cannot allocate executable memory")

    monkeypatch.setattr("leeboard.hardware.sizing.native.NativeLoop", refuse)
    monkeypatch.setattr("leeboard.ops.runtime.run_standard", lambda _, feed, __: [feed["x"]])
    found = by_name(examine_runtimes(RUNTIME | {"llvmlite"}, None))
    assert_told(found["llvmlite"], "error", "executable memory", "reinstall llvmlite")
    assert_told(found["onnxruntime"], "error", "wrong answer", "reinstall onnxruntime")
    assert found["ONNX versions"].status == "skipped"


@pytest.mark.needs("g++", "verilator", "yosys", "git")
def test_the_real_tools_do_their_jobs():
    found = by_name(tools.examine_tools())
    for name in ("C++ compiler", "verilator", "yosys", "git"):
        assert (found[name].status, found[name].version[0].isdigit()) == ("ok", True), found[name]
    assert found["sanitizers"].status == "ok"


@pytest.fixture
def with_tool(tmp_path, monkeypatch):
    """The tools' diagnoses where one shell script is the only program on PATH."""
    programs = {name: shutil.which(name) for name in ("sleep", "chmod", "mkdir")}
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CXX", raising=False)

    def examine(name, script, shell="/bin/sh"):
        (tmp_path / name).write_text(f"#!{shell}\n{script.format(**programs)}\n")
        (tmp_path / name).chmod(0o755)
        return by_name(tools.examine_tools())

    return examine


@pytest.mark.parametrize(
    ("name", "script", "detail", "fix"),
    [
        ("verilator", "echo Verilator 4.228", "too old", "version 5 or later"),
        ("yosys", "echo Yosys 0.9", "too old", "version 0.23 or later"),
        ("verilator", "echo Verilator 5.1", "wrote no C++", "apt install verilator"),
        ("verilator", "{mkdir} -p model; : > model/Vtiny.cpp", "verilated.h", "install it again"),
        ("yosys", "echo Yosys 0.40", "no flip-flop", "apt install yosys"),
        ("git", "echo 'error: no libpcre'; exit 127", "127, error: no libpcre", "apt install git"),
        ("git", "echo 2.0", "no hash", "apt install git"),
    ],
)
def test_a_tool_that_is_old_or_broken(with_tool, name, script, detail, fix):
    assert_told(with_tool(name, script)[name], "error", detail, fix)


@pytest.mark.parametrize(
    ("name", "other"), [("vitis-run", "vitis_hls"), ("vitis_hls", "vitis-run")]
)
def test_either_vitis_program_is_enough(with_tool, name, other):
    found = with_tool(name, "exit 1")
    assert (found[name].status, found["vivado"].status) == ("skipped", "absent")
    assert other not in found


def test_a_tool_that_cannot_start(with_tool):
    assert_told(with_tool("git", "", "/no/shell")["git"], "error", "cannot run", "install it")


def test_a_tool_that_hangs(with_tool, monkeypatch):
    monkeypatch.setattr(tools, "PATIENCE_SECONDS", 0.1)
    assert_told(with_tool("git", "{sleep} 60")["git"], "error", "no answer", "install it")


def test_compilers_that_fall_short(with_tool, monkeypatch):
    writes = "printf '#!/bin/sh\\necho -n %s' ANSWER > tiny; {chmod} +x tiny"
    wrong = with_tool("g++", writes.replace("ANSWER", "41"))
    assert_told(wrong["C++ compiler"], "error", "program is wrong", "apt install g++")
    no_asan = 'case "$1" in -fsan*) echo "cannot find -lasan"; exit 1;; esac; '
    plain = with_tool("g++", no_asan + writes.replace("ANSWER", "42"))
    assert plain["C++ compiler"].status == "ok"
    assert_told(plain["sanitizers"], "warning", "cannot find -lasan", "ASan")
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert_told(by_name(tools.examine_tools())["C++ compiler"], "error", "CXX", "unset it")


@pytest.mark.parametrize("name", ["output", "cache", "temporary"])
def test_a_folder_that_cannot_be_written(tmp_path, monkeypatch, name):
    (tmp_path / "file").touch()
    places = dict.fromkeys(["output", "cache", "temporary"], tmp_path)
    places[name] = tmp_path / "file" / "below"
    monkeypatch.setenv("LEEBOARD_CACHE", str(places["cache"]))
    monkeypatch.setenv("TMPDIR", str(places["temporary"]))
    found = by_name(folders.examine_folders(places["output"]))
    assert_told(found.pop(name), "error", f"cannot write to {places[name]}", "writable")
    assert "error" not in {each.status for each in found.values()}


@pytest.mark.parametrize(("megabytes", "status"), [(50, "error"), (500, "warning")])
def test_little_disk(tmp_path, monkeypatch, megabytes, status):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=megabytes * 10**6))
    found = by_name(folders.examine_folders(tmp_path))["output"]
    assert_told(found, status, f"only {megabytes} MB", "free some space")


@pytest.mark.skipif(not hasattr(os, "ST_NOEXEC"), reason="only Linux tells of noexec")
def test_a_cache_from_which_programs_cannot_run(tmp_path, monkeypatch):
    real = os.statvfs(tmp_path)
    monkeypatch.setattr(os, "statvfs", lambda _: os.statvfs_result((*real[:8], os.ST_NOEXEC, 255)))
    found = by_name(folders.examine_folders(tmp_path))
    assert_told(found["cache"], "error", "noexec", "LEEBOARD_CACHE")
    assert found["output"].status != "error"
