"""The manual's commands run, and its links lead somewhere.

Each `leeboard` line of a block marked `sh` is run, page by page, in a scratch folder that has the
examples. A leading `!` means that it finds a fault. Blocks that cannot run here are marked `bash`.
A page's blocks marked `python` are run there too, as one module, with the tests that they define.
Those that need FINN, or the files of a build, are marked `py`.
"""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.build.support import leeboard

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def commands(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    lines = "\n".join(blocks).replace("\\\n", " ").splitlines()
    return [line for line in lines if line.removeprefix("! ").startswith("leeboard ")]


@pytest.mark.needs("g++", "verilator")
@pytest.mark.parametrize("page", [p for p in PAGES if commands(p)], ids=lambda page: page.name)
def test_commands_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    # A few of the samples are enough to show that a command works.
    with np.load(ROOT / "examples/digits/samples.npz") as samples:
        np.savez(tmp_path / "examples/digits/samples.npz", **{n: samples[n][:3] for n in samples})
    monkeypatch.chdir(tmp_path)
    for line in commands(page):
        outcome = leeboard(*shlex.split(line.removeprefix("! "), comments=True)[1:])
        assert outcome.status == (1 if line.startswith("!") else 0), (line, outcome)


def python_code(page):
    return "\n\n".join(
        re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    )


@pytest.mark.needs("verilator")
@pytest.mark.parametrize("page", [p for p in PAGES if python_code(p)], ids=lambda page: page.name)
def test_python_examples_run(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "test_page.py").write_text(
        python_code(page) + "\n\ndef test_it_loads():\n    pass\n"
    )
    command = [sys.executable, "-m", "pytest", "-q", "--leeboard-examples=40", "test_page.py"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stdout + ran.stderr


@pytest.mark.needs("verilator")
def test_the_notebook_runs(tmp_path):
    import nbclient
    import nbformat

    folder = shutil.copytree(ROOT / "examples/digits", tmp_path / "digits")
    notebook = nbformat.read(folder / "build.ipynb", as_version=4)
    nbclient.NotebookClient(
        notebook, timeout=600, resources={"metadata": {"path": folder}}
    ).execute()
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())
    ]
    assert any("cycles a frame" in data.get("text/html", "") for data in shown)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            slugs = {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}
            assert anchor in slugs, f"{target}#{anchor}"
