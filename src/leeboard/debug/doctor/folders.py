"""The folders that Leeboard writes to. Each is tried with a real file, and left as it was."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from leeboard.debug.doctor.diagnosis import Diagnosis
from leeboard.support.files import cache_dir

_MEGABYTE = 10**6
# A small build with its simulators fits in the first, and a MobileNet-sized one in the second.
LEAST_BYTES, AMPLE_BYTES = 100 * _MEGABYTE, 1000 * _MEGABYTE


def examine_folders(output: Path | None) -> Iterator[Diagnosis]:
    found = _examine("output", output or Path(), "give -o", holds_programs=False)
    # With no folder named, the current one is only a guess at where builds will go.
    guessed = output is None and found.status == "error"
    yield replace(found, status="warning") if guessed else found
    yield _examine("cache", cache_dir(), "set LEEBOARD_CACHE to", holds_programs=True)
    temporary = Path(os.environ.get("TMPDIR") or "/tmp")
    yield _examine("temporary", temporary, "set TMPDIR to", holds_programs=False)


def _examine(name: str, folder: Path, choose: str, *, holds_programs: bool) -> Diagnosis:
    folder = folder.absolute()
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    try:
        with tempfile.NamedTemporaryFile(dir=nearest, prefix=".leeboard-doctor-") as file:
            file.write(b"?")
            file.flush()
        free = shutil.disk_usage(nearest).free
    except OSError as error:
        detail = f"cannot write to {folder}: {error.strerror or error}"
        return Diagnosis("folders", name, "error", detail, f"{choose} a folder that is writable")
    if holds_programs and os.statvfs(nearest).f_flag & getattr(os, "ST_NOEXEC", 0):
        detail = f"{folder} is mounted noexec, so simulators cannot run from it"
        return Diagnosis("folders", name, "error", detail, f"{choose} a folder on another disk")
    if free >= AMPLE_BYTES:
        return Diagnosis("folders", name, "ok", f"{folder} has {free / 1e9:,.1f} GB free")
    detail = f"{folder} has only {free // _MEGABYTE} MB free"
    fix = f"free some space (the cache is safe to delete), or {choose} a folder on another disk"
    return Diagnosis("folders", name, "error" if free < LEAST_BYTES else "warning", detail, fix)
