"""Icarus and Yosys must read the Verilog as Verilator does.

Icarus simulates with unknown values, so it also shows any register that reset leaves out.
"""

import shutil

import numpy as np
import pytest

from leeboard.hardware.host import pack
from leeboard.hardware.rtl.stitch import axi_ports
from tests.layers import KINDS, design_of, evaluate, make_layer, random_inputs, random_layer, target
from tests.rtl.support import run_tool, write_design

FRAMES = 2
SOURCE = """
reg [{top}:0] {p}_beats[0:{count}-1];
integer {p}_n = 0;
wire {p}_tvalid = rst_n && {p}_n < {count};
wire {p}_tready;
wire [{top}:0] {p}_tdata = {p}_beats[{p}_n];
initial $readmemh("{p}.hex", {p}_beats);
always @(posedge clk) if ({p}_tvalid && {p}_tready) {p}_n <= {p}_n + 1;
"""
SINK = """
wire [{top}:0] {p}_tdata;
wire {p}_tvalid, {p}_tlast;
reg {p}_tready = 0;
always @(posedge clk) begin
  {p}_tready <= $random;
  if (rst_n && {p}_tready && {p}_tvalid !== 0) $display("{p} %h %b", {p}_tdata, {p}_tlast);
end
"""
BENCH = """
module bench;
reg clk = 0, rst_n = 0;
always #1 clk = !clk;
initial #4 rst_n = 1;
initial #{time} $finish;
{ends}
leeboard_top top (.ap_clk(clk), .ap_rst_n(rst_n), .*);
endmodule
"""


@pytest.fixture(scope="module")
def design():
    rng = np.random.default_rng(11)
    numbered = enumerate(kind for kind in KINDS for _ in range(3))
    return design_of([random_layer(kind, rng, f"{kind}_{n}", **target(n)) for n, kind in numbered])


def hex_beats(stream, values):
    beats = pack(stream.to_beats(values), stream.datatype.name, stream.lanes)
    return [beat[::-1].tobytes().hex() for beat in beats]


def assert_icarus_matches_numpy(design, folder, *sources):
    tensors = evaluate(design, random_inputs(design, np.random.default_rng(0), FRAMES))
    ends, expected = [], {}
    for port, link in axi_ports(design).items():
        beats = hex_beats(link.stream, tensors[link.tensor])
        text = SINK if link.source else SOURCE
        ends.append(text.format(p=port, top=8 * link.stream.beat_bytes - 1, count=len(beats)))
        (folder / f"{port}.hex").write_text("\n".join(beats))
        if link.source:
            lasts = [(n + 1) % link.stream.beats == 0 for n in range(len(beats))]
            expected[port] = [f"{port} {beat} {last:d}" for beat, last in zip(beats, lasts)]
    time = 8 * FRAMES * max(layer.op.cycles for layer in design.layers) + 200
    (folder / "bench.sv").write_text(BENCH.format(time=time, ends="".join(ends)))
    run_tool(folder, "iverilog", "-g2012", "-o", "bench", "-s", "bench", "bench.sv", *sources)
    lines = run_tool(folder, "vvp", "-n", "bench").splitlines()
    assert not [line for line in lines if "WARNING" in line or "ERROR" in line]
    for port, wanted in expected.items():
        assert [line for line in lines if line.startswith(f"{port} ")] == wanted, port


def yosys(folder, *commands):
    files = " ".join((folder / "files.f").read_text().split())
    script = [f"read_verilog -defer {files}", "hierarchy -check -top leeboard_top", *commands]
    return run_tool(folder, "yosys", "-q", "-p", "; ".join(script))


@pytest.mark.needs("iverilog", "vvp")
def test_icarus_reads_verilog_2005_and_computes_the_same(design, tmp_path):
    write_design(design, tmp_path)
    assert run_tool(tmp_path, "iverilog", "-g2005", "-Wall", "-o", "top", "-f", "files.f") == ""
    assert_icarus_matches_numpy(design, tmp_path, "-f", "files.f")


@pytest.mark.needs("yosys", "iverilog", "vvp")
def test_the_netlist_that_yosys_reads_computes_the_same(design, tmp_path):
    write_design(design, tmp_path)
    steps = ["proc", "check -assert", "select -assert-none t:$dlatch", "opt_clean"]
    assert yosys(tmp_path, *steps, "memory_collect", "write_verilog -noattr netlist.v") == ""
    shutil.rmtree(tmp_path / "memories")
    assert_icarus_matches_numpy(design, tmp_path, "netlist.v")


@pytest.mark.needs("yosys")
@pytest.mark.parametrize(
    ("style", "blocks", "ultras"), [("block", 3, 0), ("distributed", 1, 0), ("ultra", 2, 1)]
)
def test_memories_are_inferred_where_ram_style_says(style, blocks, ultras, tmp_path):
    weights = np.random.default_rng(0).integers(-8, 8, (32, 32))
    types = {"inputDataType": "UINT4", "outputDataType": "UINT4"}
    matrix = {"MW": 32, "MH": 32, "weightDataType": "INT4", "noActivation": 1}
    window = {"ConvKernelDim": 3, "IFMDim": 6, "OFMDim": 4, "IFMChannels": 2}
    deep = {"depth": 3000, "folded_shape": (1, 4, 1), "dataType": "UINT4"}
    layers = [
        make_layer("MVAU", "mvau_0", [weights], ram_style=style, **matrix, **types),
        make_layer("ConvolutionInputGenerator", "window_0", ram_style=style, **window, **types),
        make_layer("StreamingFIFO", "fifo_0", **deep),
    ]
    write_design(design_of(layers), tmp_path)
    counts = f"select -assert-count {blocks} t:RAMB*", f"select -assert-count {ultras} t:URAM*"
    synthesise = "synth_xilinx -family xcup -uram -flatten -run prepare:map_ffram"
    yosys(tmp_path, synthesise, *counts)
