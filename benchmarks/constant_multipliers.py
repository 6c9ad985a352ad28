"""Unrolled matrices beside da4ml's, through the same Yosys script.

    python -m benchmarks.constant_multipliers [ROWSxCOLUMNS:INPUT:WEIGHT_BITS[:KEPT] ...]

The weights are seeded and normal, cut off at 2.5 deviations; KEPT is the share that is not pruned.
Both have three adders between registers. Leeboard's LUTs include its handshakes and its queue.
da4ml is not a dependency: install it to run this.
"""

import json
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

import numpy as np

from benchmarks.measuring import cpu_seconds, print_header, print_row
from leeboard.graph.datatypes import named_datatype, smallest_datatype
from leeboard.hardware.devices.amd import AMD
from leeboard.hardware.devices.device import SynthesisHints
from leeboard.hardware.layers import spec_of
from leeboard.hardware.synthesis import count_cells, synthesise
from tests.layers import design_of, make_layer
from tests.rtl.support import write_design

# No choice in the search for adders, or in the estimate, was made on these.
HELD_OUT = ("24x10:UINT6:6", "32x5:UINT6:6", "16x16:INT8:8", "48x12:UINT2:2", "27x16:UINT4:4")
HELD_OUT += ("20x20:INT3:5", "64x16:UINT6:6:0.1", "32x24:INT8:4:0.3")
ADDERS_A_CYCLE = 3


def matrix_of(case):
    """The weights, and the datatype of the inputs."""
    shape, element, bits, kept = [*case.split(":"), "1"][:4]
    rng, most = np.random.default_rng(zlib.crc32(case.encode())), 2 ** (int(bits) - 1)
    shape = tuple(map(int, shape.split("x")))
    weights = np.rint(rng.normal(0, most / 2.5, shape)).clip(-most, most - 1).astype(np.int64)
    return weights * (rng.random(shape) < float(kept)), named_datatype(element)


def unrolled(weights, element, name="dense_0"):
    ends = np.stack([weights * int(element.min), weights * int(element.max)])
    sums = smallest_datatype(int(ends.min(0).sum(0).min()), int(ends.max(0).sum(0).max())).name
    (rows, columns), kept = weights.shape, smallest_datatype(weights.min(), weights.max())
    attrs = {"MW": rows, "SIMD": rows, "MH": columns, "PE": columns, "noActivation": 1}
    attrs.update(inputDataType=element.name, weightDataType=kept.name)
    attrs.update(accDataType=sums, outputDataType=sums, logic_levels=2 * ADDERS_A_CYCLE)
    return make_layer("MVAU", name, [weights], **attrs)


def ours(weights, element, folder):
    design, start = design_of([unrolled(weights, element)]), cpu_seconds()
    write_design(design, folder)
    seconds, spec = cpu_seconds() - start, spec_of(design.layers[0])
    (counted,) = synthesise(design, folder, AMD).values()
    return counted, spec.logic.latency, seconds, spec.cost(AMD)


def theirs(weights, element, folder):
    """Its latency is counted in stages of logic, though it has a register before them too."""
    from da4ml.codegen import RTLModel
    from da4ml.trace import FixedVariableArrayInput, HWConfig, comb_trace

    inputs = FixedVariableArrayInput((len(weights),), hwconf=HWConfig(1, -1, ADDERS_A_CYCLE))
    codes = inputs.quantize(int(element.signed), element.bits - element.signed, 0)
    solution = comb_trace(inputs, codes @ weights.astype(np.float32))
    RTLModel(solution, "peer", folder, latency_cutoff=ADDERS_A_CYCLE).write()
    files = [str(path) for path in folder.glob("src/**/*.v") if "wrapper" not in path.name]
    script = [*AMD.recipe.reading(files), "hierarchy -check -top peer"]
    script += [*AMD.recipe.commands(SynthesisHints()), "tee -q -o cells.json stat -json"]
    for path in AMD.recipe.files:
        (folder / path.name).write_bytes(path.read_bytes())
    (folder / "script.ys").write_text("\n".join(script))
    subprocess.run(["yosys", "-q", "script.ys"], cwd=folder, check=True, capture_output=True)
    cells = json.loads((folder / "cells.json").read_text())["design"]["num_cells_by_type"]
    return count_cells(cells, AMD.recipe), len(list(folder.glob("src/peer_stage*.v")))


def main():
    columns = ["matrix", "LUT", "da4ml's", "ratio", "FF", "da4ml's", "latency", "da4ml's"]
    print_header(*columns, "CPU s", "estimated LUT")
    for case in sys.argv[1:] or HELD_OUT:
        with tempfile.TemporaryDirectory() as scratch:
            own, latency, seconds, estimate = ours(*matrix_of(case), Path(scratch, "ours"))
            peer, stages = theirs(*matrix_of(case), Path(scratch, "peer"))
        luts = f"{own.luts:,}", f"{peer.luts:,}", f"{own.luts / peer.luts:.2f}"
        flip_flops = f"{own.flip_flops:,}", f"{peer.flip_flops:,}"
        error = f"{estimate.luts / own.luts - 1:+.0%}"
        print_row(case, *luts, *flip_flops, latency, stages, f"{seconds:.2f}", error)


if __name__ == "__main__":
    main()
