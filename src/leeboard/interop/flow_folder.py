"""Reading the output folder of FINN, finn-plus or Leeboard: which steps ran, and in what order.

Neither file times nor the paths inside the files are used, so a folder may have been moved.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from leeboard.artifacts.manifest import FORMAT_VERSION
from leeboard.graph.partitions import PARENT_FILE
from leeboard.interop.known_contracts import STANDARD_STEPS
from leeboard.interop.step_order import infer_order
from leeboard.support.documents import read_document, read_text, require_known_version
from leeboard.support.errors import LeeboardError

MODELS_FOLDER = "intermediate_models"
_LOGGED_STEP = re.compile(r"Running step: (\S+) \[(\d+)/\d+\]")


@dataclass(frozen=True)
class Checkpoint:
    """A model file, and the step that wrote it; None for a file that is not named after one."""

    step: str | None
    path: Path


@dataclass(frozen=True)
class BuildFolder:
    """A build's checkpoints, in the order that the file `order_from` gave, or else the graphs.

    `missing` lists steps that ran and left no file, and `leftovers` the files of another run.
    """

    root: Path
    checkpoints: tuple[Checkpoint, ...]
    order_from: Path | None
    missing: tuple[str, ...] = ()
    leftovers: tuple[Path, ...] = ()


def read_build(folder: Path) -> BuildFolder:
    """Read an output folder, its `intermediate_models`, or any folder of files named as steps."""
    if not folder.is_dir():
        raise LeeboardError(f"{folder} is not a folder", "name the output folder of a build")
    models = folder / MODELS_FOLDER if (folder / MODELS_FOLDER).is_dir() else folder
    in_place = models.resolve().name == MODELS_FOLDER
    root = folder.resolve().parent if in_place and models == folder else folder
    files = {
        path.stem: path
        for path in sorted(models.glob("*.onnx"))
        if path.name != PARENT_FILE and not path.name.startswith(".")
    }
    record, listed = _recorded_order(root)
    if not files or not (in_place or listed or any(name.startswith("step_") for name in files)):
        raise LeeboardError(
            f"{folder} holds no checkpoints of a build ({MODELS_FOLDER}/STEP.onnx)",
            "name a build's output folder (FINN: set save_intermediate_models), or model files",
        )
    ran = [name for name in listed if name in files]
    others = [name for name in files if name not in ran]
    complete = record is not None and record.name == "manifest.json"
    stale = others if ran and complete else _later_steps(others, ran)
    order = infer_order(ran, [name for name in others if name not in stale], files)
    return BuildFolder(
        root,
        tuple(Checkpoint(name, files[name]) for name in order),
        record if ran else None,
        tuple(name for name in listed if name not in files),
        tuple(files[name] for name in stale),
    )


def _later_steps(others: Sequence[str], ran: Sequence[str]) -> list[str]:
    """The standard steps that lie beyond the end of the recorded run."""
    ranks = [STANDARD_STEPS.index(name) for name in ran if name in STANDARD_STEPS]
    return [name for name in others if ranks and name in STANDARD_STEPS[max(ranks) + 1 :]]


def _recorded_order(root: Path) -> tuple[Path | None, list[str]]:
    # The log comes before the times: a failed run adds to it, and leaves an older run's times.
    readers = {
        "manifest.json": _from_manifest,
        "build_dataflow.log": _from_log,
        "time_per_step.json": _from_times,
        "report/time_per_step.json": _from_times,
    }
    for name, read in readers.items():
        if (root / name).is_file() and (steps := read(root / name)):
            # A step that ran twice left the file of its last run.
            return root / name, list(dict.fromkeys(reversed(steps)))[::-1]
    return None, []


def _from_manifest(path: Path) -> list[str]:
    manifest = read_document(path, "build manifest").data
    if require_known_version(manifest, FORMAT_VERSION, path) is None:
        return []
    steps = manifest.get("steps")
    if not isinstance(steps, list) or not all(
        isinstance(step, Mapping) and isinstance(step.get("name"), str) for step in steps
    ):
        raise LeeboardError(f"{path} does not list its steps by name", "run the build again")
    return [step["name"] for step in steps]


def _from_log(path: Path) -> list[str]:
    """The last run, after the steps that it resumed from."""
    runs: list[list[str]] = []
    for name, number in _LOGGED_STEP.findall(read_text(path, "build log")):
        if number == "1" or not runs:
            runs.append([])
        runs[-1].append(name)
    order: list[str] = []
    for run in runs:
        order = (order[: order.index(run[0])] if run[0] in order else []) + run
    return order


def _from_times(path: Path) -> list[str]:
    try:
        times = read_document(path, "step times").data
    except LeeboardError:
        # A killed build can leave half of this file; the graphs still tell the order.
        return []
    names = [name for name in times if name != "total_build_time"]
    standard = [name for name in names if name in STANDARD_STEPS]
    in_order = standard == sorted(standard, key=STANDARD_STEPS.index)
    # A tool that sorts keys has lost the order.
    return [] if names == sorted(names) and not in_order else names
