"""`run --backend shell`, and the steps that write a shell and its driver."""

import json
import shutil

import numpy as np
import pytest

import leeboard
from leeboard.build_steps.config import BuildConfig
from leeboard.build_steps.plan import DEFAULT_STEPS, plan_steps
from tests.board.support import assert_same, dense_network, residual_network
from tests.build import networks, support
from tests.build.support import DIGITS, QUICK, build, built, run, slow
from tests.rtl.support import edit

pytestmark = pytest.mark.needs("verilator", "g++")
BOARDS = ("ULX3S-45F", "Pynq-Z1")
DRIVER = ("--generate", "pynq_driver")


def digits():
    return DIGITS, {"x": np.load(DIGITS.with_name("samples.npz"))["x"][:40]}


def assert_shell_equals_python(model, samples, folder, *flags):
    outcome = build(model, folder, *DRIVER, *flags, samples=samples)
    assert (outcome.status, outcome.findings("error")) == (0, []), outcome.err
    (found, told), (expected, _) = run(folder, "--backend", "shell"), run(folder)
    assert told["backend"] == "shell"
    for pair in zip(found, expected, strict=True):
        np.testing.assert_array_equal(*pair, strict=True)
    assert not list((folder / "out").rglob("__pycache__"))
    return expected


@pytest.mark.parametrize(
    ("make", "board"),
    [
        (digits, "ULX3S-85F"),
        (residual_network, "KV260_SOM"),
        slow(digits, "Pynq-Z1"),
        slow(residual_network, "ULX3S-45F"),
    ],
)
def test_the_shell_gives_what_python_does(make, board, tmp_path):
    (expected,) = assert_shell_equals_python(
        *make(), tmp_path, "--board", board, "--target-fps", 1e4
    )
    assert len(np.unique(expected)) > 5


@pytest.mark.parametrize("board", BOARDS)
def test_two_inputs_and_two_outputs(board, forked):
    network, samples, expected = forked(board)
    assert [port["direction"] for port in network.ports] == ["input"] * 2 + ["output"] * 2
    assert_same(network.run(samples, "shell"), expected)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(100, 104))
@pytest.mark.parametrize(
    "make", [networks.chain, networks.residual, networks.modern, networks.moving]
)
def test_generated_networks(make, seed, tmp_path):
    net, model = make(seed, exact=False)
    flags = [("--target-fps", 1e4), ("--target-fps", 2e5, "--dma-ports", "--name", "n")][
        seed // 2 % 2
    ]
    assert_shell_equals_python(model, net.samples(9), tmp_path, "--board", BOARDS[seed % 2], *flags)


@pytest.mark.slow
@pytest.mark.parametrize("board", BOARDS)
@pytest.mark.parametrize(
    "name", ["models/resnet8_w4a4", "networks/yolov8_relu", "models/jet_tagging"]
)
def test_real_networks(name, board, corpus, tmp_path):
    samples = {"x": np.load(corpus / f"{name}.npz")["x"][:2]}
    flags = ("--board", board, "--target-fps", 200, *QUICK)
    assert_shell_equals_python(corpus / f"{name}.onnx", samples, tmp_path, *flags)


def test_a_serial_board_sets_the_clock_and_the_rate_by_default(tmp_path):
    outcome = built(DIGITS, tmp_path, "--board", "ULX3S-45F", *DRIVER, *QUICK)
    described = json.loads((tmp_path / "out/driver/design.json").read_text())
    # 64 pixels of 5 bits and a label, at 10 bits a byte and 25 cycles a bit.
    assert 41 * 250 / 2 < outcome.json["cycles_per_frame"] <= 41 * 250
    assert (described["clock_hz"], described["baud_rate"], outcome.json["timing"]) == (
        25e6,
        1e6,
        None,
    )


def test_a_shell_leaves_the_streaming_top_as_it_is_and_can_be_added_later(tmp_path):
    model, samples = dense_network(0)
    flags = ("--board", "ULX3S-45F", "--target-fps", 1e6, *QUICK)
    built(model, tmp_path, *flags, samples=samples)
    before = support.products(tmp_path)
    arguments = (
        "run",
        tmp_path / "out",
        "--inputs",
        tmp_path / "samples.npz",
        "-o",
        tmp_path / "y.npz",
    )
    refused = support.leeboard(*arguments, "--backend", "shell")
    assert (refused.status, "--generate pynq_driver" in refused.err) == (2, True)
    assert build(model, tmp_path, *flags, "--start-step", "step_make_driver").status == 0
    assert support.products(tmp_path) == before
    assert "MULTIPLIER(4)" in (tmp_path / "out/shell/leeboard_board.v").read_text()


@pytest.mark.parametrize(
    ("settings", "steps", "warning"),
    [
        (
            {"board": "ULX3S-45F", "generate_outputs": "bitfile"},
            "synthesize_bitfile make_driver",
            None,
        ),
        ({"board": "Pynq-Z2", "generate_outputs": "pynq_driver"}, "make_driver", None),
        (
            {"board": "ZCU104", "generate_outputs": "deployment_package"},
            "synthesize_bitfile make_driver deployment_package",
            None,
        ),
        (
            {"board": "Pynq-Z1", "steps": [*DEFAULT_STEPS, "step_make_pynq_driver"]},
            "make_pynq_driver",
            None,
        ),
        (
            {
                "board": "Pynq-Z1",
                "steps": [*DEFAULT_STEPS, "step_make_driver"],
                "generate_outputs": [],
            },
            "",
            None,
        ),
        (
            {"board": "Pynq-Z1", "steps": DEFAULT_STEPS, "generate_outputs": "bitfile"},
            "",
            "stops before",
        ),
        ({"board": "U250", "generate_outputs": "bitfile"}, "", "no shell for the U250"),
        ({"generate_outputs": "bitfile"}, "", "no board is named"),
        ({"board": "Pynq-Z1", "generate_outputs": "cpp_driver"}, "", "cpp_driver"),
    ],
)
def test_finns_names_choose_the_steps(settings, steps, warning):
    plan = plan_steps(BuildConfig(**settings), None)
    assert [s.name for s in plan.steps] == [*DEFAULT_STEPS, *(f"step_{s}" for s in steps.split())]
    assert all(step.function for step in plan.steps)
    assert [warning in each.message for each in plan.findings] == [True] * bool(warning)


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ({"synth_clk_period_ns": 1}, "PLL cannot make a clock of 1000 MHz"),
        ({"baud_rate": 3_000_000}, "25 MHz cannot make 3,000,000 baud"),
        ({"fpga_part": "xc7z020clg400-1"}, "is no ECP5 part"),
    ],
)
def test_what_a_board_cannot_do_is_refused_before_the_first_step(settings, told, tmp_path):
    with pytest.raises(leeboard.LeeboardError, match=told):
        leeboard.build(
            DIGITS, tmp_path / "out", board="ULX3S-45F", generate_outputs="bitfile", **settings
        )
    assert not (tmp_path / "out").exists()


def test_it_is_the_builds_own_driver_that_runs(forked, tmp_path):
    network, samples, _ = forked("Pynq-Z1")
    copy = leeboard.open_build(shutil.copytree(network.output, tmp_path / "out"))
    edit(
        copy.output / "driver/leeboard_driver/memory_shell.py",
        "START, ABORT = 1, 2",
        "START, ABORT = 0, 2",
    )
    with pytest.raises(leeboard.LeeboardError, match="was changed after the build"):
        copy.run(samples, "shell")
    with pytest.raises(leeboard.LeeboardError, match="stopped from outside"):
        copy.run(samples, "shell", allow_edits=True)
