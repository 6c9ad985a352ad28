"""The error of the resource estimates against Yosys, for whole designs and for single layers.

    python -m benchmarks.resources [FILE ...]

FILE is a key of `FOLDING_FILES` or of `NETWORKS`, or `generated`.
It takes minutes; results are cached.
"""

import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np

import leeboard
from benchmarks.measuring import CORPUS
from leeboard.artifacts.folder import RTL
from leeboard.hardware.devices.amd import AMD
from leeboard.hardware.layers import spec_of
from leeboard.hardware.resources import Resources
from leeboard.hardware.synthesis import synthesise
from tests.folding.corpus import build, design_after
from tests.layers import KINDS, design_of, random_layer
from tests.rtl.support import write_design

# The corpus's networks, and the frames a second that they are folded for. The last unroll them.
NETWORKS = dict.fromkeys(("cnn_w8a8", "tcn_chomp", "se_relu", "attention"), 20_000)
NETWORKS |= dict.fromkeys(("jet_w6a6_pruned90", "hgq_jet"), 1e8)
DEFAULT = ("bnn-pynq/tfc-w2a2", "bnn-pynq/cnv-w2a2", *NETWORKS, "generated")
FIELDS = ("luts", "flip_flops", "bram18", "dsps")
# Yosys takes minutes on the largest generated layers.
MOST_LUTS = 1500


def generated(folder):
    """A seeded random layer of each kind."""
    rng, layers = np.random.default_rng(2024), []
    for kind in KINDS:
        layer = random_layer(kind, rng, f"{kind}_{len(layers)}")
        while spec_of(layer).cost(AMD).luts > MOST_LUTS:
            layer = random_layer(kind, rng, layer.name)
        layers.append(layer)
    design = design_of(layers)
    write_design(design, folder / RTL)
    return design


def built(name, folder):
    step = "step_create_stitched_ip"
    if name in NETWORKS:
        model = CORPUS / f"networks/{name}.onnx"
        leeboard.build(model, folder, target_fps=NETWORKS[name], verify=["none"])
    else:
        build(CORPUS, name, folder, step)
    return design_after(folder, step)


def row(name, design, counted):
    estimated = {layer.name: spec_of(layer).cost(AMD) for layer in design.layers}
    totals = [sum(costs.values(), Resources()) for costs in (estimated, counted)]
    cells = []
    for field in FIELDS:
        ours, theirs = (getattr(total, field) for total in totals)
        cells.append(f"{ours:,} / {theirs:,}" + (f" ({ours / theirs - 1:+.0%})" if theirs else ""))
    errors = [
        abs(estimated[key].luts / cost.luts - 1) for key, cost in counted.items() if cost.luts
    ]
    spread = f"{statistics.median(errors):.0%}, {max(errors):.0%}"
    return f"| {name} | {len(design.layers)} | {' | '.join(cells)} | {spread} |"


def main():
    print("| design | layers | LUT | FF | BRAM_18K | DSP | LUT error of a layer: median, worst |")
    print("|---" * 7 + "|")
    for name in sys.argv[1:] or DEFAULT:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            design = generated(folder) if name == "generated" else built(name, folder)
            print(row(name, design, synthesise(design, folder / RTL, AMD)), flush=True)
    print("\nEach pair is estimate / Yosys.")


if __name__ == "__main__":
    main()
