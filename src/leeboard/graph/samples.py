"""Reading `--inputs`: arrays from .npy or .npz, cut into one feed for each sample."""

import math
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np

from leeboard.graph.annotations import EXPORT_BATCH, declared_datatype
from leeboard.graph.dtypes import Array, is_float, numpy_dtype
from leeboard.graph.frozen import FrozenGraph, Shape, TensorType, format_shape
from leeboard.support.errors import LeeboardError
from leeboard.support.files import atomic_file

Feed = dict[str, Array]


def load_arrays(path: Path) -> dict[str, Array]:
    """The arrays of an .npz file by name; the one array of an .npy file is named `x`.

    An array of Python objects is never unpickled: it comes back empty, for its reader to refuse.
    """
    try:
        loaded = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"x": loaded}
        with loaded:
            return {name: _member(loaded, name) for name in loaded.files}
    except OSError as error:
        raise LeeboardError(
            f"cannot read {path}: {error.strerror or error}", "check the path"
        ) from error
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error, MemoryError) as error:
        raise LeeboardError(
            f"{path} is not a whole .npy or .npz file of numbers",
            "write it with numpy.save or numpy.savez",
        ) from error


def _member(archive: Mapping[str, Array], name: str) -> Array:
    try:
        return np.asarray(archive[name])
    except ValueError:
        return np.empty(0, object)


def save_arrays(path: Path, arrays: Mapping[str, Array]) -> None:
    """Write an .npz file atomically."""
    with atomic_file(path) as file:
        write_arrays(file, arrays)


def write_arrays(file: BinaryIO, arrays: Mapping[str, Array]) -> None:
    """`numpy.savez` would refuse an array named `file`."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def load_samples(path: Path, graph: FrozenGraph) -> list[Feed]:
    return split_samples(load_arrays(path), graph, str(path))


def export_batch(graph: FrozenGraph) -> int:
    """The batch size that the model had before a build made it 1."""
    noted = (graph.annotations.get(name, {}).get(EXPORT_BATCH, "") for name, _ in graph.fed_inputs)
    return next((int(text) for text in noted if text.isdecimal() and int(text)), 1)


def stacks_batches(array: Array, graph: FrozenGraph) -> bool:
    """Whether an array is a stack of batches, each of the size that the model was exported with."""
    batch = export_batch(graph)
    shapes = [(batch, *(declared.shape or ())[1:]) for _, declared in graph.fed_inputs]
    return batch > 1 and array.shape[1:] in shapes


def split_samples(arrays: Mapping[str, Array], graph: FrozenGraph, source: str) -> list[Feed]:
    """An array with its input's own shape is one sample; otherwise axis 0 counts samples."""
    if list(arrays) == [f"arr_{place}" for place in range(len(graph.fed_inputs))]:
        arrays = {name: array for (name, _), array in zip(graph.fed_inputs, arrays.values())}
    columns = {}
    for name, declared in graph.fed_inputs:
        array = _pick(arrays, name, len(graph.fed_inputs) == 1, source)
        subject = f"input {name!r} in {source}"
        array = _converted(array, declared, subject)
        datatype = declared_datatype(graph, name)
        if datatype and not (allowed := datatype.allows(array)).all():
            raise LeeboardError(
                f"{subject} holds {array[~allowed].flat[0]}, but the input is declared {datatype} "
                f"({datatype.min} to {datatype.max}, in steps of {datatype.step})",
                "scale and round the samples as the network was trained",
            )
        if stacks_batches(array, graph) and array.ndim > len(declared.shape or ()):
            array = array.reshape(-1, *array.shape[2:])
        columns[name] = _rows(array, declared.shape, subject)
    counts = {name: len(rows) for name, rows in columns.items()}
    if len(set(counts.values())) > 1:
        raise LeeboardError(
            f"the inputs in {source} have different numbers of samples: {counts}",
            "give each input one row for each sample",
        )
    return [dict(zip(columns, row)) for row in zip(*columns.values())] or [{}]


def _pick(arrays: Mapping[str, Array], name: str, alone: bool, source: str) -> Array:
    others = [key for key, array in arrays.items() if key != "labels" and array.dtype != object]
    only = list(arrays) if len(arrays) == 1 else others * (len(others) == 1)
    for key in (name, "x", *only) if alone else (name,):
        if key in arrays and arrays[key].dtype == object:
            raise LeeboardError(
                f"the array {key!r} in {source} holds Python objects, or is damaged",
                "save it as numbers, with numpy.stack(samples).astype('float32')",
            )
        if key in arrays:
            return arrays[key]
    raise LeeboardError(
        f"{source} has no array for input {name!r}; it holds {', '.join(arrays) or 'nothing'}",
        "save an .npz file whose arrays are named as the graph's inputs, or `x` for a lone input",
    )


def _converted(array: Array, declared: TensorType, subject: str) -> Array:
    if declared.dtype in (None, "string"):
        return array
    assert declared.dtype is not None
    if array.dtype.kind not in "biuf":
        raise LeeboardError(f"{subject} holds {array.dtype}, not numbers", "save numeric arrays")
    with np.errstate(all="ignore"):
        converted = array.astype(numpy_dtype(declared.dtype), copy=False)
    if not is_float(declared.dtype) and not np.array_equal(converted, array):
        raise LeeboardError(
            f"{subject} holds {array[converted != array].flat[0]}, which is no {declared.dtype}",
            f"convert the samples to {declared.dtype}",
        )
    return converted


def _fits(actual: tuple[int, ...], shape: Shape) -> bool:
    return len(actual) == len(shape) and all(
        size == dim or not isinstance(dim, int) for size, dim in zip(actual, shape)
    )


def _rows(array: Array, shape: Shape | None, subject: str) -> list[Array]:
    if shape is None or _fits(array.shape, shape):
        return [array]
    if array.ndim and not len(array):
        raise LeeboardError(f"{subject} holds no samples", "save at least one")
    if array.ndim and _fits(array.shape[1:], shape):
        return [np.asarray(row) for row in array]
    if array.ndim and _fits((1, *array.shape[1:]), shape):
        return [row[np.newaxis] for row in array]
    # Axes of length 1 may be left out; any other difference could hide a wrong layout.
    static = TensorType(None, shape).static_shape
    if static is not None and array.size % max(math.prod(static), 1) == 0:
        wanted = [dim for dim in static if dim != 1]
        if wanted in ([d for d in array.shape if d != 1], [d for d in array.shape[1:] if d != 1]):
            return list(array.reshape(-1, *static))
    raise LeeboardError(
        f"{subject} has shape {list(array.shape)}, but the input has {format_shape(shape)}",
        "give an array of that shape, or a stack of them with samples along the first axis",
    )
