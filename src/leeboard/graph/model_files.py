"""The files that a model is stored in."""

from pathlib import Path

from leeboard.graph.external import external_span
from leeboard.graph.io import _tensors, load_proto


def model_files(path: Path) -> list[Path]:
    """The model's own file, then those of its external data."""
    tensors = _tensors(load_proto(path, external_data=False).graph)
    spans = (external_span(t, path.parent) for t in tensors if t.data_location == t.EXTERNAL)
    return [path, *dict.fromkeys(file for file, _, _ in spans)]
