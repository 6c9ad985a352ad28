"""One run of a compiled simulator. `sim/harness.cpp` is the other end."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from leeboard.hardware.design import Design
from leeboard.hardware.toolchain import started_program
from leeboard.ops.finn.plumbing import Fifo
from leeboard.support.errors import LeeboardError
from leeboard.support.files import write_file

# More cycles than any layer's pipeline has stages.
_PIPELINE_CYCLES = 1000
_FAULTS = {
    "spinning": "a layer stays busy, but nothing moves",
    "overrun": "a layer sends more beats than its input makes",
}


@dataclass(frozen=True)
class Job:
    """The settings of one run.

    `frames` are given and recorded; the input repeats them until `frames_fed` have gone in.
    Progress counts the beats of the first `frames_expected`.
    `scratch` holds each input link's beats as `<link number>.in`, and receives the results.
    """

    scratch: Path
    frames: int
    frames_expected: int
    frames_fed: int
    fifo_depths: Mapping[str, int]
    stall_seed: int | None
    taps: bool
    trace: bool
    waveform: Path | None


class LinkState(NamedTuple):
    """A link at the end of a run."""

    beats: int
    first_cycle: int
    valid: int
    ready: int


@dataclass(frozen=True)
class HarnessResult:
    """What a run reported. `frame_ends[f][n]` is the cycle in which frame f had crossed link n."""

    frame_ends: list[list[int]]
    links: list[LinkState]
    peak_fill: list[int]
    deadlock_cycle: int | None


def run_harness(
    simulator: Path,
    design: Design,
    folder: Path,
    job: Job,
    is_enough: Callable[[Sequence[Sequence[int]]], bool],
    progress: Callable[[int], None],
) -> HarnessResult:
    """Runs until `is_enough` says so of the frames' ends. `progress` is told the beats so far."""
    write_file(job.scratch / "job", _job_text(design, job))
    depths = [f"+{name}={depth}" for name, depth in job.fifo_depths.items()]
    command = [str(simulator), str(job.scratch), str(job.waveform or ""), *depths]
    said: dict[str, list[list[int]]] = defaultdict(list)
    with started_program(command, folder) as process:
        assert process.stdin and process.stdout
        for line in process.stdout:
            if line.startswith(("%Error", "%Warning")):
                raise _failure(folder, line.strip())
            if not line.startswith("@"):
                continue
            word, *numbers = line[1:].split()
            said[word].append([int(number) for number in numbers])
            if word == "progress":
                progress(said.pop(word)[0][0])
            elif word == "frame":
                answer = "stop" if is_enough(said[word]) else "more"
                with suppress(BrokenPipeError):
                    print(answer, file=process.stdin, flush=True)
    for fault in said.keys() & _FAULTS.keys():
        raise _failure(folder, f"in cycle {said[fault][0][0]}, {_FAULTS[fault]}")
    if process.returncode or not said["link"]:
        raise _failure(folder, f"the simulator ended with status {process.returncode}")
    return HarnessResult(
        said["frame"],
        [LinkState(*numbers) for numbers in said["link"]],
        [peak for (peak,) in said["peak"]],
        said["deadlock"][0][0] if said["deadlock"] else None,
    )


def _job_text(design: Design, job: Job) -> str:
    patience = max(layer.op.cycles for layer in design.layers) + _PIPELINE_CYCLES
    stalls = job.stall_seed is not None, (job.stall_seed or 0) % 2**63
    frames = job.frames, job.frames_expected, job.frames_fed
    lines: list[Sequence[int]] = [(*frames, patience, *stalls, job.trace)]
    for link in design.links:
        is_input, is_output = link.source is None, link.sink is None
        is_kept = is_output or (job.taps and not is_input)
        lines.append((link.stream.beats, link.stream.beat_bytes, is_input, is_output, is_kept))
    for layer in design.layers:
        if isinstance(layer.op, Fifo):
            ends = (*design.links_into(layer), *design.links_from(layer))
            lines.append([design.links.index(link) for link in ends])
    return "".join(" ".join(f"{number:d}" for number in line) + "\n" for line in lines)


def _failure(folder: Path, what: str) -> LeeboardError:
    return LeeboardError(
        f"the simulation of {folder} failed: {what}",
        "if files there were changed or removed, build again",
    )
