"""The GitHub Action's script and the pre-commit hook's command, run as their hosts run them."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from leeboard.support.errors import LeeboardError
from tests.conftest import ROOT
from tests.lint.scratch import RELU, SOUND, document, found, listing, run

pytestmark = pytest.mark.needs("git", "bash")


def test_the_action_annotates_the_line_and_takes_its_inputs_as_plain_text(repo):
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    assert not any("${{" in step["run"] for step in action["runs"]["steps"])
    base = repo.commit({"sub/relu.py": SOUND.replace("(model)", "(model, tag='')")})
    repo.write({"sub/relu.py": RELU.format(slip="[][0]").replace("(model)", "(model, tag='')")})
    inputs = {name: entry["default"] for name, entry in action["inputs"].items()}
    inputs |= {"base": base, "budget": "0.5", "passes": "relu:rename_relus(tag='$(touch x) y')\n"}
    step = action["runs"]["steps"][-1]
    given = {key: inputs[text.split()[1].partition(".")[2]] for key, text in step["env"].items()}
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", step["run"]],
        cwd=repo.root / "sub",
        env=os.environ | given | {"PATH": path, "RUNNER_TEMP": str(repo.root.parent)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1, done.stderr
    assert "::error file=sub/relu.py,line=7,title=pass-crashed::" in done.stdout
    assert not (repo.root / "sub" / "x").exists()


def test_the_hook_sees_a_staged_slip(repo):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    repo.commit({"relu.py": SOUND, **listing("relu")})
    repo.write({"relu.py": RELU.format(slip="[][0]")})
    repo.git("add", "relu.py")
    status, output = run(*shlex.split(hook["entry"])[1:], *hook["args"], *repo.only())
    assert status == 1 and "faults: 1 new, 0 mended" in output


@pytest.mark.parametrize("base", ["HEAD", "main"])
def test_before_a_first_commit_every_pass_is_tested(repo, base):
    repo.write({"relu.py": RELU.format(slip="[][0]"), "good.py": SOUND, **listing("relu", "good")})
    repo.git("add", "-A")
    status, report = document("lint", "--base", base, *repo.only())
    assert (status, report["base"], len(report["passes"])) == (1, None, 2)
    assert found(report) == [("pass-crashed", "relu.py:7")]


def test_before_a_first_commit_another_base_is_still_unknown(repo):
    repo.write({"relu.py": SOUND, **listing("relu")})
    with pytest.raises(LeeboardError, match="no commit 'origin/main'"):
        run("lint", "--base", "origin/main", *repo.only())
