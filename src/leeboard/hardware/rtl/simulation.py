"""Running a stitched design in Verilator."""

import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.hardware.design import Design, Link
from leeboard.hardware.frames import count_frames, decode, encode
from leeboard.hardware.rtl.deadlock import Deadlock, explain_deadlock
from leeboard.hardware.rtl.harness import HarnessResult, Job, run_harness
from leeboard.hardware.rtl.steady_state import mean_period, settled_period
from leeboard.hardware.rtl.verilator import build_simulator
from leeboard.hardware.sizing.cycles import plain_number
from leeboard.ops.finn.plumbing import Fifo
from leeboard.support.errors import LeeboardError, suggest
from leeboard.support.files import atomic_file, write_file

# Frames that may be added to those given, to reach the steady state.
_MOST_REPEATS = 2000
# The fewest frames in which a run usually settles.
_FRAMES_TO_SETTLE = 5
# No layer's own buffers hold more beats than this beyond a frame.
_LAYER_BEATS = 32
_DEEPEST = 2**62


@dataclass(frozen=True)
class Simulation:
    """What a run gave. Arrays are [frames, *shape], of int64, or of float32 for FLOAT32.

    After a deadlock they hold only the frames that got through, and the timing is None.
    `cycles_per_frame` is an int unless the steady state averages to a fraction; under stalls it is
    the mean over the run. `peak_fill` is each FIFO's, as if only the given frames had been sent.
    `tensors` has every link's values if `taps` was asked for. `handshakes` has, if `trace` was,
    a row for each beat: the cycles since which valid and ready were high, and that of the transfer.
    """

    outputs: list[Array]
    cycles_per_frame: float | None
    latency_cycles: int | None
    deadlock: Deadlock | None
    peak_fill: Mapping[str, int]
    tensors: Mapping[str, Array]
    handshakes: Mapping[str, Array]


def simulate(
    design: Design,
    folder: Path,
    inputs: Sequence[Array],
    *,
    fifo_depths: Mapping[str, int] = MappingProxyType({}),
    stall_seed: int | None = None,
    waveform: Path | None = None,
    progress: Callable[[int, int], None] | None = None,
    taps: bool = False,
    trace: bool = False,
) -> Simulation:
    """Sends `inputs`, one array [frames, *shape] for each, through the Verilog in `folder`.

    Frames go back to back, and are repeated until the rate has settled. With a `stall_seed` both
    ends pause at random instead. Any `fifo_depths` share one compiled model, whose FIFOs are
    resizable stand-ins. `waveform` names a VCD file. `progress` is told beats moved, of how many.
    """
    design.require_wired()
    depths = _all_depths(design, fifo_depths)
    frames = count_frames(design, inputs)
    # A mean interval needs two frames.
    fed = frames + _MOST_REPEATS if stall_seed is None else max(frames, 2)
    memory = _frames_buffered(design, depths)
    expected = min(max(frames, _FRAMES_TO_SETTLE), fed)
    total = expected * sum(link.stream.beats for link in design.links)

    def is_enough(frame_ends: Sequence[Sequence[int]]) -> bool:
        may_stop = stall_seed is None and len(frame_ends) >= frames
        return len(frame_ends) == fed or (may_stop and bool(settled_period(frame_ends, memory)))

    def report(beats: int) -> None:
        if progress:
            progress(beats, total)

    simulator = build_simulator(design, folder, resizable=bool(fifo_depths), waves=bool(waveform))
    with tempfile.TemporaryDirectory(prefix="leeboard-rtlsim-") as name:
        scratch = Path(name).absolute()
        waves = scratch / "waves.vcd" if waveform else None
        job = Job(scratch, frames, expected, fed, fifo_depths, stall_seed, taps, trace, waves)
        for link, array in zip(design.inputs, inputs):
            write_file(_file(design, job, link, "in"), encode(design, link, array))
        run = run_harness(simulator, design, folder, job, is_enough, report)
        if run.deadlock_cycle is None:
            report(total)
        if waveform and waves:
            with waves.open("rb") as source, atomic_file(waveform) as target:
                shutil.copyfileobj(source, target)
        return _results(design, job, run, depths)


def _all_depths(design: Design, chosen: Mapping[str, int]) -> dict[str, int]:
    built = {layer.name: layer.op.depth for layer in design.layers if isinstance(layer.op, Fifo)}
    for name, depth in chosen.items():
        if name not in built:
            remedy = suggest(name, built) if built else "it has none: leave the depths out"
            raise LeeboardError(f"the design has no FIFO named {name!r}", remedy)
        if not 0 <= depth <= _DEEPEST:
            raise LeeboardError(f"{name} cannot hold {depth} beats", "give a depth of 0 or more")
    return {**built, **chosen}


def _frames_buffered(design: Design, depths: Mapping[str, int]) -> int:
    """The most frames that one layer or FIFO can hold."""
    return max(
        -(-depths.get(layer.name, _LAYER_BEATS) // stream.beats)
        for layer in design.layers
        for stream in layer.op.out_streams
    )


def _file(design: Design, job: Job, link: Link, suffix: str) -> Path:
    return job.scratch / f"{design.links.index(link)}.{suffix}"


def _values(design: Design, job: Job, link: Link) -> Array:
    """The whole frames that crossed a link."""
    data = np.fromfile(_file(design, job, link, "out" if link.source else "in"), dtype=np.uint8)
    whole = data[: len(data) - len(data) % (link.stream.beats * link.stream.beat_bytes)]
    if not len(whole):
        return np.zeros((0, *link.stream.shape), dtype=np.int64)
    return decode(design, link, whole)


def _results(design: Design, job: Job, run: HarnessResult, depths: Mapping[str, int]) -> Simulation:
    rate = latency = deadlock = None
    if run.deadlock_cycle is None:
        memory, number = _frames_buffered(design, depths), design.links.index
        settled = settled_period(run.frame_ends, memory) if job.stall_seed is None else None
        rate = plain_number(settled or mean_period(run.frame_ends))
        start = min(run.links[number(link)].first_cycle for link in design.inputs)
        latency = max(run.frame_ends[0][number(link)] for link in design.outputs) - start
    else:
        deadlock = explain_deadlock(design, run.links, depths, run.deadlock_cycle)
    return Simulation(
        outputs=[_values(design, job, link) for link in design.outputs],
        cycles_per_frame=rate,
        latency_cycles=latency,
        deadlock=deadlock,
        peak_fill=dict(zip(depths, run.peak_fill)),
        tensors={link.tensor: _values(design, job, link) for link in design.links if job.taps},
        handshakes={
            link.tensor: np.fromfile(_file(design, job, link, "times"), np.int64).reshape(-1, 3)
            for link in design.links
            if job.trace
        },
    )
