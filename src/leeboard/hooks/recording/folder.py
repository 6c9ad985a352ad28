"""A recording on disk: `PASS/*.onnx`. Several processes may add to it at once."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from leeboard.hooks.recording.sites import Site
from leeboard.support.errors import LeeboardError
from leeboard.support.files import write_file

MOST_FILES = 40
MOST_VARIANTS = 8
MOST_FILE_BYTES = 128 * 2**10
MOST_PASS_BYTES = 2**20


@dataclass(frozen=True)
class Recording:
    """The folder. A file is named after its site, so a like site is known without reading it."""

    root: Path

    @classmethod
    def at(cls, root: Path) -> "Recording":
        """Make the folder, or go on with the one that is there."""
        if not hasattr(os, "fork"):
            raise LeeboardError("recording needs fork()", "run it on Linux, macOS or WSL")
        remedy = "name a folder that can be written to"
        try:
            root.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise LeeboardError(f"cannot record into {root}: {error.strerror}", remedy) from error
        if not os.access(root, os.W_OK | os.X_OK):
            raise LeeboardError(f"cannot record into {root}: it is read-only", remedy)
        return cls(root.absolute())

    def files(self, pass_name: str = "*") -> list[Path]:
        return sorted(self.root.glob(f"{pass_name}/*.onnx"))

    def summary(self) -> str:
        files = self.files()
        passes = {file.parent for file in files}
        return (
            f"{self.root} holds {len(files)} recorded graph(s) of {len(passes)} transformation(s)"
        )

    def is_full(self, pass_name: str) -> bool:
        return len(self.files(pass_name)) >= MOST_FILES

    def lacks(self, pass_name: str, site: Site) -> bool:
        """Whether the site is new, and there is room for one of its structure."""
        names = [file.name for file in self.files(pass_name)]
        alike = sum(name.startswith(site.structure) for name in names)
        return len(names) < MOST_FILES and alike < MOST_VARIANTS and _name(site) not in names

    def add(self, pass_name: str, site: Site, model: bytes) -> None:
        """Keep the model, unless it is there already or would go beyond a limit."""
        with self._locked():
            kept = [file.read_bytes() for file in self.files(pass_name)]
            room = min(MOST_FILE_BYTES, MOST_PASS_BYTES - sum(map(len, kept)))
            if len(model) <= room and model not in kept and self.lacks(pass_name, site):
                write_file(self.root / pass_name / _name(site), model)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        import fcntl

        descriptor = os.open(self.root, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


def _name(site: Site) -> str:
    return f"{site.structure}_{site.variant}.onnx"
