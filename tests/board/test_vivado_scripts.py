"""The scripts for Vivado are Tcl that runs, and a build reads their results. Vivado is mocked."""

import os
import shutil
from pathlib import Path

import pytest

from leeboard.support.files import write_file
from tests.board.support import dense_network
from tests.build.support import QUICK, build

pytestmark = pytest.mark.needs("tclsh", "iverilog", "vvp")
FLAGS = ("--generate", "deployment_package", "--target-fps", 1e6, *QUICK)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A place with an awkward name, and `vivado` on the PATH."""
    (vivado := tmp_path / "vivado").write_text(
        f'#!/bin/sh\nexec tclsh "{Path(__file__).with_name("vivado.tcl")}" "$@"\n'
    )
    vivado.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("LEEBOARD_CACHE", str(tmp_path / "a [cache] here"))
    monkeypatch.setenv("MOCK_BOARDS", "tul.com.tw:pynq-z2:part0:1.0 xilinx.com:kv260_som:part0:1.4")
    monkeypatch.setenv("MOCK_SLACK", "2.0")
    return tmp_path


@pytest.mark.parametrize(("board", "name"), [("Pynq-Z2", None), ("KV260_SOM", "kria")])
def test_from_the_ip_to_a_package(board, name, folder):
    outcome = build(
        dense_network(0)[0], folder, "--board", board, *FLAGS, *["--name", name] * bool(name)
    )
    assert (outcome.status, outcome.findings("error", "warning")) == (0, []), outcome.out
    timing = outcome.json["timing"]
    assert (timing["fmax_mhz"], timing["met"], timing["critical_path_ns"]) == (
        125,
        True,
        {"MVAU_hls_0": 8},
    )
    packed = {path.name: path.read_text() for path in (folder / "out/deploy/bitfile").iterdir()}
    stem = name or "leeboard"
    assert packed == {f"{stem}.bit": "a bitstream", f"{stem}.hwh": "a hand-off"}
    assert (folder / "out/deploy/driver/leeboard_driver/accelerator.py").is_file()
    assert "vivado" in outcome.err


def test_a_missed_clock_fails_the_build_and_keeps_no_bitstream(folder, monkeypatch):
    monkeypatch.setenv("MOCK_SLACK", "-2.5")
    outcome = build(dense_network(0)[0], folder, "--board", "Pynq-Z2", *FLAGS)
    (error,) = outcome.findings("error")
    assert (outcome.status, error["rule"], error["node"]) == (1, "timing-missed", "MVAU_hls_0")
    assert (outcome.json["timing"]["met"], "--clock-ns 13.8" in error["fix"]) == (False, True)
    assert not list((folder / "out").rglob("*.bit"))


def test_missing_board_files_are_named(folder):
    outcome = build(dense_network(0)[0], folder, "--board", "ZCU104", *FLAGS)
    assert (outcome.status, "no files for xilinx.com:zcu104" in outcome.json["error"]) == (2, True)


def test_without_vivado_the_scripts_and_the_driver_are_still_written(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda _: None)
    outcome = build(dense_network(0)[0], tmp_path, "--board", "Pynq-Z2", *FLAGS)
    told = [each["message"] for each in outcome.findings("warning")]
    assert (outcome.status, outcome.json["timing"], len(told)) == (0, None, 2)
    assert "vivado is not on PATH" in told[0] and "has no bitfile" in told[1]
    assert "has not been run through Vivado" in (tmp_path / "out/shell/bitfile.tcl").read_text()
    assert (tmp_path / "out/deploy/driver/driver.py").is_file()

    write_file(tmp_path / "out/bitfile/leeboard.bit", "made elsewhere")
    again = ("--board", "Pynq-Z2", *FLAGS, "--start-step", "step_deployment_package")
    assert build(dense_network(0)[0], tmp_path, *again).status == 0
    assert (tmp_path / "out/deploy/bitfile/leeboard.bit").read_text() == "made elsewhere"
