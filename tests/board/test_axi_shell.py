"""The memory-mapped shell against bus models that we did not write, in Icarus."""

import json
from pathlib import Path

import numpy as np
import pytest

from leeboard.hardware.boards import find_board
from leeboard.hardware.frames import encode
from leeboard.hardware.rtl import simulate
from leeboard.hardware.shells import shell_for
from leeboard.support.files import write_file
from tests.build.support import slow
from tests.layers import design_of, evaluate, make_layer, random_inputs
from tests.rtl.support import dense, run_tool, write_design

pytestmark = pytest.mark.needs("iverilog", "vvp", "verilator")
ROOT = Path(__file__).parents[2]


def fork(name, channels, lanes, datatype, source=None):
    attrs = {"NumChannels": channels, "PE": lanes, "inputDataType": datatype}
    return make_layer("DuplicateStreams", name, (), source and [source], **attrs)


def several_ports():
    """Two inputs and three outputs, with beats of 1 and 3 bytes and frames of 5, 3 and 9."""
    rng = np.random.default_rng(0)
    return design_of([dense("dense_0", "x", 5, 3, rng), fork("fork_0", 9, 3, "INT7")])


def full_words():
    """A word of the bus in, and out, in every cycle."""
    attrs = {"depth": 2, "folded_shape": (1, 20, 8), "dataType": "UINT8"}
    return design_of([make_layer("StreamingFIFO", "fifo_0", **attrs)])


def wide_beats():
    """Beats of 21 bytes, which are wider than the bus and share no factor with it."""
    rng = np.random.default_rng(0)
    return design_of([dense("dense_0", "x", 84, 12, rng, SIMD=84)])


def write_shell(design, board, folder):
    board = find_board(board)
    shell = shell_for(design, board, board.part, 10, 1_000_000)
    rtl = write_design(design, folder / "rtl")
    for name, content in shell.sources(rtl).items():
        write_file(folder / "shell" / name, content)
    listed = (
        part / name
        for part in (rtl, folder / "shell")
        for name in (part / "files.f").read_text().split()
    )
    return shell, list(listed)


@pytest.mark.parametrize("board", ["Pynq-Z1", "KV260_SOM", "ULX3S-45F"])
@pytest.mark.parametrize("make", [several_ports, wide_beats])
def test_the_shells_pass_verilators_lint_and_are_verilog_2005(make, board, tmp_path):
    _, files = write_shell(make(), board, tmp_path)
    files = [path for path in files if path.stem not in ("leeboard_board", "leeboard_ecp5_clock")]
    lint = ("verilator", "--lint-only", "-Wall", "--top-module", "leeboard_shell")
    assert run_tool(tmp_path / "rtl", *lint, *files) == ""
    assert run_tool(tmp_path, "iverilog", "-g2005", "-Wall", "-o", "shell.vvp", *files) == ""


@pytest.mark.parametrize(
    ("make", "board", "frames"),
    [
        (several_ports, "Pynq-Z1", 200),
        slow(several_ports, "KV260_SOM", 600),
        slow(full_words, "Pynq-Z1", 300),
        slow(wide_beats, "ZCU104", 400),
    ],
)
def test_against_cocotbext_axi(make, board, frames, tmp_path, monkeypatch):
    from cocotb_tools.runner import get_results, get_runner

    design = make()
    shell, files = write_shell(design, board, tmp_path)
    tensors = evaluate(design, random_inputs(design, np.random.default_rng(1), frames))
    alone = simulate(design, tmp_path / "rtl", [tensors[link.tensor][:2] for link in design.inputs])
    case = {
        "frames": frames,
        "bus_bytes": shell.platform.bus_bytes,
        "base": 2**33 if shell.platform.is_ultrascale else 2**30,
        "identity": shell.identity(tmp_path / "rtl"),
        "streaming_cycles": alone.latency_cycles + (frames - 1) * alone.cycles_per_frame,
    }
    for key, links in (("inputs", design.inputs), ("outputs", design.outputs)):
        case[key] = [encode(design, link, tensors[link.tensor]).hex() for link in links]
    (tmp_path / "case.json").write_text(json.dumps(case))
    monkeypatch.syspath_prepend(ROOT)
    runner, where = get_runner("icarus"), {"hdl_toplevel": "leeboard_shell", "build_dir": tmp_path}
    runner.build(sources=files, timescale=("1ns", "1ps"), **where)
    settings = {"LEEBOARD_CASE": str(tmp_path / "case.json"), "COCOTB_LOG_LEVEL": "WARNING"}
    results = runner.test(
        "tests.board.axi_bench", test_dir=tmp_path / "rtl", extra_env=settings, **where
    )
    assert get_results(results) == (7, 0)
