"""The `leeboard` command itself: its help and its completion."""

import os
import subprocess
import sys

import pytest

HEAVY = {"numpy", "onnx", "onnx_ir", "onnxruntime", "pydantic", "hypothesis", "networkx"}


def leeboard(*arguments, **settings):
    command = [sys.executable, "-X", "importtime", "-m", "leeboard", *arguments]
    return subprocess.run(
        command, capture_output=True, text=True, check=True, env=os.environ | settings
    )


def test_help_lists_every_command_and_imports_nothing_heavy():
    ended = leeboard("--help")
    imported = {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}
    assert "click" in imported
    assert not imported & HEAVY
    for name in "build run check opt watch lint bisect reduce trace report doctor".split():  # noqa: SIM905
        assert f"\n  {name} " in ended.stdout


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("bu", "build"), ("build --target", "--target-fps"), ("run --backend rt", "rtlsim")],
)
def test_shell_completion(typed, offered):
    words = {"COMP_WORDS": f"leeboard {typed}", "COMP_CWORD": str(len(typed.split()))}
    assert leeboard(_LEEBOARD_COMPLETE="bash_complete", **words).stdout == f"plain,{offered}\n"
