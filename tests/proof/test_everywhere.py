"""The prover in a build, in `check`, in the hooks and in `check_pass`."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.transformation.base import Transformation

import leeboard
from benchmarks.edits import Editable, weight
from leeboard.build_steps.verify.tables import read_back
from leeboard.graph.bridges import freeze
from leeboard.hardware.design import read_design
from leeboard.hardware.layers.dot_product import DotProductSpec
from leeboard.invariants.examples import parse_model
from leeboard.testing import PassFailedError, check_pass
from tests.build import support
from tests.build.networks import chain, modern
from tests.build.support import DIGITS, build, with_module

MODEL = DIGITS.absolute()
NUDGE = """
    from benchmarks.edits import Editable, weight

    def harmless(model):
        model.graph.node[0].name += "_renamed"
        return model

    def nudge(model):
        graph = Editable(model, 1)
        weight(graph)
        return graph.model
"""


def nudged(model):
    graph = Editable(model, 1)
    weight(graph)
    return graph.model


class Nudge(Transformation):
    def apply(self, model):
        return ModelWrapper(nudged(model.model)), False


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    return leeboard.build(MODEL, tmp_path_factory.mktemp("good"), target_fps=20_000)


@pytest.fixture
def pair(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(MODEL, "a.onnx")
    onnx.save(nudged(onnx.load(MODEL)), "b.onnx")
    return "a.onnx", "b.onnx"


def test_a_build_says_what_it_proved(good):
    assert (good.proof["verdict"], list(good.proof["steps"])) == ("proved", good.steps)
    assert good.proof["steps"]["step_convert_to_hw"] == {"verdict": "proved", "exact": True}
    files = [path for path in good.output.rglob("*") if path.suffix in (".mem", ".inc")]
    assert good.proof["files_read_back"] == len(files)
    assert "proved    every step, on every input" in repr(good)
    assert leeboard.open_build(good.output).proof == good.proof


def test_verify_none_leaves_it_out(tmp_path):
    assert leeboard.build(MODEL, tmp_path, verify="none", stop_step="step_hw_ipgen").proof is None
    resumed = leeboard.build(MODEL, tmp_path, start_step="step_hw_ipgen")
    assert resumed.proof["verdict"] == "unknown" and "sampled   step_streamline" in repr(resumed)


def test_a_source_is_proved_against_the_accelerator_and_its_host(good):
    final = good.output / "intermediate_models" / "step_create_stitched_ip.onnx"
    assert leeboard.prove(MODEL, final).verdict == "proved"
    outcome = support.leeboard("check", MODEL, final, "--prove", "--format", "json")
    assert outcome.json["proof"]["verdict"] == "proved"


@pytest.mark.parametrize("step", ["step_tidy_up", "step_streamline", "step_set_fifo_depths"])
def test_a_build_names_the_users_pass_that_moved_a_weight(step, tmp_path):
    passes = {step: ["nudging:harmless", "nudging:nudge", "nudging:harmless"]}
    outcome = build(
        MODEL, tmp_path, *with_module(tmp_path, "nudging", NUDGE, {"extra_passes": passes})
    )
    (finding,) = outcome.findings("error")
    assert (outcome.status, outcome.json["proof"]["verdict"]) == (1, "refuted")
    assert [finding[key] for key in ("rule", "step", "pass")] == ["not-equivalent", step, "nudge"]
    assert outcome.json["proof"]["node"] == finding["node"]
    replay = shlex.split(Path(finding["reproducer"], "replay.sh").read_text().splitlines()[-1])
    again = support.leeboard(
        *replay[1:], "--format", "json", "--reproducer-dir", tmp_path / "again"
    )
    assert [each["node"] for each in again.findings("error")] == [finding["node"]]


def test_a_change_that_the_config_allows_is_sampled(tmp_path):
    config = {"extra_passes": {"step_tidy_up": "nudging:nudge"}, "allow": "values"}
    outcome = build(MODEL, tmp_path, *with_module(tmp_path, "nudging", NUDGE, config))
    assert (outcome.status, outcome.json["proof"]["verdict"]) == (0, "unknown")


def test_memory_files_that_an_allowed_change_left_stale_fail_the_build(tmp_path):
    config = {"extra_passes": {"step_hw_ipgen": "nudging:nudge"}, "allow": "values"}
    flags = with_module(tmp_path, "nudging", NUDGE, config)
    (finding,) = build(MODEL, tmp_path, *flags, "--stop-step", "step_hw_ipgen").findings("error")
    assert "_weights.inc does not hold the constants" in finding["message"]


def test_a_slip_in_the_packing_fails_the_build(tmp_path, monkeypatch):
    tiles = DotProductSpec._tiles
    monkeypatch.setattr(DotProductSpec, "_tiles", lambda spec: np.roll(tiles(spec), 1, axis=0))
    outcome = build(MODEL, tmp_path)
    assert (outcome.status, outcome.json["proof"]["verdict"]) == (1, "refuted")


@pytest.mark.parametrize("network", [chain(3), modern(1), modern(2)])
def test_a_changed_bit_in_any_kind_of_memory_file_is_seen(network, tmp_path):
    built = leeboard.build(network[1], tmp_path, target_fps=500_000, stop_step="step_hw_ipgen")
    design = read_design(freeze(tmp_path / "intermediate_models" / "step_hw_ipgen.onnx"))
    assert built.proof["verdict"] == "proved"
    files = sorted(path for path in tmp_path.rglob("*") if path.suffix in (".mem", ".inc"))
    # The later levels of a search tree have entries that no input reaches.
    for path in (
        each for each in files if "thresholds_0" not in each.name or each.stem.endswith("_00")
    ):
        text = path.read_text()
        at = 17 if path.suffix == ".inc" else text.index("\n") - 1
        for damaged in (f"{text[:at]}{int(text[at], 16) ^ 1:x}{text[at + 1 :]}", text[:-3], "zz"):
            path.write_text(damaged)
            proof, _ = read_back(design, tmp_path, ["hls", "rtl"])
            # The lowest bit of a threshold, an addend or a limit need not change a level.
            is_harmless = len(damaged) == len(text) and re.search(
                "thresholds|addends|lows|highs", path.name
            )
            assert proof.verdict == "refuted" or is_harmless, path
        path.write_text(text)


def test_plain_check_saves_the_input(pair):
    outcome = support.leeboard("check", *pair, "--format", "json")
    assert [(f["rule"], f["reproducer"]) for f in outcome.findings("error")] == [
        ("not-equivalent", "leeboard-witness")
    ]
    shown = support.leeboard(
        "check", *pair, "--inputs", "leeboard-witness/inputs.npz", "--format", "json"
    )
    assert [each["rule"] for each in shown.findings("error")] == ["value-change"]
    assert json.loads(Path("leeboard-witness/witness.json").read_text())["format_version"] == 1


def test_check_prove_gives_the_verdict(pair):
    refuted = support.leeboard("check", *pair, "--prove", "--format", "json")
    assert (refuted.status, list(refuted.json["proof"])) == (1, ["verdict", "node", "reason"])
    assert (
        "proved equal on every input" in support.leeboard("check", pair[0], pair[0], "--prove").out
    )
    alone = support.leeboard("check", pair[0], "--prove")
    assert alone.status == 2 and "there is only one" in alone.err


def test_a_witness_that_cannot_be_saved_is_still_reported(pair):
    outcome = support.leeboard("check", *pair, "--reproducer-dir", "a.onnx/x", "--format", "json")
    assert [each["rule"] for each in outcome.json["findings"]] == ["not-equivalent", "not-checked"]


class Repad(Transformation):
    """It changes no constant, so only a proof, or a run, can tell."""

    def apply(self, model):
        conv = next(node for node in model.graph.node if node.op_type == "Conv")
        next(each for each in conv.attribute if each.name == "pads").ints[:] = [0, 0, 2, 2]
        return model, False


def test_the_hooks_take_the_option(tmp_path):
    with leeboard.guard(fail_on=None) as plain:
        ModelWrapper(str(MODEL)).transform(Repad(), cleanup=False)
    with leeboard.guard(fail_on=None, prove=True, reproducer_dir=tmp_path) as proving:
        ModelWrapper(str(MODEL)).transform(Repad(), cleanup=False)
    assert plain.findings == []
    assert [(f.rule, f.pass_name) for f in proving.findings] == [("not-equivalent", "Repad")]
    assert (tmp_path / "1" / "witness.json").is_file()
    (step,) = leeboard.checked_steps([lambda model, _: model.transform(Repad())], prove=True)
    with pytest.raises(leeboard.DriftError, match="not-equivalent"):
        step(ModelWrapper(str(MODEL)), None)


def test_watch_takes_the_option():
    code = f"from {__name__} import *; ModelWrapper(str(MODEL)).transform(Repad())"
    outcome = support.leeboard(
        "watch", "--prove", "--format", "json", "--", sys.executable, "-c", code
    )
    assert [each["rule"] for each in outcome.findings("error")] == ["not-equivalent"]


def test_check_pass_finds_a_weight_that_samples_miss():
    with pytest.raises(PassFailedError, match="computes something else"):
        check_pass(Nudge(), models=[MODEL], examples=0)


class Saturate(Transformation):
    """It drops a level that one input in 2**64 reaches."""

    def apply(self, model):
        (last,) = model.graph.node[-1:]
        last.op_type = "Clip"
        model.set_initializer("most", np.float32(6))
        last.input.extend(["", "most"])
        return model, False


def test_check_pass_finds_what_no_sample_reaches():
    before = parse_model("""
        # x: BIPOLAR
        g (float[1,64] x) => (float[1,1] y) <float[1,7] t = {-3, -2, -1, 0, 1, 2, 63}> {
          s = MatMul(x, w)  q = qonnx.MultiThreshold <out_dtype = "UINT3"> (s, t)  y = Identity(q)
        }""")
    weights = np.random.default_rng(0).choice(np.float32([-1, 1]), (64, 1))
    before.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    with pytest.raises(PassFailedError, match="computes something else"):
        check_pass(Saturate(), models=[before], examples=0)
