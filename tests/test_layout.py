"""Imports point one way, and the command line starts without the heavy libraries."""

import ast
import subprocess
import sys
from pathlib import Path

import leeboard

LAYERS = [
    {"errors", "files", "documents"},
    {"graph"},
    {"ops"},
    {"hardware", "invariants"},
    {"passes"},
    {"build_steps"},
    {"hooks", "testing", "lint", "debug", "report"},
    {"cli"},
]
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names}
PACKAGE = Path(leeboard.__file__).parent


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("leeboard."))


def test_imports_point_one_way():
    present = {path.stem for path in PACKAGE.iterdir() if not path.name.startswith(("_", "py."))}
    assert present == RANK.keys()
    upward = [
        f"{path} imports {target}"
        for name, rank in RANK.items()
        for path in [*(PACKAGE / name).rglob("*.py"), *PACKAGE.glob(f"{name}.py")]
        for target in imports(path)
        if RANK.get(target, -1) > rank
    ]
    assert upward == []


def test_help_imports_nothing_heavy():
    code = "import sys; from leeboard.cli.main import cli; cli(['--help'], standalone_mode=False); "
    code += "print(sorted({'numpy', 'onnx', 'pydantic', 'hypothesis'} & sys.modules.keys()))"
    told = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "build" in told.stdout
    assert told.stdout.splitlines()[-1] == "[]"
