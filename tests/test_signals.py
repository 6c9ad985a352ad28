"""How the command takes SIGTERM and SIGHUP must not reach the processes that a pass forks."""

import os
import signal
import subprocess
import sys

import onnx
import pytest

from leeboard.invariants.examples import parse_model
from tests.build.support import leeboard

PASSES = """
import multiprocessing, os, signal, time
from qonnx.transformation.base import NodeLocalTransformation, Transformation

class EndChildren(Transformation):
    def __init__(self, number):
        self.number = number

    def apply(self, model):
        # With no pause, the signal comes while the child is still being set up.
        for pause in [0.2] + [0] * 30:
            child = multiprocessing.get_context("fork").Process(target=time.sleep, args=(5,))
            child.start()
            time.sleep(pause)
            os.kill(child.pid, self.number)
            child.join()
            assert child.exitcode == -self.number, child.exitcode
        return model, False

class EndAfterWorkers(NodeLocalTransformation):
    def applyNodeLocal(self, node):
        return node, False

    def apply(self, model):
        for _ in range(30):
            super().apply(model)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(5)
        return model, False
"""
ENDINGS = (signal.SIGTERM, signal.SIGHUP)


def opt(folder, call):
    (folder / "forking.py").write_text(PASSES)
    onnx.save(parse_model("g (float[4] x) => (float[4] y) { y = Relu(x) }"), folder / "in.onnx")
    command = ["opt", "in.onnx", "-p", f"forking:{call}", "-o", "out.onnx"]
    return subprocess.run(
        [sys.executable, "-m", "leeboard", *command],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(folder)},
        capture_output=True,
        text=True,
        timeout=120,
        # Under nohup it would be ignored.
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    )


@pytest.mark.parametrize("number", ENDINGS)
def test_a_signal_ends_a_child_of_a_pass_at_once(number, tmp_path):
    ended = opt(tmp_path, f"EndChildren({int(number)})")
    assert (ended.returncode, ended.stderr) == (0, ""), ended.stdout


def test_a_pool_ends_quietly_and_the_command_can_still_be_interrupted(tmp_path):
    ended = opt(tmp_path, "EndAfterWorkers(num_workers=2)")
    assert (ended.returncode, ended.stderr.strip()) == (130, "interrupted")
    assert not (tmp_path / "out.onnx").exists()


@pytest.mark.parametrize("handler", [signal.SIG_DFL, signal.SIG_IGN, print])
def test_the_command_leaves_its_callers_handlers_as_they_were(handler):
    before = signal.signal(signal.SIGTERM, handler)
    try:
        assert leeboard("--version").status == 0
        assert signal.getsignal(signal.SIGTERM) is handler
    finally:
        signal.signal(signal.SIGTERM, before)
