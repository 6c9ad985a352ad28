import os
import sys
from pathlib import Path

import pytest

from tests.hooks.flows import blamed_line

ROOT = Path(__file__).parents[2]
BUILDER = """
from tests.hooks import flows

def resolve_build_steps(cfg):
    return [flows.step_clean, flows.step_buffer]

def build_dataflow_cfg():
    return flows.build(flows.classifier(), resolve_build_steps(None))
"""
FLOW = """
import multiprocessing, sitecustomize
from finn.builder.build_dataflow import build_dataflow_cfg, flows

def work():
    flows.classifier().transform(flows.Reshape())

if __name__ == "__main__":
    print("building", sitecustomize.MINE)
    build_dataflow_cfg().save("out.onnx")
    flows.classifier().transform(flows.RenameOutput())
    worker = multiprocessing.get_context("fork").Process(target=work)
    worker.start()
    worker.join()
"""


@pytest.fixture
def flow(tmp_path, monkeypatch):
    """A script that knows nothing of Leeboard, a builder like FINN's, and a sitecustomize."""
    builder = tmp_path / "finn" / "builder" / "build_dataflow.py"
    builder.parent.mkdir(parents=True)
    (tmp_path / "finn" / "__init__.py").touch()
    builder.write_text(BUILDER)
    (tmp_path / "sitecustomize.py").write_text("MINE = 'with my site'")
    (tmp_path / "flow.py").write_text(FLOW)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), str(ROOT)]))
    return [sys.executable, "flow.py"]


def test_an_unchanged_flow_and_its_workers_are_checked(leeboard, flow, tmp_path):
    result = leeboard("watch", "--allow", "io-names", "--format", "json", "--", *flow)
    assert [(f["step"], f["pass"], f["source"]) for f in result.json["findings"]] == [
        ("step_buffer", "Buffer", blamed_line("buffer")),
        (None, "Reshape", blamed_line("reshape")),
    ]
    assert (result.status, result.json["command_status"]) == (1, 0)
    assert "building with my site" in result.err
    assert "leeboard: error[dtype-drift]" in result.err
    assert (tmp_path / "out.onnx").exists()


def test_stop_ends_the_flow_at_the_first_error(leeboard, flow, tmp_path):
    result = leeboard("watch", "--stop", "--", *flow)
    assert result.status == 1
    assert "step_buffer, pass Buffer (flows.py:" in result.out
    assert not (tmp_path / "out.onnx").exists()


def test_a_baseline_holds_though_the_tensor_names_are_random(leeboard, flow):
    assert leeboard("watch", "--write-baseline", "accepted.json", "--", *flow).status == 0
    again = leeboard("watch", "--stop", "--baseline", "accepted.json", "--", *flow)
    assert again.status == 0
    assert "no findings (3 suppressed)" in again.out


def test_a_command_that_checks_nothing_says_so_and_keeps_its_status(leeboard):
    code = "import sys; sys.exit(7 if 'leeboard' not in sys.modules else 0)"
    result = leeboard("watch", "--", sys.executable, "-c", code)
    assert result.status == 7
    assert "warning[not-checked]" in result.out


def test_an_environment_that_cannot_run_the_checker(leeboard, tmp_path):
    (tmp_path / "onnx_graphsurgeon.py").touch()
    (tmp_path / "onnx.py").write_text("raise ImportError('no onnx here')")
    result = leeboard("watch", "--", sys.executable, "-c", "import onnx_graphsurgeon")
    assert result.status == 2
    assert "no onnx here" in result.err


def test_a_missing_command(leeboard):
    result = leeboard("watch", "--", "./no-such-program")
    assert (result.status, "cannot run" in result.err) == (2, True)
