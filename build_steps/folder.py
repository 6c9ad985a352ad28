"""The output folder, while a build writes it.

One build at a time holds its lock. Each file is entered in a journal before it is written, so
even after `kill -9` the next build knows which files are Leeboard's, and touches no other.
"""

import fcntl
import json
import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from leeboard.build_steps.manifest import MANIFEST, digest, read_manifest
from leeboard.errors import LeeboardError
from leeboard.files import PARTIAL_SUFFIX, write_file

CHECKPOINTS = "intermediate_models"
PARENT = f"{CHECKPOINTS}/dataflow_parent.onnx"
# The float model that verification and `trace` compare with: what went into streamlining.
REFERENCE = "reference.onnx"
HLS, RTL = "hls", "rtl"
LOG, REPORT = "build.log", "report.html"


def checkpoint(step: str) -> str:
    return f"{CHECKPOINTS}/{step}.onnx"


class OutputFolder:
    """Names are relative to `root`, with `/` between their parts."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._journal = root / ".leeboard" / "written"
        self._previous = root / ".leeboard" / "previous"
        self._owned = self._read_journal()
        self._written: dict[str, str] = {}
        self._keep: set[str] = set()

    def claim(self, *names: str) -> None:
        """Make these files ours to write, unless someone else's are there."""
        fresh = [name for name in names if name not in self._owned]
        for name in fresh:
            if os.path.lexists(self.root / name):
                raise LeeboardError(
                    f"{self.root / name} is there already, and Leeboard did not write it",
                    "move it away, or choose another output folder",
                )
        if fresh:
            with self._journal.open("a", encoding="utf-8") as journal:
                journal.write("".join(f"\n{name}" for name in fresh) + "\n")
            self._owned.update(fresh)

    def write(self, name: str, content: str | bytes) -> None:
        raw = content.encode(errors="replace") if isinstance(content, str) else content
        self.claim(name)
        write_file(self.root / name, raw)
        self._written[name] = digest(raw)

    def write_json(self, name: str, document: object) -> None:
        self.write(name, json.dumps(document, indent=2) + "\n")

    def write_tree(self, folder: str, files: Mapping[str, str | bytes]) -> None:
        self.claim(*(f"{folder}/{name}" for name in files))
        for name, content in files.items():
            self.write(f"{folder}/{name}", content)

    def take_written(self) -> dict[str, str]:
        """The digest of each file written since the last call."""
        written, self._written = self._written, {}
        return written

    def set_aside(self, keep: Collection[str]) -> None:
        """Move an earlier build's files out of the way, but for those to `keep`."""
        shutil.rmtree(self._previous, ignore_errors=True)
        for folder in {(self.root / name).parent for name in self._owned}:
            for partial in folder.glob(f".*{PARTIAL_SUFFIX}"):
                partial.unlink()
        # The manifest goes first, so that a kill in between never leaves it claiming too much.
        for name in sorted(self._owned, key=lambda name: name != MANIFEST):
            if (self.root / name).is_file():
                (self._previous / name).parent.mkdir(parents=True, exist_ok=True)
                if name not in keep:
                    (self.root / name).replace(self._previous / name)
                elif name in (MANIFEST, LOG):
                    shutil.copyfile(self.root / name, self._previous / name)
        self._keep = set(keep)
        self._forget_missing()

    def restore(self) -> bool:
        """Put back a complete build that was set aside. False if there was none."""
        try:
            if read_manifest(self._previous).status != "complete":
                return False
        except LeeboardError:
            return False
        for name in self._owned - self._keep:
            (self.root / name).unlink(missing_ok=True)
        files = [path for path in self._previous.rglob("*") if path.is_file()]
        for path in sorted(files, key=lambda path: path.name == MANIFEST):
            name = path.relative_to(self._previous).as_posix()
            self.claim(name)
            path.replace(self.root / name)
        return True

    def finish(self) -> None:
        shutil.rmtree(self._previous, ignore_errors=True)
        self._forget_missing()

    def _forget_missing(self) -> None:
        """A name that we no longer hold may be given to a file of the user's."""
        self._owned = {name for name in self._owned if (self.root / name).is_file()}
        write_file(self._journal, "".join(f"{name}\n" for name in sorted(self._owned)))

    def _read_journal(self) -> set[str]:
        if self._journal.is_file():
            names = set(self._journal.read_text(encoding="utf-8", errors="replace").splitlines())
        else:
            # A copied build may have lost its hidden folder; its manifest still lists the files.
            try:
                steps = read_manifest(self.root).steps
            except LeeboardError:
                return set()
            names = {MANIFEST, LOG, REPORT, *(name for step in steps for name in step.files)}
        return {name for name in names if name and _stays_inside(name)}


def _stays_inside(name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in Path(name).parts


@contextmanager
def locked_folder(root: Path) -> Iterator[OutputFolder]:
    with ExitStack() as stack:
        try:
            (root / ".leeboard").mkdir(parents=True, exist_ok=True)
            lock = stack.enter_context((root / ".leeboard" / "lock").open("w"))
        except OSError as error:
            raise LeeboardError(
                f"cannot write to the output folder {root}: {error.strerror}",
                "choose a folder that is writable and has free space",
            ) from error
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise LeeboardError(
                f"another build is writing to {root}", "wait for it, or choose another folder"
            ) from error
        folder = OutputFolder(root)
        try:
            yield folder
        finally:
            with suppress(LeeboardError):
                folder.finish()
