"""What lets an accelerator into a larger design: its name, its ports, and a part of any kind."""

import json
import re
import shutil

import numpy as np
import pytest

from leeboard.artifacts.network import open_network
from leeboard.hardware.rtl.stitch import axi_ports
from tests.board.support import dense_network
from tests.build.support import DIGITS, QUICK, build, built, run
from tests.layers import evaluate, random_inputs
from tests.rtl.support import run_tool
from tests.rtl.test_other_tools import SINK, SOURCE, hex_beats

NAMES = ("left", "in")


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """Two networks whose layers have the same names. The second has ports of three bytes."""
    folders = {name: tmp_path_factory.mktemp(name) for name in NAMES}
    for seed, (name, folder) in enumerate(folders.items()):
        model, samples = dense_network(seed)
        flags = ("--dma-ports", "--target-fps", 5e7) if seed else ()
        built(model, folder, "--name", name, *flags, samples=samples)
    return folders


@pytest.mark.needs("iverilog", "vvp", "verilator")
def test_two_named_designs_run_in_one_simulation(pair, tmp_path):
    files, parts, expected = [], [], {}
    for name, folder in pair.items():
        listed = (folder / "out/rtl/files.f").read_text().split()
        assert run_tool(folder / "out/rtl", "verilator", "--lint-only", "-Wall", *listed) == ""
        text = "".join((folder / "out/rtl" / file).read_text() for file in listed)
        assert all(m.startswith(f"{name}_") for m in re.findall(r"(?m)^module (\w+)", text))
        shutil.copytree(folder / "out/rtl", tmp_path, dirs_exist_ok=True)
        files += listed
        design = open_network(folder / "out").design
        tensors = evaluate(design, random_inputs(design, np.random.default_rng(0), 3))
        wiring = [".ap_clk(clk)", ".ap_rst_n(rst_n)"]
        for port, link in axi_ports(design).items():
            own, bits = f"{name}_{port}", design.port_bits(link)
            beats = [b.zfill(bits // 4) for b in hex_beats(link.stream, tensors[link.tensor])]
            (tmp_path / f"{own}.hex").write_text("\n".join(beats))
            parts.append(
                (SINK if link.source else SOURCE).format(p=own, top=bits - 1, count=len(beats))
            )
            signals = ("tdata", "tvalid", "tready", *["tlast"] * bool(link.source))
            wiring += [f".{port}_{signal}({own}_{signal})" for signal in signals]
            expected |= {own: beats} if link.source else {}
        parts.append(f"{name}_top {name}_design ({', '.join(wiring)});")
    clock = "reg clk = 0, rst_n = 0; always #1 clk = !clk; initial #8 rst_n = 1;"
    bench = f"module bench; {clock} initial #4000 $finish; {''.join(parts)} endmodule"
    (tmp_path / "bench.sv").write_text(bench)
    run_tool(tmp_path, "iverilog", "-g2012", "-o", "bench", "bench.sv", *files)
    lines = [line.split() for line in run_tool(tmp_path, "vvp", "-n", "bench").splitlines()]
    assert {port: [x[1] for x in lines if x[0] == port] for port in expected} == expected


@pytest.mark.needs("g++")
def test_two_named_hls_designs_link_into_one_program(pair, tmp_path):
    design = open_network(pair["in"] / "out").design
    (sent,), (received,) = design.inputs, design.outputs
    (tmp_path / "main.cpp").write_text(f"""
        #include <stdio.h>
        #include "left_top.hpp"
        #include "in_top.hpp"
        int main() {{
            hls::stream<ap_axiu<{design.port_bits(sent)}, 0, 0, 0>> in;
            hls::stream<ap_axiu<{design.port_bits(received)}, 0, 0, 0>> out;
            for (int n = 0; n < {sent.stream.beats}; n++) in.write({{}});
            in_top(in, out);
            while (!out.empty()) printf("%lld", (long long)out.read().last);
            return &left_top == nullptr;
        }}""")
    hls = [folder / "out/hls" for folder in pair.values()]
    units = [folder / f"{name}_top.cpp" for name, folder in zip(pair, hls)]
    includes = [f"-I{path}" for path in (*hls, *(f / "include" for f in hls), hls[1] / "sim")]
    run_tool(tmp_path, "g++", "-std=c++14", "-w", *includes, *units, "main.cpp", "-o", "both")
    assert run_tool(tmp_path, "./both") == "0" * (received.stream.beats - 1) + "1"
    assert "set_top in_top" in (hls[1] / "run_hls.tcl").read_text()


@pytest.mark.needs("g++", "verilator")
def test_a_named_design_with_dma_ports_runs_on_every_back_end(pair):
    folder = pair["in"]
    design = open_network(folder / "out").design
    assert [(link.stream.beat_bytes, design.port_bits(link)) for link in design.inputs] == [(3, 32)]
    (expected,), _ = run(folder)
    for backend in ("cppsim", "rtlsim"):
        np.testing.assert_array_equal(run(folder, "--backend", backend)[0][0], expected)


@pytest.mark.slow
@pytest.mark.needs("verilator", "yosys", "g++")
def test_a_named_design_is_synthesised_and_takes_other_fifo_depths(tmp_path):
    samples = {"x": np.load(DIGITS.with_name("samples.npz"))["x"][:2]}
    flags = (
        "--generate",
        "out_of_context_synth",
        "--verify",
        "cppsim",
        "--name",
        "digits",
        "--target-fps",
        5e4,
    )
    outcome = built(DIGITS, tmp_path, *flags, samples=samples)
    assert outcome.json["proof"]["files_read_back"] > 10
    fifo = next((tmp_path / "out/rtl").glob("digits_StreamingFIFO*")).stem.removeprefix("digits_")
    deeper, _ = run(tmp_path, "--fifo-depth", f"{fifo}=500")
    np.testing.assert_array_equal(deeper, run(tmp_path)[0])


@pytest.mark.parametrize("name", ["2nd", "a b", "a__b", "top_", "x;y", "größe", "a" * 33, ""])
def test_a_name_must_be_an_identifier(name, tmp_path):
    outcome = build(DIGITS, tmp_path, "--name", name)
    assert (outcome.status, "letters and digits" in outcome.json["fix"]) == (2, True)


def test_a_name_cannot_come_in_after_the_layers_are_written(tmp_path):
    model, _ = dense_network(0)
    built(model, tmp_path, *QUICK)
    outcome = build(model, tmp_path, "--name", "late", "--start-step", "step_create_stitched_ip")
    assert (outcome.status, outcome.json["fix"]) == (2, "use --start-step step_hw_codegen")


def test_any_part_is_fitted_by_its_budget(tmp_path):
    flags = ("--part", "xc7a35tcpg236-1", "--budget", "LUT=3000, dsp=0", *QUICK)
    outcome = built(DIGITS, tmp_path, *flags)
    fit = json.loads((tmp_path / "out/report/estimate_board_fit.json").read_text())["board"]
    assert (fit["part"], fit["fits"], fit["capacity"]) == (
        "xc7a35tcpg236-1",
        True,
        {"LUT": 3000, "DSP": 0},
    )
    assert 2000 < outcome.json["resources"]["LUT"] <= 3000
    assert "xc7a35tcpg236-1" in (tmp_path / "out/rtl/vivado.tcl").read_text()


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        (("--budget", "3000"), "LUT=20000"),
        (("--budget", "LUTS=3"), "did you mean 'LUT'"),
        (("--budget", "LUT=many"), "whole number"),
        (("--part", "a part"), "xc7z020"),
        (("--board", "xc7a35tcpg236-1"), "--part and --budget"),
    ],
)
def test_a_bad_part_or_budget_is_refused_before_the_first_step(flags, told, tmp_path):
    outcome = build(DIGITS, tmp_path, *flags)
    assert (outcome.status, told in outcome.json["fix"]) == (2, True)
    assert not (tmp_path / "out").exists()
