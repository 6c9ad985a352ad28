"""Running frames through the compiled HLS sources."""

import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.hardware.design import Design
from leeboard.hardware.frames import count_frames, decode, encode
from leeboard.hardware.hls.compiler import build_simulator
from leeboard.hardware.hls.faults import Fault, read_fault, stream_fault
from leeboard.hardware.hls.stitch import input_ports, output_ports
from leeboard.hardware.toolchain import run_program
from leeboard.support.errors import LeeboardError
from leeboard.support.files import write_file

# Optimising a layer takes about as long as this many operations take to run unoptimised.
_WORTH_OPTIMISING = 1_000_000
_SANITIZER_SETTINGS = {
    "ASAN_OPTIONS": "detect_leaks=0:allow_addr2line=1:color=never",
    "UBSAN_OPTIONS": "print_stacktrace=1:allow_addr2line=1:color=never",
}


@dataclass(frozen=True)
class Simulation:
    """Arrays are [frames, *shape]: int64, or float32 for FLOAT32. After a fault there are none."""

    outputs: list[Array] = field(default_factory=list)
    tensors: dict[str, Array] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)


def simulate(
    design: Design,
    folder: Path,
    inputs: Sequence[Array],
    *,
    sanitize: bool = False,
    taps: bool = False,
) -> Simulation:
    """Compile the sources as they are in `folder`, and run one array for each input through them.

    `sanitize` runs them under ASan and UBSan, and `taps` keeps every link's values.
    """
    frames = count_frames(design, inputs)
    optimise = frames * _operations(design) > _WORTH_OPTIMISING * len(design.layers)
    binary = build_simulator(folder, sanitize=sanitize, optimise=optimise, top=design.interface.top)
    settings = _SANITIZER_SETTINGS | ({"LEEBOARD_TAPS": "1"} if taps else {})
    with tempfile.TemporaryDirectory(prefix="leeboard-cppsim-") as name:
        scratch = Path(name)
        for (port, link), array in zip(input_ports(design).items(), inputs):
            write_file(
                scratch / f"{port}.bin", encode(design, link, array, design.port_bits(link) // 8)
            )
        status, log = run_program([str(binary)], scratch, settings)
        if status == 0:
            return _collect(design, scratch, frames, taps)
    if fault := read_fault(design, folder, status, log):
        return Simulation(faults=[fault])
    raise LeeboardError(
        f"the C++ simulator stopped with status {status}: {log.strip()[-500:] or 'no message'}",
        "check that there is free memory, and free space in the temporary folder",
    )


def _operations(design: Design) -> int:
    """Roughly, the elements that the kernels handle in a frame."""
    ops = (layer.op for layer in design.layers)
    return sum(op.cycles * math.prod(fold.value for fold in op.folds) for op in ops)


def _collect(design: Design, scratch: Path, frames: int, taps: bool) -> Simulation:
    outputs = []
    for port, link in output_ports(design).items():
        data = np.fromfile(scratch / f"{port}.bin", dtype=np.uint8)
        port_bytes = design.port_bits(link) // 8
        beats, wanted = len(data) / port_bytes, frames * link.stream.beats
        if beats != wanted:
            return Simulation(faults=[stream_fault(link, f"{beats:g} of {wanted} beats were sent")])
        outputs.append(decode(design, link, data, port_bytes))
    tensors = {}
    for link in design.links if taps else ():
        path = scratch / f"{design.name_of(link)}.tap"
        if not path.exists():
            return Simulation(faults=[stream_fault(link, "no beat passed through the stream")])
        # In a tap, each beat is padded to the size of its C++ type.
        padded = np.fromfile(path, dtype=np.uint8).reshape(frames * link.stream.beats, -1)
        tensors[link.tensor] = decode(design, link, padded[:, : link.stream.beat_bytes])
    return Simulation(outputs, tensors)
