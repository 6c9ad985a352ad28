"""Keeping a command's output off its own inputs, and off the files of a build."""

import os
import re
from pathlib import Path

from leeboard.artifacts.folder import REPORT, owning_build
from leeboard.graph.io import model_files
from leeboard.support.errors import LeeboardError
from leeboard.support.files import same_file


def require_writable(
    output: Path | None, *inputs: Path | None, data_of: Path | None = None
) -> None:
    """Refuse an output that would replace an input, a build's file, or what is no plain file.

    The external data of the model `data_of` is an input too.
    """
    if output is None or not os.path.exists(output):
        return
    if not output.is_file():
        kind = "a folder" if output.is_dir() else "not a regular file"
        raise LeeboardError(f"the output {output} is {kind}", "name a file to write")
    data = model_files(data_of)[1:] if data_of and data_of.is_file() else []
    for path in (*inputs, *data):
        if path and same_file(output, path):
            what = "the model itself" if path.suffix == ".onnx" else "an input of this command"
            raise LeeboardError(f"the output {output} is {what}", "name another file")
    if owner := owning_build(output):
        raise LeeboardError(
            f"the output {output} is a file of the build in {owner[0].root}", "name another file"
        )


def require_page(output: Path, *inputs: Path | None, build: Path | None = None) -> None:
    """As `require_writable`, for HTML. The unedited report of `build` may be written again."""
    owner = owning_build(output) if build and same_file(output, build / REPORT) else None
    if owner and not owner[0].is_edited(owner[1]):
        return
    require_writable(output, *inputs)
    if output.exists() and output.suffix.lower() not in (".html", ".htm"):
        raise LeeboardError(f"{output} exists, and is not an HTML file", "name a file F.html")


def module_files(passes: str) -> list[Path]:
    """Where the modules of `module:name` passes are, if they are in the current folder."""
    return [Path(name.replace(".", "/") + ".py") for name in re.findall(r"(\w[\w.]*):", passes)]
