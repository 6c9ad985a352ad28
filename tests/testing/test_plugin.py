import os
import subprocess
import sys

USERS_TEST = """
def rename(model):
    for node in model.graph.node:
        node.name += "_"
    return model

def crash(model):
    return model.graph.node[99]

def test_good(check_pass):
    check_pass(rename)

def test_bad(check_pass):
    check_pass(crash)
"""


def test_the_plugin_imports_nothing_heavy():
    script = "import sys, leeboard.testing.plugin; print({'onnx', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_options_summary_and_saved_failures(tmp_path):
    (tmp_path / "test_mine.py").write_text(USERS_TEST)
    options = ["-p", "leeboard.testing.plugin", "--leeboard-seed=7", "--leeboard-examples=3"]
    result = subprocess.run(
        [sys.executable, "-m", "pytest", *options],
        cwd=tmp_path,
        env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert "1 failed, 1 passed" in result.stdout
    assert "rename: fired on 3 of 3 graphs, refused 0, crashed on 0 (seed 7" in result.stdout
    assert "def test_crash_pass_crashed():" in result.stdout
    assert len(list(tmp_path.glob(".leeboard/failures/crash-pass-crashed-*/before.onnx"))) == 1
