"""The output folder, while a build writes it.

One build at a time holds its lock. Each file is entered in a journal, with its digest, before it is
written. So even after `kill -9` the next build knows which files are Leeboard's and unchanged, and
deletes no other.
"""

import fcntl
import json
import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from leeboard.artifacts.manifest import MANIFEST, digest, file_digest, read_manifest
from leeboard.diagnostics.codes.build import FileKept
from leeboard.diagnostics.finding import Finding
from leeboard.diagnostics.wording import abridged
from leeboard.support.errors import LeeboardError
from leeboard.support.files import (
    KEPT,
    PARTIAL_SUFFIX,
    move_file,
    same_file,
    unused_path,
    write_file,
)

CHECKPOINTS = "intermediate_models"
PARENT = f"{CHECKPOINTS}/dataflow_parent.onnx"
# The float model that verification and `trace` compare with: what went into streamlining.
REFERENCE = "reference.onnx"
HLS, RTL = "hls", "rtl"
SHELL, BITFILE, DRIVER, DEPLOY = "shell", "bitfile", "driver", "deploy"
LOG, REPORT = "build.log", "report.html"
_PRIVATE = ".leeboard"
# In the journal, in place of a digest: the file was ours, but its content was not recorded.
_UNKNOWN = ""


def checkpoint(step: str) -> str:
    return f"{CHECKPOINTS}/{step}.onnx"


class OutputFolder:
    """A build folder. Names are relative to `root`, with `/` between their parts."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._journal = root / _PRIVATE / "written"
        self._previous = root / _PRIVATE / "previous"
        self._kept = unused_path(root / KEPT)
        # For each file of ours, the digests of the contents that we gave it.
        self._owned = _read_journal(root, self._journal)
        self._earlier: dict[str, set[str]] | None = None
        self._written: dict[str, str] = {}
        # Claimed files that other code writes, such as the log. Their digests are taken last.
        self._open: set[str] = set()
        self._keep: set[str] = set()
        self._inputs: set[str] = set()
        # The files in `_kept`, each with whether it is known to have been edited.
        self._moved: dict[str, bool] = {}
        self._notes: list[Finding] = []

    def owns(self, name: str) -> bool:
        return name in self._owned or name.startswith(f"{_PRIVATE}/")

    def is_edited(self, name: str) -> bool:
        """Whether the file is known to differ from what the build wrote."""
        return _UNKNOWN not in self._owned[name] and not self._is_disposable(name)

    def protect(self, inputs: Iterable[Path]) -> None:
        """Leave these files, which the build reads, as they are; or refuse to build."""
        for path in inputs:
            names = {name for name in self._owned if same_file(path, self.root / name)}
            hidden = path.resolve().is_relative_to(self._previous.resolve())
            if hidden or any("/" in name or "_config." not in name for name in names):
                raise LeeboardError(
                    f"{path} is a file of the build in {self.root}, which this build would replace",
                    "choose another output folder, or copy the file out of this one",
                )
            self._inputs |= names

    def claim(self, *names: str) -> None:
        """Make these files ours to write, unless someone else's are there."""
        self._require_ours(names)
        self._open.update(filter(self._is_disposable, names))
        self._record({name: _UNKNOWN for name in names if name in self._open})

    def write(self, name: str, content: str | bytes) -> None:
        raw = content.encode(errors="replace") if isinstance(content, str) else content
        if name in self._inputs:
            return self._write_beside(name, raw)
        self._require_ours([name])
        if not self._is_disposable(name):
            self._move_to_kept(name)
        self._record({name: (written := digest(raw))})
        write_file(self.root / name, raw)
        self._owned[name], self._written[name] = {written}, written
        return self._open.discard(name)

    def write_json(self, name: str, document: object) -> None:
        self.write(name, json.dumps(document, indent=2) + "\n")

    def write_tree(self, folder: str, files: Mapping[str, str | bytes]) -> None:
        self._require_ours(f"{folder}/{name}" for name in files)
        for name, content in files.items():
            self.write(f"{folder}/{name}", content)

    def take_written(self) -> dict[str, str]:
        """The digest of each file written since the last call."""
        written, self._written = self._written, {}
        return written

    def findings(self) -> list[Finding]:
        """What became of the files that the build could not simply replace."""
        findings = []
        for edited in (True, False):
            if names := [name for name, known in self._moved.items() if known == edited]:
                state = "edited since the last build" if edited else "possibly edited"
                findings.append(
                    FileKept.finding(
                        f"{state}, so moved to {self._kept}: {abridged(names, 5)}",
                        severity="warning" if edited else "note",
                        why=None if edited else "the last build did not record their content",
                        fix="carry over any edits that you still want, then delete that folder",
                    )
                )
        return findings + self._notes

    def set_aside(self, keep: Collection[str]) -> None:
        """Move an earlier build's files out of the way, but for those to `keep`."""
        self._clear_previous()
        self._earlier = {name: set(digests) for name, digests in self._owned.items()}
        self._keep = {*keep, *self._inputs}
        for folder in {(self.root / name).parent for name in self._owned}:
            for partial in folder.glob(f".*{PARTIAL_SUFFIX}"):
                partial.unlink()
        # The manifest goes first, so that a kill in between never leaves it claiming too much.
        for name in sorted(self._owned, key=lambda name: (name != MANIFEST, name)):
            if name in (MANIFEST, LOG) and (self.root / name).is_file():
                write_file(self._previous / name, (self.root / name).read_bytes())
            if name in self._keep or not os.path.lexists(self.root / name):
                continue
            if self._is_disposable(name):
                move_file(self.root / name, self._previous / name)
            else:
                self._move_to_kept(name)
        self._forget_missing()

    def restore(self) -> bool:
        """Put back a complete build that was set aside. False if there was none."""
        try:
            if self._earlier is None or read_manifest(self._previous).status != "complete":
                return False
        except LeeboardError:
            return False
        for name in self._owned.keys() - self._keep:
            if name in self._open or self._is_disposable(name):
                (self.root / name).unlink(missing_ok=True)
        self._owned, self._open = self._owned | self._earlier, set()
        self._save_journal()
        sources = {name: self._previous / name for name in self._owned}
        sources |= {name: self._kept / name for name in self._moved.keys() & self._earlier}
        for name in sorted(sources, key=lambda name: name == MANIFEST):
            if os.path.lexists(sources[name]):
                move_file(sources[name], self.root / name)
                if self._moved.pop(name, None) is not None:
                    with suppress(OSError):
                        os.removedirs(sources[name].parent)
        self._notes.clear()
        return True

    def finish(self) -> None:
        if self._earlier is None:
            return
        shutil.rmtree(self._previous, ignore_errors=True)
        self._owned |= {name: {file_digest(self.root / name) or _UNKNOWN} for name in self._open}
        self._forget_missing()

    def _require_ours(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self._owned and os.path.lexists(self.root / name):
                raise LeeboardError(
                    f"{self.root / name} is there already, and Leeboard did not write it",
                    "move it away, or choose another output folder",
                )

    def _is_disposable(self, name: str) -> bool:
        """Whether nothing is lost with this file: it is absent, or just as we wrote it."""
        path = self.root / name
        if not os.path.lexists(path):
            return True
        return not path.is_symlink() and file_digest(path) in self._owned.get(name, ())

    def _move_to_kept(self, name: str) -> None:
        edited = self.is_edited(name)
        move_file(self.root / name, self._kept / name)
        self._moved[name] = edited

    def _write_beside(self, name: str, content: bytes) -> None:
        if file_digest(self.root / name) != digest(content):
            other = str(Path(name).with_suffix(f".new{Path(name).suffix}"))
            self.write(other, content)
            message = f"{self.root / name} is an input, so the build wrote its own as {other}"
            self._notes.append(FileKept.finding(message, severity="note"))

    def _clear_previous(self) -> None:
        """A killed build leaves the one before it there; in version 1, with its edited files."""
        for name, known in _listed_files(self._previous).items():
            if file_digest(self._previous / name) not in (known, None):
                move_file(self._previous / name, self._kept / "previous" / name)
                self._moved[f"previous/{name}"] = True
        shutil.rmtree(self._previous, ignore_errors=True)

    def _record(self, digests: Mapping[str, str]) -> None:
        with self._journal.open("a", encoding="utf-8") as journal:
            journal.write("".join(f"\n{name}\t{known}" for name, known in digests.items()) + "\n")
        for name, known in digests.items():
            self._owned.setdefault(name, set()).add(known)

    def _forget_missing(self) -> None:
        """A name that we no longer hold may be given to a file of the user's."""
        self._owned = {n: d for n, d in self._owned.items() if os.path.lexists(self.root / n)}
        self._save_journal()

    def _save_journal(self) -> None:
        lines = (f"{name}\t{known}\n" for name, digests in self._owned.items() for known in digests)
        write_file(self._journal, "".join(sorted(lines)))


def owning_build(path: Path) -> tuple[OutputFolder, str] | None:
    """The build that wrote the file at `path`, if one did, and the file's name in it."""
    for file in (path.resolve(), path.parent.resolve() / path.name):
        for root in file.parents:
            if os.path.isdir(root / _PRIVATE) or os.path.isfile(root / MANIFEST):
                folder, name = OutputFolder(root), file.relative_to(root).as_posix()
                if folder.owns(name):
                    return folder, name
    return None


def _read_journal(root: Path, journal: Path) -> dict[str, set[str]]:
    """A line is a name, a tab and a digest. Version 1 has only names, and a copied build may have
    lost its hidden folder; then the manifest gives the digests.
    """
    listed, owned = _listed_files(root), dict[str, set[str]]()
    lines = [MANIFEST, LOG, REPORT, *listed] if listed else []
    if journal.is_file():
        lines = journal.read_text(encoding="utf-8", errors="replace").splitlines()
    for line in lines:
        name, tab, known = line.partition("\t")
        if not tab and name == MANIFEST and listed:
            known = file_digest(root / name) or _UNKNOWN
        if name and _stays_inside(name):
            owned.setdefault(name, set()).add(known if tab else listed.get(name, known))
    return owned


def _listed_files(root: Path) -> dict[str, str]:
    """The digest of each file that the manifest in `root` lists."""
    try:
        steps = read_manifest(root).steps
    except LeeboardError:
        return {}
    return {n: known for step in steps for n, known in step.files.items() if _stays_inside(n)}


def _stays_inside(name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in Path(name).parts


@contextmanager
def locked_folder(root: Path) -> Iterator[OutputFolder]:
    with ExitStack() as stack:
        try:
            (root / _PRIVATE).mkdir(parents=True, exist_ok=True)
            lock = stack.enter_context((root / _PRIVATE / "lock").open("w"))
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
