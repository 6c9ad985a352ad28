"""`explore` promises what `build` then gives."""

import shlex

import pytest

from tests.build.support import DIGITS, QUICK, leeboard, slow

KEYS = ("cycles_per_frame", "latency_cycles", "resources", "fits", "fifo_bits")


def explored(model, *flags):
    outcome = leeboard("explore", model, *flags, "--format", "json")
    assert outcome.status == 0, outcome
    return outcome.json["points"]


def assert_each_builds(points, folder):
    for point in points:
        _, *words, _ = shlex.split(point["command"])
        built = leeboard(*words, folder, *QUICK, "--format", "json").json
        assert [built[key] for key in KEYS] == [point[key] for key in KEYS], point["command"]
        assert point["frames_per_second"] >= point["target_fps"]


@pytest.mark.parametrize("flags", [(), ("--board", "Pynq-Z1", "--clock-ns", 7)])
def test_each_point_builds_as_stated(flags, tmp_path):
    points = explored(DIGITS, *flags, "--points", 3)
    assert len(points) == 3
    assert_each_builds(points, tmp_path)
    assert not flags or all("Pynq-Z1" in point["fits"] for point in points)


@pytest.mark.parametrize("name", [slow("cnv_w2a2"), slow("resnet8_w4a4"), slow("kws_w3a3")])
def test_each_point_of_a_real_model_builds_as_stated(name, corpus, tmp_path):
    assert_each_builds(explored(corpus / "models" / f"{name}.onnx"), tmp_path)


def test_the_front_gets_slower_and_smaller():
    points = explored(DIGITS)
    cycles = [point["cycles_per_frame"] for point in points]
    assert len(points) > 4 and cycles == sorted(set(cycles))
    assert points[0]["resources"]["LUT"] > 5 * points[-1]["resources"]["LUT"]


def test_the_table():
    heading, *rows, command = leeboard("explore", DIGITS, "--points", 2).out.splitlines()
    assert heading.split()[0] == "--target-fps" and len(rows) == 2 and "ULX3S-45F" in rows[1]
    assert command == f"To build one: leeboard build {DIGITS} --target-fps N -o OUT"


def test_a_budget_that_nothing_fits_is_said():
    outcome = leeboard("explore", DIGITS, "--budget", "LUT=10", "--points", 2, "--format", "json")
    assert [each["rule"] for each in outcome.findings("warning")] == ["over-budget"]


def test_bad_input(tmp_path):
    (tmp_path / "fold.json").write_text("{}")
    (tmp_path / "c.toml").write_text('folding_config_file = "fold.json"')
    for flags, told in (
        (("--board", "Pink-Z1"), "Pynq-Z1"),
        (("--config", tmp_path / "c.toml"), "fixes the folding"),
        (("--points", 0), "--points"),
        (("-o", DIGITS), "the model itself"),
    ):
        outcome = leeboard("explore", DIGITS, *flags)
        assert (outcome.status, told in outcome.err) == (2, True), outcome
