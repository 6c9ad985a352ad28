"""`lint` on named passes: finding them, and outliving them."""

import ctypes
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import onnx
import pytest

from leeboard import LeeboardError
from leeboard.isolation import time_limits
from leeboard.lint import judges
from leeboard.search.triage import Triage
from tests.lint.scratch import RELU, SOUND, document, found, listing, passes_run, run

pytestmark = pytest.mark.needs("git")
LEEBOARD = sys.executable, "-m", "leeboard"

MODULE = """
    import onnx
    from qonnx.transformation.base import Transformation
    from qonnx.transformation.general import GiveUniqueNodeNames

    class Base(Transformation): ...

    class Plain(Base):
        def apply(self, model):
            return model, False

    class Needy(Plain):
        def __init__(self, k): ...

    def annotated(source: onnx.ModelProto) -> onnx.ModelProto:
        return source

    def in_place(model):
        model.graph.name = "g"

    def count(model):
        return len(model.graph.node)

    def rewire(model, old, new):
        return model

    def _private(model):
        return model
"""


def test_a_module_stands_for_its_passes_and_not_for_its_helpers(repo):
    repo.write({"mixed.py": MODULE})
    status, report = document("lint", "mixed", *repo.only())
    assert passes_run(report) == ["mixed:Plain", "mixed:annotated", "mixed:in_place"]
    assert (status, found(report, "note")) == (0, [("not-checked", "mixed.py:12")])


def test_shards_share_out_the_passes(repo):
    repo.write({"a.py": SOUND, "b.py": SOUND, "c.py": SOUND, **listing("c", "a", "b")})
    shards = [passes_run(document("lint", "--shard", f"{n}/2", *repo.only())[1]) for n in (1, 2)]
    assert shards == [["a:rename_relus", "c:rename_relus"], ["b:rename_relus"]]


def test_a_seed_replays_and_allow_widens_the_contract(repo):
    repo.write({"relu.py": RELU.format(slip='node.op_type = "Abs"')})
    arguments = "lint", "relu:rename_relus", "--examples", 6, "--seed", 3
    first, second = document(*arguments), document(*arguments, "--jobs", 1)
    assert first[0] == 1 and first[1]["findings"] == second[1]["findings"]
    assert found(first[1])[0] == ("value-change", "relu.py:7")
    assert document("lint", "relu", "--allow", "values", *repo.only())[0] == 0


@pytest.mark.parametrize(
    ("slip", "rule", "said"),
    [
        ("ctypes.string_at(0)", "pass-crashed", "ended the interpreter (Segmentation fault"),
        ("sum(range(10**14))", "never-settles", "does not return"),
        ("time.sleep(3600)", "never-settles", "does not return"),
        ("kept = b'x' * 2**28; time.sleep(9)", "pass-crashed", "took more than 128 MB"),
    ],
)
def test_a_fatal_pass_is_a_finding_and_the_run_goes_on(repo, monkeypatch, slip, rule, said):
    if "sum" in slip:
        monkeypatch.setattr(judges, "time_for", lambda model, least=0: 0.7)
    elif "3600" in slip:
        monkeypatch.setattr(time_limits, "_LONGEST_SLEEP", 0.7)
    repo.write({"fatal.py": RELU.format(slip=slip), "sound.py": SOUND})
    status, report = document("lint", "fatal", "sound", "--memory", 128, *repo.only())
    assert (status, found(report)) == (1, [(rule, "fatal.py:7")])
    assert said in report["findings"][0]["message"]
    assert len(onnx.load(Path(report["findings"][0]["reproducer"], "before.onnx")).graph.node) < 3
    assert report["passes"][1]["fired"] == 1


@pytest.mark.parametrize("crash", [lambda *_: ctypes.string_at(0), lambda *_: 1 / 0])
def test_a_crash_of_the_search_between_graphs_is_not_the_passs(repo, monkeypatch, crash):
    monkeypatch.setattr(Triage, "distinct_faults", crash)
    repo.write({"sound.py": SOUND})
    status, report = document("lint", "sound", *repo.only())
    (finding,) = report["findings"]
    assert (status, finding["rule"], finding["severity"]) == (0, "not-checked", "warning")


def test_a_crash_on_a_layer_says_why_finns_layers_do_not_import(repo):
    source = """\
from qonnx.custom_op.registry import getCustomOp
from qonnx.transformation.base import Transformation


class SetPE(Transformation):
    def apply(self, model):
        for node in model.graph.node:
            if node.op_type == "MVAU":
                getCustomOp(node).set_nodeattr("PE", 1)
        return model, False
"""
    files = {"finn/__init__.py": "", "finn/folding.py": source, "finn/custom_op/__init__.py": ""}
    repo.write(files | {"finn/custom_op/fpgadataflow.py": "import absent_simulator\n"})
    _, report = document("lint", "finn.folding", "--examples", 20)
    crash = next(each for each in report["findings"] if each["rule"] == "pass-crashed")
    assert "No module named 'absent_simulator'" in crash["effects"][-1]


def test_a_module_that_exits_while_it_is_imported_is_a_finding(repo):
    repo.write({"fatal.py": "import os\nos._exit(0)\n", "sound.py": SOUND})
    status, report = document("lint", "fatal", "sound", *repo.only())
    assert (status, passes_run(report)) == (1, ["sound:rename_relus"])
    assert "importing fatal ended the interpreter" in report["findings"][0]["message"]


def test_what_a_pass_prints_stays_out_of_the_document(repo):
    noise = "print('a'); os.write(1, b'b'); os.system('echo c')"
    repo.write({"noisy.py": "print('imported')\n" + RELU.format(slip=noise)})
    command = [*LEEBOARD, "lint", "noisy", "--format", "json", *map(str, repo.only())]
    assert json.loads(subprocess.check_output(command))["findings"] == []


def is_running(pid):
    status = Path(f"/proc/{pid}/stat")
    return status.exists() and status.read_text().rpartition(")")[2].split()[0] != "Z"


def test_no_child_survives_an_interrupt(repo):
    slip = (
        "child = subprocess.Popen(['sleep', '300']); "
        "open('../pids', 'a', 1).write(f'{os.getpid()} {child.pid}\\n'); child.wait()"
    )
    repo.write({"slow.py": RELU.format(slip=slip)})
    pids = repo.root.parent / "pids"
    with subprocess.Popen(
        [*LEEBOARD, "lint", "slow", *map(str, repo.only())],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not (pids.exists() and pids.read_text()):
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    for _ in range(100):
        if not (alive := list(filter(is_running, pids.read_text().split()))):
            break
        time.sleep(0.05)
    assert alive == []


@pytest.mark.parametrize(
    ("files", "arguments", "said"),
    [
        ({}, [], "no pass is named"),
        ({}, ["FoldConstant"], "did you mean 'FoldConstants'"),
        ({}, ["absent.module"], "cannot import absent.module"),
        ({"relu.py": SOUND}, ["relu:rename_relu"], "did you mean 'rename_relus'"),
        ({"empty.py": ""}, ["empty"], "empty holds no pass"),
        ({"pyproject.toml": "[tool.leeboard]\npases = []"}, [], "toml:2: unknown key 'pases'"),
        ({"pyproject.toml": "[tool.leeboard]\npasses = [3]"}, [], "not a list of names"),
        ({}, ["tidy", "--shard", "0/2"], "is no shard"),
        ({}, ["tidy", "--budget", "0"], "leaves no time"),
        ({}, ["tidy", "--models", "."], "holds no .onnx file"),
        ({"m/a.onnx": "text"}, ["tidy", "--models", "m"], "is not an ONNX model"),
    ],
)
def test_bad_input_is_refused(repo, files, arguments, said):
    repo.write(files)
    with pytest.raises(LeeboardError, match=said):
        run("lint", *arguments)


@pytest.mark.slow
def test_the_endless_loop_of_a_released_transformation_is_found(repo):
    status, report = document("lint", "qonnx.transformation.remove:RemoveIdentityOps")
    assert status == 1 and "never-settles" in dict(found(report))
