"""Which package imports which, what stands only once, and how light the command line starts."""

import ast
import subprocess
import sys
from pathlib import Path

import networkx as nx
import onnx
import pytest

import leeboard
from leeboard.ops.registry import custom_ops

# Each package, and those that it may import. A module stands for itself and what is below it.
ALLOWED = {
    "support": "",
    "graph": "support",
    "diagnostics": "support graph",
    "ops": "support graph",
    "numerics": "support graph ops",
    "hardware": "support graph ops numerics",
    "invariants": "support graph diagnostics ops numerics hardware.design hardware.layers "
    "hardware.sizing",
    "artifacts": "support graph diagnostics ops numerics hardware invariants.contract "
    "invariants.proof.verdict",
    "isolation": "support graph diagnostics",
    "interop": "support graph diagnostics ops invariants artifacts.manifest",
    "passes": "support graph diagnostics ops numerics hardware invariants artifacts.reproducer "
    "isolation interop.known_contracts interop.libraries",
    "build_steps": "support graph diagnostics ops numerics hardware invariants artifacts passes",
    "search": "support graph diagnostics ops invariants artifacts.reproducer isolation passes",
    "hooks": "support graph diagnostics invariants artifacts.reproducer isolation interop "
    "search.reduce",
    "testing": "support graph diagnostics invariants passes search hooks.recording",
    "lint": "support graph diagnostics invariants isolation passes search",
    "report": "support graph diagnostics ops invariants artifacts interop",
    "debug": "support graph diagnostics ops numerics hardware invariants artifacts isolation "
    "interop passes search build_steps.verify report",
    "api": "support graph diagnostics hardware artifacts build_steps report",
}
PACKAGE = Path(leeboard.__file__).parent
MODULES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): path
    for folder in PACKAGE.iterdir()
    for path in folder.rglob("*.py")
}
TREES = {name: ast.parse(path.read_text()) for name, path in MODULES.items()}


def imports(module):
    """The modules of ours that a module imports anywhere, also for its annotations alone."""
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("leeboard."):
            home = node.module.removeprefix("leeboard.")
            yield from (
                name if (name := f"{home}.{each.name}") in MODULES else home for each in node.names
            )


def test_every_package_is_listed_and_described():
    assert {name.partition(".")[0] for name in MODULES} == {*ALLOWED, "cli"}
    page = Path("docs/architecture.md").read_text()
    assert [name for name in (*ALLOWED, "cli") if f"`{name}`" not in page] == []


@pytest.mark.parametrize("package", ALLOWED)
def test_a_package_imports_only_what_it_may(package):
    allowed = tuple(f"{name}." for name in (package, *ALLOWED[package].split()))
    own = [name for name in MODULES if name.partition(".")[0] == package]
    assert [(a, b) for a in own for b in imports(a) if not f"{b}.".startswith(allowed)] == []


def test_no_imports_go_round():
    modules = nx.DiGraph((module, other) for module in MODULES for other in imports(module))
    packages = nx.DiGraph((a, b.partition(".")[0]) for a in ALLOWED for b in ALLOWED[a].split())
    assert (list(nx.simple_cycles(modules)), list(nx.simple_cycles(packages))) == ([], [])


def test_only_the_catalogue_lists_ops():
    """A table that gives each op its own code or data is no such list; nor are a pass's ops,
    or a target's.
    """
    ops = {schema.name for schema in onnx.defs.get_all_schemas()} | custom_ops().keys()
    lists = [
        f"{module}:{statement.lineno}"
        for module, tree in TREES.items()
        if not module.startswith(("ops.", "search.generate.makers", "invariants.targets.dataflow"))
        for statement in tree.body
        if isinstance(statement, ast.Assign) and not isinstance(statement.value, ast.Dict)
        if sum(isinstance(n, ast.Constant) and n.value in ops for n in ast.walk(statement)) > 2
    ]
    assert lists == []


def test_findings_are_raised_through_their_codes():
    direct = {
        module
        for module, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Finding" and node.args
    }
    assert direct == {"diagnostics.code"}


def test_help_imports_nothing_heavy():
    code = "import sys; from leeboard.cli.main import cli; cli(['--help'], standalone_mode=False); "
    code += "print(sorted({'numpy', 'onnx', 'pydantic', 'hypothesis'} & sys.modules.keys()))"
    told = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "build" in told.stdout
    assert told.stdout.splitlines()[-1] == "[]"


def test_the_prover_shares_no_analysis_with_the_passes():
    """They have the definitions of ops in common, and nothing that decides a rewrite."""
    own = [name for name in MODULES if name.startswith("invariants.proof")]
    shared = ("passes", "ops.ranges", "hardware", "invariants.analyses", "invariants.targets")
    assert own and [(a, b) for a in own for b in imports(a) if b.startswith(shared)] == []
