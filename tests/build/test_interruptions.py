"""Kills, Ctrl-C and a full disk: nothing is half-written or left running, and builds resume."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from leeboard.artifacts.manifest import digest
from leeboard.build_steps.plan import DEFAULT_STEPS
from tests.build.support import DIGITS, QUICK, build, built, products, with_module


def listen():
    """A test run in the background, or under nohup, would hand down its deafness."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def start(folder, *flags, **settings):
    command = [sys.executable, "-m", "leeboard", "build", DIGITS, "-o", folder / "out", *flags]
    return subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | settings, preexec_fn=listen
    )


def resume(folder, step):
    """Every file that the manifest lists is whole, and the build goes on from `step`."""
    if step != DEFAULT_STEPS[0]:
        steps = json.loads((folder / "out/manifest.json").read_text())["steps"]
        assert [each["name"] for each in steps] == list(DEFAULT_STEPS[: DEFAULT_STEPS.index(step)])
        for name, known in {n: d for each in steps for n, d in each["files"].items()}.items():
            assert digest((folder / "out" / name).read_bytes()) == known
    built(DIGITS, folder, *QUICK, "--start-step", step)
    assert list(folder.rglob("*partial")) == []
    return products(folder)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.parametrize(
    "step",
    [
        pytest.param(step, marks=() if step == "step_hw_ipgen" else pytest.mark.slow)
        for step in DEFAULT_STEPS
    ],
)
def test_a_killed_build_resumes_to_the_same_result(step, how, finished, tmp_path):
    code = f"""
        import os
        def die(model):
            os.kill(os.getpid(), {int(how)})
        """
    flags = with_module(tmp_path, "killer", code, {"extra_passes": {step: "killer:die"}})
    process = start(tmp_path, *QUICK, *flags)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == (130 if how == signal.SIGINT else -how)
    assert resume(tmp_path, step) == finished


@pytest.mark.parametrize("step", DEFAULT_STEPS)
def test_a_disk_that_fills_up_and_stays_full(step, finished, tmp_path, monkeypatch):
    replace, refused = Path.replace, []

    def full(self, target):
        if refused or str(target).endswith(f"{step}.onnx"):
            refused.append(target)
            raise OSError(28, "No space left on device")
        return replace(self, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", full)
        outcome = build(DIGITS, tmp_path, *QUICK)
    assert (outcome.status, "No space left" in outcome.err) == (2, True)
    assert list(tmp_path.rglob("*partial")) == []
    assert resume(tmp_path, step) == finished


def compiler(folder, script):
    (folder / "compiler").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "compiler").chmod(0o755)
    return {"CXX": str(folder / "compiler"), "LEEBOARD_CACHE": str(folder / "cache")}


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupt_stops_the_compiler_and_its_children(how, tmp_path):
    pids = tmp_path / "pids"
    stuck = f'[ "$1" = --version ] && exit\nsleep 600 &\necho $$ $! > "{pids}"\nwait'
    process = start(tmp_path, "--verify", "cppsim", **compiler(tmp_path, stuck))
    wait_until(lambda: pids.exists() and pids.read_text().endswith("\n"))
    process.send_signal(how)
    assert process.communicate()[1].endswith("interrupted\n")
    wait_until(lambda: not any(map(is_running, pids.read_text().split())))
    assert list((tmp_path / "cache/cppsim").iterdir()) == []


@pytest.mark.needs("g++", "verilator")
def test_a_repeated_build_compiles_nothing_again(tmp_path, monkeypatch):
    calls = tmp_path / "calls"
    logged = f'[ "$1" = --version ] || echo >> "{calls}"\nexec {shutil.which("g++")} "$@"'
    for name, value in compiler(tmp_path, logged).items():
        monkeypatch.setenv(name, value)
    counts = []
    for folder in (tmp_path / "first", tmp_path / "first", tmp_path / "elsewhere"):
        built(DIGITS, folder, "--verify", "cppsim,rtlsim")
        counts.append(len(calls.read_text()))
    assert counts == [3, 3, 3]
