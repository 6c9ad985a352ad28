"""The output folder, resuming, users' steps, and what a faulty pass leaves behind."""

import json
import shlex
from pathlib import Path

import numpy as np
import onnx
import pytest

from leeboard import check
from leeboard.artifacts.folder import locked_folder
from leeboard.build_steps.plan import DEFAULT_STEPS
from tests.build.networks import chain
from tests.build.support import DIGITS, QUICK, build, built, leeboard, products, run, with_module


def test_the_readmes_example_prints_its_accuracy(tmp_path):
    outcome = leeboard("build", DIGITS, "--inputs", "examples/digits/samples.npz", "-o", tmp_path)
    assert outcome.status == 0
    assert "[7/14] step_target_fps_parallelization" in outcome.err
    assert "99.2% (357 of 360 samples" in outcome.out
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert [step["name"] for step in manifest["steps"]] == list(DEFAULT_STEPS)
    assert {"leeboard", "onnx", "onnxruntime"} <= manifest["versions"].keys()
    assert "ChainsToThresholds: changed" in (tmp_path / "build.log").read_text()
    assert (tmp_path / "report.html").stat().st_size > 10_000
    checked = leeboard("check", tmp_path, "--format", "json")
    assert checked.findings("error", "warning") == []


def test_the_founding_bug_is_named(tmp_path):
    outcome = build(DIGITS, tmp_path, "--config", "examples/founding_bug/leeboard.toml")
    assert outcome.status == 1
    (error,) = outcome.findings("error")
    assert (error["step"], error["pass"]) == ("step_set_fifo_depths", "InsertFloatFIFO")
    assert (error["tensor"], error["before"], error["after"]) == (
        "LabelSelect_hls_0_out0",
        "int64",
        "float32",
    )
    file, _, line = error["source"].rpartition(":")
    assert '"float32"' in Path(file).read_text().splitlines()[int(line) - 1]
    assert not (tmp_path / "out/intermediate_models/step_set_fifo_depths.onnx").exists()
    reproducer = Path(error["reproducer"])
    assert check(reproducer / "before.onnx") == []
    replay = shlex.split((reproducer / "replay.sh").read_text().splitlines()[-1])
    assert "dtype-drift" in leeboard(*replay[1:]).out
    assert "incomplete" in leeboard("run", tmp_path / "out", "--inputs", "x", "-o", "y").err


@pytest.mark.parametrize("start", [DEFAULT_STEPS[3], DEFAULT_STEPS[5], DEFAULT_STEPS[12]])
def test_resuming_gives_the_same_files(start, finished, tmp_path):
    stop = DEFAULT_STEPS[DEFAULT_STEPS.index(start) - 1]
    assert built(DIGITS, tmp_path, *QUICK, "--stop-step", stop).json["status"] == "stopped"
    assert built(DIGITS, tmp_path, *QUICK, "--start-step", start).json["status"] == "complete"
    assert products(tmp_path) == finished


def test_resuming_needs_the_same_model_and_the_step_before(tmp_path):
    built(DIGITS, tmp_path, *QUICK, "--stop-step", "step_tidy_up")
    late = build(DIGITS, tmp_path, "--start-step", "step_hw_codegen")
    assert (late.status, late.json["fix"]) == (2, "use --start-step step_streamline")
    assert "another model" in build(chain(0)[1], tmp_path, "--start-step", "step_streamline").err


def test_only_our_own_files_are_replaced_or_removed(finished, tmp_path):
    built(chain(1)[1], tmp_path, *QUICK)
    (tmp_path / "out/rtl/mine.txt").write_text("mine")
    built(DIGITS, tmp_path, *QUICK)
    assert products(tmp_path) == finished | {"rtl/mine.txt": b"mine"}

    other = tmp_path / "other"
    (other / "out").mkdir(parents=True)
    (other / "out/manifest.json").write_text("mine")
    assert "Leeboard did not write it" in build(DIGITS, other).err
    assert (other / "out/manifest.json").read_text() == "mine"


def test_bad_input_keeps_the_earlier_build(finished, tmp_path):
    built(DIGITS, tmp_path, *QUICK)
    (tmp_path / "folding.json").write_text('{"MVAU_hls_0": {"PE": 7}}')
    outcome = build(DIGITS, tmp_path, *QUICK, "--folding", tmp_path / "folding.json")
    assert (outcome.status, "1, 2, 4" in outcome.err) == (2, True)
    assert products(tmp_path) == finished
    assert run(tmp_path, inputs="examples/digits/samples.npz")[1]["samples"] == 360


def test_two_builds_do_not_mix(tmp_path):
    with locked_folder(tmp_path / "out"):
        assert "another build is writing" in build(DIGITS, tmp_path).err


def test_run_refuses_a_newer_or_an_edited_build(tmp_path):
    built(DIGITS, tmp_path, *QUICK)
    command = ("run", tmp_path / "out", "--inputs", "examples/digits/samples.npz", "-o")
    source = tmp_path / "out/rtl/leeboard_top.v"
    source.write_text(source.read_text() + "// edited\n")
    assert "no longer match" in leeboard(*command, tmp_path / "y.npz").err
    assert leeboard(*command, tmp_path / "y.npz", "--allow-edits").status == 0
    manifest = tmp_path / "out/manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    assert "newer" in leeboard(*command, tmp_path / "z.npz").err
    assert not (tmp_path / "z.npz").exists()


def test_a_finn_style_step_of_the_users(tmp_path):
    code = """
        from qonnx.transformation.general import GiveUniqueNodeNames
        def step_rename(model, cfg):
            print("clock", cfg.synth_clk_period_ns)
            return model.transform(GiveUniqueNodeNames())
        """
    steps = [*DEFAULT_STEPS[:2], "renamer:step_rename", *DEFAULT_STEPS[2:], "step_make_driver"]
    outcome = build(DIGITS, tmp_path, *with_module(tmp_path, "renamer", code, {"steps": steps}))
    assert (outcome.status, outcome.json["steps"][2]) == (0, "step_rename")
    assert "clock 10.0" in outcome.err
    assert "pynq_driver" in outcome.findings("warning")[0]["message"]


def test_a_wrong_weight_fails_verification(tmp_path):
    code = """
        from onnx import numpy_helper
        def negate(model):
            weights = next(t for t in model.graph.initializer if t.name == "MVAU_hls_1_param0")
            flipped = numpy_helper.to_array(weights)[::-1].copy()
            weights.CopyFrom(numpy_helper.from_array(flipped, weights.name))
            return model
        """
    config = {"extra_passes": {"step_minimize_bit_width": "spoiler:negate"}}
    flags = with_module(tmp_path, "spoiler", code, config)
    outcome = build(DIGITS, tmp_path, *flags, "--inputs", "examples/digits/samples.npz")
    (error,) = outcome.findings("error")
    assert (outcome.status, error["rule"], error["pass"]) == (1, "not-equivalent", "negate")
    assert outcome.json["status"] == "failed"


@pytest.mark.needs("g++", "verilator")
def test_hostile_names_and_paths_with_spaces(tmp_path):
    net, model = chain(2)
    awkward = ['a"b', "../up", "$(touch x)", "line\nbreak", "module", "*/ wire", "名前", "[exit]"]
    graph, names = model.graph, {}
    for holder in (*graph.input, *graph.output, *graph.value_info, *graph.initializer):
        holder.name = names.setdefault(holder.name, f"{awkward[len(names) % 8]}{len(names)}")
    for entry in graph.quantization_annotation:
        entry.tensor_name = names[entry.tensor_name]
    for index, node in enumerate(graph.node):
        node.name = awkward[index % 8]
        node.input[:] = [names[name] for name in node.input]
        node.output[:] = [names[name] for name in node.output]
    folder = tmp_path / "a folder's name"
    folder.mkdir()
    samples = {"x": next(iter(net.samples(2).values()))}
    flags = ("--verify", "cppsim,rtlsim", "--target-fps", "200000")
    assert "stitched_ip_rtlsim" in built(model, folder, *flags, samples=samples).json["verified"]
    assert sorted(path.name for path in tmp_path.iterdir()) == [folder.name]
    assert onnx.load(folder / "out/reference.onnx").graph.input[0].name == 'a"b0'
    assert np.isfinite(run(folder)[0][0]).all()
