"""The FIFO sizer beside the peak-fill method, on our own Verilog.

    python -m benchmarks.fifo_sizing [--no-peak-fill] [MODEL[:auto] | nested:LEVELSxSIDE ...]

A model is folded by FINN's file for it or, with `:auto`, for the default 1,000 frames a second.
`nested:20x8` is a generated network of 20 nested skips over an image of 8 by 8 pixels.
Each method runs in a fresh process. The sizer's time runs from the folded design to the depths, and
includes compiling its loops. Peak fill puts a FIFO that never fills on every inner link, compiles
that design with Verilator, and takes each FIFO's greatest fill for one frame: more frames would
only give it more bits.
"""

import argparse
import multiprocessing
import os
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measuring import CORPUS, cpu_seconds, peak_megabytes, print_header, print_row
from leeboard.hardware import rtl
from leeboard.hardware.design import read_design
from leeboard.hardware.sizing import MAX_DEPTH
from leeboard.hardware.sizing.plan import plan_fifos
from leeboard.hardware.sizing.report import sizing_report
from leeboard.ops.finn.plumbing import Fifo
from tests.fifo.corpus import folded, load_wired
from tests.fifo.networks import nested_skips, wired, with_fifos
from tests.layers import random_inputs
from tests.rtl.support import write_design

MODELS = ("cnv_w1a1", "cnv_w2a2", "resnet8_w4a4:auto", "mobilenet_v1_w4a4")
MODELS += ("nested:20x8", "nested:40x8", "nested:4x256")


def load(model, path):
    if not model.startswith("nested:"):
        return load_wired(path)
    levels, side = map(int, model.removeprefix("nested:").split("x"))
    return wired(nested_skips(levels, (side, side, 4)))


def size(name, path):
    design = read_design(load(name, path))
    start = cpu_seconds()
    plan = plan_fifos(design)
    seconds = cpu_seconds() - start
    return seconds, peak_megabytes(), sizing_report(plan, design)


def peak_fill(name, path):
    model = load(name, path)
    inner = [link.tensor for link in read_design(model).links if link.source and link.sink]
    design = read_design(with_fifos(model, dict.fromkeys(inner, 2)))
    fifos = {each.name: each.op for each in design.layers if isinstance(each.op, Fifo)}
    folder = write_design(design, path.parent / "verilog")
    inputs = random_inputs(design, np.random.default_rng(0), frames=1)
    start = cpu_seconds()
    run = rtl.simulate(design, folder, inputs, fifo_depths=dict.fromkeys(fifos, MAX_DEPTH))
    bits = sum(run.peak_fill[fifo] * op.in_streams[0].width for fifo, op in fifos.items())
    return cpu_seconds() - start, bits


def afresh(function, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def row(model, with_peak_fill, folder):
    name, _, auto = model.partition(":")
    if name == "nested":
        name, folding, path = model, "generated", folder / "model.onnx"
        folder.mkdir()
    else:
        folding = "1,000 fps" if auto else "FINN's file"
        path = folded(CORPUS, name, not auto, folder)
    seconds, megabytes, report = afresh(size, model, path)
    bits = report["total_bits"]
    cells = [name, folding, f"{report['cycles_per_frame']:,}"]
    cells += [f"{seconds:.1f}", f"{megabytes:.0f}", f"{bits / 8000:.2f}"]
    cells.append(f"{report['line_buffer_bits'] / 8000:.2f}")
    if not with_peak_fill:
        return [*cells, "not run", "not run"]
    peer_seconds, peer_bits = afresh(peak_fill, model, path)
    cells.append(f"{peer_seconds:.0f} ({peer_seconds / seconds:.0f}x)")
    return [*cells, f"{peer_bits / 8000:.1f}" + (f" ({peer_bits / bits:.0f}x)" if bits else "")]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--no-peak-fill", action="store_true")
    options = parser.parse_args()
    columns = ["model", "folding", "cycles a frame", "sizer, CPU s", "peak MB", "FIFOs, kB"]
    columns += ["line buffers, kB", "peak fill, CPU s", "peak fill, kB"]
    print_header(*columns)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["LEEBOARD_CACHE"] = f"{scratch}/cache"
        for number, model in enumerate(options.models):
            print_row(*row(model, not options.no_peak_fill, Path(scratch, str(number))))


if __name__ == "__main__":
    main()
