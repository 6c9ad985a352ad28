"""A wheel, an sdist and a git URL, each in a clean environment, build and simulate a model."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
pytestmark = [pytest.mark.slow, pytest.mark.needs("git", "g++", "verilator")]


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def uv(*arguments):
    run(shutil.which("uv") or Path(sys.executable).with_name("uv"), "--quiet", *arguments)


def interpreter(version):
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    found = [*pyenv.glob(f"versions/{version}.*/bin/python"), shutil.which(f"python{version}")]
    return found[0] or pytest.skip(f"Python {version} is not installed")


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    dist = tmp_path_factory.mktemp("dist")
    uv("build", "--out-dir", dist, ROOT)
    wheel, sdist = (next(dist.glob(pattern)).as_uri() for pattern in ("*.whl", "*.tar.gz"))
    return {"wheel": wheel, "sdist": sdist, "git": f"git+{ROOT.as_uri()}"}


@pytest.mark.parametrize("version", ["3.10", "3.13"])
@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
def test_an_installed_package_builds_and_simulates(kind, version, sources, tmp_path):
    uv("venv", "--python", interpreter(version), tmp_path / "env")
    uv("pip", "install", "--python", tmp_path / "env", f"leeboard[all] @ {sources[kind]}")
    shutil.copy(ROOT / "examples/digits/model.onnx", tmp_path)
    flags = ("--target-fps", "50000", "--verify", "cppsim,rtlsim", "--format", "json")
    told = run(
        tmp_path / "env/bin/leeboard", "build", "model.onnx", "-o", "out", *flags, cwd=tmp_path
    )
    assert {"folded_hls_cppsim", "stitched_ip_rtlsim"} <= set(json.loads(told)["verified"])
    manifest = json.loads((tmp_path / "out/manifest.json").read_text())
    assert manifest["versions"]["python"].startswith(f"{version}.")
    assert list(tmp_path.glob("env/lib/*/site-packages/leeboard/py.typed"))
