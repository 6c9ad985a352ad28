"""`lint --base`, in scratch repositories."""

import shutil
import sys
from importlib.util import spec_from_file_location
from pathlib import Path

import pytest

import leeboard
from leeboard import LeeboardError
from tests.lint.scratch import (
    FIFO,
    FLOAT_FIFO,
    FLOAT_LINE,
    RELU,
    SOUND,
    document,
    found,
    listing,
    passes_run,
    run,
)

pytestmark = pytest.mark.needs("git")
QUICK = "--examples", 12
CRASHING = RELU.format(slip="node.input[7]")


def test_a_hard_coded_float32_fails_with_an_annotation_on_its_line(repo):
    repo.commit({"fifo.py": FIFO, **listing("fifo")})
    repo.commit({"fifo.py": FLOAT_FIFO})
    before = repo.state()
    status, output = run("lint", "--base", "HEAD~1", "--format", "github", *QUICK)
    assert status == 1
    assert f"::error file=fifo.py,line={FLOAT_LINE},title=dtype-drift::" in output
    assert f"::warning file=fifo.py,line={FLOAT_LINE},title=hard-coded-dtype::" in output
    assert repo.state() == before


def test_a_refactoring_passes_and_a_fault_of_the_base_does_not_fail_it(repo):
    repo.commit({"fifo.py": FLOAT_FIFO, **listing("fifo:insert_fifo")})
    repo.write({"fifo.py": "# Moved down.\n" + FLOAT_FIFO.replace("last", "final")})
    status, report = document("lint", "--base", "HEAD", "--fail-on", "warning", *QUICK)
    (summary,) = report["passes"]
    assert (status, summary["new"], summary["changed"]) == (0, 0, 0)
    assert summary["existing"] and summary["compared"]
    assert {"dtype-drift", "hard-coded-dtype"} & dict(found(report, "note")).keys() == {
        "dtype-drift"
    }


def test_a_mended_fault_and_changed_results_are_told(repo):
    repo.commit({"fifo.py": FLOAT_FIFO, **listing("fifo")})
    repo.write({"fifo.py": FIFO})
    status, report = document("lint", "--base", "HEAD", *QUICK)
    assert status == 0
    assert dict(found(report, "note")).keys() >= {"fault-mended", "result-changed"}


def test_a_pass_that_stops_firing_fails(repo):
    repo.commit({"relu.py": SOUND, **listing("relu")})
    repo.write({"relu.py": SOUND.replace('"Relu"', '"ReLU"')})
    status, report = document("lint", "--base", "HEAD", *QUICK)
    assert (status, found(report)) == (1, [("never-fired", "relu.py:4")])


def test_passes_are_touched_through_their_imports(repo):
    lazy = RELU.format(slip="from .util.ports import first; first(node)")
    repo.commit(
        {
            "src/flow/__init__.py": "from . import lazy, other\n",
            "src/flow/lazy.py": lazy,
            "src/flow/other.py": SOUND,
            "src/flow/util/ports.py": "from flow.util.limits import PLACE\n\n\n"
            "def first(node):\n    return node.input[PLACE]\n",
            "src/flow/util/limits.py": "PLACE = 0\n",
            **listing("flow"),
        }
    )
    assert passes_run(document("lint", "--base", "HEAD", *repo.only())[1]) == []
    repo.write({"src/flow/util/limits.py": "PLACE = 3\n"})
    status, report = document("lint", "--base", "HEAD", *repo.only())
    assert (status, found(report)) == (1, [("pass-crashed", "src/flow/util/ports.py:5")])
    assert passes_run(report) == ["flow.lazy:rename_relus"]
    assert report["untouched"] == ["flow.other:rename_relus"]


def test_a_pass_that_moves_to_another_module_keeps_its_base(repo):
    repo.commit({"first.py": CRASHING, **listing("first")})
    repo.git("mv", "first.py", "second.py")
    repo.write(listing("second"))
    status, report = document("lint", "--base", "HEAD", *repo.only())
    assert (status, report["passes"][0]["existing"]) == (0, 1)


def test_an_untracked_pass_has_no_base(repo):
    repo.commit({"flow/__init__.py": "", "flow/old.py": SOUND, **listing("flow")})
    repo.write({"flow/new.py": CRASHING})
    status, report = document("lint", "--base", "HEAD", *repo.only())
    assert (status, found(report)) == (1, [("pass-crashed", "flow/new.py:7")])
    assert passes_run(report) == ["flow.new:rename_relus"]


@pytest.mark.parametrize("install", ["path", "hook", "relative link", "absolute link"])
def test_the_base_never_imports_the_new_code(repo, monkeypatch, install):
    home = repo.root / "lib" / "code"
    repo.write({"lib/code/__init__.py": "", "lib/code/relu.py": SOUND, **listing("flow.relu")})

    class EditableFinder:
        def find_spec(self, name, path=None, target=None):
            return spec_from_file_location(name, home / "__init__.py") if name == "flow" else None

    if install == "hook":
        monkeypatch.setattr(sys, "meta_path", [*sys.meta_path, EditableFinder()])
    elif install == "path":
        home = home.rename(home.with_name("flow"))
        sys.path.append(str(home.parent))
    else:
        (repo.root / "flow").symlink_to(home if install == "absolute link" else "lib/code")
    repo.commit({})
    (home / "relu.py").write_text(CRASHING)
    _, report = document("lint", "--base", "HEAD", *repo.only())
    assert found(report) == [("pass-crashed", f"lib/{home.name}/relu.py:7")]
    assert report["passes"][0]["new"] == 1


def test_the_base_can_import_what_git_ignores(repo):
    source = "import built\n" + CRASHING
    repo.commit({".gitignore": "built.py\n", "built.py": "", "relu.py": source, **listing("relu")})
    repo.write({"relu.py": source + "# Edited.\n"})
    status, report = document("lint", "--base", "HEAD", *repo.only())
    assert (status, report["passes"][0]["existing"]) == (0, 1)


def test_a_change_that_breaks_an_import_is_a_finding(repo):
    repo.commit({"relu.py": SOUND, **listing("relu")})
    repo.write({"relu.py": "\n\ndef broken(:\n"})
    status, report = document("lint", "--base", "HEAD")
    assert (status, found(report)) == (1, [("pass-crashed", "relu.py:3")])


def test_what_the_base_branch_gained_since_is_not_part_of_the_change(repo):
    start = repo.commit({"relu.py": CRASHING, **listing("relu")})
    repo.commit({"relu.py": SOUND})
    repo.git("switch", "-q", "-c", "topic", start)
    status, report = document("lint", "--base", "main")
    assert (status, report["base"], passes_run(report)) == (0, start, [])


def test_a_copy_of_leeboard_itself_is_linted_with_its_own_code(repo):
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(leeboard.__file__).parent, repo.root / "src/leeboard", ignore=ignored)
    repo.commit(listing("leeboard.passes.fifo.insert_fifo"))
    file = repo.root / "src/leeboard/passes/fifo/insert_fifo.py"
    slip = 'value_type(output)._replace(dtype="float32")'
    file.write_text(file.read_text().replace("value_type(output)", slip))
    line = next(n for n, text in enumerate(file.read_text().splitlines(), 1) if slip in text)
    model = """g (float[1,4] x) => (int64[1,1] y) { y = finn.LabelSelect
        <Labels = 4, K = 1, PE = 1, inputDataType = "INT4", outputDataType = "UINT2"> (x) }"""
    _, report = document("lint", "--base", "HEAD", *repo.only(model))
    assert found(report) == [("dtype-drift", f"src/leeboard/passes/fifo/insert_fifo.py:{line}")]
    assert report["passes"][0]["changed"] == 1


def test_an_unknown_revision_is_refused(repo):
    repo.commit({"relu.py": SOUND, **listing("relu")})
    with pytest.raises(LeeboardError, match="git knows no commit 'mian'"):
        run("lint", "--base", "mian")
