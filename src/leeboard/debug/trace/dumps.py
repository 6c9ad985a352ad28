"""Folders of tensors: writing them, and reading those of another toolchain or a device."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from leeboard.debug.trace.sides import Side
from leeboard.graph.dtypes import Array
from leeboard.graph.samples import Feed, load_arrays
from leeboard.numerics.arrays import is_numeric
from leeboard.support.documents import Document, read_document, require_known_version, whole_number
from leeboard.support.errors import LeeboardError, suggest
from leeboard.support.files import atomic_file, write_json

FORMAT_VERSION = 1
MAPPING = "mapping.json"
_LAYOUTS = ("NCHW", "NHWC")
_LONGEST_NAME = 100
_MARK = {"written_by": "leeboard"}


@dataclass(frozen=True)
class _Entry:
    """One dumped tensor. Its real values are `(stored - zero_point) * scale`."""

    file: Path
    dtype: str | None = None
    shape: tuple[int, ...] | None = None
    layout: str | None = None
    scale: float | None = None
    zero_point: float = 0.0


def safe_stem(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]|^[.-]", "_", name)[:_LONGEST_NAME] or "_"


def write_dumps(side: Side, feeds: Sequence[Feed], folder: Path) -> None:
    """Write each input and computed tensor with a row for each sample."""
    _require_ours(folder)
    runs = side.run(feeds)
    if runs[0].failures:
        raise runs[0].failures[0]
    files: dict[str, str] = {}
    taken: set[str] = set()
    for name in (*feeds[0], *side.graph.producers):
        arrays = [run.values[name] for run in runs if is_numeric(run.values.get(name))]
        if len(arrays) < len(runs) or len({array.shape for array in arrays}) > 1:
            continue
        stem = safe_stem(name)
        while stem.lower() in taken:
            stem = f"{stem}.{len(files)}"
        taken.add(stem.lower())
        files[name] = f"{stem}.npy"
        with atomic_file(folder / files[name]) as file:
            np.save(file, np.stack(arrays))
    tensors = {name: {"file": file} for name, file in files.items()}
    write_json(folder / MAPPING, {"format_version": FORMAT_VERSION, **_MARK, "tensors": tensors})


def _require_ours(folder: Path) -> None:
    """Samples, and a device's dumps, are .npy files too, and must not be overwritten."""
    if (folder / MAPPING).is_file():
        is_ours = _MARK.items() <= read_document(folder / MAPPING, "mapping file").data.items()
    else:
        is_ours = not any(folder.glob("*.npy"))
    if not is_ours:
        raise LeeboardError(
            f"{folder} holds arrays that are no finished dump of Leeboard's", "dump to a new folder"
        )


def dump_side(
    model: Side, folder: Path, mapping: Path | None, feeds: Sequence[Feed]
) -> tuple[Side, list[str]]:
    """The dumps as a side with the model's graph, and a note on files that match no tensor."""
    known = [*model.graph.producers, *feeds[0]]
    mapping = mapping or (folder / MAPPING if (folder / MAPPING).is_file() else None)
    entries = _read_mapping(mapping, folder, known) if mapping else _by_file_name(folder, known)
    if not entries:
        raise LeeboardError(
            f"no file in {folder} is named after a tensor of {model.name}",
            "name the files TENSOR.npy, or list them in a file given with --mapping",
        )
    like = model.run(feeds[:1])[0].values
    rows = {
        name: _rows(entry, name, np.shape(like[name]), len(feeds))
        for name, entry in entries.items()
        if name in like
    }
    grids = {
        name: abs(entry.scale or 0.0)
        for name, entry in entries.items()
        if name in rows and (entry.scale or rows[name].dtype.kind in "iu")
    }

    def record(batch: Sequence[Feed], start: int) -> list[dict[str, Array]]:
        return [{n: np.asarray(r[start + i]) for n, r in rows.items()} for i in range(len(batch))]

    stray = sorted(set(folder.glob("*.npy")) - {entry.file for entry in entries.values()})
    notes = [f"these files match no tensor: {', '.join(p.name for p in stray)}"] if stray else []
    return replace(model, name=str(folder), recorder=record, grids=grids), notes


def _by_file_name(folder: Path, known: Sequence[str]) -> dict[str, _Entry]:
    stems = {safe_stem(name): name for name in known} | {name: name for name in known}
    return {stems[p.stem]: _Entry(p) for p in sorted(folder.glob("*.npy")) if p.stem in stems}


def _read_mapping(path: Path, folder: Path, known: Sequence[str]) -> dict[str, _Entry]:
    document = read_document(path, "mapping file")
    if not require_known_version(document.data, FORMAT_VERSION, path):
        raise LeeboardError(f"{path} has no format_version", 'add "format_version": 1')
    tensors = document.data.get("tensors")
    if not isinstance(tensors, dict):
        raise LeeboardError(f"{path} has no table `tensors`", "add one: {TENSOR: {file: DUMP}}")
    for name in map(str, tensors):
        if name not in known:
            where = document.where("tensors", name)
            raise LeeboardError(f"{where}: the model has no tensor {name!r}", suggest(name, known))
    return {
        str(name): _entry(document, str(name), given, folder) for name, given in tensors.items()
    }


def _entry(document: Document, name: str, given: Any, folder: Path) -> _Entry:
    given = given if isinstance(given, Mapping) else {"file": given}
    # Each key, with its reader and what it takes.
    keys: dict[str, tuple[Callable[[Any], Any], str]] = {
        "file": (lambda t: folder / t.replace("\\", "/"), "the name of a file among the dumps"),
        "dtype": (_number_type, "a numpy type, such as int8"),
        "shape": (_dims, "a list of sizes"),
        "layout": (lambda text: _LAYOUTS[_LAYOUTS.index(text.strip().upper())], "NCHW or NHWC"),
        "scale": (_scale, "a number other than 0"),
        "zero_point": (_finite, "a number"),
    }
    fields = {}
    for key, value in {"file": None, **given}.items():
        where = document.where("tensors", name, key)
        if key not in keys:
            raise LeeboardError(f"{where}: unknown key {key!r}", suggest(str(key), keys))
        if value is None and key != "file":
            continue
        read, takes = keys[key]
        try:
            fields[key] = read(value)
        except (TypeError, ValueError, AttributeError, SyntaxError) as error:
            raise LeeboardError(
                f"{where}: {value!r} is no {key} for {name!r}", f"give {takes}"
            ) from error
    return _Entry(**fields)


def _dims(given: Sequence[object]) -> tuple[int, ...]:
    dims = tuple(whole_number(dim) or 0 for dim in given)
    if isinstance(given, str) or min(dims) < 1:
        raise ValueError(given)
    return dims


def _finite(given: str | float) -> float:
    if not np.isfinite(float(given)):
        raise ValueError(given)
    return float(given)


def _scale(given: str | float) -> float:
    if not _finite(given):
        raise ValueError(given)
    return float(given)


def _number_type(text: str) -> str:
    dtype = np.dtype(text.strip().lower())
    if dtype.kind not in "biuf":
        raise ValueError(text)
    return dtype.str


def _rows(entry: _Entry, name: str, shape: tuple[int, ...], samples: int) -> Array:
    """The dump with a row for each sample. Without a `layout`, its own shape is the only clue."""
    array = _load(entry)
    size = int(np.prod(shape))
    if array.size != samples * size or (entry.shape and np.prod(entry.shape) != size):
        raise LeeboardError(
            f"{entry.file} holds {array.size} values of shape {list(entry.shape or array.shape)}, "
            f"but {samples} samples of {name!r}, {list(shape)}, make {samples * size}",
            "check its dtype and shape, and give --inputs the samples that were dumped",
        )
    if entry.scale is not None or entry.zero_point:
        array = (array.astype(np.float64) - entry.zero_point) * (entry.scale or 1)
    if entry.layout == "NHWC" and len(shape) > 2:
        return np.moveaxis(array.reshape(samples, shape[0], *shape[2:], shape[1]), -1, 2)
    if entry.layout or (array.ndim <= 1 and not entry.shape):
        return array.reshape(samples, *shape)
    own = entry.shape or array.shape[-len(shape) or array.ndim :]
    if np.prod(own) != size:
        own = (1, *own[1:]) if np.prod(own[1:]) == size else shape
    return array.reshape(samples, *own)


def _load(entry: _Entry) -> Array:
    if entry.file.suffix.lower() == ".npy":
        array = next(iter(load_arrays(entry.file).values()))
        if not is_numeric(array):
            raise LeeboardError(f"{entry.file} does not hold numbers", "save a numeric array")
        return array
    if entry.dtype is None:
        raise LeeboardError(f"{entry.file} is raw, and has no dtype", "add one to the mapping file")
    raw = entry.file.read_bytes()
    if len(raw) % np.dtype(entry.dtype).itemsize:
        raise LeeboardError(
            f"{entry.file} has {len(raw)} bytes, which is no whole number of values",
            "check its dtype in the mapping file, and that the file is whole",
        )
    return np.frombuffer(raw, entry.dtype)
