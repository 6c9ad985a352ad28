"""Finding the bytes of a tensor that is stored beside its model."""

import os
from itertools import chain
from pathlib import Path

import onnx

from leeboard.support.errors import LeeboardError


def external_span(tensor: onnx.TensorProto, folder: Path) -> tuple[Path, int, int]:
    """The file, offset and length of a tensor's external data, once they are known to be sane."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    subject = f"the external data of {tensor.name!r}"
    if "\0" in location or Path(location).is_absolute() or ".." in Path(location).parts:
        raise LeeboardError(
            f"{subject} is at {location!r}, which leaves the model's folder",
            "keep the data in the model's folder, and save the model again",
        )
    path = folder / location
    if not os.path.isfile(path):
        raise LeeboardError(f"{subject} is missing: {path}", "copy that file beside the model")
    # A downloaded model is often a link into a cache, with its data linked in the same way.
    homes = (Path(os.path.realpath(model)).parent for model in folder.glob("*.onnx"))
    if not any(map(path.resolve().is_relative_to, chain([folder.resolve()], homes))):
        raise LeeboardError(
            f"{subject} is behind a link that leaves the model's folder: {path}",
            "copy the data into the model's folder",
        )
    size = path.stat().st_size
    try:
        offset = int(entries.get("offset", 0))
        length = int(entries.get("length", size - offset))
    except ValueError:
        offset = length = -1
    if offset < 0 or length < 0 or offset + length > size:
        raise LeeboardError(
            f"{subject} does not lie within {path}, which has {size} bytes",
            "the file is truncated or belongs to another model; copy it again",
        )
    return path, offset, length
