"""What a shell costs in frame rate, in Verilator, and the digits example's way to a bitstream.

    python -m benchmarks.shells [rates|bitstream]

A batch's cycles are the shell's own count, over the latency and the periods of the bare design.
The serial rate is at 25 cycles a bit, with no delay in the host or its USB adapter.
"""

import os
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import leeboard
from benchmarks.measuring import cpu_seconds, model_file, print_header, print_row
from leeboard.hardware.shells.driver import Accelerator
from tests.board.serial_bridge import simulator_of

DIGITS = Path("examples/digits/model.onnx")
# Each model, the rate that it is folded for, and the frames of a batch.
MODELS = {
    "digits": (DIGITS, 50_000, 100),
    "tfc_w2a2": (model_file("tfc_w2a2"), 500_000, 500),
    "kws_w3a3": (model_file("kws_w3a3"), 50_000, 100),
    "unsw_w2a2": (model_file("unsw_w2a2"), 1_000_000, 1000),
}


def build(model, folder, board, output="pynq_driver", **settings):
    return leeboard.build(
        model, folder, board=board, generate_outputs=output, verify="none", **settings
    )


def rates(scratch):
    print_header(
        "model",
        "cycles a frame",
        "batch",
        "Pynq-Z1",
        "KV260_SOM",
        "ULX3S-85F, frames/s",
        "line in use",
    )
    for name, (model, fps, frames) in MODELS.items():
        losses = []
        for board in ("Pynq-Z1", "KV260_SOM"):
            built = build(model, scratch / name, board, target_fps=fps)
            with built.driver() as driver:
                cycles = driver.throughput_test(frames)["cycles"]
            bare = built.latency_cycles + (frames - 1) * built.cycles_per_frame
            losses.append(f"{cycles / bare - 1:+.2%}")
        period, root = built.cycles_per_frame, build(model, scratch / name, "ULX3S-85F").output
        with Accelerator(simulator_of(root, 25), root / "driver") as driver:
            serial = driver.throughput_test(40)
        used = (serial["in_bandwidth[MB/s]"] + serial["out_bandwidth[MB/s]"]) / 0.1
        print_row(
            f"`{name}`",
            f"{period:,}",
            frames,
            *losses,
            f"{serial['throughput[images/s]']:,.0f}",
            f"{used:.0%}",
        )


def bitstream(scratch):
    print_header("clock, MHz", "reached, MHz", "LUT", "FF", "BRAM_18K", "CPU s", "again, CPU s")
    for settings in ({}, {"synth_clk_period_ns": 10}):
        times = [cpu_seconds()]
        for _ in range(2):
            timing = build(DIGITS, scratch / "digits", "ULX3S-45F", "bitfile", **settings).timing
            times.append(cpu_seconds())
        counts = (f"{timing['resources'][key]:,}" for key in ("LUT", "FF", "BRAM_18K"))
        seconds = (f"{end - start:.0f}" for start, end in pairwise(times))
        print_row(f"{timing['clock_mhz']:g}", f"{timing['fmax_mhz']:.0f}", *counts, *seconds)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["LEEBOARD_CACHE"] = str(Path(scratch, "cache"))
        for part in (rates, bitstream):
            if part.__name__ in (sys.argv[1:] or [part.__name__]):
                part(Path(scratch))
                print()


if __name__ == "__main__":
    main()
