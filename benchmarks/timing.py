"""The clock of whole designs and of each kind of layer, placed and routed for the slowest ECP5.

    python -m benchmarks.timing [--seeds N] [--clock-ns PERIOD] [PATTERN ...]

Each PATTERN is a regular expression that picks rows by their names. Designs are built for the
period, and layers pipelined for it. It takes about an hour; results are cached.
"""

import argparse
import re
import statistics
import tempfile
from pathlib import Path

import leeboard
from benchmarks.measuring import CORPUS, model_file, print_header, print_row
from benchmarks.timed_layers import CASES, timed_layer
from leeboard.artifacts.folder import RTL
from leeboard.hardware.boards import find_board
from leeboard.hardware.parts.pipelining import pipelining_for
from leeboard.hardware.place_route import place_bare_design
from tests.folding.corpus import design_after
from tests.layers import design_of
from tests.rtl.support import write_design

BOARD = find_board("ULX3S-45F")
# Each model, and the cycles a frame that it is folded for.
DESIGNS = {
    "digits": (Path(__file__).parents[1] / "examples/digits/model.onnx", 4608),
    "unsw_w2a2": (model_file("unsw_w2a2"), 1000),
    "resnet8_w4a4": (model_file("resnet8_w4a4"), 1_200_000),
    "cnn_w8a8": (CORPUS / "networks/cnn_w8a8.onnx", 100_000),
}


def build_design(name, folder, clock_ns):
    model, cycles = DESIGNS[name]
    settings = {"synth_clk_period_ns": clock_ns, "target_fps": 1e9 / clock_ns / cycles}
    settings |= {"board": BOARD.name, "verify": ["none"], "check_passes": False}
    return leeboard.build(model, folder, **settings)


def placed(design, rtl_folder, clock_ns, seeds):
    """The median clock, and the resources."""
    runs = [
        place_bare_design(design, rtl_folder, BOARD.part, 1000 / clock_ns, seed)
        for seed in range(1, seeds + 1)
    ]
    clocks, used = sorted(run.fmax_mhz for run in runs), runs[0].resources
    spread = f" ({clocks[0]:.0f} to {clocks[-1]:.0f})" if seeds > 1 else ""
    counts = used.luts, used.flip_flops, used.bram18, used.dsps
    return f"{statistics.median(clocks):.0f}{spread}", *(f"{count:,}" for count in counts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=[""])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--clock-ns", type=float, default=10.0)
    options = parser.parse_args()
    clock_ns, seeds, wanted = (
        options.clock_ns,
        options.seeds,
        re.compile("|".join(options.patterns)),
    )
    columns = "MHz", "LUT", "FF", "BRAM", "DSP"
    print_header("design", "cycles a frame", "latency", *columns)
    for name in filter(wanted.search, DESIGNS):
        with tempfile.TemporaryDirectory() as scratch:
            built = build_design(name, scratch, clock_ns)
            design = design_after(Path(scratch), "step_create_stitched_ip")
            cycles = f"{built.cycles_per_frame:,}", f"{built.latency_cycles:,}"
            print_row(f"`{name}`", *cycles, *placed(design, Path(scratch, RTL), clock_ns, seeds))
    print()
    print_header("layer", "case", *columns)
    target = {"pipelining": pipelining_for(clock_ns).word, "dsp_block": BOARD.device.dsp_block}
    for name in filter(wanted.search, CASES):
        with tempfile.TemporaryDirectory() as scratch:
            design, (kind, case) = design_of([timed_layer(name, **target)]), name.split(": ")
            folder = write_design(design, Path(scratch))
            print_row(f"`{kind}`", case, *placed(design, folder, clock_ns, seeds))


if __name__ == "__main__":
    main()
