"""Cycles that Verilator measures under FINN's folding files, and the CPU seconds that takes.

    python -m benchmarks.rtl_simulation [MODEL...]

Each model is built with the default flow, and two seeded frames are compared with numpy.
Verilator's library is compiled first and left out; the compile time is a first run less a second.
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measuring import FOLDING_FILES, folding_file, model_file
from leeboard.graph.from_proto import freeze_proto
from leeboard.graph.io import load_proto
from leeboard.hardware.design import read_design
from leeboard.hardware.rtl import simulate
from tests.layers import evaluate, random_inputs
from tests.rtl.support import residual, write_design


def build(name, out):
    options = ["-o", out, "--folding", folding_file(name), "--verify", "none"]
    command = [sys.executable, "-m", "leeboard", "build", model_file(name), *options]
    subprocess.run(command, check=True, capture_output=True)
    stitched = load_proto(out / "intermediate_models" / "step_create_stitched_ip.onnx")
    return read_design(freeze_proto(stitched))


def timed(design, folder):
    """The simulation of two frames, and the CPU seconds of the programs that it started."""
    inputs = random_inputs(design, np.random.default_rng(0))
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    result = simulate(design, folder, inputs)
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    expected = evaluate(design, inputs)
    for link, values in zip(design.outputs, result.outputs):
        np.testing.assert_array_equal(values, expected[link.tensor])
    return result, seconds


def main():
    print("| model | slowest layer | cycles a frame | latency | compile, s | run, s |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["LEEBOARD_CACHE"] = str(Path(scratch, "cache"))
        small = residual(channels=2, lanes=1, depth=4)
        timed(small, write_design(small, Path(scratch, "small")))
        for name in sys.argv[1:] or FOLDING_FILES:
            out = Path(scratch, name)
            design = build(name, out)
            (_, cold), (result, warm) = (timed(design, out / "rtl") for _ in range(2))
            slowest = max(layer.op.cycles for layer in design.layers)
            cycles = f"{slowest:,} | {result.cycles_per_frame:,} | {result.latency_cycles:,}"
            print(f"| `{name}` | {cycles} | {cold - warm:.0f} | {warm:.1f} |", flush=True)


if __name__ == "__main__":
    main()
