"""A resumed build compares what the steps before it depended on."""

import inspect
import json
import re
import shutil
import sys

import onnx
import pytest

from leeboard.build_steps.build import Build
from leeboard.build_steps.config import BuildConfig
from leeboard.build_steps.plan import DEFAULT_STEPS, OPTIONAL_STEPS, plan_steps
from leeboard.build_steps.resume import STEP_SETTINGS
from tests.build.support import DIGITS, QUICK, build, built, products, with_module

FIRST = (*QUICK, "--target-fps", 5000, "--clock-ns", 5)
LATE = ("--start-step", "step_create_stitched_ip")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    built(DIGITS, folder, *FIRST)
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path, dirs_exist_ok=True)


def source_with_helpers(function):
    source = inspect.getsource(function)
    helpers = {*re.findall(r"\b(_\w+)\(", source)} - {function.__name__}
    return source + "".join(source_with_helpers(function.__globals__[name]) for name in helpers)


@pytest.mark.parametrize("step", [*DEFAULT_STEPS, *OPTIONAL_STEPS])
def test_every_setting_that_a_step_reads_is_recorded(step):
    source = source_with_helpers(plan_steps(BuildConfig(steps=[step]), None).steps[0].function)
    if step == "step_generate_estimate_reports":
        source += inspect.getsource(Build)  # for its part and its device
    read = set(re.findall(r"config\.(\w+)", source)) & BuildConfig.model_fields.keys()
    assert read <= set(STEP_SETTINGS.get(step, "").split())


@pytest.mark.parametrize(
    ("settings", "step"),
    [
        ({"topk": 1, "target_fps": 9}, "step_tidy_up"),
        ({"extra_passes": {"step_streamline": "FoldConstants"}}, "step_streamline"),
        ({"target_fps": 9}, "step_target_fps_parallelization"),
        ({"folding_config_file": "out/final_hw_config.json"}, "step_apply_folding_config"),
        ({"minimize_bit_width": False}, "step_minimize_bit_width"),
        ({"fifo_depths": {"a": 2}}, "step_set_fifo_depths"),
    ],
)
def test_a_changed_setting_is_refused_with_its_step(settings, step, original, folder):
    (folder / "c.json").write_text(json.dumps(settings))
    outcome = build(DIGITS, folder, "--config", folder / "c.json", *LATE)
    assert (outcome.status, outcome.json["fix"]) == (2, f"use --start-step {step}")
    assert products(folder) == products(original)


def test_settings_of_later_steps_may_change(folder):
    flags = (*QUICK, "--target-fps", 50000, "--start-step", "step_target_fps_parallelization")
    assert built(DIGITS, folder, *flags).json["cycles_per_frame"] <= 2000


def test_a_setting_that_is_left_out_stays_in_force(original, folder):
    outcome = build(DIGITS, folder, *QUICK, "--start-step", "step_minimize_bit_width")
    assert (outcome.status, len(outcome.findings("warning"))) == (0, 2)
    assert products(folder) == products(original)


def test_a_folding_file_counts_by_content(folder):
    file = shutil.copy(folder / "out/final_hw_config.json", folder / "a.json")
    built(DIGITS, folder, *QUICK, "--folding", file)
    moved = file.rename(folder / "b.json")
    built(DIGITS, folder, *QUICK, "--folding", moved, *LATE)
    moved.write_text(moved.read_text().replace('"PE": 1', '"PE": 2', 1))
    assert "another folding_config_file" in build(DIGITS, folder, "--folding", moved, *LATE).err
    unfolded = build(DIGITS, folder, "--start-step", "step_apply_folding_config")
    assert unfolded.json["fix"] == "use --start-step step_target_fps_parallelization"


def test_changed_external_data(tmp_path):
    model = tmp_path / "m.onnx"
    onnx.save(onnx.load(DIGITS), model, save_as_external_data=True, location="w.bin")
    built(model, tmp_path, *QUICK, "--stop-step", "step_tidy_up")
    (tmp_path / "w.bin").write_bytes(bytes(4) + (tmp_path / "w.bin").read_bytes()[4:])
    assert "external data" in build(model, tmp_path, "--start-step", "step_streamline").err


def test_a_custom_steps_code_and_the_settings_that_it_reads(tmp_path):
    def attempt(body, *flags, rest=""):
        sys.modules.pop("early", None)
        code = f"def step(model, cfg):\n    {body}\n    return model\n{rest}"
        steps = {"steps": ["early:step", "step_qonnx_to_finn"]}
        return build(DIGITS, tmp_path, *QUICK, *with_module(tmp_path, "early", code, steps), *flags)

    resume = ("--start-step", "step_qonnx_to_finn")
    assert attempt("cfg.target_fps").status == 0
    assert attempt("cfg.target_fps", *resume, rest="def later(): pass").status == 0
    assert "no target_fps" in attempt("cfg.target_fps", *resume, "--target-fps", 9).err
    assert "version of their code" in attempt("pass", *resume).err
